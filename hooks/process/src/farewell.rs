//! The functions that end a program, most of them with no exit handler, and the end of the last thread.

use std::ffi::{CStr, c_void};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use crate::Session;
use crate::exit::come_first;
use crate::poller::Request;

/// Exports a function that does something first, and then jumps to the real one with the
/// arguments as they were, however many.
macro_rules! precede {
    ($($name:ident: $first:ident),* $(,)?) => {
        $(mod $name {
            pub static REAL: super::Real = super::Real::new(concat!(stringify!($name), "\0"));

            extern "C" fn prepare() -> *mut std::ffi::c_void {
                super::$first();
                REAL.get()
            }

            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name() {
                std::arch::naked_asm!(
                    "push rdi", "push rsi", "push rdx", "push rcx", "push r8", "push r9", "push rax",
                    "call {prepare}",
                    "mov r11, rax",
                    "pop rax", "pop r9", "pop r8", "pop rcx", "pop rdx", "pop rsi", "pop rdi",
                    "jmp r11",
                    prepare = sym prepare,
                )
            }
        })*

        /// These may be called in a signal handler or after a `vfork`, where no lookup is safe.
        pub(crate) fn look_up_functions() {
            $($name::REAL.get();)*
        }
    };
}

#[allow(non_snake_case, reason = "the modules are named after the C functions")]
mod functions {
    use super::{Real, come_first, end, store};

    precede! {
        exit: come_first,
        _exit: end, _Exit: end, quick_exit: end,
        // These may fail, and then the measurement goes on.
        execl: store, execle: store, execlp: store, execv: store, execve: store, execvp: store,
        execvpe: store, fexecve: store,
    }
}

pub(crate) use functions::look_up_functions;

struct Real(&'static str, AtomicPtr<c_void>);

impl Real {
    const fn new(name: &'static str) -> Self {
        Self(name, AtomicPtr::new(std::ptr::null_mut()))
    }

    fn get(&self) -> *mut c_void {
        if self.1.load(Relaxed).is_null() {
            let name = CStr::from_bytes_with_nul(self.0.as_bytes()).unwrap_or_default();
            // SAFETY: the name is terminated.
            self.1.store(
                unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) },
                Relaxed,
            );
        }
        self.1.load(Relaxed)
    }
}

fn end() {
    ask(Request::End);
}

fn store() {
    ask(Request::Store);
}

fn ask(request: Request) {
    // The child of a `vfork` sees its parent's session.
    if let Some(session) = Session::running().filter(|session| session.pid == std::process::id()) {
        session.poller.ask(request);
    }
}

static MAIN_HAS_ENDED: AtomicBool = AtomicBool::new(false);

/// To be called on the main thread. `pthread_exit` runs only this kind of destructor there.
pub(crate) fn watch_main_thread() {
    unsafe extern "C" fn ended(_: *mut c_void) {
        MAIN_HAS_ENDED.store(true, SeqCst);
    }
    let mut key = 0;
    // SAFETY: `key` is valid for writing, and the value is never looked at.
    unsafe {
        if libc::pthread_key_create(&mut key, Some(ended)) == 0 {
            libc::pthread_setspecific(key, std::ptr::dangling());
        }
    }
}

/// A process ends with its last thread, and ours must not keep it alive.
pub(crate) fn exit_if_only_we_are_left() {
    let threads = || std::fs::read_dir("/proc/self/task").map(Iterator::count);
    // The main thread stays in the list.
    if MAIN_HAS_ENDED.load(SeqCst)
        && threads().is_ok_and(|count| count <= 1 + crate::spawn::running())
    {
        std::process::exit(0);
    }
}
