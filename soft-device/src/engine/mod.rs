//! Runs commands asynchronously, each as soon as what it depends on is over.
//!
//! Everything that can be waited for is a [`Latch`](crate::latch::Latch). A [`Queue`] turns a
//! command into a job with the latches that it must pass; the job parks on each in turn, and then
//! goes to the queue's worker threads. Nothing polls, and a blocked command costs no thread.

mod batch;
mod counter;
mod job;

mod order;
mod queue;
mod workers;

pub use batch::{Batch, RunningCommands};

pub use queue::{Fence, QUEUES, Queue};
