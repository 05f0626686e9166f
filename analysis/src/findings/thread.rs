//! Follows a host thread through time.

use std::io;

use zescore_journal::definitions::RegionId;

use crate::trace::Nanos;

pub enum Step {
    Enter(Visit),
    Leave,
}

#[derive(Clone, Copy)]
pub struct Visit {
    pub region: RegionId,
    /// The serial of the work that the call submits.
    pub submits: Option<u64>,
}

pub struct Thread<Steps> {
    steps: Steps,
    /// A step that has been read, and lies ahead.
    ahead: Option<(Nanos, Step)>,
    now: Nanos,
    open: Vec<Visit>,
}

impl<Steps: Iterator<Item = io::Result<(Nanos, Step)>>> Thread<Steps> {
    pub fn new(steps: Steps) -> Self {
        Self {
            steps,
            ahead: None,
            now: 0,
            open: Vec::new(),
        }
    }

    /// Tells `spend` how long each region was the innermost from `start` to `end`, which lie after
    /// all earlier ones. Gives whether the call that submitted `serial` was open in that time.
    pub fn during(
        &mut self,
        (start, end): (Nanos, Nanos),
        serial: u64,
        mut spend: impl FnMut(Option<RegionId>, Nanos),
    ) -> io::Result<bool> {
        let submits = |visit: &Visit| visit.submits == Some(serial);
        self.go_to(start, |_, _| {})?;
        let mut was_open = self.open.iter().any(submits);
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
                self.ahead = self.steps.next().transpose()?;
            }
            let step = self.ahead.take_if(|(time, _)| *time <= end);
            let until = step.as_ref().map_or(end, |&(time, _)| time).max(self.now);
            spend(self.open.last(), until - self.now);
            self.now = until;
            match step {
                Some((_, Step::Enter(visit))) => self.open.push(visit),
                Some((_, Step::Leave)) => _ = self.open.pop(),
                None => return Ok(()),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_is_divided_among_the_innermost_regions() {
        let enter = |region, submits| {
            let region = RegionId(region);
            Step::Enter(Visit { region, submits })
        };
        let steps = [
            (10, enter(1, None)),
            (20, enter(2, Some(0))),
            (30, Step::Leave),
            (50, enter(2, Some(1))),
            (55, enter(3, None)),
            (70, Step::Leave),
            (70, Step::Leave),
            (80, Step::Leave),
        ];
        let mut thread = Thread::new(steps.into_iter().map(Ok));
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
