//! The samples of one device that are yet to be passed to the sink.

use std::ops::Range;

use parking_lot::Mutex;

use super::sink::Sink;
use crate::clock::Timestamp;
use crate::counters::{CounterValue, Sample};
use crate::definitions::LocationId;

pub(super) struct SampleBuffer {
    location: LocationId,
    samples: Vec<BufferedSample>,
    values: Vec<CounterValue>,
}

/// A [`Sample`] whose values are a range of [`SampleBuffer::values`].
enum BufferedSample {
    Taken(Timestamp, Timestamp, Range<usize>),
    Dropped(Option<u64>),
}

impl SampleBuffer {
    pub fn new(location: LocationId) -> Self {
        Self {
            location,
            samples: Vec::new(),
            values: Vec::new(),
        }
    }

    pub fn push(
        &mut self,
        start: Timestamp,
        end: Timestamp,
        values: impl Iterator<Item = CounterValue>,
    ) {
        let first = self.values.len();
        self.values.extend(values);
        let values = first..self.values.len();
        self.samples.push(BufferedSample::Taken(start, end, values));
    }

    pub fn push_dropped(&mut self, count: Option<u64>) {
        self.samples.push(BufferedSample::Dropped(count));
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.samples[..]) + size_of_val(&self.values[..])
    }

    pub fn drain(&mut self, sink: &Mutex<Sink>) {
        if self.samples.is_empty() {
            return;
        }
        let samples = self.samples.iter().map(|sample| match *sample {
            BufferedSample::Taken(start, end, ref values) => Sample::Taken {
                start,
                end,
                values: &self.values[values.clone()],
            },
            BufferedSample::Dropped(count) => Sample::Dropped(count),
        });
        sink.lock().samples(self.location, samples);
        self.samples.clear();
        self.values.clear();
    }
}
