//! Where every operation went: submitted = recorded + filtered + lost.
//!
//! The four are counted independently, so that the sum checks the sources. A source counts what it
//! submits, filters and loses, and the reader counts the recorded operations that it finds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::clock::Timestamp;
use crate::event::Span;

/// Why an operation is not in the results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Loss {
    Unfinished,
    Destroyed,
    Overwritten,
    Untimed,
    DeviceLost,
    NoClock,
    Interrupted,
    Dropped,
    Ceded,
    ResetOnDevice,
    SignalledTwice,
    MutableSignal,
    NoBarrier,
    OtherTool,
    HostCopy,
    ReadLate,
    WrapBetweenTiles,
    UnknownPeriod,
}

impl Loss {
    /// The reason as the user reads it.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Unfinished => "not finished when the program ended",
            Self::Destroyed => "not finished when its list, event or context was destroyed",
            Self::Overwritten => "its event was reset or reused before it could be read",
            Self::Untimed => "the driver gave no timestamps for it",
            Self::DeviceLost => "the device was lost",
            Self::NoClock => "the device's clock could not be read",
            Self::Interrupted => "in flight or not yet stored when the measurement was interrupted",
            Self::Dropped => "the driver had no room for its record",
            Self::Ceded => "in flight when another tool took over",
            Self::ResetOnDevice => {
                "the device reset its event before the timestamps could be copied"
            }
            Self::SignalledTwice => {
                "another command signalled its event, in no known order with it"
            }
            Self::MutableSignal => "its mutable signal event had no timestamps that could be read",
            Self::NoBarrier => "timing it would have taken a barrier where none was safe",
            Self::OtherTool => "another tool replaced its signal event",
            Self::HostCopy => "reading it would have waited for a copy of ordinary host memory",
            Self::ReadLate => "it could not be read before the device's clock had wrapped",
            Self::WrapBetweenTiles => "the clock may have wrapped between its two tiles' times",
            Self::UnknownPeriod => {
                "it may have run or waited for a whole period of the device's clock"
            }
        }
    }
}

/// The numbers of operations by their outcome.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Accounting {
    pub submitted: u64,
    pub recorded: u64,
    pub filtered: u64,
    pub losses: BTreeMap<Loss, u64>,
    /// The recorded operations that came after the reorder window had moved past their start.
    pub late: u64,
    /// The recorded operations that had an impossible time moved to the nearest possible one.
    pub adjusted: u64,
}

impl Accounting {
    pub fn lost(&self) -> u64 {
        self.losses
            .values()
            .fold(0, |sum, n| sum.saturating_add(*n))
    }

    pub fn lose(&mut self, loss: Loss, count: u64) {
        if count > 0 {
            *self.losses.entry(loss).or_default() += count;
        }
    }

    /// How many operations have a known outcome.
    pub fn accounted(&self) -> u64 {
        (self.recorded.saturating_add(self.filtered)).saturating_add(self.lost())
    }

    /// Whether each submitted operation has exactly one outcome.
    pub fn adds_up(&self) -> bool {
        self.submitted == self.accounted()
    }

    /// Completes the counts of a journal that was interrupted, which are those of its last
    /// checkpoint. Operations were in flight then, and later ones may have been recorded.
    pub fn attribute_rest_to_interruption(&mut self) {
        self.submitted = self.submitted.max(self.accounted());
        self.lose(Loss::Interrupted, self.submitted - self.accounted());
    }

    pub fn add(&mut self, other: &Self) {
        self.submitted += other.submitted;
        self.recorded += other.recorded;
        self.filtered += other.filtered;
        self.late += other.late;
        self.adjusted += other.adjusted;
        for (&loss, &count) in &other.losses {
            self.lose(loss, count);
        }
    }
}

/// What one queue did in all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueueTotals {
    pub accounting: Accounting,
    /// Timer ticks during which at least one operation ran.
    pub busy: u64,
    /// The first operation's start and the last one's end.
    pub active: Option<(Timestamp, Timestamp)>,
}

impl QueueTotals {
    /// Counts a span. Spans come by start time, so `busy` misses only the gaps that a late one
    /// would have filled.
    pub fn record(&mut self, span: &Span) {
        let (first, last) = self.active.unwrap_or((span.start, span.start));
        self.accounting.recorded += 1;
        self.busy += span.end.since(span.start.max(last)) + first.min(span.end).since(span.start);
        self.active = Some((first.min(span.start), last.max(span.end)));
    }

    /// Timer ticks within [`Self::active`] during which nothing ran.
    pub fn idle(&self) -> u64 {
        let active = self.active.map_or(0, |(first, last)| last.since(first));
        active.saturating_sub(self.busy)
    }
}
