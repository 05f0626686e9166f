//! Finds out whether every rank is measured, before the first message: one that is not would take
//! our messages for the program's, or never answer them.
//!
//! ```text
//! roll-call.<job>/0, 1, ...   an empty file for each rank, made before its MPI_Init
//! roll-call.<job>/verdict     a link to "all <size>" or to "not all"
//! ```
//!
//! Making a link is atomic, also on Lustre and NFS, so the first verdict stands and all obey it.
//!
//! A later job may have the same key. It must not obey what a killed one has left, so "all" exists
//! only while the file of every rank does, and a rank that finds its file there already stays out.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use zescore_experiment::job::Job;

use crate::library::Place;

const VERDICT: &str = "verdict";
const NOT_ALL: &str = "not all";

/// How long rank 0 waits for a missing file. `MPI_Init` has waited for the ranks already.
const COUNTING: Duration = Duration::from_secs(1);
/// How long the others wait for rank 0, and how much longer for each file that it has to count.
const WAITING: Duration = Duration::from_secs(4);
const FOR_EACH_RANK: Duration = Duration::from_micros(100);

pub struct RollCall {
    path: PathBuf,
    /// Keeps the folder in reach if another run moves the experiment aside.
    folder: File,
    own: String,
    launched: Option<u32>,
}

impl RollCall {
    /// After an error the rank stays out, and so will the others.
    pub fn answer(journals: &Path, job: &Job) -> io::Result<Self> {
        let path = Self::folder(journals, job);
        // If it fails for a worse reason than another rank being faster, so does the next step.
        _ = fs::create_dir(&path);
        let call = Self {
            folder: File::open(&path)?,
            path,
            own: job.rank.to_string(),
            launched: job.size,
        };
        File::create_new(call.entry(&call.own)).inspect_err(|_| call.propose(NOT_ALL))?;
        Ok(call)
    }

    fn folder(journals: &Path, job: &Job) -> PathBuf {
        journals.join(format!("roll-call.{}", job.key))
    }

    /// Whether all ranks take part. Each of them gets the same answer.
    pub fn all_are_present(&self, Place { rank, size }: Place) -> bool {
        let all = format!("all {size}");
        let verdict = || fs::read_link(self.entry(VERDICT)).ok();
        let counting = FOR_EACH_RANK * size;
        if self.launched.is_some_and(|launched| launched != size) {
            // The launcher has started several worlds, whose ranks we cannot tell apart.
            self.propose(NOT_ALL);
        } else if rank == 0 {
            let count = || self.holds_ranks(size).then_some(all.as_str());
            self.propose(poll(counting, COUNTING, count).unwrap_or(NOT_ALL));
        } else if let Some(verdict) = poll(counting, WAITING + counting, verdict) {
            return verdict == Path::new(&all);
        } else {
            self.propose(NOT_ALL);
        }
        // A client of NFS may remember for a moment that there was none.
        poll(counting, COUNTING, verdict).is_some_and(|verdict| verdict == Path::new(&all))
    }

    /// For one rank to call, once all have read that all are present.
    pub fn remove_verdict(&self) {
        _ = fs::remove_file(self.entry(VERDICT));
    }

    /// Not to be called while the verdict is that all are present. Gives the folder, which is empty
    /// when all have left, unless it holds a verdict for those that come late.
    pub fn leave(self) -> PathBuf {
        _ = fs::remove_file(self.entry(&self.own));
        self.path
    }

    fn propose(&self, verdict: &str) {
        _ = symlink(verdict, self.entry(VERDICT));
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

/// Looks until `look` finds something or `limit` has passed. The pauses double from `pause` on, so
/// the file system sees a dozen looks at most, and fewer in a large job.
fn poll<T>(pause: Duration, limit: Duration, look: impl Fn() -> Option<T>) -> Option<T> {
    let began = Instant::now();
    let mut pause = (pause / 8).max(Duration::from_millis(2));
    loop {
        if let Some(found) = look() {
            return Some(found);
        }
        std::thread::sleep(pause.min(limit.checked_sub(began.elapsed())?));
        pause *= 2;
    }
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    fn answer(journals: &Path, rank: u32, size: u32) -> io::Result<RollCall> {
        let (key, size) = ("job".to_owned(), Some(size));
        RollCall::answer(journals, &Job { key, rank, size })
    }

    /// What each of these ranks of a job decides. All answer before any goes on, as in `MPI_Init`.
    fn decide(journals: &Path, ranks: &[u32], size: u32) -> Vec<bool> {
        let calls = ranks
            .iter()
            .map(|&rank| (rank, answer(journals, rank, size)));
        let calls: Vec<_> = calls.collect();
        std::thread::scope(|scope| {
            let start = |(rank, call): (u32, io::Result<RollCall>)| {
                scope.spawn(move || call.is_ok_and(|c| c.all_are_present(Place { rank, size })))
            };
            let threads: Vec<_> = calls.into_iter().map(start).collect();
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
    fn the_verdict_of_a_killed_job_binds_no_later_one() {
        let journals = TempDir::new().unwrap();
        assert_eq!(decide(journals.path(), &[0, 1], 2), [true; 2]);
        assert_eq!(decide(journals.path(), &[1], 2), [false]);
        assert_eq!(decide(journals.path(), &[0, 1, 2], 3), [false; 3]);
    }

    #[test]
    fn the_answer_of_a_killed_job_keeps_all_of_a_later_one_out() {
        let journals = TempDir::new().unwrap();
        answer(journals.path(), 1, 2).unwrap();
        assert_eq!(decide(journals.path(), &[0, 1], 2), [false; 2]);
    }

    #[test]
    fn a_world_that_is_not_the_launchers_stays_out() {
        let journals = TempDir::new().unwrap();
        let call = answer(journals.path(), 0, 2).unwrap();
        assert!(!call.all_are_present(Place { rank: 0, size: 1 }));
    }

    #[test]
    fn a_moved_folder_still_serves_and_is_left_empty() {
        let scratch = TempDir::new().unwrap();
        let [before, after] = ["before", "after"].map(|name| scratch.path().join(name));
        fs::create_dir(&before).unwrap();
        let call = answer(&before, 0, 1).unwrap();
        fs::rename(&before, &after).unwrap();
        assert!(call.all_are_present(Place { rank: 0, size: 1 }));
        call.remove_verdict();
        fs::remove_dir(after.join(call.leave().file_name().unwrap())).unwrap();
    }
}
