//! What a process notes about a Score-P that runs in it, so that both results can be merged.
//!
//! The notes are [annotations](crate::definitions::Annotation). The plug-in writes them, and
//! [`Companion::of`] reads them back.

mod time_map;

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

pub use time_map::TimeMap;

use crate::clock::Timestamp;
use crate::definitions::LocationId;
use crate::read::Process;

/// The name of the plug-in in [`PLUGINS`].
pub const PLUGIN: &str = "zescore";
pub const PLUGINS: &str = "SCOREP_SUBSTRATE_PLUGINS";

/// A [position](crate::event::EventKind::Position) that says nothing about Score-P's trace.
pub const UNKNOWN_POSITION: u64 = u64::MAX;

/// The names of the annotations.
pub mod key {
    /// The process's rank.
    pub const RANK: &str = "scorep.rank";
    /// Score-P's directory, under the name that it has during the run.
    pub const DIRECTORY: &str = "scorep.directory";
    /// That directory's [identity](super::directory_identity).
    pub const IDENTITY: &str = "scorep.identity";
    /// The timestamp of Score-P's ProgramBegin.
    pub const BEGIN: &str = "scorep.begin";
    /// The name of the clock that Score-P's timestamps come from.
    pub const CLOCK: &str = "scorep.clock";
    /// Words `<clock>:<our timer's reading>:<that clock's>`, each for one moment.
    pub const ANCHORS: &str = "scorep.anchors";
    /// Of a thread's location: Score-P's number for the thread, or nothing if it has none.
    pub const LOCATION: &str = "scorep.location";
}

/// The value of [`PLUGINS`] that has ours after those that the environment names.
pub fn plugins_with_ours() -> String {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let Some(others) = variable(PLUGINS) else {
        return PLUGIN.to_owned();
    };
    let separators = variable("SCOREP_SUBSTRATE_PLUGINS_SEP").unwrap_or_else(|| ",".to_owned());
    if others
        .split(|c| separators.contains(c))
        .any(|n| n == PLUGIN)
    {
        return others;
    }
    let separator: String = separators.chars().take(1).collect();
    format!("{others}{separator}{PLUGIN}")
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

/// The Score-P in a measured process.
#[derive(Clone, Debug)]
pub struct Companion {
    pub rank: u32,
    /// Under the name that it had during the run.
    pub directory: PathBuf,
    /// `None` if Score-P never came to write its results.
    pub identity: Option<String>,
    /// The timestamp of its ProgramBegin.
    pub begin: Option<u64>,
    /// From the recording's times to Score-P's in this process, if its clock was recognised.
    pub time: Option<TimeMap>,
    /// By our location, Score-P's number for it within the process.
    pub threads: Vec<Option<u32>>,
}

impl Companion {
    pub fn of(process: &Process) -> Option<Self> {
        let note = |name| process.annotation(None, name);
        Some(Self {
            directory: note(key::DIRECTORY)?.into(),
            rank: note(key::RANK).map_or(Some(0), |rank| rank.parse().ok())?,
            identity: note(key::IDENTITY).map(String::from),
            begin: note(key::BEGIN).and_then(|time| time.parse().ok()),
            time: note(key::CLOCK).and_then(|clock| time_map(process, clock)),
            threads: threads(process),
        })
    }

    /// Where Score-P's directory is now. Score-P renames it at its end, and so does a later run.
    pub fn find_directory(&self) -> Option<PathBuf> {
        let wanted = self.identity.as_ref()?;
        let siblings = fs::read_dir(self.directory.parent()?).ok()?;
        let siblings = siblings.flatten().map(|entry| entry.path());
        let mut candidates = [self.directory.clone()].into_iter().chain(siblings);
        candidates.find(|path| directory_identity(path).is_ok_and(|found| found == *wanted))
    }
}

fn time_map(process: &Process, clock: &str) -> Option<TimeMap> {
    let anchor = |word: &str| {
        let readings = word.strip_prefix(clock)?.strip_prefix(':')?;
        let (ours, theirs) = readings.split_once(':')?;
        let ours = process.time(Timestamp(ours.parse().ok()?));
        Some((ours.0, theirs.parse().ok()?))
    };
    let notes = process.annotations.iter();
    let notes = notes.filter(|note| note.name == key::ANCHORS);
    let words = notes.flat_map(|note| note.value.split(' '));
    TimeMap::through(words.filter_map(anchor))
}

/// A location of ours that has stood for several of Score-P's has no number.
fn threads(process: &Process) -> Vec<Option<u32>> {
    let mut noted = vec![None; process.locations.len()];
    let notes = process.annotations.iter();
    for note in notes.filter(|note| note.name == key::LOCATION) {
        let number = note.value.parse().ok();
        if let Some(slot) = note.location.and_then(|id| noted.get_mut(id.index())) {
            *slot = Some(number.filter(|_| slot.is_none_or(|earlier| earlier == number)));
        }
    }
    // A master thread that has never called the API is still Score-P's.
    if let Some(master) = noted.get_mut(LocationId(0).index()) {
        master.get_or_insert(Some(0));
    }
    noted.into_iter().map(Option::flatten).collect()
}
