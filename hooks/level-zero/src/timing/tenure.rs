//! Which queues write to a gauge, and whether they do so in a known order.
//!
//! If two may write at once, the gauge is in *dispute*, and all its readings are void. That lasts
//! until the program has waited for every queue that has used it.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use smallvec::SmallVec;
use zescore_adapter::definitions::GraphId;

use super::progress::{Milestone, Progress};
use super::recording::Capture;
use super::strays::Strays;

#[derive(Default)]
pub(super) struct Tenure {
    /// Goes up when a dispute begins or ends, so it is odd during one.
    term: AtomicU32,
    /// The last use on each queue, the latest at the end.
    uses: Mutex<SmallVec<[Use; 1]>>,
    pub strays: Strays,
    finished_readings: AtomicU32,
    /// While this lasts, the driver lets nobody ask about the event.
    capture: Mutex<Option<Capture>>,
    /// Of the gauge that this one takes copies of, which is no use without them.
    original: Weak<Tenure>,
}

struct Use {
    end: Milestone,
    /// The last submission up to this one that may wait for something outside the queue.
    obstruction: Milestone,
    /// `None` for an append to an immediate list.
    graph: Option<GraphId>,
}

/// Where the use before a run was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Predecessor {
    SameQueue,
    /// Nowhere, or it is over.
    None,
    SameGraphElsewhere,
    OtherWorkElsewhere,
}

/// A reading's right to believe what it finds.
pub(super) struct Lease {
    tenure: Arc<Tenure>,
    term: u32,
    end: Milestone,
}

impl Tenure {
    pub fn of_copies_from(original: &Arc<Self>) -> Self {
        Self {
            original: Arc::downgrade(original),
            ..Self::default()
        }
    }

    /// Notes a use by the submission that is being made to `queue`.
    pub fn lease(self: &Arc<Self>, queue: &Arc<Progress>, graph: Option<GraphId>) -> Lease {
        let mut uses = self.uses.lock();
        uses.retain(|earlier| !earlier.end.is_reached());
        if self.is_disputed() {
            match uses.is_empty() {
                true => _ = self.term.fetch_add(1, SeqCst),
                // The original may have come out of its own dispute by now.
                false => self.dispute(),
            }
        }
        uses.retain(|earlier| !earlier.end.is_of(queue));
        if uses.is_empty() {
            // The snapshots of this queue are in a known order to all that is unfinished.
            self.strays.forget_those_of(queue);
        }
        uses.push(Use {
            end: queue.next(),
            obstruction: queue.last_obstruction(),
            graph,
        });
        Lease {
            tenure: self.clone(),
            term: self.term.load(SeqCst),
            end: queue.next(),
        }
    }

    pub fn predecessor(&self, queue: &Arc<Progress>, graph: GraphId) -> Predecessor {
        match self.uses.lock().last() {
            Some(last) if last.end.is_of(queue) => Predecessor::SameQueue,
            Some(last) if last.end.is_reached() => Predecessor::None,
            Some(last) if last.graph == Some(graph) => Predecessor::SameGraphElsewhere,
            Some(_) => Predecessor::OtherWorkElsewhere,
            None => Predecessor::None,
        }
    }

    pub fn was_last_used_by(&self, queue: &Arc<Progress>) -> bool {
        self.uses
            .lock()
            .last()
            .is_some_and(|it| it.end.is_of(queue))
    }

    /// What the last use has to get past before it is sure to come to its end.
    pub fn obstruction(&self) -> Option<Milestone> {
        Some(self.uses.lock().last()?.obstruction.clone())
    }

    pub fn dispute(&self) {
        self.term.fetch_or(1, SeqCst);
        if let Some(original) = self.original.upgrade() {
            original.dispute();
        }
    }

    pub fn is_disputed(&self) -> bool {
        self.term.load(SeqCst) % 2 == 1
    }

    /// To be called before a captured command names the event as its signal.
    pub fn suspend_during(&self, capture: Capture) {
        *self.capture.lock() = Some(capture);
    }

    pub fn unless_suspended<T>(&self, read: impl FnOnce() -> T) -> Option<T> {
        let capture = self.capture.lock();
        (!capture.as_ref().is_some_and(Capture::is_on)).then(read)
    }

    /// It wraps.
    pub fn finished_readings(&self) -> u32 {
        self.finished_readings.load(SeqCst)
    }
}

impl Lease {
    pub fn is_valid(&self) -> bool {
        self.term.is_multiple_of(2) && self.tenure.term.load(SeqCst) == self.term
    }

    pub fn strays(&self) -> &Strays {
        &self.tenure.strays
    }

    /// Whether the program has waited for the use.
    pub fn is_over(&self) -> bool {
        self.end.is_reached()
    }

    pub fn dispute(&self) {
        if self.is_valid() {
            self.tenure.dispute();
        }
    }

    pub fn unless_suspended<T>(&self, read: impl FnOnce() -> T) -> Option<T> {
        self.tenure.unless_suspended(read)
    }

    pub fn count_reading(&self) {
        self.tenure.finished_readings.fetch_add(1, SeqCst);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dispute_lasts_until_every_queue_is_waited_for_and_voids_its_leases_for_good() {
        let (tenure, queues) = (Arc::<Tenure>::default(), <[Arc<Progress>; 2]>::default());
        let submit = |queue: usize| {
            let lease = tenure.lease(&queues[queue], None);
            queues[queue].count_submission();
            lease
        };
        let first = submit(0);
        assert!(first.is_valid());
        tenure.dispute();
        let second = submit(1);
        queues[1].latest().reach();
        let third = submit(1);
        queues.iter().for_each(|queue| queue.latest().reach());
        assert!(submit(0).is_valid());
        assert!(![first, second, third].iter().any(Lease::is_valid));
    }
}
