//! How ranks come to share an experiment, and which of them is the last to leave it.
//!
//! ```text
//! journal-<run>/ranks/<rank>              names the rank's root process
//! journal-<run>/ranks/batch               names the scheduler's batch job
//! journal-<run>/running/<rank>.<owner>    exists while the rank runs
//! ```
//!
//! A launcher may use a job's key again, so a run is a key and a round. A rank belongs to the next
//! round if its file names another root process, if it is of another batch job, or if it was started
//! long after the last rank has joined. Only the last rank to leave can remove `running`. None of
//! this waits or reads a whole folder, so a rank's cost does not grow with the job.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{DirectoryError, Experiment};
use crate::job::{Job, batch_job};
use crate::lock;
use crate::owner::Owner;
use crate::run_id::RunId;

const RANKS: &str = "ranks";
const RUNNING: &str = "running";
const BATCH: &str = "ranks/batch";
/// No launcher pauses this long between two ranks of a job.
const LONGEST_PAUSE: Duration = Duration::from_secs(15 * 60);

/// A rank that takes part in an experiment.
pub struct JobMember {
    /// The rank's file in `running`, relative to the journal folder.
    presence: PathBuf,
    rank: u32,
    /// The number of ranks that are to [join](Self::join), if that is known.
    expected: Option<u32>,
}

/// What a rank learns about the others when it leaves the experiment.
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
    /// Processes with the same [`root_process`](Job::root_process) join as the same rank.
    pub fn join(
        job: &Job,
        root_process: &str,
        directory: &Path,
        overwrite: bool,
    ) -> Result<(Self, RunId, Experiment), DirectoryError> {
        let rank_file = Path::new(RANKS).join(job.rank.to_string());
        let claim_rank = |path: &Path| lock::claim_or_share(path, root_process);
        let unusable = |error| DirectoryError::Unusable(directory.to_owned(), error);
        let mut round = 0;
        loop {
            let run = job.run_id(round);
            let mut experiment = Experiment::claim(directory, &run, overwrite)?;
            if !is_over_for(job, &experiment)
                && is_of_this_batch(&mut experiment, &run)
                && claim_entry(&mut experiment, &run, &rank_file, claim_rank).map_err(unusable)?
            {
                let member = Self::enter(job, &run, &mut experiment).map_err(unusable)?;
                if job.rank == 0 {
                    experiment.begin_pointer_index();
                }
                let expected = job.size;
                return Ok((Self { expected, ..member }, run, experiment));
            }
            round += 1;
        }
    }

    /// Takes part in an experiment that the ranks have inherited from the job's launcher.
    pub fn enter(job: &Job, run: &RunId, experiment: &mut Experiment) -> io::Result<Self> {
        let presence = Path::new(RUNNING).join(format!("{}.{}", job.rank, Owner::me()));
        // After an `exec` the file exists already, which is as good.
        claim_entry(experiment, run, &presence, |path| lock::claim(path, ""))?;
        Ok(Self {
            presence,
            rank: job.rank,
            expected: None,
        })
    }

    /// Whether ranks of the job have yet to start, or are not measured.
    pub fn awaits_ranks(&self, experiment: &Experiment) -> bool {
        const NEIGHBOURS: u32 = 8;
        let is_missing = |rank: u32| {
            !experiment
                .journals
                .join(RANKS)
                .join(rank.to_string())
                .exists()
        };
        self.expected.is_some_and(|size| {
            // Ranks start roughly in order, so this mostly spares listing them all.
            let near = self.rank.saturating_sub(NEIGHBOURS)
                ..self.rank.saturating_add(NEIGHBOURS).min(size);
            near.rev().any(is_missing) || experiment.joined_ranks().len() < size as usize
        })
    }

    pub fn leave(&self, experiment: &Experiment) -> LeaveOutcome {
        let experiment = &mut experiment.clone();
        let left = experiment.following(|it| fs::remove_file(it.journals.join(&self.presence)));
        if left.is_err() {
            return LeaveOutcome::Unknown;
        }
        let emptied = experiment.following(|it| fs::remove_dir(it.journals.join(RUNNING)));
        // Ranks that were killed never leave. That is seen only on their own host.
        let is_dead = |(_, owner): (u32, Owner)| owner.is_alive() == Some(false);
        let only_dead_ranks_remain = || {
            let mut others = experiment.running_ranks().peekable();
            others.peek().is_some() && others.all(is_dead)
        };
        if emptied.is_ok() || only_dead_ranks_remain() {
            LeaveOutcome::Last
        } else {
            LeaveOutcome::OthersRun
        }
    }
}

