//! One query, through each of its runs.
//!
//! In a regular list, every run writes the same report and signals the same event. If a run is
//! submitted before the last has been read, no report can be told from another any more, and the
//! query is *invalid* for good.

use std::collections::VecDeque;
use std::sync::Arc;

use level_zero_sys::*;
use parking_lot::Mutex;
use zescore_adapter::counters::CounterValue;

use super::allocator::QueryHandles;
use super::{MissingReason, QueryAllocator};
use crate::objects::{Milestone, OwnEvent};

type Values = Result<Vec<CounterValue>, MissingReason>;

/// A query for each active group. It goes back to its allocator when it is dropped.
pub struct MetricQuery {
    allocator: Arc<QueryAllocator>,
    handles: QueryHandles,
    done: OwnEvent,
    runs: Mutex<QueryRuns>,
}

#[derive(Default)]
struct QueryRuns {
    started: u64,
    read: u64,
    invalid: Option<MissingReason>,
    /// The runs whose values somebody waits for.
    claims: VecDeque<(u64, Option<Values>)>,
}

/// A query's run, by its number.
pub struct QueryRun(Arc<MetricQuery>, u64);

/// A run whose values are kept for as long as this lives.
pub(super) struct ClaimedRun(pub QueryRun);

impl MetricQuery {
    /// Takes a query from `allocator`. Its end will signal `done`.
    pub(super) fn new(
        allocator: &Arc<QueryAllocator>,
        done: OwnEvent,
    ) -> Result<Arc<Self>, MissingReason> {
        Ok(Arc::new(Self {
            handles: allocator.take()?,
            allocator: allocator.clone(),
            done,
            runs: Mutex::default(),
        }))
    }

    pub fn append_begin(&self, list: ze_command_list_handle_t) -> Result<(), MissingReason> {
        let begin = |&query| self.allocator.active_groups.api().append_begin(list, query);
        self.check(
            self.handles
                .iter()
                .try_for_each(begin)
                .map_err(MissingReason::Failed),
        )
    }

    pub fn append_end(&self, list: ze_command_list_handle_t) -> Result<(), MissingReason> {
        let end = |(index, &query)| {
            let signal = if index == 0 {
                self.done.handle
            } else {
                Default::default()
            };
            self.allocator
                .active_groups
                .api()
                .append_end(list, query, signal)
        };
        let mut innermost_first = self.handles.iter().enumerate().rev();
        self.check(
            innermost_first
                .try_for_each(end)
                .map_err(MissingReason::Failed),
        )
    }

    fn check(&self, result: Result<(), MissingReason>) -> Result<(), MissingReason> {
        result.inspect_err(|&reason| {
            self.invalidate(reason);
            self.allocator.count_failure(reason);
        })
    }

    /// Resets the event before a recorded query's first run. A driver that does not capture queries
    /// has run this one when it was appended, without its kernel.
    pub fn reset_before_first_run(&self) {
        if self.runs.lock().started == 0 {
            let _ = self.done.reset();
        }
    }

    /// Notes that a run is being submitted.
    pub(super) fn start(self: &Arc<Self>) -> ClaimedRun {
        let mut runs = self.runs.lock();
        let number = runs.started;
        runs.started += 1;
        runs.claims.push_back((number, None));
        ClaimedRun(QueryRun(self.clone(), number))
    }

    /// Takes back the latest start, for a call that the driver has refused.
    pub fn cancel(&self) {
        let mut runs = self.runs.lock();
        runs.started = runs.read.max(runs.started.saturating_sub(1));
    }

    /// Gives the query up if a further run would overwrite an unread one. First tries to read that
    /// one, if we `may_ask` the driver.
    pub fn prepare_rerun(&self, may_ask: bool) {
        let mut runs = self.runs.lock();
        if may_ask {
            self.advance(&mut runs);
        }
        if runs.read < runs.started {
            drop(runs);
            self.invalidate(MissingReason::Overwritten);
        }
    }

    /// Gives up all runs that are unread or yet to come. The device may write to the query for
    /// ever.
    pub fn invalidate(&self, reason: MissingReason) {
        self.runs.lock().invalid.get_or_insert(reason);
        self.done.abandon([&Milestone::never()]);
        self.allocator.note_pending_write();
    }

    /// Reads the oldest unread run if it has ended. Never blocks.
    fn advance(&self, runs: &mut QueryRuns) {
        if runs.read == runs.started || runs.invalid.is_some() {
            return;
        }
        let values = match self.done.timestamps() {
            Ok(None) => return,
            Ok(Some(_)) => self.allocator.read(&self.handles),
            Err(_) => Err(MissingReason::Unfinished),
        };
        if self.done.reset().is_err() {
            runs.invalid = Some(MissingReason::Unfinished);
        }
        if let Some((_, claimed)) = runs.claims.iter_mut().find(|(run, _)| *run == runs.read) {
            *claimed = Some(values);
        }
        runs.read += 1;
    }
}

impl Drop for MetricQuery {
    fn drop(&mut self) {
        let is_idle = {
            let runs = &mut *self.runs.lock();
            self.advance(runs);
            runs.read == runs.started && runs.invalid.is_none()
        };
        match is_idle {
            true => self.allocator.take_back(std::mem::take(&mut self.handles)),
            false => self.invalidate(MissingReason::Unfinished),
        }
    }
}

impl QueryRun {
    /// Whether the run has been read or given up.
    pub fn is_over(&self) -> bool {
        let runs = &mut *self.0.runs.lock();
        self.0.advance(runs);
        runs.read > self.1 || runs.invalid.is_some()
    }

    /// Gives the run up if it is unread, without a driver call.
    pub fn give_up(&self, reason: MissingReason) {
        if self.0.runs.lock().read <= self.1 {
            self.0.invalidate(reason);
        }
    }
}

impl ClaimedRun {
    /// Takes the values of the run, which must be over.
    pub fn take(&self) -> Values {
        let QueryRun(query, number) = &self.0;
        let runs = &mut *query.runs.lock();
        let claim = runs.claims.iter_mut().find(|(run, _)| run == number);
        let values = claim.and_then(|(_, values)| values.take());
        values.unwrap_or(Err(runs.invalid.unwrap_or(MissingReason::Unfinished)))
    }
}

impl Drop for ClaimedRun {
    fn drop(&mut self) {
        let QueryRun(query, number) = &self.0;
        let claims = &mut query.runs.lock().claims;
        if let Some(index) = claims.iter().position(|(run, _)| run == number) {
            claims.remove(index);
        }
    }
}
