//! The functions that do not return, such as `_exit` and `longjmp`, and the end of the last thread.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::exit::come_first;
use crate::poller::{Request, ask};
use crate::symbols::{Address, Next};
use crate::{Session, is_inside, is_lent};

/// Exports functions that do something first, and then jump to the real ones.
macro_rules! endings {
    ($($name:ident: $first:ident),* $(,)?) => {
        $(#[allow(non_snake_case, reason = "the module is named after the C function")]
        mod $name {
            pub static NEXT: super::Next = super::Next::new(concat!(stringify!($name), "\0"));

            extern "C" fn prepare() -> super::Address {
                super::$first();
                NEXT.address()
            }
            crate::precede!(stringify!($name), prepare);
        })*

        /// These may be called in a signal handler or after a `vfork`, where no lookup is safe.
        pub(crate) fn look_up_functions() {
            $($name::NEXT.address();)*
        }
    };
}

endings! {
    exit: come_first, _exit: end, _Exit: end, quick_exit: end,
    longjmp: note_jump, _longjmp: note_jump, siglongjmp: note_jump, __longjmp_chk: note_jump,
}

static HAS_JUMPED_OUT: AtomicBool = AtomicBool::new(false);

/// A thread that jumps out of our code leaves its records half written, and records nothing more.
fn note_jump() {
    if is_inside() && !is_lent() {
        HAS_JUMPED_OUT.store(true, SeqCst);
    }
}

pub(crate) fn report_jumps(session: &Session) {
    const CAUSE: &str = "a signal handler left zescore's code by longjmp, \
        so nothing more of its thread was recorded";
    if HAS_JUMPED_OUT.load(SeqCst) {
        session.measurement.declare_incomplete(CAUSE);
    }
}

fn end() {
    ask(Request::End);
}

/// An `exec` may fail, and then the measurement goes on.
pub(crate) fn store() {
    ask(Request::Store);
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
    let threads = || crate::shield(|| Some(std::fs::read_dir("/proc/self/task").ok()?.count()))?;
    // The main thread stays in the list.
    if MAIN_HAS_ENDED.load(SeqCst)
        && threads().is_some_and(|count| count <= 1 + crate::spawn::running())
    {
        std::process::exit(0);
    }
}
