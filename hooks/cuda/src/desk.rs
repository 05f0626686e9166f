//! What a thread has launched, and what it remembers of streams and kernels.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use hashbrown::HashMap;
use parking_lot::Mutex;
use zescore_adapter::definitions::RegionId;
use zescore_cupti::{StreamHandle, StreamId};

use crate::calls::Open;
use crate::ledger::{Delivery, Launch};

/// The launches of all threads.
#[derive(Default)]
pub struct Desks {
    trays: Mutex<Vec<Arc<Tray>>>,
    /// Counts the ends of streams, contexts and modules, whose handles may then be reused.
    epoch: AtomicU32,
}

/// The part of a desk that the collector sees.
#[derive(Default)]
struct Tray {
    launches: Mutex<Vec<Launch>>,
    /// One more than the correlation of the submitting call that the thread is in, or 0.
    submitting: AtomicU64,
}

pub struct Desk {
    tray: Arc<Tray>,
    epoch: u32,
    pub streams: HashMap<StreamHandle, StreamId>,
    pub kernels: HashMap<usize, Option<RegionId>>,
    /// The driver's call whose exit we have something to do at, and its function's index.
    pub open: Option<(usize, Open)>,
}

/// Clears the desk when the thread ends. A desk that is needed after that is never cleared.
struct Janitor;

thread_local! {
    static DESK: RefCell<ManuallyDrop<Option<Desk>>> = const { RefCell::new(ManuallyDrop::new(None)) };
    static JANITOR: Janitor = const { Janitor };
}

impl Drop for Janitor {
    fn drop(&mut self) {
        DESK.with(|desk| desk.try_borrow_mut().map(|mut desk| desk.take()).ok());
    }
}

impl Desks {
    /// Works at the calling thread's desk.
    #[inline(always)]
    pub fn at<R>(&self, work: impl FnOnce(&mut Desk) -> R) -> R {
        DESK.with_borrow_mut(|desk| {
            let desk = desk.get_or_insert_with(|| self.set_up());
            let epoch = self.epoch.load(Relaxed);
            if std::mem::replace(&mut desk.epoch, epoch) != epoch {
                desk.streams.clear();
                desk.kernels.clear();
            }
            work(desk)
        })
    }

    #[cold]
    fn set_up(&self) -> Desk {
        let _ = JANITOR.try_with(|_| ());
        let tray = Arc::<Tray>::default();
        self.trays.lock().push(tray.clone());
        Desk {
            tray,
            epoch: 0,
            streams: HashMap::new(),
            kernels: HashMap::new(),
            open: None,
        }
    }

    pub fn forget_handles(&self) {
        self.epoch.fetch_add(1, Relaxed);
    }

    /// Adds the launches since the last time to `delivery`. Any record that it already holds is of
    /// one of them, of an earlier one, or of a call that it is told has not returned.
    pub fn hand_over(&self, delivery: &mut Delivery) {
        delivery.unreturned.clear();
        self.trays.lock().retain(|tray| {
            let is_in_use = Arc::strong_count(tray) > 1;
            let submitting = tray.submitting.load(Acquire).checked_sub(1);
            delivery
                .unreturned
                .extend(submitting.map(|correlation| correlation as u32));
            delivery.launches.append(&mut tray.launches.lock());
            is_in_use
        });
    }
}

impl Desk {
    #[inline]
    pub fn begin_submitting(&self, correlation: u32) {
        self.tray
            .submitting
            .store(u64::from(correlation) + 1, Release);
    }

    #[inline]
    pub fn end_submitting(&self, launch: Option<Launch>) {
        self.tray.launches.lock().extend(launch);
        self.tray.submitting.store(0, Release);
    }
}
