//! The CUDA driver, and what it says of devices and streams.

use std::ffi::{CStr, c_char, c_int, c_void};

use cupti_sys::*;
use zescore_adapter::clock::monotonic_nanos;
use zescore_adapter::definitions::{Api, Device, KernelResources, Properties};

use crate::dynamic::{Library, text};

pub(crate) const WARP: u32 = 32;

pub struct Driver(DriverFunctions);

/// Whether the driver has this function, and it succeeds. It needs an `unsafe` block.
macro_rules! succeeds {
    ($driver:expr, $name:ident($($argument:expr),*)) => {
        $driver.0.$name.is_some_and(|call| call($($argument),*) == CUDA_SUCCESS)
    };
}

/// Calls a function of the driver, and gives a `Result` whose error names it. It needs an `unsafe`
/// block.
macro_rules! try_call {
    ($driver:expr, $name:ident($($argument:expr),*)) => {
        match $driver.0.$name.map(|call| call($($argument),*)) {
            Some(CUDA_SUCCESS) => Ok(()),
            Some(error) => Err(format!("{} gave error {error}", stringify!($name))),
            None => Err(format!("the driver has no {}", stringify!($name))),
        }
    };
}

impl Driver {
    /// Loads the driver, but does not start it.
    pub fn open() -> Option<Self> {
        let library = Library::open("libcuda.so.1".as_ref()).ok()?;
        // SAFETY: a library of this name has these functions.
        Some(Self(unsafe {
            DriverFunctions::load(|name| library.symbol(name))
        }))
    }

    /// Whether the program has loaded the driver.
    pub fn is_loaded() -> bool {
        Library::loaded("libcuda.so.1").is_some()
    }

    pub fn api() -> Api {
        Api {
            name: "CUDA".to_owned(),
            tag: "CUDA".to_owned(),
        }
    }

    /// The newest major version of CUDA that the driver can run.
    pub(crate) fn major_version(&self) -> Option<u32> {
        let mut version = 0;
        // SAFETY: the number is valid for writing.
        unsafe { succeeds!(self, cuDriverGetVersion(&mut version)) }
            .then_some(version as u32 / 1000)
    }

    /// Starts the driver, and counts its devices.
    pub fn start(&self) -> Result<u32, String> {
        let mut count = 0;
        // SAFETY: the number is valid for writing.
        unsafe {
            match self.0.cuInit.map(|init| init(0)) {
                Some(CUDA_SUCCESS) => try_call!(self, cuDeviceGetCount(&mut count))?,
                Some(CUDA_ERROR_NO_DEVICE) => {}
                Some(error) => return Err(format!("cuInit gave error {error}")),
                None => return Err("the driver has no cuInit".to_owned()),
            }
        }
        Ok(count as u32)
    }

    /// The number of devices that a driver which has been started shows to this process.
    pub fn device_count(&self) -> u32 {
        let mut count = 0;
        // SAFETY: the number is valid for writing.
        _ = unsafe { succeeds!(self, cuDeviceGetCount(&mut count)) };
        count as u32
    }

    /// The driver's name for an error. The runtime has the same codes, and a few of its own.
    pub fn error_name(code: CUresult) -> String {
        type GetName = Option<unsafe extern "C" fn(CUresult, *mut *const c_char) -> CUresult>;
        let name = Library::loaded("libcuda.so.1").and_then(|library| {
            let mut name = std::ptr::null();
            // SAFETY: the function has this type, and leaves null or a terminated name.
            unsafe {
                std::mem::transmute::<*mut c_void, GetName>(library.symbol(c"cuGetErrorName"))?(
                    code, &mut name,
                );
                text(name)
            }
        });
        name.unwrap_or_else(|| format!("CUDA error {code}"))
    }

