//! Follows a queue's waits for the events of other queues and of the host.
//!
//! The device's counter wraps, so it cannot tell a command that has run for a period from one that
//! has waited as long. The time at which the command's waits ended can.

use std::collections::VecDeque;
use std::sync::Arc;

use zescore_adapter::clock::{HostClock, Timestamp};

use super::event::{Event, Signaller};
use crate::objects::Milestone;

/// A wait by the device for an event that may not be signalled yet.
pub struct DeviceWait {
    /// The submission that waits.
    at: Milestone,
    event: Arc<Event>,
    signaller: Signaller,
}

impl DeviceWait {
    /// Gives `None` if the wait is over, or if its end cannot be seen.
    pub fn new(at: &Milestone, event: &Arc<Event>, signaller: &Signaller) -> Option<Self> {
        is_to_come(signaller).then(|| Self {
            at: at.clone(),
            event: event.clone(),
            signaller: signaller.clone(),
        })
    }

    fn is_over(&mut self, oldest: u64) -> bool {
        if let Signaller::Nobody = self.signaller {
            self.signaller = self.event.signaller();
        }
        !is_to_come(&self.signaller) || (self.at.number < oldest && self.at.is_passed())
    }
}

fn is_to_come(signaller: &Signaller) -> bool {
    match signaller {
        Signaller::Nobody => true,
        Signaller::Queue(at) => !at.was_queried(),
        Signaller::Host | Signaller::Unseen => false,
    }
}

#[derive(Default)]
pub struct DeviceWaits {
    waits: VecDeque<DeviceWait>,
    /// The last time at which the oldest command in flight may still have been waiting.
    pub released: Timestamp,
}

impl DeviceWaits {
    /// Behind so many waits, the end of the command before tells when a command could start.
    const MOST: usize = 1024;

    pub fn add(&mut self, wait: DeviceWait) {
        if self.waits.len() < Self::MOST {
            self.waits.push_back(wait);
        }
    }

    /// Forgets the waits that are over. `oldest` is the first submission that is in flight.
    pub fn update(&mut self, oldest: u64, clock: &HostClock) {
        if self.waits.front().is_some_and(|it| it.at.number <= oldest) {
            self.released = clock.now();
        }
        while self.waits.front_mut().is_some_and(|it| it.is_over(oldest)) {
            self.waits.pop_front();
        }
    }
}
