//! The small Level Zero program that `zescore doctor` measures.
//!
//! It gives each device a few commands, in each of the ways that we time differently, and notes
//! the host's time around them. It ends its process right afterwards, and so frees nothing but
//! what is large.

mod loader;
mod trials;

use std::ffi::CStr;

use level_zero_sys::*;
use serde::{Deserialize, Serialize};

use loader::{Loader, call};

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
}

/// Some fills or copies, which all ran between two readings of `CLOCK_MONOTONIC_RAW`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Trial {
    pub way: String,
    pub operations: usize,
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
    call!(ze, zeInit: ze_pfnInit_t, ZE_INIT_FLAG_GPU_ONLY)?;
    let mut devices = Vec::new();
    for driver in list(|count, items| call!(ze, zeDriverGet: ze_pfnDriverGet_t, count, items))? {
        let mut version = 0;
        call!(ze, zeDriverGetApiVersion: ze_pfnDriverGetApiVersion_t, driver, &mut version)?;
        for device in
            list(|count, items| call!(ze, zeDeviceGet: ze_pfnDeviceGet_t, driver, count, items))?
        {
            let mut properties = ze_device_properties_t {
                stype: ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2,
                ..Default::default()
            };
            call!(ze, zeDeviceGetProperties: ze_pfnDeviceGetProperties_t, device, &mut properties)?;
            let name = properties.name.map(|character| character as u8);
            devices.push(Device {
                name: CStr::from_bytes_until_nul(&name)
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into_owned(),
                api_version: (version >> 16, version & 0xffff),
                ticks_per_second: properties.timerResolution,
                valid_bits: properties.kernelTimestampValidBits,
                trials: trials::run(ze, driver, device, version),
            });
        }
    }
    Ok(devices)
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
