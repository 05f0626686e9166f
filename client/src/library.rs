//! The functions of the `libzescore.so` that is in this process.

use std::ffi::{CStr, c_void};
use std::sync::OnceLock;

use crate::{Domain, Head, Status};

type Callback = unsafe extern "C" fn(*const Head, *mut u64, *mut c_void);
type Release = unsafe extern "C" fn(*mut c_void);

pub struct Library {
    pub subscribe: unsafe extern "C" fn(Callback, Release, *mut c_void, &mut usize) -> Status,
    pub enable: extern "C" fn(usize, Domain) -> Status,
    pub disable: extern "C" fn(usize, Domain) -> Status,
    pub unsubscribe: extern "C" fn(usize) -> Status,
    pub flush: extern "C" fn() -> Status,
    pub forgo_experiment: extern "C" fn() -> Status,
}

impl Library {
    pub fn get() -> Result<&'static Self, Status> {
        static LIBRARY: OnceLock<Option<Library>> = OnceLock::new();
        let library = LIBRARY.get_or_init(Self::find);
        library.as_ref().ok_or(Status::NOT_LOADED)
    }

    fn find() -> Option<Self> {
        // SAFETY: each field has the type that the header gives its function.
        unsafe {
            Some(Self {
                subscribe: function(c"zescore_subscribe")?,
                enable: function(c"zescore_enable")?,
                disable: function(c"zescore_disable")?,
                unsubscribe: function(c"zescore_unsubscribe")?,
                flush: function(c"zescore_flush")?,
                forgo_experiment: function(c"zescore_forgo_experiment")?,
            })
        }
    }
}

/// # Safety
/// `F` is a pointer to that function's type.
unsafe fn function<F>(name: &CStr) -> Option<F> {
    // SAFETY: the name is terminated, and the library is never unloaded.
    unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        (!address.is_null()).then(|| std::mem::transmute_copy(&address))
    }
}
