//! The experiment directory, and how the processes of one run come to share it.
//!
//! A run marks its directory with a folder `journal-<run id>`. Any number of processes, of one
//! run or of several, can claim a directory at once.

mod directory;
mod local;
mod member;
mod postponement;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use directory::{
    MARKING, content, mark, move_aside, replace, resolve, sibling_with, wait_for_marking,
};
pub use local::LocalJournal;
pub use member::{JobMember, LeaveOutcome};

use crate::job::Job;
use crate::listing::{files_in, names_if_any, names_in};
use crate::lock;
use crate::owner::Owner;
use crate::run_id::{RunId, is_marker};

const TOPIC_EXTENSION: &str = "said";
const UNMEASURED_EXTENSION: &str = "unmeasured";
/// The extension of a journal's file name.
pub const JOURNAL_EXTENSION: &str = "zsj";

/// Why a directory cannot be claimed or opened. The text is a message for the user.
#[derive(Debug, thiserror::Error)]
pub enum DirectoryError {
    #[error("cannot use {0:?} as the experiment directory: {1}")]
    Unusable(PathBuf, io::Error),
    #[error("{0:?} exists, and SCOREP_OVERWRITE_EXPERIMENT_DIRECTORY is false")]
    Exists(PathBuf),
    #[error("{0:?} holds the working directory, so it cannot be moved aside: name a new directory")]
    HoldsWorkingDirectory(PathBuf),
    #[error(
        "{0:?} is not empty and is no experiment, so zescore leaves it alone: name a new directory"
    )]
    NoExperiment(PathBuf),
    #[error(
        "{0:?} is not part of the experiment that it lies in, so zescore leaves both alone: name a new directory"
    )]
    HoldsOtherFile(PathBuf),
    #[error("cannot move the existing {0:?} aside: {1}")]
    Immovable(PathBuf, io::Error),
    #[error("cannot read {0:?}: {1}")]
    Unreadable(PathBuf, io::Error),
    #[error("{0:?} is not an experiment directory of zescore: it has no journal folder")]
    Foreign(PathBuf),
}

/// The directory of one run, with its journals and its results.
#[derive(Clone, Debug)]
pub struct Experiment {
    directory: PathBuf,
    journals: PathBuf,
    moved_aside: Option<PathBuf>,
    /// Where journals are kept while they are written, if not in `journals`.
    local: Option<PathBuf>,
}

impl Experiment {
    /// The topic for [`Self::is_first_to_report`] of a warning that records cannot be stored.
    pub const WRITE_FAILURE: &str = "write-failure";

    /// Makes `directory` the one of `run`, or joins it if it already is. The experiment of another
    /// run is moved aside if `overwrite` allows. Anything else that is there is refused.
    ///
    /// A process whose run has been moved aside by a later one follows it to its new name.
    pub fn claim(directory: &Path, run: &RunId, overwrite: bool) -> Result<Self, DirectoryError> {
        let unusable = |error| DirectoryError::Unusable(directory.to_owned(), error);
        let wanted = resolve(directory).map_err(unusable)?;
        let marker = run.marker();
        let (mut retries, mut moved_aside) = (0..100, None);
        let directory = loop {
            let entries = names_if_any(&wanted).map(content).map_err(unusable)?;
            if entries.contains(&marker) {
                break wanted;
            }
            if entries == [MARKING] {
                wait_for_marking(&wanted).map_err(unusable)?;
            } else if let Some(own) = sibling_with(&marker, &wanted) {
                break own;
            } else if entries.is_empty() {
                match mark(&wanted, &marker) {
                    Err(error) if may_be_from_a_race(&error) && retries.next().is_some() => {}
                    marked => marked.map_err(unusable)?,
                }
            } else if !overwrite {
                return Err(DirectoryError::Exists(wanted));
            } else if retries.next().is_some() {
                if let Some((aside, old)) = move_aside(&wanted, run)? {
                    replace(&wanted, &old);
                    moved_aside = Some(aside);
                }
            } else {
                return Err(DirectoryError::Immovable(
                    wanted,
                    ErrorKind::AlreadyExists.into(),
                ));
            }
        };
        Ok(Self {
            journals: directory.join(marker),
            directory,
            moved_aside,
            local: None,
        })
    }

    /// If the directory of `run` is the one `wanted` by another tool, gives `<name>-zescore` to use
    /// instead. What the run has there already moves along. Any number of processes can do so at once.
    pub fn cede(directory: &Path, wanted: &Path, run: &RunId) -> Option<PathBuf> {
        let directory = resolve(directory).ok()?;
        if resolve(wanted).ok()? != directory {
            return None;
        }
        let instead = ceded(&directory);
        if directory.join(run.marker()).exists() {
            // After a failure the other tool moves the directory aside, and the run follows it.
            _ = move_aside(&instead, run);
            _ = fs::rename(&directory, &instead);
        }
        Some(instead)
    }

