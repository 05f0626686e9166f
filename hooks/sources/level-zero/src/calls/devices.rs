//! Drivers, devices and contexts.

use level_zero_sys::*;

use super::argument::Pointer;
use super::hook::{Call, Hooks};
use crate::driver;
use crate::tool::Tool;

pub fn hook(hooks: &mut Hooks) {
    hooks.around::<ze_init_params_t, _>(|_, _| Some(()), |_, call, ()| initialised(call));
    hooks.around::<ze_init_drivers_params_t, _>(|_, _| Some(()), |_, call, ()| initialised(call));

    hooks.on_success::<ze_device_get_params_t>(|p, tool| {
        let version = driver::version(*p.phDriver).unwrap_or_default();
        tool.timer.reader.host_copies.meet_driver(version);
        // SAFETY: the call passes that count for this array.
        meet(tool, unsafe { p.pphDevices.items(p.ppCount.value()?) })
    });
    hooks.on_success::<ze_device_get_sub_devices_params_t>(|p, tool| {
        // SAFETY: the call passes that count for this array.
        meet(tool, unsafe { p.pphSubdevices.items(p.ppCount.value()?) })
    });

    hooks.before::<ze_context_destroy_params_t>(|p, tool| {
        let context = tool.contexts.remove(*p.phContext)?;
        tool.close(&context);
        context.allocations.free_all(tool.measurement(), None);
        Some(())
    });
}

fn initialised(call: &Call) {
    if !call.succeeded() {
        call.tool.failed_init.get_or_init(|| call.result);
    }
}

fn meet(tool: &Tool, devices: &[ze_device_handle_t]) -> Option<()> {
    for &device in devices.iter().filter(|device| !device.is_null()) {
        tool.device(device);
    }
    Some(())
}
