//! The side that runs in the measured process.
//!
//! A [`Measurement`] hands out a [`ThreadRecorder`] for each host thread and a [`QueueRecorder`]
//! for each device queue, and a [`SampleRecorder`] for each sampled device. Each is used by one
//! thread at a time, and takes a shared lock only to hand over a batch.
//!
//! ```text
//! ThreadRecorder ─ ring ───────────────────────────────┐          ┌─ call trees
//! QueueRecorder ── clock map ─ reorder window ─ lanes ─┼─ sink ───┤
//! SampleRecorder ─ sample buffer ──────────────────────┘          └─ journal
//! ```
//!
//! Each layer of modules uses only those below it:
//!
//! | Layer | Modules |
//! |---|---|
//! | What a source calls | `thread` with its `ring`, `queue`, `sampler`, `define` |
//! | The process's shared state | `measurement` |
//! | The parts of that state | `thread_locations`, `queue_locations`, `sample_buffer`, `tables`, `budget` |
//! | The way to the disk | `sink`, `storage`, `reserve` |

mod budget;
mod completion;
mod define;
mod identity;
mod measurement;
mod memory;
mod memory_usage;
mod pause;
mod queue;
mod queue_locations;
mod reserve;
mod ring;
mod sample_buffer;
mod sampler;
mod sink;
pub mod spsc;
mod storage;
mod switch;
mod tables;
mod thread;
mod thread_locations;
mod value_slab;

pub use completion::{Completion, CompletionToken};
pub use measurement::Measurement;
pub use queue::{Finished, QueueRecorder, ReplayId};
pub use sampler::SampleRecorder;
pub use tables::RegionRef;
pub use thread::{Submission, ThreadRecorder};

/// Once a process has this many threads, or queues, a new one takes over the location of one that
/// has ended. Viewers stay usable, and memory stays bounded, where they come and go without end.
const FRESH_LOCATIONS: usize = 256;
