//! What a callback gets, laid out as in `zescore/callbacks.h`, which describes every field.

use std::ffi::{CStr, c_char, c_void};
use std::fmt;
use std::marker::PhantomData;

use crate::values::*;

macro_rules! handles {
    ($($name:ident: $theirs:literal),* $(,)?) => {$(
        #[doc = concat!("The address that is Level Zero's `", $theirs, "`, or 0.")]
        #[repr(transparent)]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub usize);
    )*};
}

handles! {
    CommandList: "ze_command_list_handle_t",
    CommandQueue: "ze_command_queue_handle_t",
    Context: "ze_context_handle_t",
    Device: "ze_device_handle_t",
    Event: "ze_event_handle_t",
    Fence: "ze_fence_handle_t",
    Kernel: "ze_kernel_handle_t",
    Module: "ze_module_handle_t",
}

/// A C string, or none. Names come from the program, and need not be UTF-8.
#[repr(transparent)]
#[derive(Clone, Copy, Default)]
pub struct Text<'a>(*const c_char, PhantomData<&'a CStr>);

impl<'a> Text<'a> {
    pub fn get(self) -> Option<&'a CStr> {
        // SAFETY: the pointer was made from a string that lasts for `'a`.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) })
    }
}

impl<'a> From<&'a CStr> for Text<'a> {
    fn from(text: &'a CStr) -> Self {
        Self(text.as_ptr(), PhantomData)
    }
}

impl fmt::Display for Text<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(&self.get().unwrap_or_default().to_string_lossy())
    }
}

impl fmt::Debug for Text<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.get().fmt(out)
    }
}

macro_rules! structures {
    ($($(#[$doc:meta])* $name:ident $(<$a:lifetime>)? { $($field:ident: $type:ty),* $(,)? })*) => {$(
        $(#[$doc])*
        #[repr(C)]
        #[derive(Clone, Copy, Debug)]
        pub struct $name $(<$a>)? { $(pub $field: $type),* }
    )*};
}

structures! {
    /// The start of every record. `time` is on the clock of [`crate::now`].
    Head { size: u32, domain: Domain, phase: Phase, time: u64 }

    /// The call that causes an `ENTER` and its `EXIT`. `result` is the `ze_result_t`, at the
    /// `EXIT`.
    Call<'a> { cause: Cause, result: u32, name: Text<'a>, arguments: *const c_void }

    /// A command for a device. Its `id` is given at the append, and is the same in every run.
    Operation<'a> {
        id: u64,
        name: Text<'a>,
        kernel: Kernel,
        bytes: u64,
        kind: OperationKind,
        direction: Direction,
        groups: [u32; 3],
        group_size: [u32; 3],
    }

    CallRecord<'a> { head: Head, call: Call<'a> }

    DeviceRecord<'a> { head: Head, call: Call<'a>, device: Device, name: Text<'a>, uuid: Text<'a> }

    ContextRecord<'a> { head: Head, call: Call<'a>, context: Context }

    QueueRecord<'a> {
        head: Head,
        call: Call<'a>,
        queue_id: u64,
        command_queue: CommandQueue,
        command_list: CommandList,
        context: Context,
        device: Device,
        kind: QueueKind,
        ordinal: u32,
        index: u32,
    }

    ModuleRecord<'a> { head: Head, call: Call<'a>, module: Module, context: Context, device: Device }

    KernelRecord<'a> {
        head: Head,
        call: Call<'a>,
        kernel: Kernel,
        module: Module,
        symbol: Text<'a>,
        name: Text<'a>,
    }

    AppendRecord<'a> {
        head: Head,
        call: Call<'a>,
        operation: &'a Operation<'a>,
        command_list: CommandList,
        list_kind: ListKind,
    }

    DispatchRecord<'a> {
        head: Head,
        call: Call<'a>,
        operation: &'a Operation<'a>,
        dispatch_id: u64,
        queue_id: u64,
        command_queue: CommandQueue,
        command_list: CommandList,
    }

    CompletionRecord<'a> {
        head: Head,
        operation: &'a Operation<'a>,
        dispatch_id: u64,
        queue_id: u64,
        command_queue: CommandQueue,
        command_list: CommandList,
        outcome: Outcome,
        lane: u32,
        start: u64,
        end: u64,
        reason: Text<'a>,
    }

    WaitRecord<'a> {
        head: Head,
        call: Call<'a>,
        kind: WaitKind,
        timeout: u64,
        event: Event,
        fence: Fence,
        command_queue: CommandQueue,
        command_list: CommandList,
        device: Device,
    }

    ThreadRecord<'a> { head: Head, name: Text<'a>, thread_id: u32 }

    WarningRecord<'a> { head: Head, message: Text<'a> }
}