impl Experiment {
    /// The ranks that have [joined](JobMember::join).
    pub fn joined_ranks(&self) -> BTreeSet<u32> {
        let files = fs::read_dir(self.journals.join(RANKS));
        let rank = |file: io::Result<fs::DirEntry>| file.ok()?.file_name().to_str()?.parse().ok();
        files.into_iter().flatten().filter_map(rank).collect()
    }

    /// The ranks that have joined and not left.
    pub fn unfinished_ranks(&self) -> BTreeSet<u32> {
        self.running_ranks().map(|(rank, _)| rank).collect()
    }

    /// Forgets which ranks have joined, unless one still runs.
    pub(super) fn remove_rank_files(&self) {
        if !self.has_running_ranks() {
            _ = fs::remove_dir_all(self.journals.join(RANKS));
        }
    }

    pub(super) fn has_running_ranks(&self) -> bool {
        self.running_ranks().next().is_some()
    }

    fn running_ranks(&self) -> impl Iterator<Item = (u32, Owner)> + use<> {
        let entries = fs::read_dir(self.journals.join(RUNNING));
        entries.into_iter().flatten().filter_map(|entry| {
            let name = entry.ok()?.file_name();
            let (rank, owner) = name.to_str()?.split_once('.')?;
            Some((rank.parse().ok()?, Owner::parse(owner)?))
        })
    }
}

/// Whether this rank started so long after the last one joined that `experiment` is another job's.
fn is_over_for(job: &Job, experiment: &Experiment) -> bool {
    let ranks = fs::metadata(experiment.journals.join(RANKS));
    let since_last_rank = ranks.ok().and_then(|it| it.modified().ok()?.elapsed().ok());
    since_last_rank.is_some_and(|pause| pause > LONGEST_PAUSE && pause > LONGEST_PAUSE + job.age())
}

/// Gives true if that cannot be told: some launchers give the scheduler's variables only to the
/// ranks of the first node.
fn is_of_this_batch(experiment: &mut Experiment, run: &RunId) -> bool {
    batch_job().is_none_or(|batch| {
        let claim = |path: &Path| lock::claim_or_share(path, &batch);
        claim_entry(experiment, run, BATCH.as_ref(), claim).unwrap_or(true)
    })
}

/// Calls `claim` on a file one folder below the journal folder. At any moment another rank may
/// remove that folder, and another run may move the whole directory aside.
fn claim_entry(
    experiment: &mut Experiment,
    run: &RunId,
    entry: &Path,
    claim: impl Fn(&Path) -> io::Result<bool>,
) -> io::Result<bool> {
    let mut retries = 0..100;
    loop {
        let path = experiment.journals.join(entry);
        match claim(&path) {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lock::tests::race;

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
            let members = std::sync::Arc::new(members);
            let outcomes: [_; 4] = race(move |rank| {
                let (member, _, experiment) = &members[rank as usize];
                member.leave(experiment)
            });
            let last = outcomes.iter().filter(|&&it| it == LeaveOutcome::Last);
            assert_eq!(last.count(), 1, "{outcomes:?}");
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
        let ranks = fs::File::open(experiment.journals.join(RANKS)).unwrap();
        ranks
            .set_modified(std::time::SystemTime::UNIX_EPOCH)
            .unwrap();
        let [late, later] = [1, 0].map(|r| join(r).1);
        assert!(first != late && late == later);
    }

    #[test]
    fn processes_with_one_root_are_one_rank() {
        let scratch = tempfile::tempdir().unwrap();
        let run = |root| {
            JobMember::join(&rank("a", 0), root, &scratch.path().join("out"), true)
                .unwrap()
                .1
        };
        let [parent, child, unrelated] = ["1;", "1;", "12;"].map(run);
        assert!(parent == child && parent != unrelated);
    }

    #[test]
    fn jobs_that_start_at_once_get_a_directory_each() {
        for round in 0..200 {
            let scratch = tempfile::tempdir().unwrap();
            let directory = &scratch.path().join("out");
            if round % 2 == 1 {
                fs::create_dir_all(directory.join("journal-1.1")).unwrap();
            }
            let directory = directory.clone();
            let job = |n: u32| rank(["a", "b"][n as usize % 2], n / 2);
            let joined: [_; 6] = race(move |n| join(&job(n), &directory).2);
            let found = joined.map(Experiment::follow);
            assert_ne!(found[0].directory(), found[1].directory());
            for experiment in found {
                assert_eq!(experiment.unfinished_ranks(), [0, 1, 2].into());
                assert_eq!(fs::read_dir(experiment.directory()).unwrap().count(), 1);
            }
        }
    }
}
