//! The life of a measured process, as every source of events needs it.
//!
//! | When | What happens |
//! |---|---|
//! | The library is loaded | [`load`] notes the time and names the run, and does no more |
//! | A source has its first event | [`Session::get`] starts the journal, the poller and the flusher |
//! | `fork` | Every [`Worker`] is between two steps. The child forgets every [`PerProcess`] value, and may start its own session |
//! | `exit` begins | Sources collect their last device work, while the drivers are still whole |
//! | The library's destructor runs | [`unload`] ends the journal |
//! | `_exit` or `exec` instead | The poller stores what has finished, while the caller waits |

mod collector;
pub mod device;
mod environment;
mod exec;
mod exit;
mod fault;
mod flusher;
mod fork;
mod fork_gate;
pub mod functions;
mod inheritance;
mod last_thread;
pub mod linker;
mod local;
mod logger;
mod next_symbol;
mod no_return;
mod observer;
mod poller;
mod ranges;
mod results;
mod session;
mod shield;
mod source;
mod spawn;
pub mod symbols;
mod thread;
pub mod tool;
mod window;
mod worker;

use zescore_adapter::config::FILTER;
use zescore_adapter::launcher;
use zescore_experiment::Experiment;

pub use collector::Collector;
pub use environment::{anchor_path, cede_directory, has_environment, own_path, set_variable};
pub use exec::starts_a_program;
pub use exit::{Destructor, at_thread_exit, watch_this_thread};
pub use fork::PerProcess;
pub use next_symbol::{NextSymbol, NextSymbolCell};
pub use observer::{Observer, set_observer};
pub use ranges::Ranges;
pub use results::find_command;
pub use session::Session;
pub use shield::{
    is_in_subscriber, is_inside, light_shield, nestable_shield, run_subscriber, shield,
    without_cancellation,
};
pub use source::{Source, register_sources, sources};
pub use symbols::library_at;
pub use thread::on_new_thread;
pub use worker::Worker;
pub use zescore_setup::Setup;

/// Prepares the process. The library's constructor calls this, while there is one thread.
pub fn load() {
    session::note_start();
    own_path();
    anchor_path(FILTER);
    anchor_path(Experiment::LOCAL_VARIABLE);
    environment::name_the_run();
    window::note_origin();
    fork::watch_forks();
    exit::watch_this_thread();
    exec::look_up_functions();
    no_return::look_up_functions();
    last_thread::watch_main_thread();
    launcher::report_loaded();
}

/// Prepares the sources, in the order of their table. The library's constructor calls this last.
pub fn load_sources() {
    for source in sources() {
        for (name, value) in (source.setup.environment)() {
            set_variable(name, &value);
        }
        (source.load)();
    }
    inheritance::note_inheritance();
}

/// Ends the journal. The library's destructor calls this.
pub fn unload() {
    sources().iter().for_each(|it| (it.explain_gaps)());
    if let Some(session) = Session::running() {
        session.end();
    }
    results::finish_for_others();
}

pub fn is_main_thread() -> bool {
    // SAFETY: the call has no arguments and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) == std::process::id().into() }
}
