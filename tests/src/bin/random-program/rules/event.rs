//! The state of one event, and the uses of it that are free of races.
//!
//! `past` is always the set of runs that are sure to be over when the use begins.

use super::intel::History;
use super::{Legal, require};
use crate::plan::{Event, EventKind, LaneId, RunId};
use crate::set::Set;

#[derive(Clone, Copy)]
pub struct EventState {
    pub event: Event,
    pub owner: Owner,
    /// What the end of a wait implies. `None` while a wait would never end.
    pub implied: Option<Set>,
    /// Every run that has used it.
    pub uses: Set,
    pub history: History,
    /// An in-order immediate list has signalled it, so it may look signalled after a reset too.
    pub may_be_converted: bool,
    reset: Set,
    queries: Set,
    /// Since the last reset.
    signals: Set,
    /// The one lane that all of those are on, if there is one.
    lane: Option<LaneId>,
    /// The run whose timestamps it gets.
    timed: Option<RunId>,
}

/// A counter-based event that a script signals stands for that script's own counter.
#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    Nobody,
    /// Others may wait for it, but no script of another family.
    List(usize),
    /// Of no use outside this family.
    Graph(usize),
    Gone,
}

impl EventState {
    pub fn new(event: Event) -> Self {
        Self {
            event,
            owner: Owner::Nobody,
            implied: event.kind.is_counter_based().then(Set::default),
            uses: Set::default(),
            history: History::default(),
            may_be_converted: false,
            reset: Set::default(),
            queries: Set::default(),
            signals: Set::default(),
            lane: None,
            timed: None,
        }
    }

    pub fn is_open_to_the_host(&self) -> bool {
        self.event.kind != EventKind::Hidden && matches!(self.owner, Owner::Nobody | Owner::List(_))
    }

    pub fn is_clear(&self, past: &Set) -> bool {
        self.implied.is_none() && past.covers(&self.reset) && !self.may_be_converted
    }

    /// What is over once a wait is. A wait that could overtake the reset might mean anything.
    pub fn wait(&self, past: &Set) -> Legal<Set> {
        self.implied.filter(|_| past.covers(&self.reset))
    }

    pub fn signal(&mut self, run: RunId, lane: LaneId, past: &Set) -> Legal {
        require(past.covers(&(self.reset | self.queries)))?;
        // A script's counter starts again with each replay.
        require(self.owner == Owner::Nobody || past.covers(&self.uses))?;
        let is_flag = self.event.kind.is_flag();
        self.timed = Some(run);
        if !is_flag || self.implied.is_none() {
            self.implied = Some(past.with(run));
        } else if !past.covers(&self.signals) {
            // Overlapping commands of one lane may share an event that nobody relies on.
            require(self.lane == Some(lane) && (*past | self.signals).covers(&self.uses))?;
            (self.implied, self.timed) = (Some(Set::default()), None);
        }
        self.lane = Some(lane);
        self.signals = self.signals.with(run);
        Some(())
    }

    /// `run` is `None` for the host.
    pub fn reset(&mut self, run: Option<RunId>, past: &Set) -> Legal {
        require(!self.event.kind.is_counter_based() && past.covers(&self.uses))?;
        *self = Self {
            uses: self.uses,
            history: self.history,
            may_be_converted: self.may_be_converted && run.is_none(),
            reset: run.map_or(Set::default(), |run| Set::default().with(run)),
            ..Self::new(self.event)
        };
        Some(())
    }

    /// The run whose timestamps a query finds. `query` is `None` for the host.
    pub fn query(&mut self, query: Option<RunId>, past: &Set) -> Legal<RunId> {
        self.queries = query.map_or(self.queries, |run| self.queries.with(run));
        self.timed
            .filter(|&run| self.event.timestamps && past.has(run))
    }

    /// No query may rely on the present timestamps any more.
    pub fn forget_timestamps(&mut self) {
        self.timed = None;
    }

    pub fn may_be_destroyed(&self, past: &Set) -> bool {
        match self.event.kind.is_counter_based() {
            true => past.covers(&self.queries),
            false => past.covers(&self.uses),
        }
    }
}
