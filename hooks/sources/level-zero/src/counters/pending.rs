//! What one launch waits for besides its timestamps.

use std::sync::Arc;
use std::time::{Duration, Instant};

use zescore_adapter::counters::CounterValue;

use super::query::ClaimedRun;
use super::{Counters, MetricQuery, MissingReason};

pub struct PendingValues {
    counters: &'static Counters,
    claim: Result<ClaimedRun, MissingReason>,
    /// When the kernel was first found finished.
    waiting_since: Option<Instant>,
}

impl PendingValues {
    /// A query ends right behind its kernel. One that takes this much longer never will.
    const LONGEST_WAIT: Duration = Duration::from_secs(2);

    /// Claims the query's next run for a launch that is being submitted.
    pub fn start(
        counters: &'static Counters,
        query: &Result<Arc<MetricQuery>, MissingReason>,
    ) -> Box<Self> {
        Box::new(Self {
            counters,
            claim: query
                .as_ref()
                .map(MetricQuery::start)
                .map_err(|reason| *reason),
            waiting_since: None,
        })
    }

    /// Says whether the values of a kernel that has finished are there, or will never be.
    pub fn poll(&mut self) -> bool {
        let since = self.waiting_since.get_or_insert_with(Instant::now);
        let is_pending = self.claim.as_ref().is_ok_and(|claim| !claim.0.is_over());
        if is_pending && since.elapsed() < Self::LONGEST_WAIT {
            return false;
        }
        self.give_up();
        true
    }

    /// Stops waiting for the values, without a driver call.
    pub fn give_up(&self) {
        self.claim
            .iter()
            .for_each(|claim| claim.0.give_up(MissingReason::Unfinished));
    }

    /// Takes the values of a launch that is being recorded. If there are none, the reason is
    /// counted.
    pub fn values(&self) -> Vec<CounterValue> {
        let values = self
            .claim
            .as_ref()
            .map_err(|reason| *reason)
            .and_then(ClaimedRun::take);
        values.unwrap_or_else(|reason| {
            *self
                .counters
                .missing_values
                .lock()
                .entry(reason)
                .or_default() += 1;
            Vec::new()
        })
    }
}
