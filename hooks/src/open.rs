//! Our `dlopen`. It notes `RTLD_DEEPBIND`, and lets other tools find us as their plug-in.

use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use zescore_runtime::symbols::Next;

use crate::table::{SOURCES, starts_with};

static HAS_BOUND_DEEPLY: AtomicBool = AtomicBool::new(false);

/// Whether any library has been opened so that it finds the C library's functions before ours.
pub fn has_bound_deeply() -> bool {
    HAS_BOUND_DEEPLY.load(Relaxed)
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

/// The name to open and the function to open it with, which are returned in `rax` and `rdx`.
#[repr(C)]
struct RedirectedCall {
    name: *const c_char,
    dlopen: *mut c_void,
}

/// Chooses the name to open. This may run before any constructor, so it needs neither memory nor
/// thread-local storage.
unsafe extern "C" fn redirect(name: *const c_char, flags: c_int) -> RedirectedCall {
    static NEXT: Next = Next::new("dlopen\0");
    HAS_BOUND_DEEPLY.fetch_or(flags & libc::RTLD_DEEPBIND != 0, Relaxed);
    let mut plugins = SOURCES.iter().filter_map(|source| source.plugin_file);
    // SAFETY: the name is null or terminated.
    let is_plugin = plugins.any(|file| unsafe { starts_with(name, file.to_bytes_with_nul()) });
    RedirectedCall {
        name: if is_plugin {
            c"libzescore.so".as_ptr()
        } else {
            name
        },
        dlopen: NEXT.address(),
    }
}
