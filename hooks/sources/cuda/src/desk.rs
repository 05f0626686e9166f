//! What a thread has launched, and what it remembers of streams and kernels.

use std::cell::RefCell;
use std::hash::Hash;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use parking_lot::Mutex;
use zescore_adapter::definitions::RegionId;
use zescore_adapter::record::Submission;
use zescore_adapter::record::spsc::{self, Consumer, Producer};
use zescore_callbacks::CallReport;
use zescore_cupti::{StreamHandle, StreamId};
use zescore_runtime::device::Allocation;

use crate::counting::Turn;
use crate::ledger::{Counted, Delivery, Launch};

/// What the exit of a driver's call that submits work needs from its entry.
#[derive(Clone, Copy)]
pub struct Submitting {
    pub function: usize,
    pub submission: Submission,
    pub work: Option<RegionId>,
    /// The work has gone into a graph, and not to the device.
    pub is_captured: bool,
}

/// The launches of all threads.
#[derive(Default)]
pub struct Desks {
    trays: Mutex<Vec<Arc<Tray>>>,
    /// Counts the ends of streams, contexts and modules, whose handles may then be reused.
    epoch: AtomicU32,
}

/// The part of a desk that the collector sees.
struct Tray {
    ring: Mutex<Consumer<Launch>>,
    /// What has found the ring full, or has counters.
    overflow: Mutex<Vec<(Launch, Option<Box<Counted>>)>>,
    /// One more than the correlation of the submitting call that the thread is in, or 0.
    submitting: AtomicU64,
}

pub struct Desk {
    tray: Arc<Tray>,
    ring: Producer<Launch>,
    epoch: u32,
    pub streams: Memo<StreamHandle, StreamId>,
    pub kernels: Memo<usize, Option<RegionId>>,
    /// These three last from a call's entry to its exit.
    pub submitting: Option<Submitting>,
    pub turn: Option<Turn>,
    pub freeing: Option<Allocation>,
    /// The open calls that subscribers have been told of, each with its function's index.
    pub reports: Vec<(usize, CallReport)>,
}

/// A map that has its last answer at hand.
pub struct Memo<K, V> {
    last: Option<(K, V)>,
    all: HashMap<K, V>,
}

impl<K: Copy + Eq + Hash, V: Copy> Memo<K, V> {
    fn new() -> Self {
        Self {
            last: None,
            all: HashMap::new(),
        }
    }

    #[inline(always)]
    pub fn get(&mut self, key: K, find: impl FnOnce() -> Option<V>) -> Option<V> {
        match self.last {
            Some((last, value)) if last == key => Some(value),
            _ => self.look_up(key, find),
        }
    }

    #[inline(never)]
    fn look_up(&mut self, key: K, find: impl FnOnce() -> Option<V>) -> Option<V> {
        let value = match self.all.entry(key) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(place) => *place.insert(find()?),
        };
        self.last = Some((key, value));
        Some(value)
    }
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
    /// The launches of some 20 ms, at the highest rate that a thread reaches.
    const RING: usize = 4096;

    /// Works at the calling thread's desk.
    #[inline(always)]
    pub fn at<R>(&self, work: impl FnOnce(&mut Desk) -> R) -> R {
        // SAFETY: it has no destructor, so it lasts as long as this thread. Unlike with
        // `LocalKey::with`, the work is inlined.
        let desk = &mut **unsafe { &*DESK.with(std::ptr::from_ref) }.borrow_mut();
        match desk {
            Some(desk) if desk.epoch == self.epoch.load(Relaxed) => {}
            _ => self.prepare(desk),
        }
        work(desk.as_mut().expect("it has been prepared"))
    }

    #[cold]
    fn prepare(&self, desk: &mut Option<Desk>) {
        let desk = desk.get_or_insert_with(|| self.set_up());
        desk.epoch = self.epoch.load(Relaxed);
        (desk.streams, desk.kernels) = (Memo::new(), Memo::new());
    }

    fn set_up(&self) -> Desk {
        let _ = JANITOR.try_with(|_| ());
        let (producer, consumer) = spsc::ring(Self::RING);
        let tray = Arc::new(Tray {
            ring: Mutex::new(consumer),
            overflow: Mutex::default(),
            submitting: AtomicU64::new(0),
        });
        self.trays.lock().push(tray.clone());
        Desk {
            tray,
            ring: producer,
            epoch: 0,
            streams: Memo::new(),
            kernels: Memo::new(),
            submitting: None,
            turn: None,
            freeing: None,
            reports: Vec::new(),
        }
    }

    pub fn forget_handles(&self) {
        self.epoch.fetch_add(1, Relaxed);
    }

    /// Adds the launches since the last time to `delivery`, and says whether there were any. Any
    /// record that it already holds is of one of them, of an earlier one, or of a call that it is
    /// told has not returned.
    pub fn hand_over(&self, delivery: &mut Delivery) -> bool {
        let before = delivery.launches.len();
        delivery.unreturned.clear();
        self.trays.lock().retain(|tray| {
            let is_in_use = Arc::strong_count(tray) > 1;
            let submitting = tray.submitting.load(Acquire).checked_sub(1);
            delivery
                .unreturned
                .extend(submitting.map(|correlation| correlation as u32));
            tray.ring.lock().drain(|launches| {
                let uncounted = launches.iter().map(|&launch| (launch, None));
                delivery.launches.extend(uncounted);
            });
            delivery.launches.append(&mut tray.overflow.lock());
            is_in_use
        });
        delivery.launches.len() > before
    }
}

impl Desk {
    #[inline(always)]
    pub fn begin_submitting(&mut self, correlation: u32) {
        self.ring.prefetch::<1>();
        self.tray
            .submitting
            .store(u64::from(correlation) + 1, Release);
    }

    #[inline(always)]
    pub fn hand_in(&mut self, launch: Launch, counted: Option<Box<Counted>>) {
        if counted.is_some() || !self.ring.push(launch) {
            self.tray.overflow(launch, counted);
        }
    }

    #[inline(always)]
    pub fn end_submitting(&mut self) {
        self.tray.submitting.store(0, Release);
    }
}

impl Tray {
    #[cold]
    fn overflow(&self, launch: Launch, counted: Option<Box<Counted>>) {
        self.overflow.lock().push((launch, counted));
    }
}
