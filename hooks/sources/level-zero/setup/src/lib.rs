//! The small Level Zero program that `zescore doctor` measures, the [`inventory()`] of the drivers,
//! and the [`catalog`] of counters.
//!
//! The program gives each device a few commands, in each of the ways that we time differently, and notes
//! the host's time around them. It ends its process right afterwards, and so frees nothing but
//! what is large.

mod bench;
mod counters;
mod inventory;
mod loader;
mod polls;
mod trials;

use level_zero_sys::*;
use serde::{Deserialize, Serialize};
use zescore_level_zero_metrics::text;

pub use counters::{catalog, count_devices, tried_catalog};
pub use inventory::{Entry, Inventory, inventory};
use loader::{Loader, call};
pub use polls::Poll;

#[derive(Debug, Serialize, Deserialize)]
pub enum Findings {
    /// What the dynamic linker said.
    NoLoader(String),
    Loader {
        path: String,
        /// Or the call that failed.
        devices: Result<Vec<Device>, String>,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Device {
    pub name: String,
    /// The driver's, as major and minor.
    pub api_version: (u32, u32),
    pub ticks_per_second: u64,
    pub valid_bits: u32,
    /// Or the call that failed.
    pub trials: Result<Vec<Trial>, String>,
    /// The call that failed, if the driver has refused an in-order list.
    pub lacks_in_order: Option<String>,
}

/// A fill that ran between two readings of `CLOCK_MONOTONIC_RAW`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Trial {
    pub way: String,
    pub before: u64,
    pub after: u64,
}

pub fn run() -> Findings {
    match Loader::open() {
        Err(cause) => Findings::NoLoader(cause),
        Ok(loader) => Findings::Loader {
            path: loader.path(),
            devices: devices(&loader),
        },
    }
}

fn devices(ze: &Loader) -> Result<Vec<Device>, String> {
    let examine = |(driver, device)| {
        let (api_version, properties) = (api_version(ze, driver)?, properties(ze, device)?);
        let (trials, lacks_in_order) = match trials::run(ze, driver, device) {
            Ok((trials, lacks_in_order)) => (Ok(trials), lacks_in_order),
            Err(cause) => (Err(cause), None),
        };
        Ok(Device {
            name: text(&properties.name),
            api_version,
            ticks_per_second: properties.timerResolution,
            valid_bits: properties.kernelTimestampValidBits,
            trials,
            lacks_in_order,
        })
    };
    enumerate(ze)?.into_iter().map(examine).collect()
}

/// Starts Level Zero, and gives each GPU with its driver.
fn enumerate(ze: &Loader) -> Result<Vec<(ze_driver_handle_t, ze_device_handle_t)>, String> {
    call!(ze, zeInit: ze_pfnInit_t, ZE_INIT_FLAG_GPU_ONLY)?;
    let mut all = Vec::new();
    for driver in list(|count, items| call!(ze, zeDriverGet: ze_pfnDriverGet_t, count, items))? {
        let devices =
            list(|count, items| call!(ze, zeDeviceGet: ze_pfnDeviceGet_t, driver, count, items))?;
        all.extend(devices.into_iter().map(|device| (driver, device)));
    }
    Ok(all)
}

fn api_version(ze: &Loader, driver: ze_driver_handle_t) -> Result<(u32, u32), String> {
    let mut version = 0;
    call!(ze, zeDriverGetApiVersion: ze_pfnDriverGetApiVersion_t, driver, &mut version)?;
    Ok((version >> 16, version & 0xffff))
}

fn properties(ze: &Loader, device: ze_device_handle_t) -> Result<ze_device_properties_t, String> {
    let mut properties = ze_device_properties_t {
        stype: ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2,
        ..Default::default()
    };
    call!(ze, zeDeviceGetProperties: ze_pfnDeviceGetProperties_t, device, &mut properties)?;
    Ok(properties)
}

/// Asks for a count, and then for that many handles.
fn list<T: Clone + Default>(
    get: impl Fn(&mut u32, *mut T) -> Result<(), String>,
) -> Result<Vec<T>, String> {
    let mut count = 0;
    get(&mut count, std::ptr::null_mut())?;
    let mut items = vec![T::default(); count as usize];
    get(&mut count, items.as_mut_ptr())?;
    Ok(items)
}
