//! The one way in which we ask the driver about an event.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use level_zero_sys::ze_kernel_timestamp_result_t;
use zescore_adapter::clock::HostClock;

use super::host_copies::HostCopies;
use super::ticks::EventContent;
use crate::driver;
use crate::objects::Milestone;

pub struct EventReader {
    pub clock: HostClock,
    pub host_copies: HostCopies,
    has_enclosing_times: AtomicBool,
}

type Query = driver::Result<Option<ze_kernel_timestamp_result_t>>;

impl EventReader {
    pub fn new(clock: HostClock) -> Self {
        Self {
            clock,
            host_copies: HostCopies::default(),
            has_enclosing_times: AtomicBool::new(false),
        }
    }

    /// Notes that a command has been given the times of the barriers around it.
    pub fn note_enclosing_times(&self) {
        self.has_enclosing_times.store(true, Relaxed);
    }

    pub fn has_enclosing_times(&self) -> bool {
        self.has_enclosing_times.load(Relaxed)
    }

    /// Queries an event that the submission `at` signals. Gives `None` if that could block.
    #[inline]
    pub fn read(&self, at: &Milestone, query: impl FnOnce() -> Query) -> Option<EventContent> {
        self.host_copies.ask(at, || self.read_awaited(at, query))?
    }

    /// Queries an event right after the program's own query of the event, which has done any waiting.
    #[inline]
    pub fn read_awaited(
        &self,
        at: &Milestone,
        query: impl FnOnce() -> Query,
    ) -> Option<EventContent> {
        let has_clock = !at.progress.lacks_clock.load(Relaxed);
        has_clock.then(|| EventContent::of(query()))
    }
}
