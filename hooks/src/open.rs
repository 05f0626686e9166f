//! Our `dlopen`. It notes `RTLD_DEEPBIND`, and lets Score-P find us as its substrate plug-in `zescore`.
//!
//! Score-P opens a plug-in under a name of its own making. Answering to that name here takes no
//! second file and no search path, which a job script could reset.

use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use zescore_runtime::symbols::Next;
use zescore_scorep::{Info, LIBRARY};

static HAS_BOUND_DEEPLY: AtomicBool = AtomicBool::new(false);

/// Whether any library has been opened so that it finds the C library's functions before ours.
pub fn has_bound_deeply() -> bool {
    HAS_BOUND_DEEPLY.load(Relaxed)
}

#[unsafe(no_mangle)]
pub extern "C" fn SCOREP_SubstratePlugin_zescore_get_info() -> Info {
    zescore_scorep::info()
}

/// Jumps to the next `dlopen`, with our soname in the place of the plug-in's.
///
/// A jump, unlike a call, keeps the return address, from which the real one learns the caller's
/// search path and namespace.
///
/// # Safety
/// As for the C library's `dlopen`.
#[unsafe(naked)]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dlopen(name: *const c_char, flags: c_int) -> *mut c_void {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "push rsi",
        ".cfi_adjust_cfa_offset 8",
        "call {redirect}",
        "pop rsi",
        ".cfi_adjust_cfa_offset -8",
        "mov rdi, rax",
        "jmp rdx",
        ".cfi_endproc",
        redirect = sym redirect,
    )
}

/// Is returned in `rax` and `rdx`.
#[repr(C)]
struct Request {
    name: *const c_char,
    dlopen: *mut c_void,
}

/// May run before any constructor, so it needs neither memory nor thread-local storage.
unsafe extern "C" fn redirect(name: *const c_char, flags: c_int) -> Request {
    static NEXT: Next = Next::new("dlopen\0");
    HAS_BOUND_DEEPLY.fetch_or(flags & libc::RTLD_DEEPBIND != 0, Relaxed);
    let mut wanted = LIBRARY.to_bytes_with_nul().iter().enumerate();
    // SAFETY: the name is terminated, and the comparison ends at the first difference.
    let is_plugin = !name.is_null() && wanted.all(|(i, &c)| unsafe { *name.add(i) } as u8 == c);
    Request {
        name: if is_plugin {
            c"libzescore.so".as_ptr()
        } else {
            name
        },
        dlopen: NEXT.address(),
    }
}
