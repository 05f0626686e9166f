//! What one launch waits for besides its timestamps.

use std::sync::Arc;
use std::time::{Duration, Instant};

use zescore_adapter::counters::Value;

use super::query::Claim;
use super::{Counters, Gap, Query};
use crate::timing::Outcome;

pub struct Count {
    counters: &'static Counters,
    claim: Result<Claim, Gap>,
    /// The kernel's, while its query has not ended, and since when.
    timing: Option<(Outcome, Instant)>,
}

impl Count {
    /// A query ends right behind its kernel. One that takes this much longer never will.
    const PATIENCE: Duration = Duration::from_secs(2);

    /// For a launch that is being submitted.
    pub fn start(counters: &'static Counters, query: &Result<Arc<Query>, Gap>) -> Box<Self> {
        Box::new(Self {
            counters,
            claim: query.as_ref().map(Query::start).map_err(|gap| *gap),
            timing: None,
        })
    }

    /// Holds back what `poll` finds of the kernel's timestamps, until the values are there too.
    pub fn poll(&mut self, poll: impl FnOnce() -> Option<Outcome>) -> Option<Outcome> {
        let (outcome, since) = match self.timing {
            Some(timing) => timing,
            None => *self.timing.insert((poll()?, Instant::now())),
        };
        let is_pending = self.claim.as_ref().is_ok_and(|claim| !claim.0.is_over());
        if is_pending && since.elapsed() < Self::PATIENCE {
            return None;
        }
        self.give_up();
        Some(outcome)
    }

    /// Gives what has been held back. Makes no driver call.
    pub fn give_up(&self) -> Option<Outcome> {
        self.claim
            .iter()
            .for_each(|claim| claim.0.give_up(Gap::Unfinished));
        self.timing.map(|(outcome, _)| outcome)
    }

    /// For a launch that is recorded. If there are none, that is counted.
    pub fn values(&self) -> Vec<Value> {
        let values = self
            .claim
            .as_ref()
            .map_err(|gap| *gap)
            .and_then(Claim::take);
        values.unwrap_or_else(|gap| {
            *self.counters.gaps.lock().entry(gap).or_default() += 1;
            Vec::new()
        })
    }
}
