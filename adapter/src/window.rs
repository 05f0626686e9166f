//! The reorder window: spans go in in any order, and come out by start time, each with a lane on
//! which it overlaps nothing. Times are never changed and nothing is dropped.

use std::collections::VecDeque;

use crate::clock::Timestamp;
use crate::event::Span;

/// Lanes are numbered from 0 in the order in which they are first used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Lane(pub u32);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Released<T> {
    pub span: Span,
    pub attachment: T,
    pub lane: Lane,
    /// A span that starts later has been released before this one.
    pub late: bool,
}

/// Holds at most `capacity` spans, and the ends of as many lanes. A `T` travels with each span.
#[derive(Debug)]
pub(crate) struct ReorderWindow<T> {
    capacity: usize,
    /// The waiting spans, by time. Spans mostly arrive in that order, and then nothing has to move.
    held: VecDeque<(Span, T)>,
    /// The lanes that can still be added to, lowest first, each with its last span's end.
    open: Vec<(Lane, Timestamp)>,
    lanes: u32,
    /// The latest start released so far.
    front: Timestamp,
}

impl<T> ReorderWindow<T> {
    pub fn new(capacity: usize) -> Self {
        Self {
            capacity: capacity.max(1),
            held: VecDeque::new(),
            open: Vec::new(),
            lanes: 0,
            front: Timestamp(0),
        }
    }

    /// Changes the capacity of an empty window.
    pub fn resize(&mut self, capacity: usize) {
        self.capacity = capacity.max(self.open.len()).max(1);
        self.held.shrink_to(capacity);
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    /// Takes a span in. A full window gives up its earliest one in return.
    #[must_use]
    pub fn insert(&mut self, span: Span, attachment: T) -> Option<Released<T>> {
        let is_earlier = |(held, _): &(Span, T)| (held.start, held.end) <= (span.start, span.end);
        let is_full = self.held.len() >= self.capacity;
        if is_full && !self.held.front().is_some_and(is_earlier) {
            return Some(self.assign(span, attachment));
        }
        let earliest = is_full.then(|| self.held.pop_front()).flatten();
        match self.held.back().is_none_or(is_earlier) {
            true => self.held.push_back((span, attachment)),
            false => self
                .held
                .insert(self.held.partition_point(is_earlier), (span, attachment)),
        }
        earliest.map(|(span, attachment)| self.assign(span, attachment))
    }

    /// The next span that starts before `watermark`, the earliest time at which one that is yet
    /// to come can start.
    pub fn release(&mut self, watermark: Timestamp) -> Option<Released<T>> {
        self.held
            .front()
            .filter(|(span, _)| span.start < watermark)?;
        let (span, attachment) = self.held.pop_front()?;
        Some(self.assign(span, attachment))
    }

    /// Puts a span on the lowest lane that is free by its start.
    pub fn assign(&mut self, span: Span, attachment: T) -> Released<T> {
        let late = span.start < self.front;
        self.front = self.front.max(span.start);
        let free = self.open.iter().position(|&(_, end)| end <= span.start);
        let index = free.unwrap_or_else(|| self.open_lane());
        self.open[index].1 = span.end;
        let lane = self.open[index].0;
        Released {
            span,
            attachment,
            lane,
            late,
        }
    }

    fn open_lane(&mut self) -> usize {
        if self.open.len() == self.capacity {
            // The lane that stays busy longest is the least likely to be of use again.
            let busiest = (0..self.open.len()).max_by_key(|&index| self.open[index].1);
            self.open.remove(busiest.unwrap_or(0));
        }
        self.open.push((Lane(self.lanes), Timestamp(0)));
        self.lanes += 1;
        self.open.len() - 1
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;
    use crate::definitions::{LocationId, RegionId};
    use crate::event::{Detail, Operation, Origin};

    /// Spans in arrival order, told apart by their serial numbers.
    fn arrivals() -> impl Strategy<Value = Vec<Span>> {
        let length = prop_oneof![Just(0), 0..20u64, 0..2_000u64];
        prop::collection::vec((0..2_000u64, length), 0..200).prop_map(|times| {
            let span = |(serial, (start, length))| Span {
                start: Timestamp(start),
                end: Timestamp(start + length),
                operation: Operation {
                    region: RegionId(0),
                    detail: Detail::None,
                    origin: Origin {
                        thread: LocationId(0),
                        serial,
                        callsite: None,
                    },
                    node: None,
                },
            };
            (0..).zip(times).map(span).collect()
        })
    }

    /// Feeds the window, asking `watermark` after each arrival, and checks its bound throughout.
    fn run(
        spans: &[Span],
        capacity: usize,
        watermark: impl Fn(usize) -> u64,
    ) -> Vec<Released<usize>> {
        let mut window = ReorderWindow::new(capacity);
        let mut out = Vec::new();
        for (index, &span) in spans.iter().enumerate() {
            out.extend(window.insert(span, index));
            assert!(window.held.len() <= capacity && window.open.len() <= capacity);
            let watermark = Timestamp(watermark(index));
            out.extend(std::iter::from_fn(|| window.release(watermark)));
        }
        out.extend(std::iter::from_fn(|| window.release(Timestamp::MAX)));
        out
    }

    fn assert_sound(spans: &[Span], out: &[Released<usize>]) {
        let mut ends = BTreeMap::new();
        for Released {
            span,
            attachment,
            lane,
            ..
        } in out
        {
            assert_eq!(*span, spans[*attachment]);
            assert!(lane.0 as usize <= ends.len(), "a lane was skipped");
            let end = ends.insert(lane, span.end);
            assert!(end.is_none_or(|end| end <= span.start), "overlap on a lane");
        }
        let mut came_out: Vec<_> = out.iter().map(|released| released.span).collect();
        came_out.sort_by_key(|span| span.operation.origin.serial);
        assert_eq!(came_out, spans);
    }

    proptest! {
        #![proptest_config(zescore_seeded::config(512))]

        #[test]
        fn any_arrival_comes_out_once_unchanged_and_in_order(
            spans in arrivals(),
            capacity in 1..40usize,
            watermarks in prop::collection::vec(0..2_500u64, 200),
        ) {
            let out = run(&spans, capacity, |index| watermarks[index]);
            assert_sound(&spans, &out);
            for (index, released) in out.iter().enumerate() {
                let overtaken = out[..index].iter().any(|r| r.span.start > released.span.start);
                prop_assert_eq!(released.late, overtaken);
            }
        }

        #[test]
        fn true_watermarks_leave_nothing_late_and_need_the_fewest_lanes(spans in arrivals()) {
            let earliest_to_come = |index: usize| {
                spans[index + 1..].iter().map(|span| span.start.0).min().unwrap_or(0)
            };
            let out = run(&spans, 200, earliest_to_come);
            assert_sound(&spans, &out);
            prop_assert!(out.iter().all(|released| !released.late));

            // A span's lane is no higher than the number of spans that run at its start.
            for (index, Released { span, lane, .. }) in out.iter().enumerate() {
                let running = out[..index].iter().filter(|r| r.span.end > span.start).count();
                prop_assert!(lane.0 as usize <= running);
            }
        }
    }
}
