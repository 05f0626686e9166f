//! Opens NVIDIA's libraries at run time.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// A library that stays loaded for good. Each failure's `dlerror` is kept from the program.
pub(crate) struct Library(*mut c_void);

impl Library {
    pub fn open(file: &Path) -> Result<Self, String> {
        Self::with_flags(file.as_os_str(), libc::RTLD_LAZY)
    }

    pub fn loaded(name: &str) -> Option<Self> {
        Self::with_flags(name.as_ref(), libc::RTLD_LAZY | libc::RTLD_NOLOAD).ok()
    }

    fn with_flags(file: &OsStr, flags: c_int) -> Result<Self, String> {
        let file = CString::new(file.as_bytes()).map_err(|error| error.to_string())?;
        // SAFETY: the name and the error are terminated. NVIDIA's libraries may be loaded any time.
        unsafe {
            match libc::dlopen(file.as_ptr(), flags) {
                handle if handle.is_null() => Err(text(libc::dlerror()).unwrap_or_default()),
                handle => Ok(Self(handle)),
            }
        }
    }

    pub fn symbol(&self, name: &CStr) -> *mut c_void {
        // SAFETY: the library is open, and the name is terminated.
        unsafe {
            let address = libc::dlsym(self.0, name.as_ptr());
            libc::dlerror();
            address
        }
    }

    /// The file that defines `symbol`.
    pub fn path(&self, symbol: &CStr) -> Option<PathBuf> {
        // SAFETY: all zeros are a valid `Dl_info`, and its name stays null or is terminated.
        unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            libc::dladdr(self.symbol(symbol), &mut info);
            text(info.dli_fname).map(PathBuf::from)
        }
    }
}

/// # Safety
/// `text` must be null or terminated.
pub(crate) unsafe fn text(text: *const c_char) -> Option<String> {
    // SAFETY: the caller vouches for it.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })?;
    Some(text.to_string_lossy().into_owned())
}
