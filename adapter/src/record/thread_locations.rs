//! The locations of a process's threads, and the reading ends of their rings.

use std::sync::Arc;

use parking_lot::Mutex;

use super::FRESH_LOCATIONS;
use super::sink::Sink;
use super::spsc::Consumer;
use crate::clock::Timestamp;
use crate::definitions::{Location, LocationId, LocationKind};
use crate::event::Event;

/// A thread's location, with what another thread needs in order to continue it.
#[derive(Clone, Copy)]
pub(super) struct ThreadLocation {
    pub id: LocationId,
    /// The number of submitting calls so far.
    pub submissions: u64,
    /// The time of the last event.
    pub last: Timestamp,
}

impl ThreadLocation {
    pub fn new(name: String, define: impl FnOnce(Location) -> LocationId) -> Self {
        let kind = LocationKind::Thread;
        Self {
            id: define(Location { name, kind }),
            submissions: 0,
            last: Timestamp(0),
        }
    }
}

/// The reading end of a thread's ring.
pub(super) struct RingReader {
    location: LocationId,
    ring: Mutex<Consumer<Event>>,
}

impl RingReader {
    pub fn new(location: LocationId, ring: Consumer<Event>) -> Self {
        let ring = Mutex::new(ring);
        Self { location, ring }
    }

    pub fn drain(&self, sink: &Mutex<Sink>) {
        let store = |events: &[Event]| sink.lock().events(self.location, events);
        self.ring.lock().drain(store);
    }
}

#[derive(Default)]
pub(super) struct ThreadLocations {
    /// The rings of the threads that have a location.
    pub running: Vec<Arc<RingReader>>,
    /// The master thread's location, while that thread does not have it.
    pub master: Option<ThreadLocation>,
    /// The number of locations that were defined for other threads.
    others: usize,
    /// The locations of the other threads that have ended.
    vacant: Vec<ThreadLocation>,
}

impl ThreadLocations {
    /// Finds a location for the calling thread, or makes one with `define`.
    pub fn assign(&mut self, define: impl FnOnce(Location) -> LocationId) -> ThreadLocation {
        // SAFETY: the call has no arguments and cannot fail.
        let is_master = unsafe { libc::syscall(libc::SYS_gettid) } == std::process::id().into();
        let mut location = self.master.take_if(|_| is_master);
        if self.others >= FRESH_LOCATIONS {
            location = location.or_else(|| self.vacant.pop());
        }
        location.unwrap_or_else(|| {
            self.others += 1;
            ThreadLocation::new(format!("Pthread thread {}", self.others), define)
        })
    }

    /// Takes back the ring and the location of a thread that has ended.
    pub fn release(&mut self, reader: &Arc<RingReader>, location: ThreadLocation) {
        self.running.retain(|other| !Arc::ptr_eq(other, reader));
        match location.id {
            LocationId(0) => self.master = Some(location),
            _ => self.vacant.push(location),
        }
    }
}
