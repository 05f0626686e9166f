//! The times on one line of the timeline.

use zescore_analysis::read::{Process, TraceClock};
use zescore_journal::clock::Timestamp;

use super::events::{Nanos, Place};

/// Takes a location's times to the common axis, and keeps them in order.
pub struct Track<'a> {
    pub place: Place,
    clock: &'a TraceClock,
    process: &'a Process,
    order: Order,
}

impl<'a> Track<'a> {
    pub fn new(place: Place, clock: &'a TraceClock, process: &'a Process) -> Self {
        Self {
            place,
            clock,
            process,
            order: Order::default(),
        }
    }

    pub fn at(&mut self, time: Timestamp) -> Nanos {
        self.order.at(self.nanos(time))
    }

    /// The start of a slice, which is not before `earliest`.
    pub fn start(&mut self, time: Timestamp, earliest: Nanos) -> Nanos {
        self.order.start(self.nanos(time).max(earliest))
    }

    fn nanos(&self, time: Timestamp) -> Nanos {
        let ticks = u128::from(self.process.aligned(time).since(self.clock.start));
        let rate = u128::from(self.clock.ticks_per_second.max(1));
        let nanos = (ticks * 1_000_000_000 + rate / 2) / rate;
        Nanos(nanos.try_into().unwrap_or(u64::MAX))
    }
}

/// No two slices start in the same nanosecond, since nothing else tells a viewer which of them an
/// arrow is for.
#[derive(Default)]
struct Order {
    now: Nanos,
    next_start: Nanos,
}

impl Order {
    fn at(&mut self, time: Nanos) -> Nanos {
        self.now = self.now.max(time);
        self.now
    }

    fn start(&mut self, time: Nanos) -> Nanos {
        let start = self.at(time.max(self.next_start));
        self.next_start = Nanos(start.0.saturating_add(1));
        start
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_slices_that_would_start_together_are_moved() {
        let mut order = Order::default();
        let slices = [(5, 5), (5, 5), (5, 9), (9, 12)]
            .map(|(start, end)| (order.start(Nanos(start)).0, order.at(Nanos(end)).0));
        assert_eq!(slices, [(5, 5), (6, 6), (7, 9), (9, 12)]);
    }
}
