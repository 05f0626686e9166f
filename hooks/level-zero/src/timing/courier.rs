//! Takes the snapshots that a copy engine cannot take for itself.
//!
//! The engine stands still meanwhile, so this is a thread of its own that looks far more often
//! than the poller. It is started only for a program that needs it.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use smallvec::SmallVec;
use zescore_adapter::clock::HostClock;
use zescore_process::{shield, spawn};

use super::Queue;
use super::snapshot::{Helper, Snapshot};
use crate::objects::Engine;
use crate::validation;

pub struct Courier {
    clock: HostClock,
    /// `None` once the process has begun to exit.
    errands: Mutex<Option<Vec<Errand>>>,
    wake: Condvar,
    running: OnceLock<bool>,
}

struct Errand {
    queue: Arc<Queue>,
    snapshot: Arc<Snapshot>,
}

impl Courier {
    const PAUSE: Duration = Duration::from_micros(20);

    pub fn new(clock: HostClock) -> Self {
        Self {
            clock,
            errands: Mutex::new(Some(Vec::new())),
            wake: Condvar::new(),
            running: OnceLock::new(),
        }
    }

    /// A courier, if `engine` needs one and can have it. Starts the thread if need be.
    pub(super) fn helper(&'static self, engine: &Engine) -> Helper {
        let start = || spawn("zescore-courier", || self.run()).is_ok();
        let on_duty = || self.errands.lock().is_some() && *self.running.get_or_init(start);
        if engine.is_copy_only() && !validation::forbids_threads() && on_duty() {
            Helper::Courier
        } else {
            Helper::None
        }
    }

    /// To be called before the engine can reach the snapshot's gate, or right after.
    pub(super) fn send(&self, queue: &Arc<Queue>, snapshot: &Arc<Snapshot>) {
        if !snapshot.needs_courier() {
            return;
        }
        match &mut *self.errands.lock() {
            Some(errands) => errands.push(Errand {
                queue: queue.clone(),
                snapshot: snapshot.clone(),
            }),
            None => snapshot.open_gate(),
        }
        self.wake.notify_one();
    }

    /// Opens the gate of a snapshot that will not be taken after all.
    pub(super) fn recall(&self, snapshot: &Arc<Snapshot>) {
        self.cancel(|errand| Arc::ptr_eq(&errand.snapshot, snapshot));
    }

    /// Opens all gates on a queue.
    pub fn leave(&self, queue: &Arc<Queue>) {
        self.cancel(|errand| Arc::ptr_eq(&errand.queue, queue));
    }

    /// Opens all gates, now and from now on.
    pub fn retire(&self) {
        let errands = self.errands.lock().take();
        errands
            .iter()
            .flatten()
            .for_each(|errand| errand.snapshot.open_gate());
    }

    fn cancel(&self, which: impl Fn(&Errand) -> bool) {
        if let Some(errands) = &mut *self.errands.lock() {
            let cancelled = errands.extract_if(.., |errand| which(errand));
            cancelled.for_each(|errand| errand.snapshot.open_gate());
        }
    }

    fn run(&self) {
        let mut guard = self.errands.lock();
        while let Some(errands) = &mut *guard {
            if errands.is_empty() {
                self.wake.wait(&mut guard);
            } else if shield(|| self.do_round(errands)).is_some() {
                MutexGuard::unlocked(&mut guard, || std::thread::sleep(Self::PAUSE));
            } else {
                errands
                    .drain(..)
                    .for_each(|errand| errand.snapshot.open_gate());
            }
        }
    }

    fn do_round(&self, errands: &mut Vec<Errand>) {
        // A queue reaches its gates in turn.
        let mut on_their_way = SmallVec::<[_; 8]>::new();
        errands.retain(|Errand { queue, snapshot }| {
            if on_their_way.contains(&Arc::as_ptr(queue)) {
                return true;
            }
            if !snapshot.has_begun() {
                on_their_way.push(Arc::as_ptr(queue));
                return true;
            }
            snapshot.fill_slots(&self.clock);
            snapshot.open_gate();
            false
        });
    }
}
