//! The counter of an in-order immediate list, as far as older drivers leave it unwritten.
//!
//! A kernel that signals a counter-based event with timestamps writes those in place of the
//! counter. A barrier that has nothing to wait for is skipped, and its event points at the
//! counter. Behind such a kernel, that event is pending until another command writes the counter.

use crate::command::Events;
use crate::event::{ListProperties, SignalMethod};
use crate::latch::Latch;
use std::sync::Arc;

const LIST: ListProperties = ListProperties {
    immediate: true,
    in_order: true,
};

#[derive(Default)]
pub struct ListCounter {
    /// While the counter lags behind the list, this opens with its next write.
    next_write: Option<Arc<Latch>>,
}

impl ListCounter {
    /// Whether the driver leaves out a barrier with these events on the list of this number.
    pub fn skips(events: &Events, list: u64) -> bool {
        let mut signal = events.signal.iter();
        events.waits.iter().all(|event| event.points_into(list))
            && signal.all(|event| event.is_counter_based() && !event.timestamps)
    }

    /// What the event of a skipped barrier points at, if the counter lags.
    pub fn lag(&self) -> Option<Arc<Latch>> {
        self.next_write.clone().filter(|latch| !latch.is_open())
    }

    /// Adds a command, and gives the latch that its write of the counter opens.
    pub fn add(&mut self, signal_method: &SignalMethod, events: &Events) -> Option<Arc<Latch>> {
        let mut signal = events.signal.iter();
        let timed = signal.any(|event| event.timestamps && event.is_counter_based_on(LIST));
        match signal_method {
            SignalMethod::SkippedBarrier(_) => None,
            SignalMethod::Kernel if timed => {
                self.next_write = Some(self.lag().unwrap_or_default());
                None
            }
            _ => self.next_write.take(),
        }
    }
}
