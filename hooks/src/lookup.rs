//! Watches `dlsym`, which is how a device API's loader gives away that it is starting.
//!
//! Programs reach such an API through static stubs and late, local `dlopen`s, so wrapping its
//! functions by name would miss them. But every loader has to look up its layers and drivers.

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

#[cfg(not(all(target_arch = "x86_64", target_env = "gnu")))]
compile_error!("libzescore.so needs x86-64 and the GNU C library");

/// Shows the request to [`observe`], and then jumps to the real `dlsym`.
///
/// A jump, unlike a call, keeps the return address, from which the real one learns what
/// `RTLD_NEXT` and `RTLD_DEFAULT` mean for the caller.
///
/// # Safety
/// As for the C library's `dlsym`.
#[unsafe(naked)]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "sub rsp, 24",
        ".cfi_adjust_cfa_offset 24",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "call {observe}",
        "mov rdi, [rsp]",
        "mov rsi, [rsp + 8]",
        "add rsp, 24",
        ".cfi_adjust_cfa_offset -24",
        "jmp rax",
        ".cfi_endproc",
        observe = sym observe,
    )
}

/// Returns the real `dlsym`. Allocators and sanitizers come here before any constructor has run,
/// so it needs neither memory nor thread-local storage for a name that is of no interest.
unsafe extern "C" fn observe(library: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: the caller passes a terminated name. Its start is read without `strlen`, which a
    // sanitizer may be in the middle of looking up.
    unsafe {
        if !name.is_null() && *name == b'z' as c_char && *name.add(1) == b'e' as c_char {
            let name = CStr::from_ptr(name);
            zescore_level_zero::observe_lookup(library, name);
            if let Some(bypassing) = zescore_level_zero::dlsym_that_bypasses(library, name) {
                return bypassing;
            }
        }
        let is_at = |index, letter: u8| (*name.add(index) as u8).eq_ignore_ascii_case(&letter);
        if !name.is_null()
            && (is_at(0, b'm') && is_at(1, b'p') && is_at(2, b'i'))
            && let Some(hiding) = zescore_mpi::dlsym_that_hides(CStr::from_ptr(name))
        {
            return hiding;
        }
        if !name.is_null()
            && (is_at(0, b'x') && is_at(1, b'p') || is_at(0, b'u') && is_at(1, b'r'))
            && let Some(listening) = zescore_sycl::observe_lookup(library, CStr::from_ptr(name))
        {
            return listening;
        }
        if !name.is_null()
            && (is_at(0, b'c') && is_at(1, b'u') && is_at(2, b'p'))
            && let Some(hiding) = zescore_cuda::dlsym_that_watches(CStr::from_ptr(name))
        {
            return hiding;
        }
    }

    static REAL: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
    if REAL.load(Relaxed).is_null() {
        // SAFETY: both strings are terminated. Every C library for x86-64 has this version.
        let real =
            unsafe { libc::dlvsym(libc::RTLD_NEXT, c"dlsym".as_ptr(), c"GLIBC_2.2.5".as_ptr()) };
        REAL.store(real, Relaxed);
    }
    REAL.load(Relaxed)
}
