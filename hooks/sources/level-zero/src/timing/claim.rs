//! Keeps our calls away from events that the driver is putting into a list on another thread.
//!
//! Each instance of a graph gets the same events of ours, so the program can have them appended again
//! while we read an earlier run. Intel's driver changes an event in such an append, without a lock. A
//! query meanwhile may give the times of one tile, or crash the append.

use std::sync::Arc;

use super::timed_event::TimedEvent;
use crate::objects::OwnEvent;

/// While a claim lives, we neither query nor reset its events, and put them into no copy list. We skip
/// such calls rather than wait. Only another instantiation with the same events waits.
pub struct Claim(Vec<Arc<TimedEvent>>);

impl Claim {
    /// Gives `None` if one of `events` is claimed already.
    pub(super) fn try_new(events: &[Arc<TimedEvent>]) -> Option<Self> {
        let claimed = events.iter().take_while(|event| event.try_claim());
        Some(Self(claimed.cloned().collect())).filter(|claim| claim.0.len() == events.len())
    }

    /// Waits for other claims, which last only as long as it takes to record a list.
    pub(super) fn new(events: &[Arc<TimedEvent>]) -> Self {
        loop {
            match Self::try_new(events) {
                Some(claim) => return claim,
                None => std::thread::yield_now(),
            }
        }
    }

    /// Ends the claim for an instantiation, so that our events answer for the runs of all instances.
    pub fn end_instantiation(self) {
        let ours: Vec<_> = self.0.iter().filter_map(|event| event.own()).collect();
        OwnEvent::clear_status(&ours);
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.iter().for_each(|event| event.release());
    }
}
