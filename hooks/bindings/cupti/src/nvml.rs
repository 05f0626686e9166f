//! A device's energy, power and frequency, through NVIDIA's Management Library.

use std::ffi::{CStr, CString, c_char, c_int, c_void};

use crate::dynamic::{Library, text};

pub struct NvmlDevice {
    library: Library,
    handle: usize,
}

// SAFETY: the library stays loaded, and any thread may call it.
unsafe impl Send for NvmlDevice {}

/// Calls the function with this name and these types of arguments. It needs an `unsafe` block.
macro_rules! nvml {
    ($library:expr, $name:literal($($argument:expr => $type:ty),*)) => {{
        type Function = Option<unsafe extern "C" fn($($type),*) -> c_int>;
        let function = std::mem::transmute::<*mut c_void, Function>($library.symbol($name));
        check($library, $name, function.map(|call| call($($argument),*)))
    }};
}

fn check(library: &Library, name: &CStr, result: Option<c_int>) -> Result<(), String> {
    type Describe = Option<unsafe extern "C" fn(c_int) -> *const c_char>;
    let name = name.to_string_lossy();
    match result.ok_or_else(|| format!("NVML has no {name}"))? {
        0 => Ok(()),
        // SAFETY: the function has this type, and gives a terminated text.
        code => unsafe {
            let describe =
                std::mem::transmute::<*mut c_void, Describe>(library.symbol(c"nvmlErrorString"));
            let cause = describe.and_then(|describe| text(describe(code)));
            Err(format!(
                "{name} gave: {}",
                cause.unwrap_or_else(|| code.to_string())
            ))
        },
    }
}

impl NvmlDevice {
    pub fn open(uuid: &str) -> Result<Self, String> {
        let library = Library::open("libnvidia-ml.so.1".as_ref())?;
        let (name, mut handle) = (CString::new(format!("GPU-{uuid}")).unwrap_or_default(), 0);
        // SAFETY: `nvml.h` has these types, the name is terminated, and the handle can be written.
        unsafe {
            nvml!(&library, c"nvmlInit_v2"())?;
            nvml!(&library, c"nvmlDeviceGetHandleByUUID"(name.as_ptr() => *const c_char, &mut handle => *mut usize))?;
        }
        Ok(Self { library, handle })
    }

    pub fn millijoules(&self) -> Result<u64, String> {
        let mut value = 0;
        // SAFETY: `nvml.h` has these types, and the value can be written.
        unsafe { nvml!(&self.library, c"nvmlDeviceGetTotalEnergyConsumption"(self.handle => usize, &mut value => *mut u64)) }.map(|()| value)
    }

    pub fn milliwatts(&self) -> Result<u32, String> {
        let mut value = 0;
        // SAFETY: `nvml.h` has these types, and the value can be written.
        unsafe { nvml!(&self.library, c"nvmlDeviceGetPowerUsage"(self.handle => usize, &mut value => *mut u32)) }.map(|()| value)
    }

    /// The clock rate of the multiprocessors.
    pub fn megahertz(&self) -> Result<u32, String> {
        const MULTIPROCESSORS: c_int = 1;
        let mut value = 0;
        // SAFETY: `nvml.h` has these types, and the value can be written.
        unsafe { nvml!(&self.library, c"nvmlDeviceGetClockInfo"(self.handle => usize, MULTIPROCESSORS => c_int, &mut value => *mut u32)) }.map(|()| value)
    }
}
