//! Where all records of a process end up: in the journal for a trace, else in call trees.

use std::collections::BTreeMap;
use std::time::Duration;

use super::home::Home;
use crate::accounting::QueueTotals;
use crate::clock::{Alignment, Anchor};
use crate::config::Config;
use crate::counters::{Sample, Value};
use crate::definitions::{Definition, LocationId, QueueId, RegionId};
use crate::event::{Event, Span};
use crate::journal::{Checkpoint, Remark, Writer};
use crate::profile::Profile;

/// It is written all the time, so it shares no cache line with what the program's threads read.
#[repr(align(128))]
pub(super) struct Sink {
    /// `None` if the process writes no experiment.
    store: Option<(Writer, Home)>,
    tracing: bool,
    max_depth: u32,
    state: Checkpoint,
    in_flight: BTreeMap<QueueId, Vec<RegionId>>,
    /// Something has come since the last checkpoint.
    changed: bool,
}

enum Destination<'a> {
    Trace(&'a mut Writer),
    Profile(&'a mut Profile),
}

impl Sink {
    /// A checkpoint is this old at most, so that a process that hangs and is killed shows how long
    /// it hung.
    const HEARTBEAT: Duration = Duration::from_millis(500);

    pub fn new(store: Option<(Writer, Home)>, config: &Config, time: Anchor) -> Self {
        Self {
            store,
            tracing: config.tracing,
            max_depth: config.max_depth,
            state: Checkpoint {
                serial: 0,
                time,
                last: false,
                journal_length: 0,
                queues: Vec::new(),
                profile: Default::default(),
                remarks: Vec::new(),
            },
            in_flight: BTreeMap::new(),
            changed: true,
        }
    }

    /// Whether the measurement goes on, in which case a change is about to be made.
    fn accepts(&mut self) -> bool {
        self.changed = !self.state.last && self.store.is_some();
        self.changed
    }

    /// Where records go, unless they go nowhere.
    fn destination(&mut self) -> Option<Destination<'_>> {
        self.accepts().then_some(())?;
        Some(match self.tracing {
            true => Destination::Trace(&mut self.store.as_mut()?.0),
            false => Destination::Profile(&mut self.state.profile),
        })
    }

    pub fn define(&mut self, definition: &Definition) {
        if self.accepts()
            && let Some((journal, _)) = &mut self.store
        {
            journal.define(definition);
        }
    }

    pub fn events(&mut self, location: LocationId, events: &[Event]) {
        let max_depth = self.max_depth;
        match self.destination() {
            Some(Destination::Trace(journal)) => journal.events(location, events),
            Some(Destination::Profile(profile)) => {
                let tree = profile.tree(location);
                (events.iter()).for_each(|event| tree.add_event(event, max_depth));
            }
            None => {}
        }
    }

    pub fn spans(&mut self, location: LocationId, spans: impl Iterator<Item = Span>) {
        match self.destination() {
            Some(Destination::Trace(journal)) => journal.spans(location, spans),
            Some(Destination::Profile(profile)) => {
                spans.for_each(|span| profile.add_span(location, &span, &[]));
            }
            None => {}
        }
    }

    pub fn counted_spans<'a>(
        &mut self,
        location: LocationId,
        spans: impl Iterator<Item = (Span, &'a [Value])>,
    ) {
        match self.destination() {
            Some(Destination::Trace(journal)) => journal.counted_spans(location, spans),
            Some(Destination::Profile(profile)) => {
                spans.for_each(|(span, values)| profile.add_span(location, &span, values));
            }
            None => {}
        }
    }

    pub fn samples<'a>(&mut self, location: LocationId, samples: impl Iterator<Item = Sample<'a>>) {
        match self.destination() {
            Some(Destination::Trace(journal)) => journal.samples(location, samples),
            Some(Destination::Profile(profile)) => {
                samples.for_each(|sample| profile.counters.add_sample(location, sample));
            }
            None => {}
        }
    }

    pub fn totals(&mut self, queue: QueueId, totals: &QueueTotals) {
        if self.state.queues.get(queue.index()) != Some(totals) && self.accepts() {
            let queues = &mut self.state.queues;
            queues.resize_with(queues.len().max(queue.index() + 1), Default::default);
            queues[queue.index()].clone_from(totals);
        }
    }

    pub fn in_flight(&mut self, queue: QueueId, regions: &[RegionId]) {
        if self.accepts() {
            match regions {
                [] => self.in_flight.remove(&queue),
                _ => self.in_flight.insert(queue, regions.to_vec()),
            };
        }
    }

    /// Brings the journal up to date. After the `last` time, nothing is stored any more.
    pub fn checkpoint(&mut self, time: Anchor, last: bool) {
        let age = Duration::from_nanos(time.nanos.saturating_sub(self.state.time.nanos));
        if self.state.last || !(self.changed || last || age >= Self::HEARTBEAT) {
            return;
        }
        let Some((journal, home)) = &mut self.store else {
            return;
        };
        journal.flush();
        self.changed = false;
        self.state.serial += 1;
        self.state.time = time;
        self.state.last = last;
        // After a failure, a length that the journal never reaches marks it as cut off.
        self.state.journal_length = journal.error().map_or(journal.length(), |_| u64::MAX);

        let failure = home.failure(journal, last).map(Remark::Failure);
        let in_flight = self.in_flight.iter();
        let in_flight = in_flight.map(|(&queue, regions)| Remark::InFlight(queue, regions.clone()));
        let date = Remark::Date(Alignment::of_wall_clock());
        self.state.remarks = failure.into_iter().chain([date]).chain(in_flight).collect();
        let tallies = &self.state.profile.counters;
        if !tallies.is_empty() {
            self.state.remarks.push(Remark::Counters(tallies.clone()));
        }
        journal.checkpoint(&self.state);
        if last {
            // The user is told of a failure in the last write too.
            home.failure(journal, last);
        }
    }

    pub fn deliver(&mut self) {
        if let Some((journal, home)) = &mut self.store {
            home.deliver(journal);
        }
    }
}
