//! How ranks come to share an experiment, and which of them is the last to leave it.
//!
//! ```text
//! journal-<run>/ranks/<rank>              the rank's seat, which keeps the name of its family
//! journal-<run>/ranks/batch               the scheduler's name for the batch job
//! journal-<run>/running/<rank>.<owner>    there while the rank runs
//! ```
//!
//! A launcher may use a key again, so a run is a key and a round. A rank belongs to the next round
//! if its seat is taken by another family, if it is of another batch job, or if it was started long
//! after the last rank has joined. Only the last rank to leave can remove `running`. None of this
//! takes a lock or reads a whole folder, so a rank's cost does not grow with the job.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Job, hash, launchers};
use crate::experiment::{DirectoryError, Experiment, RunId};
use crate::owner::Owner;

const SEATS: &str = "ranks";
const RUNNING: &str = "running";
const BATCH: &str = "ranks/batch";
/// No launcher pauses this long between two ranks of a job.
const LONGEST_PAUSE: Duration = Duration::from_secs(15 * 60);

/// A rank that takes part in an experiment.
pub struct JobMember {
    name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeaveOutcome {
    /// No other rank runs, though one may be yet to start.
    Last,
    OthersRun,
    /// The directory has been tampered with.
    Unknown,
}

impl JobMember {
    /// Joins the job's experiment in `directory`, which the first rank [claims](Experiment::claim).
    pub fn join(
        job: &Job,
        family: &str,
        directory: &Path,
        overwrite: bool,
    ) -> Result<(Self, RunId, Experiment), DirectoryError> {
        let seat = Path::new(SEATS).join(job.rank.to_string());
        let unusable = |error| DirectoryError::Unusable(directory.to_owned(), error);
        let mut round = 0;
        loop {
            let run = RunId::of_job(hash(&job.key), round);
            let mut experiment = Experiment::claim(directory, &run, overwrite)?;
            if is_over_for(job, &experiment) || is_of_another_batch(&mut experiment, &run) {
                round += 1;
                continue;
            }
            match create(&mut experiment, &run, &seat) {
                // On a full disk the seat stays empty, and so open to all.
                Ok(mut file) => _ = file.write_all(family.as_bytes()),
                Err(error) if error.kind() != ErrorKind::AlreadyExists => {
                    return Err(unusable(error));
                }
                // A relative that has only just sat down may not have written the name yet.
                Err(_) if family.starts_with(&holder(&mut experiment, &seat)) => {}
                Err(_) => {
                    round += 1;
                    continue;
                }
            }
            let member = Self::enter(job, &run, &mut experiment).map_err(unusable)?;
            return Ok((member, run, experiment));
        }
    }

    /// Takes part in an experiment that the ranks have been given from above.
    pub fn enter(job: &Job, run: &RunId, experiment: &mut Experiment) -> io::Result<Self> {
        let name = format!("{}.{}", job.rank, Owner::me());
        let member = Self { name };
        match create(experiment, run, &member.presence()) {
            // It is there already after an `exec`.
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
            _ => Ok(member),
        }
    }

    pub fn leave(&self, experiment: &Experiment) -> LeaveOutcome {
        let experiment = &mut experiment.clone();
        if following(experiment, &self.presence(), |path| fs::remove_file(path)).is_err() {
            return LeaveOutcome::Unknown;
        }
        let was_alone =
            following(experiment, RUNNING.as_ref(), |path| fs::remove_dir(path)).is_ok();
        // Ranks that were killed never leave. That is seen only on their own host.
        let is_dead = |(_, owner): (u32, Owner)| owner.is_alive() == Some(false);
        let only_the_dead = || {
            let mut others = running(experiment).peekable();
            others.peek().is_some() && others.all(is_dead)
        };
        if was_alone || only_the_dead() {
            LeaveOutcome::Last
        } else {
            LeaveOutcome::OthersRun
        }
    }