    pub fn describe(&self, ordinal: u32) -> Device {
        let device = ordinal as CUdevice;
        let (mut name, mut uuid) = ([0u8; 256], CUuuid::default());
        // SAFETY: both are valid for writing, and the name's last byte is left alone.
        unsafe {
            _ = succeeds!(self, cuDeviceGetName(name.as_mut_ptr().cast(), 255, device));
            _ = succeeds!(self, cuDeviceGetUuid(&mut uuid, device));
        }
        let attribute = |(name, attribute): (&str, _)| {
            let mut value: c_int = 0;
            // SAFETY: the number is valid for writing.
            unsafe { succeeds!(self, cuDeviceGetAttribute(&mut value, attribute, device)) }
                .then(|| (name.to_owned(), value.to_string()))
        };
        let [domain, bus, slot] = Device::PCI_ADDRESS;
        let attributes = [
            ("Multiprocessors", CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
            ("Core clock in kHz", CU_DEVICE_ATTRIBUTE_CLOCK_RATE),
            (domain, CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID),
            (bus, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID),
            (slot, CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID),
        ];
        let hex = |byte: &_| format!("{:02x}", *byte as u8);
        let groups = [0..4, 4..6, 6..8, 8..10, 10..16];
        let groups = groups.map(|group| uuid.bytes[group].iter().map(hex).collect::<String>());
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default();
        Device {
            api: Self::api(),
            uuid: groups.join("-"),
            model: name.to_string_lossy().into_owned(),
            properties: attributes.into_iter().filter_map(attribute).collect(),
        }
    }

    /// Fills some of a device's memory `count` times. Gives the nanoseconds of `CLOCK_MONOTONIC_RAW`
    /// before each fill and after the wait for it.
    pub fn try_fills(&self, ordinal: u32, count: usize) -> Result<Vec<(u64, u64)>, String> {
        const BYTES: usize = 16 << 20;
        let (device, mut context, mut memory) = (ordinal as CUdevice, std::ptr::null_mut(), 0);
        // SAFETY: the handles are valid for writing, and are used once the driver has set them.
        unsafe {
            try_call!(self, cuDevicePrimaryCtxRetain(&mut context, device))?;
            try_call!(self, cuCtxSetCurrent(context))?;
            try_call!(self, cuMemAlloc_v2(&mut memory, BYTES))?;
            let fill = |_| {
                let before = monotonic_nanos();
                try_call!(
                    self,
                    cuMemsetD8Async(memory, 1, BYTES, std::ptr::null_mut())
                )?;
                try_call!(self, cuCtxSynchronize())?;
                Ok((before, monotonic_nanos()))
            };
            let times = (0..count).map(fill).collect();
            try_call!(self, cuDevicePrimaryCtxRelease_v2(device)).and(times)
        }
    }

    /// CUDA's local memory is a thread's own. It holds the spills too, whose size is not told.
    ///
    /// # Safety
    /// `function` must be a live `CUfunction`, or a `CUkernel`, which a launch takes in its place.
    pub(crate) unsafe fn resources(
        &self,
        function: CUfunction,
        ordinal: u32,
    ) -> Option<KernelResources> {
        let attribute = |attribute| {
            let (mut value, kernel, device) = (0, function.cast(), ordinal as CUdevice);
            // SAFETY: the caller vouches for the handle, and the driver refuses one of the other kind.
            let is_known = unsafe {
                succeeds!(self, cuFuncGetAttribute(&mut value, attribute, function))
                    || succeeds!(
                        self,
                        cuKernelGetAttribute(&mut value, attribute, kernel, device)
                    )
            };
            is_known.then_some(value.cast_unsigned())
        };
        Some(KernelResources {
            simd_width: Some(WARP),
            registers: Some(attribute(CU_FUNC_ATTRIBUTE_NUM_REGS)?),
            spill_bytes: None,
            private_bytes: attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES),
        })
    }

    /// # Safety
    /// The program must have created the stream, and not destroyed it.
    pub(crate) unsafe fn stream_properties(&self, stream: CUstream) -> Properties {
        let (mut flags, mut priority) = (0, 0);
        // SAFETY: the caller vouches for the stream, and the numbers are valid for writing.
        unsafe {
            _ = succeeds!(self, cuStreamGetFlags(stream, &mut flags));
            _ = succeeds!(self, cuStreamGetPriority(stream, &mut priority));
        }
        let mut properties = vec![("CUDA_STREAM_PRIORITY".to_owned(), priority.to_string())];
        if flags & CU_STREAM_NON_BLOCKING != 0 {
            properties.push(("CUDA_STREAM_NON_BLOCKING".to_owned(), "yes".to_owned()));
        }
        properties
    }
}
