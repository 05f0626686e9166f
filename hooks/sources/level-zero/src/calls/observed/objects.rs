//! Calls that make or end the objects that subscribers hear of.

use std::ffi::{CStr, CString};
use std::hash::Hash;
use std::sync::Arc;

use level_zero_sys::*;
use zescore_callbacks::{Object, ObjectInfo};
use zescore_client::{CommandList, CommandQueue, Context, Device, Kernel, Module, QueueKind};

use crate::calls::Arguments;
use crate::calls::argument::Pointer;
use crate::calls::hook::{Call, Hooks};
use crate::names::Index;
use crate::objects::{Objects, ObservedObjects};
use crate::state::LevelZeroState;

/// Whether a call makes or ends an object. A tool may subscribe at any time, and is then told of
/// what there is.
pub const fn is_always_observed(index: usize) -> bool {
    use Index::*;
    macro_rules! any {
        ($($call:ident),*) => { $(index == $call as usize)||* };
    }
    any!(zeContextCreate, zeContextCreateEx, zeContextDestroy)
        || any!(zeCommandQueueCreate, zeCommandQueueDestroy)
        || any!(zeCommandListCreateImmediate, zeCommandListDestroy)
        || any!(zeModuleCreate, zeModuleDestroy)
        || any!(zeKernelCreate, zeKernelDestroy)
}

pub fn observe(hooks: &mut Hooks) {
    hooks.on_success::<ze_device_get_params_t>(|p, ze| {
        // SAFETY: the call passes that count for this array.
        announce_devices(ze, unsafe { p.pphDevices.items(p.ppCount.value()?) })
    });
    hooks.on_success::<ze_device_get_sub_devices_params_t>(|p, ze| {
        // SAFETY: the call passes that count for this array.
        announce_devices(ze, unsafe { p.pphSubdevices.items(p.ppCount.value()?) })
    });

    let context = |handle: ze_context_handle_t| Some(ObjectInfo::Context(Context(handle.into())));
    creates(
        hooks,
        |all| &all.contexts,
        |p: &ze_context_create_params_t| (*p.pphContext, Owners::NONE),
        move |_, handle| context(handle),
    );
    creates(
        hooks,
        |all| &all.contexts,
        |p: &ze_context_create_ex_params_t| (*p.pphContext, Owners::NONE),
        move |_, handle| context(handle),
    );
    creates(
        hooks,
        |all| &all.command_queues,
        |p: &ze_command_queue_create_params_t| {
            (
                *p.pphCommandQueue,
                Owners::in_context(*p.phContext, *p.phDevice),
            )
        },
        |p, handle| {
            let handles = (CommandQueue(handle.into()), CommandList(0));
            let kind = QueueKind::COMMAND_QUEUE;
            Some(queue(
                handles,
                *p.phContext,
                *p.phDevice,
                p.pdesc.pointee()?,
                kind,
            ))
        },
    );
    creates(
        hooks,
        |all| &all.immediate_lists,
        |p: &ze_command_list_create_immediate_params_t| {
            (
                *p.pphCommandList,
                Owners::in_context(*p.phContext, *p.phDevice),
            )
        },
        |p, handle| {
            let (handles, desc) = (
                (CommandQueue(0), CommandList(handle.into())),
                p.paltdesc.pointee()?,
            );
            let kind = match desc.flags & ZE_COMMAND_QUEUE_FLAG_IN_ORDER {
                0 => QueueKind::OUT_OF_ORDER_LIST,
                _ => QueueKind::IN_ORDER_LIST,
            };
            Some(queue(handles, *p.phContext, *p.phDevice, desc, kind))
        },
    );
    creates(
        hooks,
        |all| &all.modules,
        |p: &ze_module_create_params_t| {
            (*p.pphModule, Owners::in_context(*p.phContext, *p.phDevice))
        },
        |p, handle| {
            Some(ObjectInfo::Module {
                module: Module(handle.into()),
                context: Context((*p.phContext).into()),
                device: Device((*p.phDevice).into()),
            })
        },
    );
    creates(
        hooks,
        |all| &all.kernels,
        |p: &ze_kernel_create_params_t| (*p.pphKernel, Owners::module(*p.phModule)),
        |p, handle| {
            let symbol = Some(p.pdesc.pointee()?.pKernelName).filter(|name| !name.is_null())?;
            Some(ObjectInfo::Kernel {
                kernel: Kernel(handle.into()),
                module: Module((*p.phModule).into()),
                // SAFETY: the driver reads it as a terminated string too.
                symbol: unsafe { CStr::from_ptr(symbol) }.to_owned(),
            })
        },
    );

    destroys(
        hooks,
        |all| &all.contexts,
        |p: &ze_context_destroy_params_t| *p.phContext,
    );
    destroys(
        hooks,
        |all| &all.modules,
        |p: &ze_module_destroy_params_t| *p.phModule,
    );
    destroys(
        hooks,
        |all| &all.kernels,
        |p: &ze_kernel_destroy_params_t| *p.phKernel,
    );
    destroys(
        hooks,
        |all| &all.command_queues,
        |p: &ze_command_queue_destroy_params_t| *p.phCommandQueue,
    );
    destroys(
        hooks,
        |all| &all.immediate_lists,
        |p: &ze_command_list_destroy_params_t| *p.phCommandList,
    );
}

