//! The time that the findings and the timeline count in.

use zescore_journal::clock::Timestamp;

use crate::read::{Process, TraceClock};

/// Nanoseconds since the first process started, on the axis that all hosts share.
pub type Nanos = u64;

/// Takes the times of one process to [`Nanos`].
#[derive(Clone, Copy)]
pub struct ProcessClock<'a> {
    process: &'a Process,
    start: Timestamp,
    nanos_per_tick: f64,
}

impl<'a> ProcessClock<'a> {
    pub fn of(process: &'a Process, clock: TraceClock) -> Self {
        Self {
            process,
            start: clock.start,
            nanos_per_tick: 1e9 / clock.ticks_per_second.max(1) as f64,
        }
    }

    #[inline]
    pub fn nanos(&self, time: Timestamp) -> Nanos {
        let ticks = self.process.aligned(time).since(self.start);
        (ticks as f64 * self.nanos_per_tick) as Nanos
    }

    /// Gives the times during which the process's recording was off.
    pub fn pauses(self) -> impl Iterator<Item = (Nanos, Nanos)> {
        let pauses = self.process.pauses.iter();
        pauses.map(move |&(off, on)| (self.nanos(off), self.nanos(on)))
    }

    /// Gives the process's start and end.
    pub fn lifetime(&self) -> (Nanos, Nanos) {
        (self.nanos(self.process.start), self.nanos(self.process.end))
    }
}

pub fn in_seconds(nanos: Nanos) -> f64 {
    nanos as f64 / 1e9
}
