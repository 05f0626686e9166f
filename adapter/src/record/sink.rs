//! Where all records of a process end up: in the journal for a trace, else in call trees.

use crate::accounting::QueueTotals;
use crate::clock::Anchor;
use crate::config::Config;
use crate::definitions::{Definition, LocationId, QueueId};
use crate::event::{Event, Span};
use crate::journal::{Checkpoint, Writer};

pub(super) struct Sink {
    journal: Writer,
    tracing: bool,
    max_depth: u32,
    state: Checkpoint,
    /// Something has come since the last checkpoint.
    changed: bool,
    complained: bool,
}

impl Sink {
    pub fn new(journal: Writer, config: &Config, time: Anchor) -> Self {
        Self {
            journal,
            tracing: config.tracing,
            max_depth: config.max_depth,
            state: Checkpoint {
                serial: 0,
                time,
                last: false,
                journal_length: 0,
                queues: Vec::new(),
                profile: Default::default(),
            },
            changed: true,
            complained: false,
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

    pub fn events(&mut self, location: LocationId, events: impl Iterator<Item = Event>) {
        if !self.accepts() {
            return;
        }
        if self.tracing {
            self.journal.events(location, events);
        } else {
            let tree = self.state.profile.tree(location);
            events.for_each(|event| tree.add_event(&event, self.max_depth));
        }
    }

    pub fn spans(&mut self, location: LocationId, spans: impl Iterator<Item = Span>) {
        if !self.accepts() {
            return;
        }
        if self.tracing {
            self.journal.spans(location, spans);
        } else {
            spans.for_each(|span| self.state.profile.add_span(location, &span));
        }
    }

    pub fn totals(&mut self, queue: QueueId, totals: &QueueTotals) {
        if self.state.queues.get(queue.index()) != Some(totals) && self.accepts() {
            let queues = &mut self.state.queues;
            queues.resize_with(queues.len().max(queue.index() + 1), Default::default);
            queues[queue.index()].clone_from(totals);
        }
    }

    /// Brings the journal up to date. After the `last` time, nothing is stored any more.
    pub fn checkpoint(&mut self, time: Anchor, last: bool) {
        if self.state.last || !(self.changed || last) {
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
        self.journal.checkpoint(&self.state);

        if let Some(error) = self.journal.error()
            && !std::mem::replace(&mut self.complained, true)
        {
            let path = self.journal.path();
            log::error!("cannot write {path:?}: {error}; the results will be incomplete");
        }
    }
}
