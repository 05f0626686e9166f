//! Watches `dlsym`, which is how a device API's loader gives away that it is starting.
//!
//! Programs reach such an API through static stubs and late, local `dlopen`s, so wrapping its
//! functions by name would miss them. But every loader has to look up its layers and drivers.

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use zescore_runtime::symbols::{self, Address, Next};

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

/// Objects are bound to this if they would not reach [`dlsym`].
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
    // SAFETY: the caller passes a terminated name. Its start is read without `strlen`, which a
    // sanitizer may be in the middle of looking up.
    unsafe {
        let starts_with = |start: &[u8]| {
            let is_at = |(index, letter)| (*name.add(index) as u8).eq_ignore_ascii_case(letter);
            !name.is_null() && start.iter().enumerate().all(is_at)
        };
        let whole = || CStr::from_ptr(name);
        let answer = if starts_with(b"ze") {
            zescore_level_zero::observe_lookup(library, whole());
            zescore_level_zero::dlsym_that_bypasses(library, whole())
        } else if starts_with(b"xp") || starts_with(b"ur") {
            return zescore_sycl::observe_lookup(library, whole());
        } else if starts_with(b"cup") {
            zescore_cuda::observe_lookup(whole());
            None
        } else {
            starts_with(b"mpi").then_some(None)?
        };
        answer.or_else(|| {
            is_of_an_optional_library(whole()).then(|| symbols::hiding_dlsym(whole()))?
        })
    }
}

/// Whether we export `name` only to stand in front of a library that the program may lack. A
/// program that looks for it to learn whether it has that library must not find ours.
pub fn is_of_an_optional_library(name: &CStr) -> bool {
    let mut all = [
        zescore_mpi::EXPORTS,
        zescore_cuda::EXPORTS,
        zescore_level_zero::EXPORTS,
    ]
    .into_iter()
    .flatten();
    all.any(|ours| ours.as_bytes() == name.to_bytes())
}
