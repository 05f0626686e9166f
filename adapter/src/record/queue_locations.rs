//! The locations of a process's queues. Each queue has a reorder window and lanes for its
//! operations, and further lanes for its replays of graphs.

use zescore_journal::write_ahead::EntryPosition;

use super::value_slab::ValueSlot;
use super::{CompletionToken, FRESH_LOCATIONS};
use crate::accounting::QueueTotals;
use crate::definitions::{Location, LocationId, LocationKind, Queue, QueueId};
use crate::window::{Lane, ReorderWindow};

/// What goes with an operation's span on its way to a lane.
#[derive(Clone, Copy, Default)]
pub(super) struct Attachment {
    /// Where a kernel's counter values wait.
    pub slot: Option<ValueSlot>,
    pub token: Option<CompletionToken>,
    /// Where the span is in the write-ahead log.
    pub entry: Option<EntryPosition>,
}

/// A reorder window, and the locations of its lanes.
pub(super) struct LaneSet {
    pub window: ReorderWindow<Attachment>,
    name: String,
    kind: LocationKind,
    lanes: Vec<LocationId>,
}

impl LaneSet {
    /// Gives the location of a lane, which `define` makes when the lane is first used.
    pub fn location(
        &mut self,
        Lane(lane): Lane,
        define: impl FnOnce(Location) -> LocationId,
    ) -> LocationId {
        if lane as usize == self.lanes.len() {
            let name = match lane {
                0 => self.name.clone(),
                _ => format!("{} lane {lane}", self.name),
            };
            let kind = self.kind;
            self.lanes.push(define(Location { name, kind }));
        }
        self.lanes[lane as usize]
    }
}

/// The part of a queue that outlives it, so that another queue can take over its locations.
pub(super) struct QueueLanes {
    pub id: QueueId,
    queue: Queue,
    pub work: LaneSet,
    pub replays: LaneSet,
    pub totals: QueueTotals,
}

#[derive(Default)]
pub(super) struct QueueLocations {
    /// The number of queues that were defined.
    count: u32,
    /// The lanes of the queues that have been closed.
    pub vacant: Vec<QueueLanes>,
}

impl QueueLocations {
    pub fn next_id(&self) -> QueueId {
        QueueId(self.count)
    }

    pub fn are_reused(&self) -> bool {
        self.count as usize >= FRESH_LOCATIONS
    }

    /// Takes the lanes of a closed queue that was like `queue`, if lanes are reused by now.
    pub fn reuse(&mut self, queue: &Queue) -> Option<QueueLanes> {
        let is_alike = |old: &QueueLanes| {
            (old.queue.context, &old.queue.properties) == (queue.context, &queue.properties)
        };
        let index = self
            .are_reused()
            .then(|| self.vacant.iter().position(is_alike))??;
        Some(self.vacant.swap_remove(index))
    }

    /// Gives `queue` the [next id](Self::next_id), and its first lane.
    pub fn add(&mut self, queue: Queue, define: impl FnOnce(Location) -> LocationId) -> QueueLanes {
        let id = self.next_id();
        self.count += 1;
        let lane_set = |name, kind| LaneSet {
            window: ReorderWindow::new(0),
            name,
            kind,
            lanes: Vec::new(),
        };
        let mut work = lane_set(queue.name.clone(), LocationKind::Lane(id));
        work.location(Lane(0), define);
        QueueLanes {
            id,
            work,
            replays: lane_set(format!("{} replays", queue.name), LocationKind::Replays(id)),
            queue,
            totals: QueueTotals::default(),
        }
    }
}
