//! The state of one event, and the uses of it that are free of races.
//!
//! `past` is always the set of runs that are sure to be over when the use begins.

use super::{Legal, require};
use crate::program::{Event, EventKind, QueueId};
use crate::run_set::{RunId, RunSet};

#[derive(Clone, Copy)]
pub struct EventState {
    pub event: Event,
    pub owner: EventOwner,
    /// What the end of a wait implies. `None` while a wait would never end.
    pub implied: Option<RunSet>,
    /// Every run that has used the event.
    pub uses: RunSet,
    pub history: EventHistory,
    /// An in-order immediate list has signalled the event, so it may look signalled after a reset
    /// too.
    pub may_be_converted: bool,
    reset: RunSet,
    queries: RunSet,
    /// The runs that have signalled the event since the last reset.
    signals: RunSet,
    /// The one queue that all of `signals` are on, if there is one.
    queue: Option<QueueId>,
    /// The run whose timestamps the event gets.
    timed: Option<RunId>,
}

/// What has ever been done with an event.
#[derive(Clone, Copy, Default)]
pub struct EventHistory {
    /// An in-order immediate list has signalled the event, which makes it counter-based.
    pub converted: bool,
    /// An in-order immediate list has signalled or reset the event.
    pub written_in_order: bool,
    pub used_by_a_replayable: bool,
    pub signalled_by_a_replayable: bool,
    /// Whether the first list to signal or reset the event was one for copies.
    pub written_by_a_copy_engine: Option<bool>,
}

/// A counter-based event that a replayable signals stands for that replayable's own counter.
#[derive(Clone, Copy, PartialEq)]
pub enum EventOwner {
    Nobody,
    /// A list of this family signals the event. Immediate lists may wait for it, but no replayable
    /// of another family.
    List(usize),
    /// A graph of this family signals the event, which is of no use outside the family.
    Graph(usize),
    Gone,
}

impl EventState {
    pub fn new(event: Event) -> Self {
        Self {
            event,
            owner: EventOwner::Nobody,
            implied: event.kind.is_counter_based().then(RunSet::default),
            uses: RunSet::default(),
            history: EventHistory::default(),
            may_be_converted: false,
            reset: RunSet::default(),
            queries: RunSet::default(),
            signals: RunSet::default(),
            queue: None,
            timed: None,
        }
    }

    pub fn is_open_to_the_host(&self) -> bool {
        self.event.kind != EventKind::Hidden
            && matches!(self.owner, EventOwner::Nobody | EventOwner::List(_))
    }

    pub fn is_clear(&self, past: &RunSet) -> bool {
        self.implied.is_none() && past.covers(&self.reset) && !self.may_be_converted
    }

    /// What is over once a wait is. A wait that could overtake the reset might mean anything.
    pub fn wait(&self, past: &RunSet) -> Legal<RunSet> {
        self.implied.filter(|_| past.covers(&self.reset))
    }

    pub fn signal(&mut self, run: RunId, queue: QueueId, past: &RunSet) -> Legal {
        require(past.covers(&(self.reset | self.queries)))?;
        // A replayable's counter starts again with each replay.
        require(self.owner == EventOwner::Nobody || past.covers(&self.uses))?;
        let is_flag = self.event.kind.is_flag();
        self.timed = Some(run);
        if !is_flag || self.implied.is_none() {
            self.implied = Some(past.with(run));
        } else if !past.covers(&self.signals) {
            // Overlapping commands of one queue may share an event that nobody relies on.
            require(self.queue == Some(queue) && (*past | self.signals).covers(&self.uses))?;
            (self.implied, self.timed) = (Some(RunSet::default()), None);
        }
        self.queue = Some(queue);
        self.signals = self.signals.with(run);
        Some(())
    }

    /// Resets the event. `run` is `None` for the host.
    pub fn reset(&mut self, run: Option<RunId>, past: &RunSet) -> Legal {
        require(!self.event.kind.is_counter_based() && past.covers(&self.uses))?;
        *self = Self {
            uses: self.uses,
            history: self.history,
            may_be_converted: self.may_be_converted && run.is_none(),
            reset: run.map_or(RunSet::default(), |run| RunSet::default().with(run)),
            ..Self::new(self.event)
        };
        Some(())
    }

    /// The run whose timestamps a query finds. `query` is `None` for the host.
    pub fn query(&mut self, query: Option<RunId>, past: &RunSet) -> Legal<RunId> {
        self.queries = query.map_or(self.queries, |run| self.queries.with(run));
        self.timed
            .filter(|&run| self.event.timestamps && past.has(run))
    }

    /// Forbids later queries to rely on the present timestamps.
    pub fn forget_timestamps(&mut self) {
        self.timed = None;
    }

    pub fn may_be_destroyed(&self, past: &RunSet) -> bool {
        match self.event.kind.is_counter_based() {
            true => past.covers(&self.queries),
            false => past.covers(&self.uses),
        }
    }
}
