//! Follows a host thread through time.

use std::io;

use zescore_journal::definitions::RegionId;
use zescore_journal::event::{Event, Note};

use crate::read::{Visit, VisitStack};
use crate::trace::Nanos;

/// A point in a thread's trace, which only moves forward.
pub struct ThreadCursor<Events> {
    events: Events,
    /// An event that has been read, and lies after `now`.
    ahead: Option<(Nanos, Event)>,
    now: Nanos,
    visits: VisitStack,
}

impl<Events: Iterator<Item = io::Result<(Nanos, Event)>>> ThreadCursor<Events> {
    pub fn new(events: Events) -> Self {
        Self {
            events,
            ahead: None,
            now: 0,
            visits: VisitStack::default(),
        }
    }

    /// Tells `spend` how long each region was the innermost from `start` to `end`, which must lie
    /// after the times of all earlier calls. Gives whether the call that submitted `serial` was
    /// open in that time.
    pub fn during(
        &mut self,
        (start, end): (Nanos, Nanos),
        serial: u64,
        mut spend: impl FnMut(Option<RegionId>, Nanos),
    ) -> io::Result<bool> {
        let submits = |visit: &Visit| matches!(visit.note, Note::Submits { serial: own, .. } if own == serial);
        self.go_to(start, |_, _| {})?;
        let mut was_open = self.visits.open().iter().any(submits);
        self.go_to(end, |innermost, time| {
            was_open |= innermost.is_some_and(submits);
            spend(innermost.map(|visit| visit.region), time);
        })?;
        Ok(was_open)
    }

    fn go_to(
        &mut self,
        end: Nanos,
        mut spend: impl FnMut(Option<&Visit>, Nanos),
    ) -> io::Result<()> {
        loop {
            if self.ahead.is_none() {
                self.ahead = self.events.next().transpose()?;
            }
            let next = self.ahead.take_if(|(time, _)| *time <= end);
            let until = next.as_ref().map_or(end, |&(time, _)| time).max(self.now);
            spend(self.visits.open().last(), until - self.now);
            self.now = until;
            let Some((_, event)) = next else {
                return Ok(());
            };
            self.visits.apply(event, |_, _| io::Result::Ok(()))?;
        }
    }
}

#[cfg(test)]
mod tests {
    use zescore_journal::clock::Timestamp;
    use zescore_journal::event::EventKind;

    use super::*;

    #[test]
    fn a_gap_is_divided_among_the_innermost_regions() {
        let enter = |region, submits: Option<u64>| {
            let callsite = None;
            let note = submits.map_or(Note::None, |serial| Note::Submits { serial, callsite });
            EventKind::Enter(RegionId(region), note)
        };
        let leave = EventKind::Leave(Note::None);
        let events = [
            (10, enter(1, None)),
            (20, enter(2, Some(0))),
            (30, leave),
            (50, enter(2, Some(1))),
            (55, enter(3, None)),
            (70, leave),
            (70, leave),
            (80, leave),
        ];
        let events = events.map(|(nanos, kind)| {
            let time = Timestamp(nanos);
            Ok((nanos, Event { time, kind }))
        });
        let mut thread = ThreadCursor::new(events.into_iter());
        let mut during = |gap, serial| {
            let mut spent = [0; 4];
            let spend = |region: Option<RegionId>, time| {
                spent[region.map_or(0, RegionId::index)] += time;
            };
            (thread.during(gap, serial, spend).unwrap(), spent)
        };
        assert_eq!(during((5, 25), 0), (true, [5, 10, 5, 0]));
        assert_eq!(during((35, 52), 0), (false, [0, 15, 2, 0]));
        assert_eq!(during((60, 65), 1), (true, [0, 0, 0, 5]));
        assert_eq!(during((75, 100), 2), (false, [20, 5, 0, 0]));
    }
}
