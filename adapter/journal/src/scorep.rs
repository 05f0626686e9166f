//! What a process notes about a Score-P that runs in it, so that both results can be merged.
//!
//! The notes are [annotations](crate::definitions::Annotation), which the plug-in writes.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::UNIX_EPOCH;
use std::{fs, io};

/// A [position](crate::event::EventKind::Position) that says nothing about Score-P's trace.
pub const UNKNOWN_POSITION: u64 = u64::MAX;

/// The names of the annotations.
pub mod key {
    /// The process's rank.
    pub const RANK: &str = "scorep.rank";
    /// Score-P's directory, under the name that it has during the run.
    pub const DIRECTORY: &str = "scorep.directory";
    /// The [identity](super::directory_identity) of Score-P's directory.
    pub const IDENTITY: &str = "scorep.identity";
    /// The timestamp of Score-P's ProgramBegin.
    pub const BEGIN: &str = "scorep.begin";
    /// The name of the clock that Score-P's timestamps come from.
    pub const CLOCK: &str = "scorep.clock";
    /// Words `<clock>:<our timer's reading>:<that clock's>`, each for one moment.
    pub const ANCHORS: &str = "scorep.anchors";
    /// Score-P's number for the thread whose location is annotated, or nothing if it has none.
    pub const LOCATION: &str = "scorep.location";
}

/// What tells a directory from every other, under any name and on every host that mounts it.
pub fn directory_identity(directory: &Path) -> io::Result<String> {
    let metadata = fs::metadata(directory)?;
    // The number of a deleted directory is soon given out again.
    let birth = metadata.created().ok();
    let birth = birth.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let birth = birth.unwrap_or_default().as_nanos();
    Ok(format!("{}.{birth}", metadata.ino()))
}
