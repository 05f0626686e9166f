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

use crate::kernel_counters::LaunchGuard;
use crate::matcher::{CudaLaunch, KernelValues, MatcherInput};

/// What the exit of a driver's call that submits work needs from its entry.
#[derive(Clone, Copy)]
pub struct SubmittingCall {
    pub function: usize,
    pub submission: Submission,
    pub work: Option<RegionId>,
    /// The work has gone into a graph, and not to the device.
    pub is_captured: bool,
}

/// The launch queues of all threads.
#[derive(Default)]
pub struct Threads {
    queues: Mutex<Vec<Arc<LaunchQueue>>>,
    /// Counts the ends of streams, contexts and modules, whose handles may then be reused.
    epoch: AtomicU32,
}

/// The launches of one thread, on their way to the collector.
struct LaunchQueue {
    ring: Mutex<Consumer<CudaLaunch>>,
    /// The launches that have found the ring full, or have counters.
    overflow: Mutex<Vec<(CudaLaunch, Option<Box<KernelValues>>)>>,
    /// One more than the correlation of the submitting call that the thread is in, or 0.
    submitting: AtomicU64,
}

/// What the callbacks keep for one thread.
pub struct ThreadState {
    queue: Arc<LaunchQueue>,
    ring: Producer<CudaLaunch>,
    epoch: u32,
    pub streams: CachedMap<StreamHandle, StreamId>,
    pub kernels: CachedMap<usize, Option<RegionId>>,
    /// The submitting call that the thread is in.
    pub submitting: Option<SubmittingCall>,
    /// This is held during a launch if kernels have hardware counters.
    pub launch_guard: Option<LaunchGuard>,
    /// The allocation that the thread's current call frees.
    pub freeing: Option<Allocation>,
    /// The open calls that subscribers have been told of, each with its function's index.
    pub reports: Vec<(usize, CallReport)>,
}

/// A map that caches its last answer.
pub struct CachedMap<K, V> {
    last: Option<(K, V)>,
    all: HashMap<K, V>,
}

impl<K: Copy + Eq + Hash, V: Copy> CachedMap<K, V> {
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
            Entry::Vacant(vacant) => *vacant.insert(find()?),
        };
        self.last = Some((key, value));
        Some(value)
    }
}

/// Drops the [`ThreadState`] when the thread ends. One that is needed after that is never dropped.
struct ThreadExitGuard;

thread_local! {
    static STATE: RefCell<ManuallyDrop<Option<ThreadState>>> = const { RefCell::new(ManuallyDrop::new(None)) };
    static EXIT_GUARD: ThreadExitGuard = const { ThreadExitGuard };
}

impl Drop for ThreadExitGuard {
    fn drop(&mut self) {
        STATE.with(|state| state.try_borrow_mut().map(|mut state| state.take()).ok());
    }
}

impl Threads {
    /// A ring holds the launches of some 20 ms, at the highest rate that a thread reaches.
    const RING: usize = 4096;

    /// Runs `work` with the calling thread's state.
    #[inline(always)]
    pub fn with_current<R>(&self, work: impl FnOnce(&mut ThreadState) -> R) -> R {
        // SAFETY: the state has no destructor, so it lasts as long as this thread. Unlike with
        // `LocalKey::with`, the work is inlined.
        let state = &mut **unsafe { &*STATE.with(std::ptr::from_ref) }.borrow_mut();
        match state {
            Some(state) if state.epoch == self.epoch.load(Relaxed) => {}
            _ => self.prepare(state),
        }
        work(state.as_mut().expect("it has been prepared"))
    }

    #[cold]
    fn prepare(&self, state: &mut Option<ThreadState>) {
        let state = state.get_or_insert_with(|| self.register_thread());
        state.epoch = self.epoch.load(Relaxed);
        (state.streams, state.kernels) = (CachedMap::new(), CachedMap::new());
    }

    fn register_thread(&self) -> ThreadState {
        let _ = EXIT_GUARD.try_with(|_| ());
        let (producer, consumer) = spsc::ring(Self::RING);
        let queue = Arc::new(LaunchQueue {
            ring: Mutex::new(consumer),
            overflow: Mutex::default(),
            submitting: AtomicU64::new(0),
        });
        self.queues.lock().push(queue.clone());
        ThreadState {
            queue,
            ring: producer,
            epoch: 0,
            streams: CachedMap::new(),
            kernels: CachedMap::new(),
            submitting: None,
            launch_guard: None,
            freeing: None,
            reports: Vec::new(),
        }
    }

    pub fn forget_handles(&self) {
        self.epoch.fetch_add(1, Relaxed);
    }

    /// Moves the launches since the last time to `input`, and says whether there were any. Each
    /// record in `input` then belongs to one of these launches, to an earlier one, or to a call in
    /// its list of `unreturned` ones.
    pub fn drain_into(&self, input: &mut MatcherInput) -> bool {
        let before = input.launches.len();
        input.unreturned.clear();
        self.queues.lock().retain(|queue| {
            let is_in_use = Arc::strong_count(queue) > 1;
            let submitting = queue.submitting.load(Acquire).checked_sub(1);
            input
                .unreturned
                .extend(submitting.map(|correlation| correlation as u32));
            queue.ring.lock().drain(|launches| {
                let uncounted = launches.iter().map(|&launch| (launch, None));
                input.launches.extend(uncounted);
            });
            input.launches.append(&mut queue.overflow.lock());
            is_in_use
        });
        input.launches.len() > before
    }
}

impl ThreadState {
    #[inline(always)]
    pub fn begin_submitting(&mut self, correlation: u32) {
        self.ring.prefetch::<1>();
        self.queue
            .submitting
            .store(u64::from(correlation) + 1, Release);
    }

    #[inline(always)]
    pub fn push_launch(&mut self, launch: CudaLaunch, counted: Option<Box<KernelValues>>) {
        if counted.is_some() || !self.ring.push(launch) {
            self.queue.overflow(launch, counted);
        }
    }

    #[inline(always)]
    pub fn end_submitting(&mut self) {
        self.queue.submitting.store(0, Release);
    }
}

impl LaunchQueue {
    #[cold]
    fn overflow(&self, launch: CudaLaunch, counted: Option<Box<KernelValues>>) {
        self.overflow.lock().push((launch, counted));
    }
}
