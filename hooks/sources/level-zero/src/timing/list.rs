//! A command list of either kind.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

use level_zero_sys::*;
use parking_lot::Mutex;

use super::queue::Queue;
use super::recording::SharedCommandRecord;
use crate::objects::Engine;

pub struct List {
    pub handle: ze_command_list_handle_t,
    pub engine: Engine,
    /// An immediate list is its own queue.
    pub queue: Option<Arc<Queue>>,
    /// A regular list always has this. An immediate one has it while it captures a graph.
    recording: Mutex<Option<SharedCommandRecord>>,
    /// Whether the list has ever had a recording. That spares most immediate lists the lock.
    has_recorded: AtomicBool,
    pub(super) waiting: Waiting,
    /// So many copy-outs have been appended to an immediate list.
    pub(super) copy_outs: AtomicU32,
}

/// The commands of an out-of-order list that later ones can overtake while they wait.
///
/// Each field has the submission of the last such command since the last barrier, or 0.
#[derive(Default)]
pub(super) struct Waiting {
    /// The command waits for work on another queue.
    pub for_others: AtomicU64,
    /// The command waits for something whose course we do not see.
    pub for_unseen: AtomicU64,
}

impl Waiting {
    /// This stands for a command in a recording.
    pub const RECORDED: u64 = u64::MAX;

    pub fn clear(&self) {
        self.for_others.store(0, Relaxed);
        self.for_unseen.store(0, Relaxed);
    }
}

impl List {
    pub fn immediate(handle: ze_command_list_handle_t, queue: Arc<Queue>) -> Self {
        Self::new(handle, queue.engine.clone(), Some(queue), None)
    }

    pub fn regular(
        handle: ze_command_list_handle_t,
        engine: Engine,
        recording: SharedCommandRecord,
    ) -> Self {
        Self::new(handle, engine, None, Some(recording))
    }

    fn new(
        handle: ze_command_list_handle_t,
        engine: Engine,
        queue: Option<Arc<Queue>>,
        recording: Option<SharedCommandRecord>,
    ) -> Self {
        Self {
            handle,
            engine,
            queue,
            has_recorded: AtomicBool::new(recording.is_some()),
            recording: Mutex::new(recording),
            waiting: Waiting::default(),
            copy_outs: AtomicU32::new(0),
        }
    }

    /// What appends go into, unless they run at once.
    pub fn recording(&self) -> Option<SharedCommandRecord> {
        let mut recording = self
            .has_recorded
            .load(Relaxed)
            .then(|| self.recording.lock())?;
        // The end of a capture is also the end for every list that has joined it.
        let has_ended =
            |it: &mut SharedCommandRecord| self.queue.is_some() && !it.lock().is_capturing;
        if recording.take_if(has_ended).is_some() {
            self.waiting.clear();
        }
        recording.clone()
    }

    pub fn record_into(&self, recording: SharedCommandRecord) {
        self.waiting.clear();
        self.has_recorded.store(true, Relaxed);
        let _earlier = self.recording.lock().replace(recording);
    }
}
