//! The C library's functions that do not return, such as `_exit` and `longjmp`.

use crate::environment::is_first_process;
use crate::exit::register_handler_again;
use crate::poller::PollerRequest;
use crate::results::finish_for_others;
use crate::symbols::{Address, Next};
use crate::{Session, fault, is_in_subscriber, is_inside, shield};

/// Exports functions that do something first, and then jump to the real ones.
macro_rules! export_preceded {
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

        /// Looks up the real functions, since ours may be called in a signal handler or after a
        /// `vfork`, where no lookup is safe.
        pub(crate) fn look_up_functions() {
            $($name::NEXT.address();)*
        }
    };
}

export_preceded! {
    exit: register_handler_again, _exit: end, _Exit: end, quick_exit: end,
    longjmp: note_jump, _longjmp: note_jump, siglongjmp: note_jump, __longjmp_chk: note_jump,
}

/// A thread that jumps out of our code leaves its records half written, and records nothing more.
fn note_jump() {
    if is_inside() && !is_in_subscriber() {
        fault::JUMP.note();
    }
}

fn end() {
    Session::ask_poller(PollerRequest::End);
    // Some shells end in this way.
    if is_first_process() {
        shield(finish_for_others);
    }
}

/// Brings the journal up to date without ending it, since an `exec` may fail and let the
/// measurement go on.
pub(crate) fn store() {
    Session::ask_poller(PollerRequest::Store);
}
