//! The scan's checks of all that has counters' values.

use std::io;

use zescore_journal::counters::{CounterValue, Sample};
use zescore_journal::definitions::{LocationId, LocationKind};
use zescore_journal::file::{decode_counted, decode_samples};
use zescore_journal::profile::Profile;

use super::scan::{Contents, require};

impl Contents {
    pub fn add_counted(&mut self, lane: LocationId, payload: &[u8]) -> io::Result<()> {
        decode_counted(payload).try_for_each(|record| {
            let (span, values) = record?;
            self.admit(lane, &values)?;
            self.add_span(lane, &span, &values)
        })
    }

    pub fn add_samples(&mut self, location: LocationId, payload: &[u8]) -> io::Result<()> {
        for sample in decode_samples(payload) {
            let sample = sample?;
            match sample.as_sample() {
                Sample::Taken { start, end, values } => {
                    self.admit(location, values)?;
                    self.streams[location.index()].count(start, end)?;
                }
                Sample::Dropped(_) => self.streams[location.index()].records += 1,
            }
            self.profile
                .counters
                .add_sample(location, sample.as_sample());
        }
        Ok(())
    }

    pub fn defines_tallies_of(&self, profile: &Profile) -> bool {
        let kind = |location: LocationId| Some(self.locations.get(location.index())?.kind);
        let is_kernel = |&(lane, node): &(LocationId, u32)| {
            let tree = profile.trees.get(lane.index());
            kind(lane).is_some_and(|kind| kind.queue().is_some())
                && tree.is_some_and(|tree| (node as usize) < tree.nodes().len())
        };
        let is_sampler = |&id: &LocationId| matches!(kind(id), Some(LocationKind::Samples(_)));
        let tallies = &profile.counters;
        tallies.kernels.keys().all(is_kernel)
            && tallies.samples.keys().all(is_sampler)
            && tallies
                .all()
                .all(|(id, _)| id.index() < self.counters.len())
    }

    /// Notes which counters `values` has, all of which must be defined.
    fn admit(&mut self, location: LocationId, values: &[CounterValue]) -> io::Result<()> {
        let counters = values.iter().map(|value| value.counter);
        let sets = &mut self.streams[location.index()].counter_sets;
        let is_known = |set: &Vec<_>| counters.clone().eq(set.iter().copied());
        if !values.is_empty() && !sets.iter().any(is_known) {
            require(counters.clone().all(|id| id.index() < self.counters.len()))?;
            sets.push(counters.collect());
        }
        Ok(())
    }
}
