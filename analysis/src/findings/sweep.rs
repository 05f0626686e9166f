//! Goes through a device's work by its start, and finds the gaps and the copies that ran alone.

use std::collections::BTreeMap;

use zescore_journal::event::{Detail, Direction};

use crate::trace::{DeviceOperation, Nanos};

/// The totals of a number of time intervals.
#[derive(Clone, Copy, Default)]
pub struct IntervalTotals {
    pub count: u64,
    pub time: Nanos,
    pub bytes: u64,
    pub longest: Nanos,
    pub longest_at: Nanos,
}

impl IntervalTotals {
    pub fn of(start: Nanos, end: Nanos, bytes: u64) -> Self {
        Self {
            count: 1,
            time: end - start,
            bytes,
            longest: end - start,
            longest_at: start,
        }
    }

    pub fn add(&mut self, other: Self) {
        self.count += other.count;
        self.time = self.time.saturating_add(other.time);
        self.bytes = self.bytes.saturating_add(other.bytes);
        if other.longest > self.longest {
            (self.longest, self.longest_at) = (other.longest, other.longest_at);
        }
    }
}

/// The state of one pass over a device's operations.
#[derive(Default)]
pub struct GapSweep {
    pub operations: u64,
    /// The time from the first start to the last end so far.
    pub active: Option<(Nanos, Nanos)>,
    /// The time in which at least one operation ran.
    pub busy: Nanos,
    pub lone_copies: BTreeMap<Direction, IntervalTotals>,
    /// The latest operation, if it is a copy that has overlapped nothing so far.
    alone: Option<(Direction, IntervalTotals)>,
}

impl GapSweep {
    /// Gives the gap that `work` ends, if there is one.
    pub fn add(&mut self, work: &DeviceOperation) -> Option<(Nanos, Nanos)> {
        let (first, last) = self.active.unwrap_or((work.start, work.start));
        self.operations += 1;
        self.busy += work.end.saturating_sub(work.start.max(last));
        self.active = Some((first, last.max(work.end)));
        if work.start < last {
            self.alone = None;
            return None;
        }
        self.close();
        if let Detail::Copy { bytes, direction } = work.operation.detail {
            self.alone = Some((direction, IntervalTotals::of(work.start, work.end, bytes)));
        }
        (last < work.start).then_some((last, work.start))
    }

    pub fn close(&mut self) {
        if let Some((direction, copy)) = self.alone.take() {
            self.lone_copies.entry(direction).or_default().add(copy);
        }
    }
}

#[cfg(test)]
mod tests {
    use zescore_journal::definitions::{LocationId, RegionId};
    use zescore_journal::event::{Operation, Origin};

    use super::*;

    fn work(start: Nanos, end: Nanos, is_copy: bool) -> DeviceOperation {
        let (bytes, direction) = (end - start, Direction::HostToDevice);
        let copy = is_copy.then_some(Detail::Copy { bytes, direction });
        let origin = Origin {
            thread: LocationId(0),
            serial: 0,
            callsite: None,
        };
        let operation = Operation {
            region: RegionId(0),
            detail: copy.unwrap_or(Detail::None),
            origin,
            node: None,
        };
        DeviceOperation {
            start,
            end,
            process: 0,
            operation,
        }
    }

    /// The expected answer comes from looking at every nanosecond and every pair.
    #[test]
    fn gaps_and_lone_copies_are_those_of_a_count_by_hand() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..500 {
            let one = |_| {
                let start = random.u64(0..200);
                work(start, start + random.u64(1..30), random.bool())
            };
            let mut all: Vec<_> = (0..12).map(one).collect();
            all.sort_by_key(|work| work.start);
            let mut sweep = GapSweep::default();
            let gaps: Vec<_> = all.iter().filter_map(|work| sweep.add(work)).collect();
            sweep.close();

            let meeting = |start, end| {
                all.iter()
                    .filter(|w| w.start < end && start < w.end)
                    .count()
            };
            let last = all.iter().map(|work| work.end).max().unwrap();
            let idle = (all[0].start..last).filter(|&time| meeting(time, time + 1) == 0);
            assert!(idle.clone().eq(gaps.iter().flat_map(|gap| gap.0..gap.1)));
            assert_eq!(last - all[0].start - sweep.busy, idle.count() as Nanos);

            let copies = all.iter().filter(|w| w.operation.detail != Detail::None);
            let lone = copies.filter(|copy| meeting(copy.start, copy.end) == 1);
            let lengths: Vec<_> = lone.map(|copy| copy.end - copy.start).collect();
            let found = sweep.lone_copies.into_values().next().unwrap_or_default();
            assert_eq!(found.count, lengths.len() as u64);
            assert_eq!(found.bytes, lengths.iter().sum::<u64>());
            assert_eq!(found.longest, lengths.into_iter().max().unwrap_or(0));
        }
    }
}
