//! Records the samples of a device's hardware counters.

use std::sync::Arc;

use parking_lot::Mutex;

use super::Measurement;
use super::budget::Grant;
use super::sample_buffer::SampleBuffer;
use crate::clock::Timestamp;
use crate::counters::{CounterId, CounterValue, Number};
use crate::definitions::{ContextId, Location, LocationKind};

impl Measurement {
    /// Makes a location for samples of `counters` on the device of `context`.
    pub fn sampler(self: &Arc<Self>, context: ContextId, counters: &[CounterId]) -> SampleRecorder {
        let location = self.location(Location {
            name: "Sampled counters".to_owned(),
            kind: LocationKind::Samples(context),
        });
        let buffer = Arc::new(Mutex::new(SampleBuffer::new(location)));
        self.sample_buffers.lock().push(buffer.clone());
        SampleRecorder {
            measurement: self.clone(),
            counters: counters.to_vec(),
            last: self.clock().start.ticks,
            buffer,
            memory: self.budget.grant(),
        }
    }
}

/// Takes one device's samples, in the order of time. Each flush of the measurement stores them.
pub struct SampleRecorder {
    measurement: Arc<Measurement>,
    counters: Vec<CounterId>,
    /// The end of the last sample.
    last: Timestamp,
    buffer: Arc<Mutex<SampleBuffer>>,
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
        let values = values.map(|(&counter, &number)| CounterValue { counter, number });
        self.add(|buffer| buffer.push(start, self.last, values));
    }

    /// Notes that the device has dropped `count` samples since the last one.
    pub fn lose(&mut self, count: u64) {
        if count > 0 {
            self.add(|buffer| buffer.push_dropped(Some(count)));
        }
    }

    /// Notes that the device has dropped samples since the last one, and does not tell how many.
    pub fn lose_uncounted(&mut self) {
        self.add(|buffer| buffer.push_dropped(None));
    }

    fn add(&self, push: impl FnOnce(&mut SampleBuffer)) {
        let mut buffer = self.buffer.lock();
        push(&mut buffer);
        if buffer.bytes() >= self.memory.count::<u8>() {
            buffer.drain(&self.measurement.sink);
        }
    }
}

impl Drop for SampleRecorder {
    fn drop(&mut self) {
        let mut buffers = self.measurement.sample_buffers.lock();
        buffers.retain(|other| !Arc::ptr_eq(other, &self.buffer));
        self.buffer.lock().drain(&self.measurement.sink);
    }
}
