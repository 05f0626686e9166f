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

pub(super) struct Sink {
    journal: Writer,
    home: Home,
    tracing: bool,
    max_depth: u32,
    state: Checkpoint,
    in_flight: BTreeMap<QueueId, Vec<RegionId>>,
    /// Something has come since the last checkpoint.
    changed: bool,
}

impl Sink {
    /// A checkpoint is this old at most, so that a process that hangs and is killed shows how long
    /// it hung.
    const HEARTBEAT: Duration = Duration::from_millis(500);

    pub fn new(journal: Writer, home: Home, config: &Config, time: Anchor) -> Self {
        Self {
            journal,
            home,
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
        self.changed = !self.state.last;
        self.changed
    }

    pub fn define(&mut self, definition: &Definition) {
        if self.accepts() {
            self.journal.define(definition);
        }
    }

    pub fn events(&mut self, location: LocationId, events: &[Event]) {
        if !self.accepts() {
            return;
        }
        if self.tracing {
            self.journal.events(location, events);
        } else {
            let tree = self.state.profile.tree(location);
            events
                .iter()
                .for_each(|event| tree.add_event(event, self.max_depth));
        }
    }

    pub fn spans(&mut self, location: LocationId, spans: impl Iterator<Item = Span>) {
        if !self.accepts() {
            return;
        }
        if self.tracing {
            self.journal.spans(location, spans);
        } else {
            spans.for_each(|span| self.state.profile.add_span(location, &span, &[]));
        }
    }

    pub fn counted_spans<'a>(
        &mut self,
        location: LocationId,
        spans: impl Iterator<Item = (Span, &'a [Value])>,
    ) {
        if !self.accepts() {
            return;
        }
        if self.tracing {
            self.journal.counted_spans(location, spans);
        } else {
            spans.for_each(|(span, values)| self.state.profile.add_span(location, &span, values));
        }
    }

    pub fn samples<'a>(&mut self, location: LocationId, samples: impl Iterator<Item = Sample<'a>>) {
        if !self.accepts() {
            return;
        }
        if self.tracing {
            self.journal.samples(location, samples);
        } else {
            samples.for_each(|sample| self.state.profile.counters.add_sample(location, sample));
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
        self.journal.flush();
        self.changed = false;
        self.state.serial += 1;
        self.state.time = time;
        self.state.last = last;
        // After a failure, a length that the journal never reaches marks it as cut off.
        self.state.journal_length = self
            .journal
            .error()
            .map_or(self.journal.length(), |_| u64::MAX);

        let failure = self
            .home
            .failure(&mut self.journal, last)
            .map(Remark::Failure);
        let in_flight = self.in_flight.iter();
        let in_flight = in_flight.map(|(&queue, regions)| Remark::InFlight(queue, regions.clone()));
        let date = Remark::Date(Alignment::of_wall_clock());
        self.state.remarks = failure.into_iter().chain([date]).chain(in_flight).collect();
        let tallies = &self.state.profile.counters;
        if !tallies.is_empty() {
            self.state.remarks.push(Remark::Counters(tallies.clone()));
        }
        self.journal.checkpoint(&self.state);
        if last {
            // The user is told of a failure in the last write too.
            self.home.failure(&mut self.journal, last);
        }
    }

    pub fn deliver(&mut self) {
        self.home.deliver(&mut self.journal);
    }
}
