//! The life of a measured process, as every source of events needs it.
//!
//! | When | What happens |
//! |---|---|
//! | The library is loaded | [`load`] notes the time and names the run, and does no more |
//! | A source first has something to say | [`Session::get`] starts the journal, the poller and the flusher |
//! | `fork` | Every [`Worker`] is between two steps. The child forgets every [`PerProcess`] value, and may start a session of its own |
//! | `exit` begins | Sources collect their last device work, while the drivers are still whole |
//! | The library's destructor runs | [`unload`] ends the journal |
//! | `_exit` or `exec` instead | The poller stores what has finished, while the caller waits |

mod environment;
mod exit;
mod farewell;
mod flusher;
mod fork;
mod fork_gate;
mod local;
mod logger;
mod onlooker;
mod poller;
mod results;
mod rival;
mod session;
mod shield;
mod spawn;
pub mod symbols;
mod thread;
mod worker;

use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub use environment::{cede_directory, set_variable};
pub use exit::watch_exit;
pub use fork::PerProcess;
pub use onlooker::{Onlooker, look_on};
pub use results::find_command;
pub use rival::{Rival, RivalOf};
pub use session::{Session, Source};
pub use shield::{is_lent, lend, shield};
pub use thread::greet_threads;
pub use worker::Worker;

/// To be called by the library's constructor, while the process has one thread.
pub fn load() {
    session::note_start();
    environment::name_the_run();
    exit::watch_this_thread();
    farewell::look_up_functions();
    farewell::watch_main_thread();
}

/// To be called by the library's destructor.
pub fn unload() {
    if let Some(session) = Session::running() {
        session.end();
    }
}

pub fn is_main_thread() -> bool {
    // SAFETY: the call has no arguments and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) == std::process::id().into() }
}

/// The file of the loaded object that holds `address`, for as long as that stays loaded.
#[expect(
    clippy::not_unsafe_ptr_arg_deref,
    reason = "the address is only looked up"
)]
pub fn library_at(address: *const c_void) -> Option<&'static Path> {
    // SAFETY: all zeros are a valid `Dl_info`, and a name that the call finds is terminated.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let found = libc::dladdr(address, &mut info) != 0;
        found.then(|| OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).as_ref())
    }
}
