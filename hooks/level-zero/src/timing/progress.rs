//! How much of a queue's work the program has waited for.
//!
//! This needs no event of ours, and so it still tells when those cannot be trusted.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

/// Counts submissions.
#[derive(Default)]
pub struct Progress {
    submitted: AtomicU64,
    finished: AtomicU64,
    /// The last that may wait for something outside the queue.
    obstructed: AtomicU64,
    /// The last whose commands we have seen end, with none pending before them.
    passed: AtomicU64,
}

/// The end of one submission, and of all before it on its queue.
#[derive(Clone)]
pub struct Milestone(Arc<Progress>, u64);

impl Progress {
    pub(super) fn count_submission(&self) {
        self.submitted.fetch_add(1, SeqCst);
    }

    /// Notes that a submission may wait for something outside the queue. It is the one that is being
    /// made, or else so many `later` in the same call.
    pub(super) fn note_obstruction(&self, later: u64) {
        self.obstructed
            .store(self.next_submission() + later, Relaxed);
    }

    pub(super) fn note_passed(&self, submission: u64) {
        self.passed.store(submission, Relaxed);
    }

    pub(super) fn last_obstruction(self: &Arc<Self>) -> Milestone {
        Milestone(self.clone(), self.obstructed.load(Relaxed))
    }

    pub fn latest(self: &Arc<Self>) -> Milestone {
        Milestone(self.clone(), self.submitted.load(SeqCst))
    }

    /// The number of the submission that is being made.
    pub(super) fn next_submission(&self) -> u64 {
        self.submitted.load(SeqCst) + 1
    }

    /// Of the submission that is being made.
    pub(super) fn next(self: &Arc<Self>) -> Milestone {
        Milestone(self.clone(), self.next_submission())
    }
}

impl Milestone {
    pub fn reach(&self) {
        self.0.finished.fetch_max(self.1, SeqCst);
    }

    pub(super) fn is_reached(&self) -> bool {
        self.0.finished.load(SeqCst) >= self.1
    }

    pub(super) fn seems_passed(&self) -> bool {
        self.is_reached() || self.0.passed.load(Relaxed) >= self.1
    }

    pub(super) fn includes(&self, submission: u64) -> bool {
        submission <= self.1
    }

    pub(super) fn is_of(&self, progress: &Arc<Progress>) -> bool {
        Arc::ptr_eq(&self.0, progress)
    }
}
