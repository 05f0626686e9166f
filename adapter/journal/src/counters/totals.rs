//! Counters' values in summary.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Aggregation, CounterId, CounterValue, Number, Sample};
use crate::definitions::LocationId;

/// The part of a [`Profile`](crate::profile::Profile) that is about counters.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CounterTotals {
    /// The totals of each kernel, by its lane and the index of its node in the lane's call tree.
    pub kernels: BTreeMap<(LocationId, u32), BTreeMap<CounterId, CounterTotal>>,
    pub samples: BTreeMap<LocationId, SampleTotals>,
}

/// All samples of a location.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SampleTotals {
    pub taken: u64,
    /// The timer ticks that the taken samples cover.
    pub time: u64,
    pub dropped: u64,
    /// How often samples were dropped whose number is not known, and so not in `dropped`.
    pub gaps: u64,
    pub counters: BTreeMap<CounterId, CounterTotal>,
}

/// One counter over the launches or samples that have a value of it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CounterTotal {
    pub count: u64,
    /// The timer ticks that the launches or samples took, at least one each.
    pub time: u64,
    /// The sum, which is exact while all values are unsigned, and real otherwise.
    pub sum: Number,
    /// The mean, weighted by time.
    pub mean: f64,
}

impl Default for CounterTotal {
    fn default() -> Self {
        Self {
            count: 0,
            time: 0,
            sum: Number::Unsigned(0),
            mean: 0.0,
        }
    }
}

impl CounterTotal {
    /// The sum or the mean, whichever `rule` asks for.
    pub fn value(&self, rule: Aggregation) -> Number {
        match rule {
            Aggregation::Sum => self.sum,
            Aggregation::Mean => Number::real(self.mean),
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.count = self.count.saturating_add(other.count);
        self.time = self.time.saturating_add(other.time);
        self.mean += (other.mean - self.mean) * (other.time as f64 / self.time.max(1) as f64);
        let exact = match (self.sum, other.sum) {
            (Number::Unsigned(a), Number::Unsigned(b)) => a.checked_add(b),
            _ => None,
        };
        let real = Number::real(self.sum.as_f64() + other.sum.as_f64());
        self.sum = exact.map_or(real, Number::Unsigned);
    }
}

impl SampleTotals {
    pub fn add(&mut self, other: &Self) {
        self.taken = self.taken.saturating_add(other.taken);
        self.time = self.time.saturating_add(other.time);
        self.dropped = self.dropped.saturating_add(other.dropped);
        self.gaps = self.gaps.saturating_add(other.gaps);
        for (&counter, total) in &other.counters {
            self.counters.entry(counter).or_default().add(total);
        }
    }
}

impl CounterTotals {
    pub fn is_empty(&self) -> bool {
        self.kernels.is_empty() && self.samples.is_empty()
    }

    /// The totals of all kernels and of all samples.
    pub fn all(&self) -> impl Iterator<Item = (CounterId, &CounterTotal)> {
        let sampled = self.samples.values().map(|sampled| &sampled.counters);
        let all = self.kernels.values().chain(sampled).flatten();
        all.map(|(&counter, total)| (counter, total))
    }

    pub(crate) fn add_kernel(
        &mut self,
        lane: LocationId,
        node: u32,
        ticks: u64,
        values: &[CounterValue],
    ) {
        count(self.kernels.entry((lane, node)).or_default(), ticks, values);
    }

    pub fn add_sample(&mut self, location: LocationId, sample: Sample) {
        let sampled = self.samples.entry(location).or_default();
        match sample {
            Sample::Taken { start, end, values } => {
                sampled.taken += 1;
                sampled.time += end.since(start);
                count(&mut sampled.counters, end.since(start), values);
            }
            Sample::Dropped(Some(count)) => sampled.dropped = sampled.dropped.saturating_add(count),
            Sample::Dropped(None) => sampled.gaps += 1,
        }
    }

    /// Replaces each counter by its entry of `ids`, and converts each time with `ticks`.
    pub fn translate(&mut self, ids: &[CounterId], ticks: impl Fn(u64) -> u64) {
        let translate = |totals: &mut BTreeMap<CounterId, CounterTotal>| {
            for (counter, mut total) in std::mem::take(totals) {
                total.time = ticks(total.time).max(1);
                totals.entry(ids[counter.index()]).or_default().add(&total);
            }
        };
        self.kernels.values_mut().for_each(translate);
        for sampled in self.samples.values_mut() {
            sampled.time = ticks(sampled.time);
            translate(&mut sampled.counters);
        }
    }
}

fn count(totals: &mut BTreeMap<CounterId, CounterTotal>, ticks: u64, values: &[CounterValue]) {
    for value in values.iter().filter(|v| v.number.as_f64().is_finite()) {
        totals.entry(value.counter).or_default().add(&CounterTotal {
            count: 1,
            time: ticks.max(1),
            sum: value.number,
            mean: value.number.as_f64(),
        });
    }
}
