//! Reads what a process has noted about a Score-P that ran in it.

mod time_map;

use std::fs;
use std::path::PathBuf;

use zescore_journal::definitions::LocationId;
use zescore_journal::scorep::key;
pub use zescore_journal::scorep::{UNKNOWN_POSITION, directory_identity};

pub use time_map::TimeMap;

use crate::read::Process;

/// What is known of the Score-P that ran in a measured process.
#[derive(Clone, Debug)]
pub struct ScorepProcess {
    pub rank: u32,
    /// Score-P's experiment directory, under the name that it had during the run.
    pub directory: PathBuf,
    /// The directory's [identity](directory_identity), or `None` if Score-P never wrote its
    /// results.
    pub identity: Option<String>,
    /// The timestamp of Score-P's ProgramBegin event.
    pub begin: Option<u64>,
    /// The map from the process's own readings to Score-P's times, if Score-P's clock was recognised.
    pub time: Option<TimeMap>,
    /// For each of our locations, Score-P's number for it within the process.
    pub threads: Vec<Option<u32>>,
}

impl ScorepProcess {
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

    /// Finds where Score-P's directory is now. Score-P renames it at its end, and so does a later
    /// run.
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
        Some((ours.parse().ok()?, theirs.parse().ok()?))
    };
    let notes = process.annotations.iter();
    let notes = notes.filter(|note| note.name == key::ANCHORS);
    let words = notes.flat_map(|note| note.value.split(' '));
    TimeMap::through(words.filter_map(anchor))
}

/// Gives Score-P's number for each of our locations. One that has stood for several of Score-P's
/// has none.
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
