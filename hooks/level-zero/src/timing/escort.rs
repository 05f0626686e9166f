//! Takes the snapshots that are recorded in a copy-only list, for one run.
//!
//! Their gates are open by default, since a list may be run where we cannot see it. The courier
//! closes them while the engine stands in the run's interlude, and then opens one after the other.

use std::sync::Arc;

use zescore_adapter::clock::HostClock;

use super::Gauge;
use super::snapshot::Snapshot;

pub(super) struct Escort {
    pub interlude: Arc<Snapshot>,
    has_set_out: bool,
    /// The gauges of the snapshots that are still to come, the next one last.
    stops: Vec<Arc<Gauge>>,
}

impl Escort {
    /// `interlude` must be one that waits for the courier.
    pub fn new(interlude: Arc<Snapshot>, mut stops: Vec<Arc<Gauge>>) -> Self {
        stops.reverse();
        Self {
            interlude,
            has_set_out: false,
            stops,
        }
    }

    /// Goes as far as the engine has come. Says whether that is the end.
    pub fn advance(&mut self, clock: &HostClock) -> bool {
        if !self.has_set_out && self.interlude.has_begun() && self.interlude.fill_slots(clock) {
            self.has_set_out = true;
            let undisputed = self.stops.iter().filter(|stop| !stop.tenure.is_disputed());
            let snapshots = undisputed.filter_map(|stop| stop.place.gated_snapshot());
            snapshots.for_each(Snapshot::close_gate);
            self.interlude.open_gate();
        }
        // Until then, the markers of the snapshots are those of the run before.
        if self.has_set_out && self.interlude.is_done() {
            while self.stops.pop_if(|stop| pass(stop, clock)).is_some() {}
        }
        self.stops.is_empty()
    }

    /// Opens all gates, at the cost of the snapshots behind them.
    pub fn end(&self) {
        self.stops.iter().for_each(|stop| stop.tenure.dispute());
        let snapshots = self.stops.iter().map(|stop| stop.place.gated_snapshot());
        snapshots.flatten().for_each(Snapshot::open_gate);
        self.interlude.open_gate();
    }
}

/// Opens the gate if it is time to. In a dispute, another run may reset the marker that would tell.
fn pass(stop: &Gauge, clock: &HostClock) -> bool {
    let Some(snapshot) = stop.place.gated_snapshot() else {
        return true;
    };
    let is_due = stop.tenure.is_disputed() || (snapshot.has_begun() && snapshot.fill_slots(clock));
    is_due.then(|| snapshot.open_gate()).is_some()
}