    fn presence(&self) -> PathBuf {
        Path::new(RUNNING).join(&self.name)
    }
}

fn is_over_for(job: &Job, experiment: &Experiment) -> bool {
    let seats = fs::metadata(experiment.journal_folder().join(SEATS));
    let since_last_rank = seats.ok().and_then(|it| it.modified().ok()?.elapsed().ok());
    since_last_rank
        .is_some_and(|pause| pause > LONGEST_PAUSE && pause > LONGEST_PAUSE + launchers::age(job))
}

/// Some launchers give the scheduler's variables only to the ranks of the first node.
fn is_of_another_batch(experiment: &mut Experiment, run: &RunId) -> bool {
    let Some(batch) = launchers::batch_job() else {
        return false;
    };
    match create(experiment, run, BATCH.as_ref()) {
        Ok(mut file) => {
            _ = file.write_all(batch.as_bytes());
            false
        }
        // Its maker may not have written the name yet.
        Err(_) => !batch.starts_with(&holder(experiment, BATCH.as_ref())),
    }
}

pub fn joined_ranks(experiment: &Experiment) -> BTreeSet<u32> {
    let seats = fs::read_dir(experiment.journal_folder().join(SEATS));
    let rank = |seat: io::Result<fs::DirEntry>| seat.ok()?.file_name().to_str()?.parse().ok();
    seats.into_iter().flatten().filter_map(rank).collect()
}

/// The ranks that have joined and not left.
pub fn unfinished_ranks(experiment: &Experiment) -> BTreeSet<u32> {
    running(experiment).map(|(rank, _)| rank).collect()
}

/// Forgets that the job was here, unless a rank still runs.
pub fn remove_seats(experiment: &Experiment) {
    if running(experiment).next().is_none() {
        _ = fs::remove_dir_all(experiment.journal_folder().join(SEATS));
    }
}

fn running(experiment: &Experiment) -> impl Iterator<Item = (u32, Owner)> + use<> {
    let entries = fs::read_dir(experiment.journal_folder().join(RUNNING));
    entries.into_iter().flatten().filter_map(|entry| {
        let name = entry.ok()?.file_name();
        let (rank, owner) = name.to_str()?.split_once('.')?;
        Some((rank.parse().ok()?, Owner::parse(owner)?))
    })
}

fn holder(experiment: &mut Experiment, seat: &Path) -> String {
    following(experiment, seat, |path| fs::read_to_string(path)).unwrap_or_default()
}

/// Makes a new file one folder below the journals. At any moment another rank may remove that
/// folder, and another run may move the whole directory aside.
fn create(experiment: &mut Experiment, run: &RunId, entry: &Path) -> io::Result<File> {
    let mut retries = 0..100;
    loop {
        let path = experiment.journal_folder().join(entry);
        match File::create_new(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound && retries.next().is_some() => {}
            result => return result,
        }
        match path.parent().map_or(Ok(()), fs::create_dir) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let again = Experiment::claim(experiment.directory(), run, true);
                *experiment = again.map_err(io::Error::other)?;
            }
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
            _ => {}
        }
    }
}

/// Acts on an entry below the journals, even if another run is just moving the directory aside.
fn following<T>(
    experiment: &mut Experiment,
    entry: &Path,
    how: fn(&Path) -> io::Result<T>,
) -> io::Result<T> {
    experiment.following(|it| how(&it.journal_folder().join(entry)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rank(key: &str, rank: u32) -> Job {
        let (key, size) = (key.to_owned(), None);
        Job { key, rank, size }
    }

    fn join(job: &Job, directory: &Path) -> (JobMember, RunId, Experiment) {
        JobMember::join(job, &format!("{};", RunId::fresh()), directory, true).unwrap()
    }

    #[test]
    fn one_of_the_ranks_that_leave_at_once_is_the_last() {
        let scratch = tempfile::tempdir().unwrap();
        for _ in 0..50 {
            let members = [0, 1, 2, 3].map(|r| join(&rank("a", r), &scratch.path().join("out")));
            let departures = std::thread::scope(|scope| {
                let threads = members.each_ref().map(|m| scope.spawn(|| m.0.leave(&m.2)));
                threads.map(|thread| thread.join().unwrap())
            });
            let last = departures.iter().filter(|&&d| d == LeaveOutcome::Last);
            assert_eq!(last.count(), 1, "{departures:?}");
        }
    }

    #[test]
    fn a_key_that_comes_back_is_another_run() {
        let scratch = tempfile::tempdir().unwrap();
        let run = |r| join(&rank("a", r), &scratch.path().join("out")).1;
        // Rank 0 is a round ahead of rank 1.
        let [first, second, late, later] = [0, 0, 1, 1].map(run);
        assert_ne!(first, second);
        assert_eq!((first, second), (late, later));
    }

    #[test]
    fn a_rank_that_starts_long_after_the_others_is_of_another_run() {
        let scratch = tempfile::tempdir().unwrap();
        let join = |r| join(&rank("a", r), &scratch.path().join("out"));
        let (_, first, experiment) = join(0);
        let seats = File::open(experiment.journal_folder().join(SEATS)).unwrap();
        seats
            .set_modified(std::time::SystemTime::UNIX_EPOCH)
            .unwrap();
        let [late, later] = [1, 0].map(|r| join(r).1);
        assert!(first != late && late == later);
    }

    #[test]
    fn relatives_share_a_seat() {
        let scratch = tempfile::tempdir().unwrap();
        let run = |family| {
            JobMember::join(&rank("a", 0), family, &scratch.path().join("out"), true)
                .unwrap()
                .1
        };
        let [parent, child, stranger] = ["1;", "1;", "12;"].map(run);
        assert!(parent == child && parent != stranger);
    }

    #[test]
    fn jobs_that_start_at_once_get_a_directory_each() {
        for round in 0..200 {
            let scratch = tempfile::tempdir().unwrap();
            let directory = &scratch.path().join("out");
            if round % 2 == 1 {
                fs::create_dir_all(directory.join("journal-1.1")).unwrap();
            }
            let jobs = [0, 1, 2, 3, 4, 5].map(|n| rank(["a", "b"][n as usize % 2], n / 2));
            let joined = std::thread::scope(|scope| {
                let threads = jobs
                    .each_ref()
                    .map(|job| scope.spawn(move || join(job, directory)));
                threads.map(|thread| thread.join().unwrap().2)
            });
            let found = joined.map(Experiment::follow);
            assert_ne!(found[0].directory(), found[1].directory());
            for experiment in found {
                assert_eq!(unfinished_ranks(&experiment), [0, 1, 2].into());
                assert_eq!(fs::read_dir(experiment.directory()).unwrap().count(), 1);
            }
        }
    }
}
