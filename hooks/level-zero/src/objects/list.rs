//! A command list of either kind.

use std::sync::Arc;

use level_zero_sys::*;
use parking_lot::Mutex;

use super::Site;
use crate::timing::{Gauge, Queue, SharedRecording};

/// Where and how a list's commands run.
#[derive(Clone)]
pub struct Engine {
    pub site: Arc<Site>,
    pub ordinal: u32,
    pub in_order: bool,
}

impl Engine {
    /// Such an engine cannot query timestamps.
    pub fn is_copy_only(&self) -> bool {
        self.site.device.is_copy_only(self.ordinal)
    }
}

pub struct List {
    pub handle: ze_command_list_handle_t,
    pub engine: Engine,
    /// An immediate list is its own queue.
    pub queue: Option<Arc<Queue>>,
    /// Always there on a regular list. An immediate one has it while it captures a graph.
    recording: Mutex<Option<SharedRecording>>,
    /// Of the events that its commands wait for and nothing is known to signal. Only for queries.
    pub open_waits: Mutex<Vec<Arc<Gauge>>>,
}

impl List {
    pub fn immediate(handle: ze_command_list_handle_t, queue: Arc<Queue>) -> Self {
        Self {
            handle,
            engine: queue.engine.clone(),
            queue: Some(queue),
            recording: Mutex::new(None),
            open_waits: Mutex::default(),
        }
    }

    pub fn regular(
        handle: ze_command_list_handle_t,
        engine: Engine,
        recording: SharedRecording,
    ) -> Self {
        Self {
            handle,
            engine,
            queue: None,
            recording: Mutex::new(Some(recording)),
            open_waits: Mutex::default(),
        }
    }

    /// What appends go into, unless they run at once.
    pub fn recording(&self) -> Option<SharedRecording> {
        let mut recording = self.recording.lock();
        // The end of a capture is also the end for every list that has joined it.
        recording.take_if(|recording| self.queue.is_some() && !recording.lock().is_capturing());
        recording.clone()
    }

    pub fn record_into(&self, recording: SharedRecording) {
        *self.recording.lock() = Some(recording);
    }
}
