//! The experiment directory, and how the processes and ranks of a run meet in it.

mod experiment;
pub mod host;
pub mod job;
mod owner;
mod sampling;

pub use experiment::{DirectoryError, Experiment, JOURNAL_EXTENSION, RunId};
pub use owner::Owner;
pub use sampling::{SamplingClaim, claim_sampling};
