//! Drivers, devices and contexts.

use level_zero_sys::*;

use super::argument::Pointer;
use super::hook::{Call, Hooks};
use crate::driver;
use crate::state::LevelZeroState;

pub fn hook(hooks: &mut Hooks) {
    hooks.around::<ze_init_params_t, _>(|_, _| Some(()), |_, call, ()| note_init_result(call));
    hooks.around::<ze_init_drivers_params_t, _>(
        |_, _| Some(()),
        |_, call, ()| note_init_result(call),
    );

    hooks.on_success::<ze_device_get_params_t>(|p, ze| {
        let version = driver::version(*p.phDriver).unwrap_or_default();
        ze.timer.reader.host_copies.note_driver(version);
        // SAFETY: the call passes that count for this array.
        define_devices(ze, unsafe { p.pphDevices.items(p.ppCount.value()?) })
    });
    hooks.on_success::<ze_device_get_sub_devices_params_t>(|p, ze| {
        // SAFETY: the call passes that count for this array.
        define_devices(ze, unsafe { p.pphSubdevices.items(p.ppCount.value()?) })
    });

    hooks.before::<ze_context_destroy_params_t>(|p, ze| {
        let context = ze.contexts.remove(*p.phContext)?;
        ze.close(&context);
        context.allocations.free_all(ze.measurement(), None);
        Some(())
    });
}

fn note_init_result(call: &Call) {
    if !call.succeeded() {
        call.ze.failed_init.get_or_init(|| call.result);
    }
}

fn define_devices(ze: &LevelZeroState, devices: &[ze_device_handle_t]) -> Option<()> {
    for &device in devices.iter().filter(|device| !device.is_null()) {
        ze.device(device);
    }
    Some(())
}
