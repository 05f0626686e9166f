//! Follows a Score-P in the same process, as one of its substrate plug-ins. See
//! `doc/user/scorep.md`.
//!
//! | Module | Job |
//! |---|---|
//! | `interface` | Score-P's declarations |
//! | `definitions` | Asks Score-P for its regions |
//! | `plugin` | The functions that Score-P calls |
//! | `location` | What is open on each of Score-P's threads |
//! | `call_path` | Keeps those regions open in the thread's recorder, once the thread has one |
//! | `clock` | Finds the clock behind Score-P's timestamps |
//! | `annotations` | Leaves in the journal what the merger needs |
//!
//! The plug-in never begins a measurement. Until something else does, it only follows the open
//! regions.

mod annotations;
mod call_path;
mod clock;
mod definitions;
mod interface;
mod location;
mod plugin;

use zescore_runtime::Source;

/// The Score-P source. Score-P opens a plug-in under a name of its own making. Answering to that
/// name takes no second file and no search path, which a job script could reset.
pub static SOURCE: Source = Source {
    plugin_file: Some(c"libscorep_substrate_zescore.so"),
    ..Source::new(&zescore_scorep_setup::SETUP)
};
