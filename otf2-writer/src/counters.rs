//! Hardware counters as metrics.
//!
//! A value holds for the time since its metric's last event. So it is written at the end of its
//! kernel or sample, and zeros at the start close the time before, in which nothing was counted.

use hashbrown::HashMap;
use otf2_sys::*;
use zescore_analysis::read::{Process, Recording};
use zescore_journal::clock::Timestamp;
use zescore_journal::counters::{CounterId, CounterValue, Number};
use zescore_journal::definitions::{LocationId, LocationKind};

use crate::library::{DefinitionWriter, EventWriter, Result};

/// A metric class for each list of counters that is recorded together.
pub struct CounterDefinitions {
    classes: HashMap<(OTF2_RecorderKind, Vec<CounterId>), OTF2_MetricRef>,
}

impl CounterDefinitions {
    pub fn define(definitions: &mut DefinitionWriter, recording: &Recording) -> Result<Self> {
        let zeros = recording.counter_zeros();
        let members = recording.counters.iter().zip(&zeros);
        let members = members.map(|(counter, &zero)| definitions.counter(counter, zero));
        let members = members.collect::<Result<Vec<_>>>()?;
        let mut classes = HashMap::new();
        for process in &recording.processes {
            for location in process.location_ids() {
                for key in keys(process, location) {
                    if !classes.contains_key(&key) {
                        let members: Vec<_> = key.1.iter().map(|id| members[id.index()]).collect();
                        let class = definitions.metric_class(&members, key.0)?;
                        classes.insert(key, class);
                    }
                }
            }
        }
        Ok(Self { classes })
    }

    pub fn classes_of(
        &self,
        process: &Process,
        location: LocationId,
    ) -> impl Iterator<Item = OTF2_MetricRef> {
        keys(process, location).map(|key| self.classes[&key])
    }
}

/// The number of metric classes that a location uses.
pub fn class_count(process: &Process, location: LocationId) -> usize {
    keys(process, location).count()
}

/// Gives the recorder kind and the members of each metric class that a location uses.
fn keys(
    process: &Process,
    location: LocationId,
) -> impl Iterator<Item = (OTF2_RecorderKind, Vec<CounterId>)> {
    let recorder = match process.locations[location.index()].kind {
        LocationKind::Samples(_) => OTF2_RECORDER_KIND_ABSTRACT,
        _ => OTF2_RECORDER_KIND_GPU,
    };
    let sets = process.counter_sets(location).iter();
    let parts = sets.flat_map(|set| set.chunks(DefinitionWriter::MAX_MEMBERS));
    parts.map(move |part| (recorder, part.to_vec()))
}

/// Writes the counters' values of one location.
pub struct CounterWriter<'a> {
    zeros: &'a [Number],
    metrics: Vec<CounterMetric>,
}

struct CounterMetric {
    id: OTF2_MetricRef,
    counters: Vec<CounterId>,
    /// The time of the metric's last event.
    last: Option<Timestamp>,
}

impl<'a> CounterWriter<'a> {
    /// The location's metrics count up from `first`. `zeros` are the recording's.
    pub fn new(
        process: &Process,
        location: LocationId,
        first: OTF2_MetricRef,
        zeros: &'a [Number],
    ) -> Self {
        let metrics = keys(process, location).zip(first..);
        let metrics = metrics.map(|((_, counters), id)| CounterMetric {
            id,
            counters,
            last: None,
        });
        Self {
            zeros,
            metrics: metrics.collect(),
        }
    }

    /// Marks the start of the time that `values` are for.
    pub fn open(
        &mut self,
        out: &mut EventWriter,
        at: Timestamp,
        values: &[CounterValue],
    ) -> Result<()> {
        let zeros = self.zeros;
        for part in values.chunks(DefinitionWriter::MAX_MEMBERS) {
            if let Some(metric) = self.metric(part).filter(|metric| metric.last != Some(at)) {
                let numbers = part.iter().map(|value| zeros[value.counter.index()]);
                out.metrics(at, metric.id, numbers)?;
            }
        }
        Ok(())
    }

    pub fn close(
        &mut self,
        out: &mut EventWriter,
        at: Timestamp,
        values: &[CounterValue],
    ) -> Result<()> {
        let zeros = self.zeros;
        for part in values.chunks(DefinitionWriter::MAX_MEMBERS) {
            if let Some(metric) = self.metric(part) {
                metric.last = Some(at);
                let numbers = part.iter().map(|v| zeros[v.counter.index()].plus(v.number));
                out.metrics(at, metric.id, numbers)?;
            }
        }
        Ok(())
    }

    fn metric(&mut self, values: &[CounterValue]) -> Option<&mut CounterMetric> {
        let counters = values.iter().map(|value| &value.counter);
        let mut metrics = self.metrics.iter_mut();
        metrics.find(|metric| counters.clone().eq(&metric.counters))
    }
}
