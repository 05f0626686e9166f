//! Takes our I/O and our threads straight to the C library.
//!
//! Tools such as Score-P and Darshan wrap these functions, and would take our calls for the
//! program's. So each has a hidden definition here, to which all of this library is linked, Rust's
//! standard library included. None is a cancellation point.

use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use zescore_runtime::symbols::{Address, c_name, real_dlsym};
use zescore_runtime::without_cancellation;

use crate::sanitizer::is_sanitized;

/// None of the functions has more than six arguments, and all those are integers or pointers.
type LibcFunction = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize) -> usize;

/// Defines a C function for this library alone.
macro_rules! hidden {
    ($name:expr => $target:path) => {
        std::arch::global_asm!(
            concat!(".globl ", $name),
            concat!(".hidden ", $name),
            concat!(".type ", $name, ", @function"),
            concat!($name, ": jmp {target}"),
            target = sym $target,
        );
    };
}

pub(crate) use hidden;

macro_rules! functions {
    ($($name:ident)*) => {
        #[allow(non_camel_case_types)]
        enum LibcIndex { $($name),* }
        const NAMES: &[&CStr] = &[$(c_name(concat!(stringify!($name), "\0"))),*];
        $(hidden!(stringify!($name) => call::<{ LibcIndex::$name as usize }>);)*
    };
}

functions! {
    open64 close read write writev pread64 pwrite64 lseek64 fcntl fsync ftruncate64 dup2 pipe2 poll
    copy_file_range sendfile64 splice mkdir rmdir rename unlink readlink realpath
    opendir readdir64 closedir recv recvmsg sendmsg waitpid waitid nanosleep clock_nanosleep
    getrandom
    pthread_create pthread_detach pthread_mutex_lock pthread_mutex_unlock
}

static ADDRESSES: [AtomicPtr<c_void>; NAMES.len()] =
    [const { AtomicPtr::new(std::ptr::null_mut()) }; NAMES.len()];

unsafe extern "C" fn call<const INDEX: usize>(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
) -> usize {
    if ADDRESSES[INDEX].load(Relaxed).is_null() {
        look_up_functions();
    }
    // SAFETY: the function ignores the arguments that it does not have, and its caller the result.
    without_cancellation(|| unsafe {
        std::mem::transmute::<Address, LibcFunction>(ADDRESSES[INDEX].load(Relaxed))(
            a, b, c, d, e, f,
        )
    })
}

/// Stands for a function that an old C library lacks. Rust's standard library then does without it.
extern "C" fn absent() -> isize {
    // SAFETY: the address is that of this thread's `errno`.
    unsafe { *libc::__errno_location() = libc::ENOSYS };
    -1
}

/// Looks up all the functions at the start, since a look-up is not safe in a signal handler.
pub fn look_up_functions() {
    // SAFETY: the names are terminated, nothing is loaded, and the scopes are open or special.
    unsafe {
        // Before version 2.34, threads are in a library of their own.
        let own = [c"libc.so.6", c"libpthread.so.0"].map(|name| {
            let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD;
            (!is_sanitized()).then(|| libc::dlopen(name.as_ptr(), flags))
        });
        let own = own.into_iter().flatten().filter(|it| !it.is_null());
        for (name, address) in NAMES.iter().zip(&ADDRESSES) {
            let scopes = own.clone().chain([libc::RTLD_DEFAULT]);
            let mut found = scopes.map(|scope| real_dlsym(scope, name));
            address.store(
                found.find(|it| !it.is_null()).unwrap_or(absent as _),
                Relaxed,
            );
        }
        libc::dlerror();
    }
}
