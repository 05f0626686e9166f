//! The experiment directory, and how the processes and ranks of a run meet in it.
//!
//! ```text
//! <experiment>/
//!     .marking                       exists for the moment in which a run marks the directory
//!     .finalizing/<owner>/           exists while a finalizer writes the results into it
//!     .finalizing-later/             asks the run's first process to write the results
//!     journal-<run>/                 marks the directory as that run's
//!         <host>.<pid>.<n>.zsj       a process's journal
//!         <journal>.zsl              points to a journal that is still on its node
//!         nodes/<host>               names the pointers of that host
//!         <owner>.unmeasured         names processes that were not measured
//!         <topic>.said               a warning that one process has printed for all
//!         <device>.<n>.sampling      names the process that samples a device
//!         ranks/, running/           the ranks that have joined, and those that have not left
//!         by-rank/                   what ranks have written ahead, until the results take it over
//!         roll-call.<job>/           the ranks that take part in aligning clocks over MPI
//! ```
//!
//! These names are part of the stored format: the directories of earlier releases must open.
//!
//! Processes coordinate through these entries alone, all on the helper in `lock.rs`. The number of
//! operations that a rank makes does not grow with the size of its job.
//!
//! | Question | Asked through | In `lock.rs` |
//! |---|---|---|
//! | Which run has the directory? | [`Experiment::claim`] | `Lock::folder`, `wait_or_break` |
//! | Who may write the results? | [`FinalizerLock`] | `Lock::folder`, `wait_or_break` |
//! | Who does which part of that work? | [`WorkQueue`] | `Lock::folder`, `wait_or_break` |
//! | Who prints an error, before there is a directory? | [`report_once()`] | `Lock::file`, `wait_or_break` |
//! | Who prints a warning? | [`Experiment::is_first_to_report`] | `claim` |
//! | Which run is a rank part of, and is it the last to leave? | [`JobMember`] | `claim_or_share`, `claim` |
//! | Is every MPI rank measured? | [`ParticipationCheck`] | `claim`, `propose` |
//! | Who samples a device? | [`claim_sampling`] | `Lock::first_free` |

mod experiment;
mod finalizer;
mod heartbeat;
pub mod host;
pub mod job;
mod listing;
mod lock;
mod owner;
mod participation;
mod report_once;
mod run_id;
mod sampling;
mod work_queue;

pub use experiment::{
    DirectoryError, Experiment, JOURNAL_EXTENSION, JobMember, LeaveOutcome, LocalJournal,
};
pub use finalizer::FinalizerLock;
pub use owner::Owner;
pub use participation::ParticipationCheck;
pub use report_once::report_once;
pub use run_id::RunId;
pub use sampling::{SamplingClaim, claim_sampling};
pub use work_queue::WorkQueue;
