//! Keeps track of the events that the device waits for, and that nothing has been submitted to signal.
//!
//! While there is none, all submitted work can finish without a further call of the program's, so no
//! barrier of ours can deadlock it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use smallvec::SmallVec;

use crate::objects::Progress;

#[derive(Default)]
pub struct OpenWaits {
    events: AtomicUsize,
    /// This is the sum of [`Progress::open_waits`] over all queues.
    put_off: AtomicUsize,
}

/// The waits for one event. They count until this is dropped.
pub struct OpenWait {
    all: &'static OpenWaits,
    put_off_on: SmallVec<[Arc<Progress>; 1]>,
}

impl OpenWaits {
    pub fn open(&'static self) -> OpenWait {
        self.events.fetch_add(1, Relaxed);
        OpenWait {
            all: self,
            put_off_on: SmallVec::new(),
        }
    }

    pub fn exist(&self) -> bool {
        self.events.load(Relaxed) > 0
    }

    /// Whether the driver may have put off such a command of another queue than `queue`.
    pub fn exist_beside(&self, queue: &Progress) -> bool {
        self.put_off.load(Relaxed) > queue.open_waits.load(Relaxed)
    }
}

impl OpenWait {
    /// Adds a wait. `put_off_on` is its queue, if other queues can overtake it there.
    pub fn add(&mut self, put_off_on: Option<&Arc<Progress>>) {
        let is_new = |queue: &&Arc<_>| !self.put_off_on.iter().any(|it| Arc::ptr_eq(it, queue));
        if let Some(queue) = put_off_on.filter(is_new) {
            self.all.put_off.fetch_add(1, Relaxed);
            queue.open_waits.fetch_add(1, Relaxed);
            self.put_off_on.push(queue.clone());
        }
    }
}

impl Drop for OpenWait {
    fn drop(&mut self) {
        for queue in &self.put_off_on {
            queue.open_waits.fetch_sub(1, Relaxed);
            self.all.put_off.fetch_sub(1, Relaxed);
        }
        self.all.events.fetch_sub(1, Relaxed);
    }
}
