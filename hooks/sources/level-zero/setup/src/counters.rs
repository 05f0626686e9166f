//! What the devices can count, and whether this user may have them do so.
//!
//! Each function starts Level Zero in its own way, and so needs a process to itself.

use std::ffi::OsStr;

use level_zero_sys::*;
use zescore_adapter::counters::{Catalog, DeviceCatalog, Obstacle, Sampling};
use zescore_level_zero_metrics::{
    DeviceMetrics, Failure, MetricApi, diagnosis, switch, text, uuid,
};

use crate::devices::{enumerate, properties};
use crate::loader::{Loader, call};

/// Tries for another process whether that loader starts, and prints the answer.
pub fn count_devices(loader: &OsStr) {
    switch::run_trial(|| {
        let found = Loader::open_at(loader).and_then(|ze| enumerate(&ze));
        found.iter().flatten().map(|&(_, device)| device).collect()
    });
}

/// Lists the devices' counters. The process must be the `zescore` command.
pub fn catalog() -> Result<Catalog, Obstacle> {
    survey(|_, _, _, _| None)
}

/// Lists the devices' counters with the obstacles that show only when the counters are used. For a
/// moment this keeps other processes from them.
pub fn tried_catalog() -> Result<Catalog, Obstacle> {
    survey(|ze, api, (driver, device), device_metrics| {
        let context = crate::trial_context::context(ze, driver).ok()?;
        let tried = [Sampling::Kernel, Sampling::Time]
            .into_iter()
            .try_for_each(|sampling| try_out(api, (context, device), device_metrics, sampling));
        _ = api.activate((context, device), &[]);
        _ = call!(ze, zeContextDestroy: ze_pfnContextDestroy_t, context);
        tried.err().map(diagnosis::of_access)
    })
}

type DriverAndDevice = (ze_driver_handle_t, ze_device_handle_t);

fn survey(
    check: impl Fn(&Loader, &MetricApi, DriverAndDevice, &DeviceMetrics) -> Option<Obstacle>,
) -> Result<Catalog, Obstacle> {
    let (Ok(ze), Some(api)) = (Loader::open(), MetricApi::open()) else {
        return Ok(Catalog::default());
    };
    let was_on = switch::is_on();
    if switch::may_turn_on(&std::env::current_exe().unwrap_or_default()) {
        // SAFETY: the command has one thread until the driver starts.
        unsafe { std::env::set_var(switch::VARIABLE, "1") };
    }
    let devices = match enumerate(&ze) {
        Ok(devices) => devices,
        Err(_) if was_on => return Err(diagnosis::of_start()),
        Err(_) => Vec::new(),
    };
    let describe = |(driver, device)| {
        let properties = properties(&ze, device).unwrap_or_default();
        let catalog = match DeviceMetrics::of(&api, device) {
            Ok(device_metrics) => DeviceCatalog {
                obstacle: check(&ze, &api, (driver, device), &device_metrics),
                ..device_metrics.catalog
            },
            Err(obstacle) => DeviceCatalog {
                obstacle: Some(obstacle),
                ..DeviceCatalog::default()
            },
        };
        DeviceCatalog {
            name: text(&properties.name),
            uuid: uuid(&properties.uuid.id),
            properties: vec![("Device ID".into(), format!("{:#06x}", properties.deviceId))],
            ..catalog
        }
    };
    let devices = devices.into_iter().map(describe).collect();
    Ok(Catalog { devices })
}

/// Makes and destroys what the first group of that kind is read with.
fn try_out(
    api: &MetricApi,
    handles: (ze_context_handle_t, ze_device_handle_t),
    device_metrics: &DeviceMetrics,
    sampling: Sampling,
) -> Result<(), Failure> {
    let first = device_metrics
        .catalog
        .groups
        .iter()
        .find(|group| group.sampling == sampling);
    let groups = first.and_then(|group| device_metrics.select(&group.name, sampling).ok());
    groups.iter().flatten().try_for_each(|group| {
        api.activate(handles, &[group.handle])?;
        match sampling {
            Sampling::Kernel => api.destroy_pool(api.create_pool(handles, group.handle, 1)?),
            Sampling::Time => {
                let (streamer, _) = api.open_streamer(handles, group.handle, (1_000_000, 1024))?;
                api.close_streamer(streamer)
            }
        }
    })
}
