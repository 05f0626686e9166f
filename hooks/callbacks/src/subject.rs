//! What a record is about, and how that is laid out for a subscriber.

use std::ffi::CString;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use zescore_adapter::definitions::{Region, Role};
use zescore_adapter::event::{self, Detail};
use zescore_client::{self as client, *};

use crate::listeners::{Subscriber, deliver_to, head};
use crate::object::{Object, ObjectInfo};

/// A command for a device.
#[derive(Clone)]
pub struct Operation {
    pub id: u64,
    pub name: Arc<CString>,
    pub role: Role,
    pub detail: Detail,
    pub kernel: Option<Arc<Object>>,
}

impl Operation {
    pub fn fresh_id() -> u64 {
        static LAST_ID: AtomicU64 = AtomicU64::new(0);
        LAST_ID.fetch_add(1, Relaxed) + 1
    }

    /// The name and the role of a region's operations.
    pub fn label(region: &Region) -> (Arc<CString>, Role) {
        (Arc::new(c_string(&region.name)), region.role)
    }

    pub(crate) fn to_record(&self) -> client::Operation<'_> {
        let (shape, bytes, direction) = match self.detail {
            Detail::Kernel(shape) => (shape, 0, None),
            Detail::Copy { bytes, direction } => (Default::default(), bytes, Some(direction)),
            Detail::Fill { bytes } => (Default::default(), bytes, None),
            _ => Default::default(),
        };
        client::Operation {
            id: self.id,
            name: self.name.as_c_str().into(),
            kernel: match self.kernel.as_ref().map(|kernel| &kernel.info) {
                Some(ObjectInfo::Kernel { kernel, .. }) => *kernel,
                _ => Kernel::default(),
            },
            bytes,
            kind: match self.role {
                Role::Kernel => OperationKind::KERNEL,
                Role::Copy => OperationKind::COPY,
                Role::Fill => OperationKind::FILL,
                Role::Barrier => OperationKind::BARRIER,
                _ => OperationKind::OTHER,
            },
            direction: match direction {
                None => Direction::NONE,
                Some(event::Direction::HostToDevice) => Direction::HOST_TO_DEVICE,
                Some(event::Direction::DeviceToHost) => Direction::DEVICE_TO_HOST,
                Some(event::Direction::DeviceToDevice) => Direction::DEVICE_TO_DEVICE,
                Some(event::Direction::HostToHost) => Direction::HOST_TO_HOST,
            },
            groups: shape.groups,
            group_size: shape.group_size,
        }
    }
}

/// One execution of an operation.
#[derive(Clone)]
pub struct Dispatch {
    pub operation: Operation,
    pub queue: Arc<Object>,
    /// The list that holds the operation.
    pub list: CommandList,
}

impl Dispatch {
    pub(crate) fn command_queue(&self) -> CommandQueue {
        match self.queue.info {
            ObjectInfo::Queue { command_queue, .. } => command_queue,
            _ => CommandQueue::default(),
        }
    }
}

/// What the host waits for.
pub struct Wait {
    pub kind: WaitKind,
    pub handle: usize,
    pub timeout: u64,
}

pub enum Subject {
    Call,
    Object(Arc<Object>),
    Append(Operation, CommandList, ListKind),
    /// A dispatch with its id and, if it is reported late, the time of its call.
    Dispatch(Dispatch, u64, Option<u64>),
    Wait(Wait),
}

/// The subscriber that gets a record, and the fields that all records have.
pub struct Recipient<'a> {
    pub to: &'a Subscriber,
    pub slot: &'a mut u64,
    pub domain: Domain,
    pub phase: Phase,
    pub call: Call<'static>,
    /// The record's time, if that is not now.
    pub time: Option<u64>,
}

/// Makes a record with a head and a call, and calls the subscriber with it.
macro_rules! deliver {
    ($recipient:ident, $type:ident { $($fields:tt)* }) => {{
        let mut head = head::<$type>($recipient.domain, $recipient.phase);
        head.time = $recipient.time.unwrap_or(head.time);
        deliver_to($recipient.to, &$type { head, call: $recipient.call, $($fields)* }, $recipient.slot)
    }};
}

impl Subject {
    pub fn past_time(&self) -> Option<u64> {
        match self {
            Self::Dispatch(.., time) => *time,
            _ => None,
        }
    }

    pub fn deliver(&self, recipient: Recipient) {
        match self {
            Self::Call => deliver!(recipient, CallRecord {}),
            Self::Object(object) => deliver_object(object, recipient),
            &Self::Append(ref operation, command_list, list_kind) => deliver!(
                recipient,
                AppendRecord {
                    operation: &operation.to_record(),
                    command_list,
                    list_kind,
                }
            ),
            &Self::Dispatch(ref dispatch, dispatch_id, _) => deliver!(
                recipient,
                DispatchRecord {
                    operation: &dispatch.operation.to_record(),
                    dispatch_id,
                    queue_id: dispatch.queue.id,
                    command_queue: dispatch.command_queue(),
                    command_list: dispatch.list,
                }
            ),
            &Self::Wait(Wait {
                kind,
                handle,
                timeout,
            }) => {
                let of = |wanted| if kind == wanted { handle } else { 0 };
                deliver!(
                    recipient,
                    WaitRecord {
                        kind,
                        timeout,
                        event: Event(of(WaitKind::EVENT)),
                        fence: Fence(of(WaitKind::FENCE)),
                        command_queue: CommandQueue(of(WaitKind::COMMAND_QUEUE)),
                        command_list: CommandList(of(WaitKind::COMMAND_LIST)),
                        device: Device(of(WaitKind::DEVICE)),
                    }
                )
            }
        }
    }
}

fn deliver_object(object: &Object, recipient: Recipient) {
    match object.info {
        ObjectInfo::Device {
            device,
            ref name,
            ref uuid,
        } => {
            let (name, uuid) = (name.as_c_str().into(), uuid.as_c_str().into());
            deliver!(recipient, DeviceRecord { device, name, uuid })
        }
        ObjectInfo::Context(context) => deliver!(recipient, ContextRecord { context }),
        ObjectInfo::Queue {
            command_queue,
            command_list,
            context,
            device,
            kind,
            ordinal,
            index,
        } => deliver!(
            recipient,
            QueueRecord {
                queue_id: object.id,
                command_queue,
                command_list,
                context,
                device,
                kind,
                ordinal,
                index,
            }
        ),
        ObjectInfo::Module {
            module,
            context,
            device,
        } => deliver!(
            recipient,
            ModuleRecord {
                module,
                context,
                device
            }
        ),
        ObjectInfo::Kernel {
            kernel,
            module,
            ref symbol,
        } => {
            let demangle = || c_string(&Region::kernel(&symbol.to_string_lossy()).name);
            deliver!(
                recipient,
                KernelRecord {
                    kernel,
                    module,
                    symbol: symbol.as_c_str().into(),
                    name: object.demangled.get_or_init(demangle).as_c_str().into(),
                }
            )
        }
    }
}

pub fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{fffd}")).unwrap_or_default()
}