/// What a new object belongs to. The handles that do not apply are null.
#[derive(Clone, Copy)]
struct Owners(ze_device_handle_t, ze_context_handle_t, ze_module_handle_t);

impl Owners {
    const NONE: Self = Self::module(ze_module_handle_t::NULL);

    const fn module(module: ze_module_handle_t) -> Self {
        Self(ze_device_handle_t::NULL, ze_context_handle_t::NULL, module)
    }

    fn in_context(context: ze_context_handle_t, device: ze_device_handle_t) -> Self {
        Self(device, context, ze_module_handle_t::NULL)
    }

    fn known(self, all: &ObservedObjects) -> Vec<Arc<Object>> {
        let owners = [
            all.devices.get(self.0),
            all.contexts.get(self.1),
            all.modules.get(self.2),
        ];
        owners.into_iter().flatten().collect()
    }

    /// Gives all owners, once the driver has accepted their handles. It makes those that are
    /// unknown, since a default context has no creation that we see.
    fn all(self, ze: &LevelZeroState) -> Vec<Arc<Object>> {
        if !self.0.is_null() {
            device(ze, self.0);
            let make = || Object::new(ObjectInfo::Context(Context(self.1.into())), Vec::new());
            ze.observed_objects.contexts.get_or_make(self.1, make);
        }
        self.known(&ze.observed_objects)
    }
}

/// Hooks a call that creates an object. `result` gives where the handle goes, and the owners.
fn creates<A: Arguments, H: Handle>(
    hooks: &mut Hooks,
    registry: fn(&ObservedObjects) -> &Objects<H>,
    result: fn(&A) -> (*mut H, Owners),
    info: impl Fn(&A, H) -> Option<ObjectInfo> + Copy + Send + Sync + 'static,
) {
    hooks.around(
        move |p: &mut A, call| {
            let owners = result(p).1.known(&call.ze.observed_objects);
            call.report
                .as_mut()?
                .creates(info(p, H::default())?, owners);
            Some(())
        },
        move |p, call, ()| {
            let (mut output, owners) = result(p);
            let argument = &mut output;
            if let Some(handle) = call.succeeded().then(|| argument.value()).flatten()
                && let (Some(info), Some(report)) = (info(p, handle), &mut call.report)
            {
                let object = Object::new(info, owners.all(call.ze));
                report.has_created(&object);
                registry(&call.ze.observed_objects).insert(handle, object);
            }
        },
    );
}

fn destroys<A: Arguments, H: Handle>(
    hooks: &mut Hooks,
    registry: fn(&ObservedObjects) -> &Objects<H>,
    handle: fn(&A) -> H,
) {
    hooks.around(
        move |p: &mut A, call: &mut Call| {
            // The object is removed before the call, since another thread may get the same handle
            // at once.
            let object = registry(&call.ze.observed_objects).remove(handle(p))?;
            call.report.as_mut()?.destroys(&object);
            Some(object)
        },
        move |p, call, object| {
            if !call.succeeded() {
                registry(&call.ze.observed_objects).insert(handle(p), object);
            }
        },
    );
}

trait Handle: Copy + Default + Eq + Hash + Into<usize> + 'static {}
impl<H: Copy + Default + Eq + Hash + Into<usize> + 'static> Handle for H {}

fn queue(
    (command_queue, command_list): (CommandQueue, CommandList),
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    desc: &ze_command_queue_desc_t,
    kind: QueueKind,
) -> ObjectInfo {
    ObjectInfo::Queue {
        command_queue,
        command_list,
        context: Context(context.into()),
        device: Device(device.into()),
        kind,
        ordinal: desc.ordinal,
        index: desc.index,
    }
}

fn device(ze: &LevelZeroState, handle: ze_device_handle_t) -> Arc<Object> {
    let known = ze.device(handle);
    let text = |text: &str| CString::new(text).unwrap_or_default();
    let info = ObjectInfo::Device {
        device: Device(handle.into()),
        name: text(&known.model),
        uuid: text(&known.uuid),
    };
    let devices = &ze.observed_objects.devices;
    devices.get_or_make(handle, || Object::new(info, Vec::new()))
}

fn announce_devices(ze: &LevelZeroState, devices: &[ze_device_handle_t]) -> Option<()> {
    let devices = devices.iter().filter(|handle| !handle.is_null());
    devices.for_each(|&handle| device(ze, handle).announce());
    Some(())
}
