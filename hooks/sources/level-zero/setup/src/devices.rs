//! Finds the GPUs, and what they say of themselves.

use level_zero_sys::*;

use crate::loader::{Loader, call};

/// Starts Level Zero, and gives each GPU with its driver.
pub fn enumerate(ze: &Loader) -> Result<Vec<(ze_driver_handle_t, ze_device_handle_t)>, String> {
    call!(ze, zeInit: ze_pfnInit_t, ZE_INIT_FLAG_GPU_ONLY)?;
    let mut all = Vec::new();
    for driver in list(|count, items| call!(ze, zeDriverGet: ze_pfnDriverGet_t, count, items))? {
        let devices =
            list(|count, items| call!(ze, zeDeviceGet: ze_pfnDeviceGet_t, driver, count, items))?;
        all.extend(devices.into_iter().map(|device| (driver, device)));
    }
    Ok(all)
}

pub fn api_version(ze: &Loader, driver: ze_driver_handle_t) -> Result<(u32, u32), String> {
    let mut version = 0;
    call!(ze, zeDriverGetApiVersion: ze_pfnDriverGetApiVersion_t, driver, &mut version)?;
    Ok((version >> 16, version & 0xffff))
}

pub fn properties(
    ze: &Loader,
    device: ze_device_handle_t,
) -> Result<ze_device_properties_t, String> {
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
