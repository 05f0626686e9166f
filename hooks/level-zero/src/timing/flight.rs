//! A command from its submission until its queue has collected it.

use std::sync::Arc;

use zescore_adapter::accounting::Loss;
use zescore_adapter::clock::{Bounds, HostClock, Timestamp};
use zescore_adapter::event::Operation;
use zescore_adapter::record::{self, Finished, Ticket};

use super::reading::{Outcome, Place, Reading, Timing};
use super::{Command, OwnEvent};
use crate::counters::Count;

/// Where to look for a command's timestamps.
pub(super) enum Probe {
    /// Nobody else uses this place.
    Place(Place),
    Reading(Arc<Reading>),
}

impl Probe {
    pub fn poll(&self, clock: &HostClock) -> Option<Outcome> {
        match self {
            Self::Place(place) => place.read(clock),
            Self::Reading(reading) => reading.poll(clock),
        }
    }

    pub fn give_up(&self, loss: Loss) {
        match self {
            Self::Place(place) => place.own_events().for_each(OwnEvent::abandon),
            Self::Reading(reading) => reading.give_up(loss),
        }
    }
}

/// A command that the driver has taken.
pub(super) struct Launch {
    /// `None` if it is not to be timed.
    pub timed: Option<(Command, Result<Probe, Loss>)>,
    pub waits: bool,
    pub ticket: Option<Ticket>,
    pub count: Option<Box<Count>>,
}

pub(super) struct Flight {
    pub operation: Operation,
    pub probe: Probe,
    pub submitted: Timestamp,
    /// The submission that it belongs to, as [`Progress`] counts them.
    pub number: u64,
    /// When a wait for it returned.
    pub awaited: Option<Timestamp>,
    pub waits: bool,
    pub run: Option<record::Run>,
    pub ticket: Option<Ticket>,
    pub count: Option<Box<Count>>,
}

impl Flight {
    pub fn poll(&mut self, clock: &HostClock) -> Option<Outcome> {
        match &mut self.count {
            None => self.probe.poll(clock),
            Some(count) => count.poll(|| self.probe.poll(clock)),
        }
    }

    pub fn finished(&self, timing: Timing) -> Finished {
        Finished {
            operation: self.operation,
            ticks: timing.ticks,
            bounds: Bounds {
                submitted: self.submitted,
                seen: self.awaited.unwrap_or(timing.seen),
                waits: self.waits,
            },
            run: self.run,
        }
    }

    /// Makes no driver call.
    pub fn give_up(&self, loss: Loss) -> Outcome {
        let known = self.count.as_ref().and_then(|count| count.give_up());
        self.probe.give_up(loss);
        known.unwrap_or(Err(loss))
    }
}
