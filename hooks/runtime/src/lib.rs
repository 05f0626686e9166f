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
mod exec;
mod exit;
mod farewell;
mod flusher;
mod fork;
mod fork_gate;
pub mod functions;
mod inheritance;
pub mod linker;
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

use zescore_adapter::config::FILTER;
use zescore_adapter::launcher;
use zescore_experiment::Experiment;

pub use environment::{anchor_path, cede_directory, own_path, set_variable};
pub use exec::starts_a_program;
pub use exit::{Destructor, at_thread_exit, watch_exit, watch_this_thread};
pub use fork::PerProcess;
pub use inheritance::note_inheritance;
pub use onlooker::{Onlooker, look_on};
pub use results::find_command;
pub use rival::{Rival, RivalOf};
pub use session::{Session, Source};
pub use shield::{
    is_inside, is_lent, lend, light_shield, nestable_shield, shield, without_cancellation,
};
pub use symbols::library_at;
pub use thread::greet_threads;
pub use worker::Worker;

/// To be called by the library's constructor, while the process has one thread.
pub fn load() {
    session::note_start();
    own_path();
    anchor_path(FILTER);
    anchor_path(Experiment::LOCAL_VARIABLE);
    environment::name_the_run();
    fork::watch_forks();
    exit::watch_this_thread();
    exec::look_up_functions();
    farewell::look_up_functions();
    farewell::watch_main_thread();
    launcher::report_loaded();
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
