//! The definitions of counters, and the way of their samples to the sink.

use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;
use parking_lot::Mutex;

use super::Measurement;
use super::budget::Grant;
use super::sink::Sink;
use crate::clock::Timestamp;
use crate::counters::{Counter, CounterId, CounterValue, Number, Sample};
use crate::definitions::{ContextId, Definition, Location, LocationId, LocationKind};

/// A measurement's share of all this.
#[derive(Default)]
pub(super) struct Counters {
    ids: HashMap<Counter, CounterId>,
    trays: Vec<Arc<Mutex<Tray>>>,
}

impl Measurement {
    /// Defines a counter, or finds the equal one.
    pub fn counter(&self, counter: Counter) -> CounterId {
        let ids = &mut self.counters().lock().ids;
        let id = CounterId(ids.len() as u32);
        *ids.entry(counter).or_insert_with_key(|counter| {
            self.define(Definition::Counter(counter.clone()));
            id
        })
    }

    /// Makes a location for samples of `counters` on the device of `context`.
    pub fn sampler(self: &Arc<Self>, context: ContextId, counters: &[CounterId]) -> SampleRecorder {
        let location = self.location(Location {
            name: "Sampled counters".to_owned(),
            kind: LocationKind::Samples(context),
        });
        let tray = Arc::new(Mutex::new(Tray {
            location,
            entries: Vec::new(),
            values: Vec::new(),
        }));
        self.counters().lock().trays.push(tray.clone());
        SampleRecorder {
            measurement: self.clone(),
            counters: counters.to_vec(),
            last: self.clock().start.ticks,
            tray,
            memory: self.grant(),
        }
    }

    pub(super) fn drain_samples(&self) {
        for tray in &self.counters().lock().trays {
            tray.lock().drain(self.sink());
        }
    }
}

/// Takes one device's samples, in the order of time. Each flush of the measurement stores them.
pub struct SampleRecorder {
    measurement: Arc<Measurement>,
    counters: Vec<CounterId>,
    last: Timestamp,
    tray: Arc<Mutex<Tray>>,
    memory: Grant,
}

impl SampleRecorder {
    /// Records what the sampler's counters, in their order, measured from `start` to `end`.
    /// [`DeviceClock::time_of`](crate::clock::DeviceClock::time_of) gives such times. One that
    /// lies before the end of the last sample, or before the process's start, is moved there.
    pub fn record(&mut self, start: Timestamp, end: Timestamp, numbers: &[Number]) {
        let start = start.max(self.last);
        self.last = end.max(start);
        let values = self.counters.iter().zip(numbers);
        let mut tray = self.tray.lock();
        let first = tray.values.len();
        (tray.values).extend(values.map(|(&counter, &number)| CounterValue { counter, number }));
        let entry = Entry::Taken(start, self.last, first..tray.values.len());
        self.push(&mut tray, entry);
    }

    /// Notes that the device has dropped so many samples here.
    pub fn lose(&mut self, count: u64) {
        if count > 0 {
            self.push(&mut self.tray.lock(), Entry::Dropped(Some(count)));
        }
    }

    /// Notes that the device has dropped samples here, and does not tell how many.
    pub fn lose_uncounted(&mut self) {
        self.push(&mut self.tray.lock(), Entry::Dropped(None));
    }

    fn push(&self, tray: &mut Tray, entry: Entry) {
        tray.entries.push(entry);
        let bytes = size_of_val(&tray.entries[..]) + size_of_val(&tray.values[..]);
        if bytes >= self.memory.count::<u8>() {
            tray.drain(self.measurement.sink());
        }
    }
}

impl Drop for SampleRecorder {
    fn drop(&mut self) {
        let trays = &mut self.measurement.counters().lock().trays;
        trays.retain(|other| !Arc::ptr_eq(other, &self.tray));
        self.tray.lock().drain(self.measurement.sink());
    }
}

/// The samples that are yet to be stored.
struct Tray {
    location: LocationId,
    entries: Vec<Entry>,
    values: Vec<CounterValue>,
}

enum Entry {
    Taken(Timestamp, Timestamp, Range<usize>),
    Dropped(Option<u64>),
}

impl Tray {
    fn drain(&mut self, sink: &Mutex<Sink>) {
        if self.entries.is_empty() {
            return;
        }
        let samples = self.entries.iter().map(|entry| match *entry {
            Entry::Taken(start, end, ref values) => Sample::Taken {
                start,
                end,
                values: &self.values[values.clone()],
            },
            Entry::Dropped(count) => Sample::Dropped(count),
        });
        sink.lock().samples(self.location, samples);
        self.entries.clear();
        self.values.clear();
    }
}
