//! Lets a source follow single operations to the end, while the program runs.

use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::accounting::Loss;
use crate::clock::Timestamp;

/// Names one execution of a command. No two in a process are the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CompletionToken(NonZeroU64);

impl CompletionToken {
    pub fn fresh() -> Self {
        static ISSUED: AtomicU64 = AtomicU64::new(0);
        Self(NonZeroU64::MIN.saturating_add(ISSUED.fetch_add(1, Relaxed)))
    }

    pub fn number(self) -> u64 {
        self.0.get()
    }
}

/// What has become of an operation. The completions of one lane are reported in time order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completion {
    Recorded {
        lane: u32,
        start: Timestamp,
        end: Timestamp,
    },
    Filtered,
    Lost(Loss),
}
