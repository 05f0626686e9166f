//! The times on one line of the timeline.

use zescore_analysis::read::{Process, TraceClock};
use zescore_journal::clock::Timestamp;

use super::format::{EventTime, TrackId};

/// Takes a location's times to the common axis, and keeps them in order.
pub struct TrackClock<'a> {
    pub id: TrackId,
    clock: &'a TraceClock,
    process: &'a Process,
    order: MonotonicTimes,
}

impl<'a> TrackClock<'a> {
    pub fn new(id: TrackId, clock: &'a TraceClock, process: &'a Process) -> Self {
        Self {
            id,
            clock,
            process,
            order: MonotonicTimes::default(),
        }
    }

    pub fn at(&mut self, time: Timestamp) -> EventTime {
        self.order.at(self.nanos(time))
    }

    /// Gives the start of a slice, which is not before `earliest`.
    pub fn start(&mut self, time: Timestamp, earliest: EventTime) -> EventTime {
        self.order.start(self.nanos(time).max(earliest))
    }

    fn nanos(&self, time: Timestamp) -> EventTime {
        let ticks = u128::from(self.process.aligned(time).since(self.clock.start));
        let rate = u128::from(self.clock.ticks_per_second.max(1));
        let nanos = (ticks * 1_000_000_000 + rate / 2) / rate;
        EventTime(nanos.try_into().unwrap_or(u64::MAX))
    }
}

/// Keeps a track's times from falling, and its slices from starting in the same nanosecond, since
/// nothing else tells a viewer which slice a flow is for.
#[derive(Default)]
struct MonotonicTimes {
    now: EventTime,
    next_start: EventTime,
}

impl MonotonicTimes {
    fn at(&mut self, time: EventTime) -> EventTime {
        self.now = self.now.max(time);
        self.now
    }

    fn start(&mut self, time: EventTime) -> EventTime {
        let start = self.at(time.max(self.next_start));
        self.next_start = EventTime(start.0.saturating_add(1));
        start
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_slices_that_would_start_together_are_moved() {
        let mut order = MonotonicTimes::default();
        let slices = [(5, 5), (5, 5), (5, 9), (9, 12)]
            .map(|(start, end)| (order.start(EventTime(start)).0, order.at(EventTime(end)).0));
        assert_eq!(slices, [(5, 5), (6, 6), (7, 9), (9, 12)]);
    }
}
