//! Host events. A thread puts them into a ring of its own, without a lock. The ring is emptied
//! at each flush of the measurement, and by the thread itself when it runs full.

use std::sync::Arc;

use parking_lot::Mutex;
use rtrb::{Consumer, Producer, RingBuffer};

use super::budget::Grant;
use super::sink::Sink;
use super::{Measurement, RegionRef};
use crate::clock::{Timer, Timestamp};
use crate::definitions::LocationId;
use crate::event::{Callsite, Event, EventKind, Note, Origin};

/// What a thread's location needs in order to be continued by another thread.
#[derive(Clone, Copy)]
pub(super) struct Seat {
    pub location: LocationId,
    pub submissions: u64,
    pub last: Timestamp,
}

impl Seat {
    pub fn new(location: LocationId) -> Self {
        Self {
            location,
            submissions: 0,
            last: Timestamp(0),
        }
    }
}

/// The reading end of a thread's ring.
pub(super) struct Outlet {
    location: LocationId,
    ring: Mutex<Consumer<Event>>,
}

impl Outlet {
    pub fn drain(&self, sink: &Mutex<Sink>) {
        let mut ring = self.ring.lock();
        let count = ring.slots();
        if count > 0
            && let Ok(chunk) = ring.read_chunk(count)
        {
            let (older, newer) = chunk.as_slices();
            let events = older.iter().chain(newer).copied();
            sink.lock().events(self.location, events);
            chunk.commit_all();
        }
    }
}

/// A call that submits device work.
#[derive(Clone, Copy, Debug)]
pub struct Submission {
    pub origin: Origin,
    /// When the call began.
    pub time: Timestamp,
}

pub struct ThreadRecorder {
    measurement: Arc<Measurement>,
    timer: Timer,
    seat: Seat,
    ring: Producer<Event>,
    outlet: Arc<Outlet>,
    /// How many events fit for certain, without a look at the other end of the ring.
    room: usize,
    /// The hash of the call path, for each open region.
    path: Vec<u32>,
    _memory: Grant,
}

impl ThreadRecorder {
    /// A region is entered only with room for this many events, so that a flush falls between
    /// calls and does not lengthen one.
    const HEADROOM: usize = 8;

    pub(super) fn new(measurement: Arc<Measurement>, seat: Seat, memory: Grant) -> Self {
        let (ring, consumer) = RingBuffer::new(memory.count::<Event>());
        Self {
            timer: measurement.clock().timer,
            measurement,
            seat,
            room: ring.slots(),
            ring,
            outlet: Arc::new(Outlet {
                location: seat.location,
                ring: Mutex::new(consumer),
            }),
            path: Vec::with_capacity(32),
            _memory: memory,
        }
    }

    pub(super) fn outlet(&self) -> Arc<Outlet> {
        self.outlet.clone()
    }

    #[inline]
    pub fn enter(&mut self, region: RegionRef, note: Note) -> Timestamp {
        if self.room < Self::HEADROOM {
            self.make_room();
        }
        self.path.push(self.path_to(region));
        self.record(EventKind::Enter(region.id, note))
    }

    /// Enters a call that submits device work, or only numbers it if it has no `region`.
    #[inline]
    pub fn enter_submitting(&mut self, region: Option<RegionRef>, callsite: bool) -> Submission {
        let callsite = region.filter(|_| callsite);
        let callsite = callsite.map(|region| Callsite(self.path_to(region)));
        let serial = self.seat.submissions;
        self.seat.submissions += 1;
        Submission {
            origin: Origin {
                thread: self.seat.location,
                serial,
                callsite,
            },
            time: match region {
                Some(region) => self.enter(region, Note::Submits { serial, callsite }),
                None => self.timer.now(),
            },
        }
    }

    /// Leaves the innermost open region, if there is one.
    #[inline]
    pub fn leave(&mut self, note: Note) -> Timestamp {
        match self.path.pop() {
            Some(_) => self.record(EventKind::Leave(note)),
            None => self.timer.now(),
        }
    }

    fn path_to(&self, region: RegionRef) -> u32 {
        let above = self.path.last().copied().unwrap_or(0);
        (above.rotate_left(5) ^ region.hash).wrapping_mul(0x9e37_79b1)
    }

    #[inline]
    fn record(&mut self, kind: EventKind) -> Timestamp {
        // The counters of two cores can be a few ticks apart.
        let time = self.timer.now().max(self.seat.last);
        self.seat.last = time;
        if self.room == 0 {
            self.drain();
        }
        self.room -= 1;
        let pushed = self.ring.push(Event { time, kind });
        debug_assert!(pushed.is_ok());
        time
    }

    #[cold]
    fn make_room(&mut self) {
        self.room = self.ring.slots();
        if self.room >= Self::HEADROOM {
            return;
        }
        match self.measurement.flush_region() {
            Some(flush) => {
                self.record(EventKind::Enter(flush, Note::None));
                self.drain();
                self.record(EventKind::Leave(Note::None));
            }
            None => self.drain(),
        }
    }

    #[cold]
    fn drain(&mut self) {
        self.outlet.drain(self.measurement.sink());
        self.room = self.ring.slots();
    }
}

impl Drop for ThreadRecorder {
    fn drop(&mut self) {
        while !self.path.is_empty() {
            self.leave(Note::None);
        }
        self.drain();
        self.measurement.thread_ended(&self.outlet, self.seat);
    }
}