macro_rules! record {
    ($($(#[$doc:meta])* $variant:ident($type:ident): $($domain:ident)|+;)*) => {
        #[derive(Clone, Copy, Debug)]
        #[non_exhaustive]
        pub enum Record<'a> {
            $(
                #[doc = concat!("A record of", $(" [`Domain::", stringify!($domain), "`]",)+ ".")]
                $(#[$doc])*
                $variant(&'a $type<'a>),
            )*
        }

        impl<'a> Record<'a> {
            pub fn head(self) -> &'a Head {
                match self {
                    $(Self::$variant(record) => &record.head,)*
                }
            }

            /// Gives the record that `head` starts, or `None` if its domain is one that only a
            /// later library has.
            ///
            /// # Safety
            /// `head` starts a record that the library has made, and that lasts for `'a`.
            pub(crate) unsafe fn at(head: *const Head) -> Option<Self> {
                // SAFETY: a record is of the type that its domain names, or a longer one.
                unsafe {
                    match (*head).domain {
                        $($(Domain::$domain)|+ => Some(Self::$variant(&*head.cast())),)*
                        _ => None,
                    }
                }
            }
        }
    };
}

record! {
    /// The phases are `ENTER` and `EXIT`.
    Device(DeviceRecord): DEVICE_CREATED | DEVICE_DESTROYED;
    /// The phases are `ENTER` and `EXIT`.
    Context(ContextRecord): CONTEXT_CREATED | CONTEXT_DESTROYED;
    /// The phases are `ENTER` and `EXIT`.
    Queue(QueueRecord): QUEUE_CREATED | QUEUE_DESTROYED;
    /// The phases are `ENTER` and `EXIT`.
    Module(ModuleRecord): MODULE_LOADED | MODULE_UNLOADED;
    /// The phases are `ENTER` and `EXIT`.
    Kernel(KernelRecord): KERNEL_CREATED | KERNEL_DESTROYED;
    /// The phases are `ENTER` and `EXIT`.
    Append(AppendRecord): OPERATION_APPENDED;
    /// The phases are `ENTER` and `EXIT`.
    Dispatch(DispatchRecord): OPERATION_DISPATCHED;
    /// The phase is `INSTANT`, on a thread of zescore's.
    Completion(CompletionRecord): OPERATION_COMPLETED;
    /// The phases are `ENTER` and `EXIT`.
    Wait(WaitRecord): HOST_SYNCHRONIZED;
    /// The phases are `ENTER` and `EXIT`.
    Call(CallRecord): DRIVER_CALL;
    /// The phase is `INSTANT`.
    Thread(ThreadRecord): THREAD_STARTED | THREAD_ENDED;
    /// The phase is `INSTANT`, on a thread of zescore's.
    Warning(WarningRecord): WARNING;
}

impl<'a> Record<'a> {
    /// The call that causes the record, if its phase is `ENTER` or `EXIT`.
    pub fn call(self) -> Option<&'a Call<'a>> {
        Some(match self {
            Self::Device(record) => &record.call,
            Self::Context(record) => &record.call,
            Self::Queue(record) => &record.call,
            Self::Module(record) => &record.call,
            Self::Kernel(record) => &record.call,
            Self::Append(record) => &record.call,
            Self::Dispatch(record) => &record.call,
            Self::Wait(record) => &record.call,
            Self::Call(record) => &record.call,
            Self::Completion(_) | Self::Thread(_) | Self::Warning(_) => return None,
        })
    }
}
