//! A thread puts its events into a ring of its own, without a lock. The ring is emptied at each
//! flush of the measurement, and by the thread itself when it runs full.

use std::sync::Arc;

use parking_lot::Mutex;
use rtrb::{Consumer, Producer, RingBuffer};

use super::Measurement;
use super::budget::Grant;
use super::sink::Sink;
use crate::clock::{Timer, Timestamp};
use crate::definitions::LocationId;
use crate::event::{Event, EventKind, Note};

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

/// The reading end of a ring.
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
            for events in [older, newer]
                .into_iter()
                .filter(|events| !events.is_empty())
            {
                sink.lock().events(self.location, events);
            }
            chunk.commit_all();
        }
    }
}

/// The writing end.
pub(super) struct Ring {
    pub seat: Seat,
    pub outlet: Arc<Outlet>,
    /// See [`EventKind::Position`].
    pub position: u64,
    recorded_position: u64,
    timer: Timer,
    producer: Producer<Event>,
    /// How many events fit for certain, without a look at the other end.
    room: usize,
    _memory: Grant,
}

impl Ring {
    /// A region is entered only with room for this many events, so that a flush falls between
    /// calls and does not lengthen one.
    const HEADROOM: usize = 8;

    pub fn new(seat: Seat, timer: Timer, memory: Grant) -> Self {
        let (producer, consumer) = RingBuffer::new(memory.count::<Event>());
        Self {
            seat,
            outlet: Arc::new(Outlet {
                location: seat.location,
                ring: Mutex::new(consumer),
            }),
            position: 0,
            recorded_position: 0,
            timer,
            room: producer.slots(),
            producer,
            _memory: memory,
        }
    }

    #[inline]
    pub fn now(&self) -> Timestamp {
        self.timer.now()
    }

    #[inline(always)]
    pub fn record(&mut self, kind: EventKind, measurement: &Measurement) -> Timestamp {
        let time = self.now();
        if self.position != self.recorded_position {
            self.record_position(time, measurement);
        }
        self.record_at(time, kind, measurement)
    }

    #[inline(always)]
    pub fn record_at(
        &mut self,
        time: Timestamp,
        kind: EventKind,
        measurement: &Measurement,
    ) -> Timestamp {
        // The counters of two cores can be a few ticks apart.
        let time = time.max(self.seat.last);
        self.seat.last = time;
        if self.room == 0 {
            self.drain(measurement);
        }
        self.room -= 1;
        let pushed = self.producer.push(Event { time, kind });
        debug_assert!(pushed.is_ok());
        time
    }

    #[inline]
    pub fn keep_headroom(&mut self, measurement: &Measurement) {
        if self.room < Self::HEADROOM {
            self.make_room(measurement);
        }
    }

    #[inline]
    pub fn warm_up(&mut self) {
        super::warm_up(&mut self.producer, Self::HEADROOM);
    }

    pub fn close(&mut self, measurement: &Measurement) {
        self.drain(measurement);
        measurement.thread_ended(&self.outlet, self.seat);
    }

    #[inline(never)]
    fn record_position(&mut self, time: Timestamp, measurement: &Measurement) {
        self.recorded_position = self.position;
        self.record_at(time, EventKind::Position(self.position), measurement);
    }

    #[cold]
    fn make_room(&mut self, measurement: &Measurement) {
        self.room = self.producer.slots();
        if self.room >= Self::HEADROOM {
            return;
        }
        match measurement.flush_region() {
            Some(flush) => {
                self.record(EventKind::Enter(flush, Note::None), measurement);
                self.drain(measurement);
                self.record(EventKind::Leave(Note::None), measurement);
            }
            None => self.drain(measurement),
        }
    }

    #[cold]
    fn drain(&mut self, measurement: &Measurement) {
        self.outlet.drain(measurement.sink());
        self.room = self.producer.slots();
    }
}
