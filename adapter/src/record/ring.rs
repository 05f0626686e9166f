//! A thread puts its events into a ring of its own, without a lock. The ring is emptied at each
//! flush of the measurement, and by the thread itself when it runs full.

use std::sync::Arc;

use super::Measurement;
use super::budget::Grant;
use super::spsc::{self, Producer};
use super::thread_locations::{RingReader, ThreadLocation};
use crate::clock::{Timer, Timestamp};
use crate::event::{Event, EventKind, Note};
use crate::signals::without_signals;

/// The writing end of a thread's ring.
pub(super) struct Ring {
    pub location: ThreadLocation,
    pub reader: Arc<RingReader>,
    /// The value that the next [`EventKind::Position`] is to have.
    pub position: u64,
    recorded_position: u64,
    timer: Timer,
    producer: Producer<Event>,
    _memory: Grant,
}

impl Ring {
    /// A region is entered only with room for this many events, so that a flush falls between
    /// calls and does not lengthen one.
    const HEADROOM: usize = 8;

    pub fn new(location: ThreadLocation, timer: Timer, memory: Grant) -> Self {
        let (producer, consumer) = spsc::ring(memory.count::<Event>());
        Self {
            location,
            reader: Arc::new(RingReader::new(location.id, consumer)),
            position: 0,
            recorded_position: 0,
            timer,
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
        let time = time.max(self.location.last);
        self.location.last = time;
        if !self.producer.has_room_for(1) {
            self.drain(measurement);
        }
        let is_pushed = self.producer.push(Event { time, kind });
        debug_assert!(is_pushed);
        time
    }

    #[inline(always)]
    pub fn keep_headroom(&mut self, measurement: &Measurement) {
        if !self.producer.has_room_for(Self::HEADROOM) {
            self.make_room(measurement);
        }
    }

    #[inline(always)]
    pub fn prefetch(&mut self) {
        self.producer.prefetch::<6>();
    }

    pub fn close(&mut self, measurement: &Measurement) {
        self.drain(measurement);
        measurement
            .threads
            .lock()
            .release(&self.reader, self.location);
    }

    #[inline(never)]
    fn record_position(&mut self, time: Timestamp, measurement: &Measurement) {
        self.recorded_position = self.position;
        self.record_at(time, EventKind::Position(self.position), measurement);
    }

    #[cold]
    fn make_room(&mut self, measurement: &Measurement) {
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
        without_signals(|| self.reader.drain(&measurement.sink));
    }
}
