//! What one launch waits for besides its timestamps.

use std::sync::Arc;
use std::time::{Duration, Instant};

use zescore_adapter::counters::CounterValue;

use super::query::Claim;
use super::{Counters, Gap, Query};

pub struct Count {
    counters: &'static Counters,
    claim: Result<Claim, Gap>,
    /// When the kernel was first found finished.
    waiting_since: Option<Instant>,
}

impl Count {
    /// A query ends right behind its kernel. One that takes this much longer never will.
    const PATIENCE: Duration = Duration::from_secs(2);

    /// For a launch that is being submitted.
    pub fn start(counters: &'static Counters, query: &Result<Arc<Query>, Gap>) -> Box<Self> {
        Box::new(Self {
            counters,
            claim: query.as_ref().map(Query::start).map_err(|gap| *gap),
            waiting_since: None,
        })
    }

    /// Says whether the values of a kernel that has finished are there, or will never be.
    pub fn poll(&mut self) -> bool {
        let since = self.waiting_since.get_or_insert_with(Instant::now);
        let is_pending = self.claim.as_ref().is_ok_and(|claim| !claim.0.is_over());
        if is_pending && since.elapsed() < Self::PATIENCE {
            return false;
        }
        self.give_up();
        true
    }

    /// Makes no driver call.
    pub fn give_up(&self) {
        self.claim
            .iter()
            .for_each(|claim| claim.0.give_up(Gap::Unfinished));
    }

    /// For a launch that is recorded. If there are none, that is counted.
    pub fn values(&self) -> Vec<CounterValue> {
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
