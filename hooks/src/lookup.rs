//! Watches `dlsym`, which is how a device API's loader gives away that it is starting.
//!
//! Programs reach such an API through static stubs and late, local `dlopen`s, so wrapping its
//! functions by name would miss them. But every loader has to look up its layers and drivers.

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use zescore_runtime::Source;
use zescore_runtime::symbols::{self, Address, Next};

use crate::table::{SOURCES, is_optional_export, starts_with};

#[cfg(not(all(target_arch = "x86_64", target_env = "gnu")))]
compile_error!("libzescore.so needs x86-64 and the GNU C library");

/// The `dlsym` of a tool that was preloaded before us, and that may well pass ours by.
static EARLIER: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());

/// The body of a `dlsym` that shows the request to `$choose`, and jumps to the one that this gives.
///
/// A jump, unlike a call, keeps the return address, from which the real one learns what
/// `RTLD_NEXT` and `RTLD_DEFAULT` mean for the caller.
macro_rules! jump_to_choice {
    ($choose:ident) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "sub rsp, 24",
            ".cfi_adjust_cfa_offset 24",
            "mov [rsp], rdi",
            "mov [rsp + 8], rsi",
            "call {choose}",
            "mov rdi, [rsp]",
            "mov rsi, [rsp + 8]",
            "add rsp, 24",
            ".cfi_adjust_cfa_offset -24",
            "jmp rax",
            ".cfi_endproc",
            choose = sym $choose,
        )
    };
}

/// # Safety
/// As for the C library's `dlsym`.
#[unsafe(naked)]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void {
    jump_to_choice!(ours_or_next)
}

/// The `dlsym` that objects are bound to if they would not reach [`dlsym`].
///
/// # Safety
/// As for the C library's `dlsym`.
#[unsafe(naked)]
pub unsafe extern "C" fn bound_dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void {
    jump_to_choice!(ours_or_first)
}

/// Whether another preloaded tool has a `dlsym` that comes before ours.
pub fn is_preceded() -> bool {
    let first = symbols::global(c"dlsym").unwrap_or_default();
    let is_ours = symbols::library_at(first) == symbols::library_at(is_preceded as _);
    // If the program is only linked to us, the C library's own may come first.
    let is_earlier = !is_ours && symbols::after_us(c"dlsym").is_some();
    if is_earlier {
        EARLIER.store(first, Relaxed);
    }
    is_earlier
}

unsafe extern "C" fn ours_or_next(library: *mut c_void, name: *const c_char) -> Address {
    static NEXT: Next = Next::new("dlsym\0");
    // SAFETY: the arguments are the program's.
    unsafe { observe(library, name) }.unwrap_or_else(|| NEXT.address())
}

unsafe extern "C" fn ours_or_first(library: *mut c_void, name: *const c_char) -> Address {
    // SAFETY: the arguments are the program's.
    unsafe {
        match EARLIER.load(Relaxed) {
            earlier if earlier.is_null() => ours_or_next(library, name),
            earlier => observe(library, name).unwrap_or(earlier),
        }
    }
}

/// Gives a `dlsym` of ours, if one is to answer. Allocators and sanitizers come here before any
/// constructor has run, so it needs neither memory nor thread-local storage for other names.
unsafe fn observe(library: *mut c_void, name: *const c_char) -> Option<Address> {
    // SAFETY: the arguments are those of a `dlsym`.
    unsafe {
        let is_prefix = |prefix: &&str| starts_with(name, prefix.as_bytes());
        let is_concerned = |source: &&&Source| source.symbol_prefixes.iter().any(is_prefix);
        let source = SOURCES.iter().find(is_concerned)?;
        let name = CStr::from_ptr(name);
        (source.observe_lookup)(library, name)
            .or_else(|| is_optional_export(name).then(|| symbols::hiding_dlsym(name))?)
    }
}
