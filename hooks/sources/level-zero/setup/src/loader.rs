//! The loader, opened as a program would that does not link it.

use std::ffi::{CStr, OsStr, c_void};
use std::mem::ManuallyDrop;

use libloading::Library;

pub struct Loader(ManuallyDrop<Library>);

impl Loader {
    pub fn open() -> Result<Self, String> {
        Self::open_at("libze_loader.so.1".as_ref())
    }

    pub fn open_at(path: &OsStr) -> Result<Self, String> {
        // SAFETY: the loader's constructors need nothing of us.
        let library = unsafe { Library::new(path) };
        library
            .map(|library| Self(ManuallyDrop::new(library)))
            .map_err(|error| error.to_string())
    }

    pub fn path(&self) -> String {
        // SAFETY: the symbol is only an address here, and a name that `dladdr` finds is terminated.
        unsafe {
            let address = self.function::<*const c_void>("zeInit").unwrap_or_default();
            let mut info: libc::Dl_info = std::mem::zeroed();
            match libc::dladdr(address, &mut info) {
                0 => "libze_loader.so.1".to_owned(),
                _ => CStr::from_ptr(info.dli_fname)
                    .to_string_lossy()
                    .into_owned(),
            }
        }
    }

    /// # Safety
    /// `T` must be the function's pointer type.
    pub unsafe fn function<T: Copy>(&self, name: &str) -> Option<T> {
        // SAFETY: the caller vouches for the type, and the library is never closed.
        unsafe { self.0.get::<T>(name.as_bytes()) }
            .ok()
            .map(|symbol| *symbol)
    }
}

/// Calls a function, given with its type, and turns a failure into a sentence.
macro_rules! call {
    ($loader:expr, $name:ident: $type:ty $(, $argument:expr)* $(,)?) => {{
        let name = stringify!($name);
        // SAFETY: name and type are from one header, and each pointer is valid for the call.
        match unsafe { $loader.function::<$type>(name).flatten().map(|function| function($($argument),*)) } {
            Some(ZE_RESULT_SUCCESS) => Ok(()),
            Some(ZE_RESULT_NOT_READY) => Err(format!("{name} timed out")),
            Some(result) => Err(format!("{name} gave error {result:#x}")),
            None => Err(format!("the loader has no {name}")),
        }
    }};
}
pub(crate) use call;
