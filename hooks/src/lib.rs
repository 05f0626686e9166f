//! `libzescore.so`, which a measured program preloads.
//!
//! It does next to nothing until the program first uses a device API. The process's side of the
//! work is in `zescore-runtime`, and each source has a crate of its own.
//!
//! | Module | Job |
//! |---|---|
//! | `table` | The sources of events |
//! | `lookup`, `open` | Our `dlsym` and `dlopen` |
//! | `imports` | Adjusts what each newly loaded object is bound to |
//! | `heap`, `own_libc`, `thread_exit` | Keep our memory, I/O and threads separate from the program's |
//! | `sanitizer` | Detects a sanitizer, with which they must not be separate |

mod heap;
mod imports;
mod lookup;
mod open;
mod own_libc;
mod sanitizer;
mod table;
mod thread_exit;

use zescore_runtime::shield;

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = constructor;

#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = destructor;

extern "C" fn constructor() {
    shield(|| {
        // SAFETY: this is a constructor.
        unsafe { imports::adjust_new_imports() };
        zescore_runtime::load();
        zescore_callbacks::load();
        zescore_runtime::load_sources();
    });
}

extern "C" fn destructor() {
    shield(zescore_runtime::unload);
}

/// AddressSanitizer refuses to start if its library is not the first one loaded.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const std::ffi::c_char {
    c"verify_asan_link_order=0".as_ptr()
}
