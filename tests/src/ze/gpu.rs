//! A device, with a context and the soft device's built-in kernels.

use std::ptr::null_mut;

use level_zero_sys::*;

use crate::{ze, ze_get};

#[derive(Clone, Copy)]
pub struct Gpu {
    pub driver: ze_driver_handle_t,
    pub device: ze_device_handle_t,
    pub context: ze_context_handle_t,
}

impl Gpu {
    /// Opens the first device, by way of `zeInit`. Each call makes another context.
    pub fn open() -> Self {
        ze!(Init(ZE_INIT_FLAG_GPU_ONLY));
        Self::of_driver(ze_get!(DriverGet(&mut 1)))
    }

    /// Opens the first device, by way of `zeInitDrivers`.
    pub fn open_by_init_drivers() -> Self {
        let mut desc = ze_init_driver_type_desc_t {
            stype: ZE_STRUCTURE_TYPE_INIT_DRIVER_TYPE_DESC,
            flags: ZE_INIT_DRIVER_TYPE_FLAG_GPU,
            ..Default::default()
        };
        let mut driver = ze_driver_handle_t::NULL;
        ze!(InitDrivers(&mut 1, &mut driver, &mut desc));
        Self::of_driver(driver)
    }

    fn of_driver(driver: ze_driver_handle_t) -> Self {
        let desc = ze_context_desc_t {
            stype: ZE_STRUCTURE_TYPE_CONTEXT_DESC,
            ..Default::default()
        };
        Self {
            driver,
            device: devices(driver)[0],
            context: ze_get!(ContextCreate(driver, &desc)),
        }
    }

    /// Every device of the driver, in this context.
    pub fn all(self) -> impl Iterator<Item = Self> {
        let devices = devices(self.driver).into_iter();
        devices.map(move |device| Self { device, ..self })
    }

    /// The device's sub-devices, in this context.
    pub fn tiles(self) -> impl Iterator<Item = Self> {
        let tiles = enumerate(|count, into| ze!(DeviceGetSubDevices(self.device, count, into)));
        tiles.into_iter().map(move |device| Self { device, ..self })
    }

    pub fn properties(self) -> ze_device_properties_t {
        let mut properties = ze_device_properties_t {
            stype: ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2,
            ..Default::default()
        };
        ze!(DeviceGetProperties(self.device, &mut properties));
        properties
    }

    /// Destroys the context.
    pub fn close(self) {
        ze!(ContextDestroy(self.context));
    }
}

fn devices(driver: ze_driver_handle_t) -> Vec<ze_device_handle_t> {
    enumerate(|count, into| ze!(DeviceGet(driver, count, into)))
}

fn enumerate<T: Clone + Default>(get: impl Fn(&mut u32, *mut T)) -> Vec<T> {
    let mut count = 0;
    get(&mut count, null_mut());
    let mut all = vec![T::default(); count as usize];
    get(&mut count, all.as_mut_ptr());
    all
}