    /// Finds the directory again, if it has been ceded or moved aside since it was claimed.
    pub fn follow(mut self) -> Self {
        let marker = self.journals.file_name().unwrap_or_default().to_owned();
        if !self.journals.exists()
            && let Some(directory) = sibling_with(&marker, &self.directory)
        {
            self.journals = directory.join(marker);
            self.directory = directory;
        }
        self
    }

    /// Does `work`, and does it again in the new place if the directory has just been moved aside.
    pub fn following<T>(&mut self, work: impl Fn(&Self) -> io::Result<T>) -> io::Result<T> {
        loop {
            let result = work(self);
            let moved = result.is_err().then(|| self.clone().follow());
            match moved.filter(|it| it.directory != self.directory) {
                Some(moved) => *self = moved,
                None => return result,
            }
        }
    }

    /// Repeats `work` until the directory has stayed in place for all of it. This is for work that
    /// may succeed in a later run's directory, or take files that have moved for missing ones.
    pub fn repeat_if_moved<T>(&mut self, mut work: impl FnMut(&Self) -> T) -> T {
        loop {
            let result = work(self);
            let found = self.clone().follow();
            if found.directory == self.directory {
                return result;
            }
            *self = found;
        }
    }

    /// Opens the directory of an earlier run.
    pub fn open(directory: &Path) -> Result<Self, DirectoryError> {
        let entries = names_in(directory)
            .map_err(|error| DirectoryError::Unreadable(directory.to_owned(), error))?;
        let journals = entries
            .iter()
            .filter(|name| is_marker(name))
            .map(|name| directory.join(name))
            .find(|path| path.is_dir())
            .ok_or_else(|| DirectoryError::Foreign(directory.to_owned()))?;
        Ok(Self::with_journal_folder(directory, journals))
    }

    /// Finds the run that had its journals in `directory` under this `name`, even if it has moved.
    pub fn find(directory: &Path, name: &OsStr) -> Self {
        Self::with_journal_folder(directory, directory.join(name)).follow()
    }

    fn with_journal_folder(directory: &Path, journals: PathBuf) -> Self {
        Self {
            directory: directory.to_owned(),
            journals,
            moved_aside: None,
            local: None,
        }
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// A message that says where this claim has moved the earlier experiment, if there was one.
    pub fn move_notice(&self) -> Option<String> {
        let aside = self.moved_aside()?.display();
        Some(format!("the old directory is now {aside}"))
    }

    /// Where this claim moved what was there before.
    pub fn moved_aside(&self) -> Option<&Path> {
        self.moved_aside.as_deref()
    }

    pub fn journal_folder(&self) -> &Path {
        &self.journals
    }

    /// The folder in which ranks leave what they have written ahead of the results.
    pub fn rank_results(&self) -> PathBuf {
        self.journals.join("by-rank")
    }

    /// The journal of each process, sorted by name.
    pub fn journals(&self) -> io::Result<Vec<PathBuf>> {
        files_in(&self.journals, JOURNAL_EXTENSION)
    }

    /// The journals of each host, as far as their names tell: `HOST.PID[.DATE].NUMBER.zsj`.
    pub fn journals_by_host(&self) -> io::Result<Vec<Vec<PathBuf>>> {
        const DIGITS_OF_A_PID: usize = 10;
        let mut hosts = BTreeMap::<String, Vec<PathBuf>>::new();
        for journal in self.journals()? {
            let name = journal.file_name().unwrap_or_default().to_string_lossy();
            let parts = name.rsplit('.').skip(2);
            let host = parts
                .skip_while(|date| date.len() > DIGITS_OF_A_PID)
                .skip(1);
            hosts.entry(host.collect()).or_default().push(journal);
        }
        Ok(hosts.into_values().collect())
    }

    /// Whether this is the run's first call for `topic`, so that a warning which all processes have
    /// is printed once. Where the directory cannot be written, rank 0 counts as the first.
    pub fn is_first_to_report(&self, topic: &str) -> bool {
        let path = self.journals.join(topic).with_extension(TOPIC_EXTENSION);
        lock::claim(&path, "").unwrap_or_else(|_| Job::from_env().is_none_or(|job| job.rank == 0))
    }

    /// Keeps `sentences` about processes of the run that were not measured.
    pub fn note_unmeasured(&self, sentences: &[String]) -> io::Result<()> {
        let name = format!("{}.{UNMEASURED_EXTENSION}", Owner::me());
        fs::write(self.journals.join(name), sentences.join("\0"))
    }

    /// The sentences that were [noted](Self::note_unmeasured). A full disk may have left a note empty.
    pub fn unmeasured(&self) -> Vec<String> {
        let files = files_in(&self.journals, UNMEASURED_EXTENSION).unwrap_or_default();
        let read = |file| {
            let text = fs::read_to_string(file).ok().filter(|it| !it.is_empty());
            let text = text.unwrap_or_else(|| "a process was not measured".to_owned());
            text.split('\0').map(str::to_owned).collect::<Vec<_>>()
        };
        files.into_iter().flat_map(read).collect()
    }

    /// Whether no process has begun a journal.
    pub fn is_unused(&self) -> bool {
        self.journals().is_ok_and(|all| all.is_empty()) && self.ungathered().is_empty()
    }

    /// Removes the journal folder, unless a process has recorded there or may yet. Says whether it did.
    pub fn unmark(&self) -> bool {
        if self.is_unused() {
            self.remove_rank_files();
            self.remove_pointer_index();
            let topics = files_in(&self.journals, TOPIC_EXTENSION).unwrap_or_default();
            topics.iter().for_each(|topic| _ = fs::remove_file(topic));
        }
        // A folder that holds a journal cannot be removed, so none is lost to a race.
        fs::remove_dir(&self.journals).is_ok()
    }

    /// Makes the directory again if it has been removed, unless another run has its place.
    pub fn restore(&self) -> io::Result<()> {
        let marker = self.journals.file_name().unwrap_or_default();
        if self.journals.exists() || sibling_with(marker, &self.directory).is_some() {
            return Ok(());
        }
        let is_foreign = |name: &OsString| is_marker(name) && name != marker;
        if names_if_any(&self.directory)?.iter().any(is_foreign) {
            return Err(io::Error::other("another run has the directory now"));
        }
        fs::create_dir_all(&self.journals)
    }
}

fn append(path: &Path, bytes: &[u8]) -> io::Result<File> {
    let mut file = File::options().create(true).append(true).open(path)?;
    file.write_all(bytes).map(|()| file)
}

/// Whether another process may have caused `error`, by being faster or by moving the directory.
fn may_be_from_a_race(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::NotFound)
}

