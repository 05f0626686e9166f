//! The side that runs in the measured process.
//!
//! A [`Measurement`] hands out a [`ThreadRecorder`] for each host thread and a [`QueueRecorder`]
//! for each device queue, and a [`SampleRecorder`] for each sampled device. Each is used by one
//! thread at a time, and takes a shared lock only to hand over a batch.

mod budget;
mod completion;
mod counters;
mod defined;
mod home;
mod identity;
mod measurement;
mod queue;
mod reserve;
mod ring;
mod shelf;
mod sink;
pub mod spsc;
mod thread;

pub use completion::{Completion, CompletionToken};
pub use counters::SampleRecorder;
pub use defined::RegionRef;
pub use measurement::Measurement;
pub use queue::{Finished, QueueRecorder, ReplayId};
pub use thread::{Submission, ThreadRecorder};

/// Once a process has this many threads, or queues, a new one takes over the location of one that
/// has ended. Viewers stay usable, and memory stays bounded, where they come and go without end.
const FRESH_LOCATIONS: usize = 256;
