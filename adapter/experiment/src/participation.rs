//! Finds out whether every MPI rank is measured, before zescore sends its first message: a rank that
//! is not would take our messages for the program's, or never answer them.
//!
//! ```text
//! roll-call.<job>/0, 1, ...   an empty file for each rank, made before its MPI_Init
//! roll-call.<job>/verdict     the decision: "all <size>" or "not all"
//! ```
//!
//! The first decision that is proposed stands, and all ranks obey it. Only rank 0 proposes "all", and
//! the others learn that from its message, so that they agree even if the folder is deleted meanwhile.
//!
//! A later job may have the same key. It must not obey what a killed one has left, so "all" exists
//! only while the file of every rank does, and a rank that finds its file there already stays out.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::job::Job;
use crate::lock;

const DECISION: &str = "verdict";
const NOT_ALL: &str = "not all";

/// How long rank 0 waits for a missing file. `MPI_Init` has waited for the ranks already.
const COUNTING: Duration = Duration::from_secs(1);
/// How long the other ranks wait for rank 0.
const WAITING: Duration = Duration::from_secs(4);
/// How much longer they wait for each file that rank 0 has to count.
const FOR_EACH_RANK: Duration = Duration::from_micros(100);

/// One rank's part in the agreement on whether all ranks of a job take part, or none.
pub struct ParticipationCheck {
    path: PathBuf,
    /// The open folder stays in reach if another run moves the experiment aside.
    folder: File,
    rank_file: String,
    /// The number of ranks that the launcher has started, if it tells.
    launched: Option<u32>,
    /// How long the ranks other than 0 wait for a decision, in a small job.
    waiting: Duration,
}

impl ParticipationCheck {
    /// Registers this rank, before its `MPI_Init`. After an error it stays out, and so will the
    /// others.
    pub fn register(journal_folder: &Path, job: &Job) -> io::Result<Self> {
        let path = journal_folder.join(format!("roll-call.{}", job.key));
        // If this fails for a worse reason than another rank being faster, so does the next step.
        _ = fs::create_dir(&path);
        let check = Self {
            folder: File::open(&path)?,
            path,
            rank_file: job.rank.to_string(),
            launched: job.size,
            waiting: WAITING,
        };
        let claimed = lock::claim(&check.entry(&check.rank_file), "");
        claimed
            .and_then(|is_new| is_new.then_some(()).ok_or(ErrorKind::AlreadyExists.into()))
            .inspect_err(|_| _ = check.propose(NOT_ALL))?;
        Ok(check)
    }

    /// Says on rank 0 whether all `size` ranks of `MPI_COMM_WORLD` take part. If they do, it has to
    /// tell them.
    pub fn decide(&self, size: u32) -> bool {
        let count = |pause| {
            std::thread::sleep(pause);
            self.holds_ranks(size).then_some(())
        };
        if self.has_other_worlds(size) || poll(size, COUNTING, count).is_none() {
            self.propose(NOT_ALL);
            return false;
        }
        // NFS may report a failure for a link that it has made.
        self.propose(&all(size)) || self.decision() == Some(all(size))
    }

    /// Says on another rank what rank 0 does. `listen` waits so long for its message, and says
    /// whether that has come.
    pub fn await_decision(&self, size: u32, listen: impl Fn(Duration) -> bool) -> bool {
        let look = |pause| {
            let is_told = listen(pause);
            match self.decision() {
                Some(decision) if decision != all(size) => Some(false),
                // Unless the folder has been deleted, that message is one of the program's.
                None if is_told && self.entry(&self.rank_file).exists() => {
                    std::thread::sleep(pause);
                    None
                }
                _ => is_told.then_some(true),
            }
        };
        let give_up = || {
            self.propose(NOT_ALL);
            // A client of NFS may remember for a moment that there was no decision.
            let is_coming = || self.decision() == Some(all(size)) && listen(Duration::MAX);
            poll(size, COUNTING, look).unwrap_or_else(is_coming)
        };
        let waiting = self.waiting + FOR_EACH_RANK * size;
        !self.has_other_worlds(size) && poll(size, waiting, look).unwrap_or_else(give_up)
    }

    /// Whether the launcher has started several worlds, whose ranks we cannot tell apart.
    fn has_other_worlds(&self, size: u32) -> bool {
        self.launched.is_some_and(|launched| launched != size)
    }

    /// Removes the decision that all take part. One rank calls this, once every rank has read it.
    pub fn remove_decision(&self) {
        _ = fs::remove_file(self.entry(DECISION));
    }

    /// Removes this rank's file, which must not happen while the decision is that all take part.
    ///
    /// Gives the folder. It is empty when all have left, unless it holds a decision for late ranks.
    pub fn leave(self) -> PathBuf {
        _ = fs::remove_file(self.entry(&self.rank_file));
        self.path
    }

    fn propose(&self, decision: &str) -> bool {
        lock::propose(&self.entry(DECISION), decision)
    }