/// The name that an experiment takes when it [cedes](Experiment::cede) `directory`.
fn ceded(directory: &Path) -> PathBuf {
    let mut name = directory.components().as_path().as_os_str().to_owned();
    name.push("-zescore");
    name.into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::finalizer::{FinalizerLock, POSTPONED};
    use crate::lock::tests::race;

    fn occupied() -> (tempfile::TempDir, PathBuf) {
        let scratch = tempfile::tempdir().unwrap();
        let directory = scratch.path().join("results");
        fs::create_dir(&directory).unwrap();
        fs::write(
            directory.join("MANIFEST.md"),
            "# Experiment directory overview",
        )
        .unwrap();
        (scratch, directory)
    }

    #[test]
    fn processes_that_claim_at_once_move_the_old_directory_aside_once() {
        for _ in 0..50 {
            let (scratch, directory) = occupied();
            let run = RunId::fresh();
            let claims: [_; 4] = race(move |index| {
                let experiment = Experiment::claim(&directory, &run, true).unwrap();
                fs::write(experiment.journals.join(format!("{index}.zsj")), "").unwrap();
                experiment
            });
            let aside: Vec<_> = claims.iter().filter_map(Experiment::moved_aside).collect();
            assert_eq!(aside.len(), 1);
            assert_eq!(names_in(aside[0]).unwrap(), ["MANIFEST.md"]);
            assert_eq!(names_in(scratch.path()).unwrap().len(), 2);
            assert_eq!(claims[0].journals().unwrap().len(), 4);
        }
    }

    #[test]
    fn a_directory_whose_marking_was_cut_short_is_claimed() {
        let scratch = tempfile::tempdir().unwrap();
        let (directory, run) = (scratch.path().join("results"), RunId::fresh());
        fs::create_dir_all(directory.join(MARKING)).unwrap();
        let marker = run.marker();
        let [experiment, _] = race(move |_| Experiment::claim(&directory, &run, true).unwrap());
        assert_eq!(names_in(experiment.directory()).unwrap(), [marker]);
    }

    #[test]
    fn a_new_directory_is_claimed_though_the_earlier_run_s_finalizer_has_come_to_it() {
        for overwrite in [true, false] {
            let scratch = tempfile::tempdir().unwrap();
            let _lock = FinalizerLock::acquire(scratch.path()).unwrap();
            fs::create_dir(scratch.path().join(POSTPONED)).unwrap();
            let experiment = Experiment::claim(scratch.path(), &RunId::fresh(), overwrite).unwrap();
            assert!(experiment.journal_folder().exists() && experiment.moved_aside().is_none());
        }
    }

    #[test]
    fn a_directory_that_was_moved_aside_is_not_made_again() {
        let (_scratch, directory) = occupied();
        let experiment = Experiment::claim(&directory, &RunId::fresh(), true).unwrap();
        move_aside(&directory, &RunId::fresh()).unwrap();
        experiment.restore().unwrap();
        assert!(!directory.exists());
    }

    #[test]
    fn one_process_reports_each_topic() {
        let (_scratch, directory) = occupied();
        let experiment = Experiment::claim(&directory, &RunId::fresh(), true).unwrap();
        let firsts = ["a", "b", "a"].map(|topic| experiment.is_first_to_report(topic));
        assert_eq!(firsts, [true, true, false]);
    }

    #[test]
    fn a_straggler_of_an_earlier_run_leaves_the_later_run_alone() {
        let (_scratch, directory) = occupied();
        let claim = |run| Experiment::claim(&directory, run, true).unwrap();
        let (earlier, later) = (RunId::fresh(), RunId::fresh());
        claim(&earlier);
        let current = claim(&later);
        assert_eq!(Some(claim(&earlier).directory()), current.moved_aside());
        assert!(current.journal_folder().exists());
    }

    #[test]
    fn work_follows_a_directory_that_a_later_run_has_moved_aside() {
        let (_scratch, directory) = occupied();
        let claim = || Experiment::claim(&directory, &RunId::fresh(), true).unwrap();
        let (mut earlier, later) = (claim(), claim());
        let write = |it: &Experiment| fs::write(it.journals.join("0.zsj"), "");
        earlier.following(write).unwrap();
        assert_eq!(Some(earlier.directory()), later.moved_aside());
        assert_eq!(earlier.journals().unwrap().len(), 1);
    }

    #[test]
    fn work_is_repeated_if_a_later_run_moves_the_directory_aside_meanwhile() {
        let (_scratch, directory) = occupied();
        let mut earlier = Experiment::claim(&directory, &RunId::fresh(), true).unwrap();
        let (later, mut places) = (RunId::fresh(), Vec::new());
        earlier.repeat_if_moved(|it| {
            Experiment::claim(&directory, &later, true).unwrap();
            places.push(it.directory().to_owned());
        });
        assert!(earlier.journal_folder().exists());
        assert_eq!(places, [&directory, earlier.directory()]);
    }

    #[test]
    fn a_ceded_directory_is_free_and_the_run_follows() {
        let (scratch, directory) = occupied();
        let run = RunId::fresh();
        let experiment = Experiment::claim(&directory, &run, true).unwrap();
        assert_eq!(Experiment::cede(&directory, scratch.path(), &run), None);

        let instead = Experiment::cede(&directory, &directory.join("."), &run).unwrap();
        assert!(instead.ends_with("results-zescore") && !directory.exists());
        fs::create_dir(&directory).unwrap();
        let joined = Experiment::claim(&directory, &run, true).unwrap();
        assert_eq!(joined.directory(), instead);
        assert_eq!(experiment.follow().directory(), instead);
    }

    #[test]
    fn an_existing_directory_is_refused_where_overwriting_is_off() {
        let (_scratch, directory) = occupied();
        let error = Experiment::claim(&directory, &RunId::fresh(), false).unwrap_err();
        assert!(matches!(error, DirectoryError::Exists(_)));
        assert_eq!(names_in(&directory).unwrap(), ["MANIFEST.md"]);
    }

    #[test]
    fn a_folder_of_the_users_is_refused_whatever_its_files_are_called() {
        for name in [
            "input.txt",
            ".hidden",
            "journal-2024",
            "journal-1.2",
            "scorep.cfg",
            "MANIFEST.md",
        ] {
            let scratch = tempfile::tempdir().unwrap();
            fs::write(scratch.path().join(name), "precious").unwrap();
            let error = Experiment::claim(scratch.path(), &RunId::fresh(), true).unwrap_err();
            assert!(matches!(error, DirectoryError::NoExperiment(_)), "{name}");
            assert_eq!(names_in(scratch.path()).unwrap(), [name]);
        }
    }

    #[test]
    fn a_file_and_the_working_directory_are_refused() {
        let (_scratch, directory) = occupied();
        let claim = |path: &Path| Experiment::claim(path, &RunId::fresh(), true).unwrap_err();
        let error = claim(&directory.join("MANIFEST.md"));
        assert!(matches!(error, DirectoryError::Unusable(..)));
        let error = claim(Path::new("."));
        assert!(matches!(error, DirectoryError::HoldsWorkingDirectory(_)));
    }
}
