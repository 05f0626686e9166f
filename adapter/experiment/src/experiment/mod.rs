//! The experiment directory, and how the processes of one run come to share it.
//!
//! A run marks its directory with a folder `journal-<run id>`. Any number of processes, of one
//! run or of several, can claim a directory at once.

mod directory;
mod local;
mod run_id;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use directory::{
    MARKING, files_in, is_marker, is_of_a_race, mark, move_aside, names_if_any, names_in, replace,
    resolve, sibling_with,
};
pub use run_id::RunId;

use crate::job::{self, Job};
use crate::owner::Owner;

const JOURNALS: &str = "journal-";
const TOPIC_EXTENSION: &str = "said";
const UNMEASURED_EXTENSION: &str = "unmeasured";
pub const JOURNAL_EXTENSION: &str = "zsj";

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
    /// A process that takes longer to mark a directory has been killed at it.
    const PATIENCE: Duration = Duration::from_secs(5);

    /// Makes `directory` the one of `run`, or joins it if it already is. The experiment of another
    /// run is moved aside if `overwrite` allows. Anything else that is there is refused.
    ///
    /// A process whose run has been moved aside by a later one follows it to its new name.
    pub fn claim(directory: &Path, run: &RunId, overwrite: bool) -> Result<Self, DirectoryError> {
        let unusable = |error| DirectoryError::Unusable(directory.to_owned(), error);
        let wanted = resolve(directory).map_err(unusable)?;
        let marker = run.marker();
        let (mut began, mut setbacks, mut moved_aside) = (Instant::now(), 0..100, None);
        let directory = loop {
            let entries = names_if_any(&wanted).map_err(unusable)?;
            if entries.contains(&marker) {
                break wanted;
            }
            if entries == [MARKING] {
                std::thread::sleep(began.elapsed() / 2);
                if began.elapsed() > Self::PATIENCE {
                    began = Instant::now();
                    match fs::remove_dir(wanted.join(MARKING)) {
                        Err(error) if is_of_a_race(&error) => {}
                        removed => removed.map_err(unusable)?,
                    }
                }
            } else if let Some(own) = sibling_with(&marker, &wanted) {
                break own;
            } else if entries.is_empty() {
                match mark(&wanted, &marker) {
                    Err(error) if is_of_a_race(&error) && setbacks.next().is_some() => {}
                    marked => marked.map_err(unusable)?,
                }
            } else if !overwrite {
                return Err(DirectoryError::Exists(wanted));
            } else if setbacks.next().is_some() {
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

    /// If another tool wants the directory of `run`, gives it up for `<name>-zescore`, and says
    /// so. What the run has there already moves along. Any number of processes can do so at once.
    pub fn cede(directory: &Path, wanted: &Path, run: &RunId) -> Option<PathBuf> {
        let directory = resolve(directory).ok()?;
        if resolve(wanted).ok()? != directory {
            return None;
        }
        let mut instead = directory.clone().into_os_string();
        instead.push("-zescore");
        let instead = PathBuf::from(instead);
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
        Ok(Self {
            directory: directory.to_owned(),
            journals,
            moved_aside: None,
            local: None,
        })
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Tells the user where this claim has moved the earlier experiment, if there was one.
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

    /// The journal of each process, by name.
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

    /// Whether no other process of the run has asked this about `topic`. Where the directory
    /// cannot tell, rank 0 is the first.
    pub fn is_first_to_report(&self, topic: &str) -> bool {
        match fs::File::create_new(self.journals.join(topic).with_extension(TOPIC_EXTENSION)) {
            Ok(_) => true,
            Err(error) if error.kind() == ErrorKind::AlreadyExists => false,
            Err(_) => Job::from_env().is_none_or(|job| job.rank == 0),
        }
    }

    /// Keeps `sentences` about processes of the run that were not measured.
    pub fn note_unmeasured(&self, sentences: &[String]) -> io::Result<()> {
        let name = format!("{}.{UNMEASURED_EXTENSION}", Owner::me());
        fs::write(self.journals.join(name), sentences.join("\0"))
    }

    /// What has been [noted](Self::note_unmeasured). A full disk may have left a note empty.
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

    /// Takes the run's mark off the directory, unless a process has recorded there or may yet.
    pub fn unmark(&self) -> bool {
        if self.is_unused() {
            job::remove_seats(self);
            let topics = files_in(&self.journals, TOPIC_EXTENSION).unwrap_or_default();
            topics.iter().for_each(|topic| _ = fs::remove_file(topic));
        }
        // A folder that holds a journal cannot be removed, so none is lost to a race.
        fs::remove_dir(&self.journals).is_ok()
    }

    /// Makes the directory again after it has been removed, unless another run has its place.
    pub fn restore(&self) -> io::Result<()> {
        let marker = self.journals.file_name().unwrap_or_default();
        let is_foreign = |name: &OsString| is_marker(name) && name != marker;
        if names_if_any(&self.directory)?.iter().any(is_foreign) {
            return Err(io::Error::other("another run has the directory now"));
        }
        fs::create_dir_all(&self.journals)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
            let claim = |index: u32| {
                let experiment = Experiment::claim(&directory, &run, true).unwrap();
                fs::write(experiment.journals.join(format!("{index}.zsj")), "").unwrap();
                experiment
            };
            let claims = std::thread::scope(|scope| {
                let threads = [0, 1, 2, 3].map(|index| scope.spawn(move || claim(index)));
                threads.map(|thread| thread.join().unwrap())
            });
            let aside: Vec<_> = claims.iter().filter_map(Experiment::moved_aside).collect();
            assert_eq!(aside.len(), 1);
            assert_eq!(names_in(aside[0]).unwrap(), ["MANIFEST.md"]);
            assert_eq!(names_in(scratch.path()).unwrap().len(), 2);
            assert_eq!(claims[0].journals().unwrap().len(), 4);
        }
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
