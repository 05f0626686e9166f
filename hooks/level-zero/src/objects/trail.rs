//! The stand-ins of an event's earlier signals.
//!
//! An event that is not reset stays signalled, and keeps the times of one command until the next
//! has run. A query that comes in between has to find those.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::timing::Gauge;

/// The oldest comes first.
#[derive(Default)]
pub(super) struct Trail(VecDeque<Arc<Gauge>>);

impl Trail {
    /// Beyond so many pending signals, a query may find the times of one that is not the last.
    const LONGEST: usize = 1024;

    /// Gives back a stand-in that no query needs any more.
    pub fn push(&mut self, stand_in: Arc<Gauge>) -> Option<Arc<Gauge>> {
        let mut spent = None;
        while self.0.get(1).unwrap_or(&stand_in).has_been_read() && !self.0.is_empty() {
            spent = self.0.pop_front();
        }
        if self.0.len() < Self::LONGEST {
            self.0.push_back(stand_in);
        }
        spent
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn last_signalled(&self) -> Option<&Arc<Gauge>> {
        self.0.iter().rfind(|stand_in| stand_in.is_signalled())
    }
}
