//! Finds out whether the program has a sanitizer, which has to know of all memory and all threads.

use std::ffi::c_void;
use std::sync::LazyLock;

std::arch::global_asm!(
    ".weak __sanitizer_print_stack_trace",
    ".pushsection .data.rel.ro",
    ".balign 8",
    ".globl zescore_sanitizer",
    ".hidden zescore_sanitizer",
    "zescore_sanitizer: .quad __sanitizer_print_stack_trace",
    ".popsection",
);

unsafe extern "C" {
    safe static zescore_sanitizer: usize;
}

/// Whether the program has a sanitizer. This needs no memory, and its answer never changes.
pub fn is_sanitized() -> bool {
    static ANSWER: LazyLock<bool> = LazyLock::new(|| zescore_sanitizer != 0 || has_static_one());
    *ANSWER
}

/// A sanitizer that GCC has linked statically exports only the functions that it intercepts.
fn has_static_one() -> bool {
    // SAFETY: all zeros are a valid `Dl_info`, and the addresses are only looked up.
    unsafe {
        let object_at = |address: *const c_void| {
            let mut info: libc::Dl_info = std::mem::zeroed();
            libc::dladdr(address, &mut info);
            info.dli_fbase
        };
        let executable = object_at(libc::getauxval(libc::AT_ENTRY) as _);
        [libc::pthread_join as *const c_void, libc::memalign as _].map(object_at) == [executable; 2]
    }
}