    fn decision(&self) -> Option<String> {
        lock::decision(&self.entry(DECISION))
    }

    fn holds_ranks(&self, size: u32) -> bool {
        let entries = fs::read_dir(self.entry("")).into_iter().flatten().flatten();
        let ranks = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let mut ranks: Vec<u32> = ranks.collect();
        ranks.sort_unstable();
        ranks.into_iter().eq(0..size)
    }

    fn entry(&self, name: &str) -> PathBuf {
        format!("/proc/self/fd/{}/{name}", self.folder.as_raw_fd()).into()
    }
}

fn all(size: u32) -> String {
    format!("all {size}")
}

/// Has `look` pause and look, until it finds something or `limit` has passed. The pauses double, so
/// the file system sees a dozen looks at most, and fewer in a job of a large `size`.
fn poll<T>(size: u32, limit: Duration, look: impl Fn(Duration) -> Option<T>) -> Option<T> {
    let began = Instant::now();
    let mut pause = (FOR_EACH_RANK * size / 8).max(Duration::from_millis(2));
    let mut found = look(Duration::ZERO);
    while found.is_none() {
        found = look(pause.min(limit.checked_sub(began.elapsed())?));
        pause *= 2;
    }
    found
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

    use tempfile::TempDir;

    use super::*;

    fn register(journals: &Path, rank: u32, size: u32) -> io::Result<ParticipationCheck> {
        let (key, size) = ("job".to_owned(), Some(size));
        ParticipationCheck::register(journals, &Job { key, rank, size })
    }

    /// What each of these ranks of a job decides. All register before any goes on, as in `MPI_Init`.
    fn decide(journals: &Path, ranks: &[u32], size: u32) -> Vec<bool> {
        // A busy machine must not make the others give up on a rank 0 that is there.
        let waiting = Duration::from_millis(if ranks.contains(&0) { 120_000 } else { 50 });
        let checks = ranks.iter().map(|&it| (it, register(journals, it, size)));
        let checks: Vec<_> = checks.collect();
        let is_told = &AtomicBool::new(false);
        let take_part = move |rank, check: ParticipationCheck| match rank {
            0 => check
                .decide(size)
                .then(|| is_told.store(true, SeqCst))
                .is_some(),
            _ => check.await_decision(size, |pause| {
                std::thread::sleep(pause);
                is_told.load(SeqCst)
            }),
        };
        std::thread::scope(|scope| {
            let start = |(rank, check): (u32, io::Result<ParticipationCheck>)| {
                let check = check.map(|it| ParticipationCheck { waiting, ..it });
                scope.spawn(move || check.is_ok_and(|it| take_part(rank, it)))
            };
            let threads: Vec<_> = checks.into_iter().map(start).collect();
            threads.into_iter().map(|t| t.join().unwrap()).collect()
        })
    }

    #[test]
    fn all_take_part_or_none() {
        let fresh = |ranks| decide(TempDir::new().unwrap().path(), ranks, 3);
        assert_eq!(fresh(&[0, 1, 2]), [true; 3]);
        assert_eq!(fresh(&[0, 2]), [false; 2]);
    }

    #[test]
    fn a_late_rank_0_obeys_those_that_have_given_up() {
        let journals = TempDir::new().unwrap();
        assert_eq!(decide(journals.path(), &[1], 2), [false]);
        assert_eq!(decide(journals.path(), &[0], 2), [false]);
    }

    #[test]
    fn the_decision_of_a_killed_job_binds_no_later_one() {
        let journals = TempDir::new().unwrap();
        assert_eq!(decide(journals.path(), &[0, 1], 2), [true; 2]);
        assert_eq!(decide(journals.path(), &[1], 2), [false]);
        assert_eq!(decide(journals.path(), &[0, 1, 2], 3), [false; 3]);
    }

    #[test]
    fn the_rank_file_of_a_killed_job_keeps_all_of_a_later_one_out() {
        let journals = TempDir::new().unwrap();
        register(journals.path(), 1, 2).unwrap();
        assert_eq!(decide(journals.path(), &[0, 1], 2), [false; 2]);
    }

    #[test]
    fn a_world_that_is_not_the_launchers_stays_out() {
        let journals = TempDir::new().unwrap();
        let check = register(journals.path(), 0, 2).unwrap();
        assert!(!check.decide(1));
    }

    #[test]
    fn a_moved_folder_still_serves_and_is_left_empty() {
        let scratch = TempDir::new().unwrap();
        let [before, after] = ["before", "after"].map(|name| scratch.path().join(name));
        fs::create_dir(&before).unwrap();
        let check = register(&before, 0, 1).unwrap();
        fs::rename(&before, &after).unwrap();
        assert!(check.decide(1));
        check.remove_decision();
        fs::remove_dir(after.join(check.leave().file_name().unwrap())).unwrap();
    }
}
