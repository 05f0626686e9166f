//! Follows a Score-P in the same process, as one of its substrate plug-ins. See
//! `doc/user/scorep.md`.
//!
//! | Module | Job |
//! |---|---|
//! | `interface` | Score-P's declarations |
//! | `plugin` | The functions that Score-P calls |
//! | `track` | What is open on each of Score-P's threads |
//! | `mirror` | Shows that to the thread's recorder, once the thread has one |
//! | `clock` | Finds the clock behind Score-P's timestamps |
//! | `notes` | Leaves in the journal what the merger needs |
//!
//! The plug-in never begins a measurement. Until something else does, it only keeps the tracks.

mod clock;
mod interface;
mod mirror;
mod notes;
mod plugin;
mod track;

use std::ffi::CStr;

use zescore_adapter::scorep::{PLUGINS, plugins_with_ours};

pub use interface::Info;
pub use plugin::info;

/// The library that Score-P opens to get the plug-in.
pub const LIBRARY: &CStr = c"libscorep_substrate_zescore.so";

/// To be called by the library's constructor: asks a Score-P that starts later for the plug-in.
pub fn load() {
    zescore_runtime::set_variable(PLUGINS, plugins_with_ours().as_ref());
}
