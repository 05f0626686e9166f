//! One query, through each of its runs.
//!
//! In a regular list, every run writes the same report and signals the same event. If a run is
//! submitted before the last has been read, no report can be told from another any more, and the
//! query is *spoilt* for good.

use std::collections::VecDeque;
use std::sync::Arc;

use level_zero_sys::*;
use parking_lot::Mutex;
use zescore_adapter::counters::CounterValue;

use super::bank::Handles;
use super::{Bank, Gap};
use crate::objects::{Milestone, OwnEvent};

type Values = Result<Vec<CounterValue>, Gap>;

/// Goes back to its bank when dropped.
pub struct Query {
    bank: Arc<Bank>,
    handles: Handles,
    done: OwnEvent,
    runs: Mutex<Runs>,
}

#[derive(Default)]
struct Runs {
    started: u64,
    read: u64,
    spoilt: Option<Gap>,
    /// The runs whose values somebody waits for.
    claims: VecDeque<(u64, Option<Values>)>,
}

/// A query's run, by its number.
pub struct Run(Arc<Query>, u64);

/// A run whose values are kept for as long as this lives.
pub(super) struct Claim(pub Run);

impl Query {
    /// Takes a query from `bank`. Its end will signal `done`.
    pub(super) fn new(bank: &Arc<Bank>, done: OwnEvent) -> Result<Arc<Self>, Gap> {
        Ok(Arc::new(Self {
            handles: bank.take()?,
            bank: bank.clone(),
            done,
            runs: Mutex::default(),
        }))
    }

    pub fn append_begin(&self, list: ze_command_list_handle_t) -> Result<(), Gap> {
        let begin = |&query| self.bank.setup.api().append_begin(list, query);
        self.check(self.handles.iter().try_for_each(begin).map_err(Gap::Failed))
    }

    pub fn append_end(&self, list: ze_command_list_handle_t) -> Result<(), Gap> {
        let end = |(index, &query)| {
            let signal = if index == 0 {
                self.done.handle
            } else {
                Default::default()
            };
            self.bank.setup.api().append_end(list, query, signal)
        };
        let mut innermost_first = self.handles.iter().enumerate().rev();
        self.check(innermost_first.try_for_each(end).map_err(Gap::Failed))
    }

    fn check(&self, result: Result<(), Gap>) -> Result<(), Gap> {
        result.inspect_err(|&gap| {
            self.spoil(gap);
            self.bank.count_failure(gap);
        })
    }

    /// To be called before a recorded query first runs. A driver that does not capture queries has
    /// run this one when it was appended, without its kernel.
    pub fn prime(&self) {
        if self.runs.lock().started == 0 {
            let _ = self.done.reset();
        }
    }

    /// Notes that a run is being submitted.
    pub(super) fn start(self: &Arc<Self>) -> Claim {
        let mut runs = self.runs.lock();
        let number = runs.started;
        runs.started += 1;
        runs.claims.push_back((number, None));
        Claim(Run(self.clone(), number))
    }

    /// Takes back the latest start, for a call that the driver has refused.
    pub fn cancel(&self) {
        let mut runs = self.runs.lock();
        runs.started = runs.read.max(runs.started.saturating_sub(1));
    }

    /// Gives the query up if a further run would overwrite an unread one. First tries to read that
    /// one, if we `may_ask` the driver.
    pub fn make_way(&self, may_ask: bool) {
        let mut runs = self.runs.lock();
        if may_ask {
            self.advance(&mut runs);
        }
        if runs.read < runs.started {
            drop(runs);
            self.spoil(Gap::Overwritten);
        }
    }

    /// Gives up all runs that are unread or yet to come. The device may write to it for ever.
    pub fn spoil(&self, gap: Gap) {
        self.runs.lock().spoilt.get_or_insert(gap);
        self.done.abandon([&Milestone::never()]);
        self.bank.doubt();
    }

    /// Reads the oldest unread run if it has ended. Never blocks.
    fn advance(&self, runs: &mut Runs) {
        if runs.read == runs.started || runs.spoilt.is_some() {
            return;
        }
        let values = match self.done.timestamps() {
            Ok(None) => return,
            Ok(Some(_)) => self.bank.read(&self.handles),
            Err(_) => Err(Gap::Unfinished),
        };
        if self.done.reset().is_err() {
            runs.spoilt = Some(Gap::Unfinished);
        }
        if let Some((_, claimed)) = runs.claims.iter_mut().find(|(run, _)| *run == runs.read) {
            *claimed = Some(values);
        }
        runs.read += 1;
    }
}

impl Drop for Query {
    fn drop(&mut self) {
        let is_idle = {
            let runs = &mut *self.runs.lock();
            self.advance(runs);
            runs.read == runs.started && runs.spoilt.is_none()
        };
        match is_idle {
            true => self.bank.take_back(std::mem::take(&mut self.handles)),
            false => self.spoil(Gap::Unfinished),
        }
    }
}

impl Run {
    /// Whether it has been read or given up.
    pub fn is_over(&self) -> bool {
        let runs = &mut *self.0.runs.lock();
        self.0.advance(runs);
        runs.read > self.1 || runs.spoilt.is_some()
    }

    /// Makes no driver call.
    pub fn give_up(&self, gap: Gap) {
        if self.0.runs.lock().read <= self.1 {
            self.0.spoil(gap);
        }
    }
}

impl Claim {
    /// The run must be over.
    pub fn take(&self) -> Values {
        let Run(query, number) = &self.0;
        let runs = &mut *query.runs.lock();
        let claim = runs.claims.iter_mut().find(|(run, _)| run == number);
        let values = claim.and_then(|(_, values)| values.take());
        values.unwrap_or(Err(runs.spoilt.unwrap_or(Gap::Unfinished)))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let Run(query, number) = &self.0;
        let claims = &mut query.runs.lock().claims;
        if let Some(index) = claims.iter().position(|(run, _)| run == number) {
            claims.remove(index);
        }
    }
}
