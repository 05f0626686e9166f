//! What Score-P has open on one of its thread locations, and how much it has recorded there.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hashbrown::HashMap;
use parking_lot::Mutex;
use smallvec::SmallVec;
use zescore_adapter::definitions::RegionId;
use zescore_adapter::record::RegionRef;
use zescore_adapter::scorep::UNKNOWN_POSITION;

use crate::clock;
use crate::interface::RegionHandle;

pub type RegionHandles = SmallVec<[RegionHandle; 32]>;

pub struct LocationState {
    /// Score-P's number for the location within the process.
    pub number: u32,
    pub recorded: Mutex<RecordedPath>,
    /// The enters and leaves in the location's trace. Only one thread at a time changes it.
    position: AtomicU64,
    /// The open regions. The threads of a team read them while the location's own thread goes on.
    path: Mutex<OpenRegions>,
}

#[derive(Default)]
struct OpenRegions {
    regions: RegionHandles,
    /// For each team that has not been joined, its fork's number and the depth at the fork.
    forks: Vec<(u32, usize)>,
}

/// The regions of a location that a recorder has open, and those that it has defined.
#[derive(Default)]
pub struct RecordedPath {
    pub open: Vec<RegionId>,
    /// Each region comes with whether its visits are recorded even if they hold nothing of ours.
    pub defined: HashMap<RegionHandle, (RegionRef, bool)>,
}

impl LocationState {
    pub fn new(number: u32) -> Self {
        Self {
            number,
            recorded: Mutex::default(),
            position: AtomicU64::new(0),
            path: Mutex::default(),
        }
    }

    pub fn position(&self) -> u64 {
        self.position.load(Relaxed)
    }

    #[inline]
    pub fn enter(&self, time: u64, region: RegionHandle) {
        // The clocks are read often at first, to tell them apart, and then now and again, to see
        // them drift.
        let position = self.position();
        if position < 32 || position % 4096 < 2 {
            clock::observe(time);
        }
        self.count();
        self.path.lock().regions.push(region);
    }

    #[inline]
    pub fn leave(&self) {
        self.count();
        self.path.lock().regions.pop();
    }

    /// Notes that from now on the trace does not hold one record for each event that we see.
    pub fn lose_count(&self) {
        self.position.store(UNKNOWN_POSITION, Relaxed);
    }

    pub fn fork(&self, number: u32) {
        let path = &mut *self.path.lock();
        path.forks.push((number, path.regions.len()));
    }

    pub fn join(&self) {
        self.path.lock().forks.pop();
    }

    /// Starts on the path on which `parent` forked the team, if the thread is part of one.
    pub fn continue_from(&self, parent: Option<&Self>, fork: u32) {
        let inherited = parent.and_then(|parent| {
            let path = parent.path.lock();
            let &(_, depth) = path.forks.iter().rfind(|(number, _)| *number == fork)?;
            path.regions.get(..depth).map(RegionHandles::from_slice)
        });
        self.path.lock().regions = inherited.unwrap_or_default();
    }

    pub fn clear(&self) {
        self.path.lock().regions.clear();
    }

    /// How many regions are open, and those of them that lie deeper than `depth`.
    #[inline]
    pub fn beyond(&self, depth: usize) -> (usize, RegionHandles) {
        let regions = &self.path.lock().regions;
        let deeper = regions.get(depth..).unwrap_or_default();
        (regions.len(), RegionHandles::from_slice(deeper))
    }

    fn count(&self) {
        let position = self.position().saturating_add(1);
        self.position.store(position, Relaxed);
    }
}
