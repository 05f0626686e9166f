//! Does from the host what cannot wait for the poller, mostly since an engine stands still for it.
//!
//! So this is a thread of its own that looks far more often. It is started only for a program that
//! needs it.

use std::mem::discriminant;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use smallvec::SmallVec;
use zescore_adapter::clock::HostClock;
use zescore_adapter::record::Measurement;
use zescore_process::{shield, spawn};

use super::Queue;
use super::escort::Escort;
use super::reading::Reading;
use super::snapshot::{Helper, Snapshot};
use super::turnstile::Turn;
use crate::objects::Engine;
use crate::validation;

pub struct Courier {
    measurement: Arc<Measurement>,
    /// `None` once the process has begun to exit.
    errands: Mutex<Option<Errands>>,
    wake: Condvar,
    running: OnceLock<bool>,
}

type Errands = Vec<(Arc<Queue>, Errand)>;

pub(super) enum Errand {
    /// Takes it for a copy engine.
    Snapshot(Arc<Snapshot>),
    Escort(Escort),
    /// Lets a run through a turnstile. The snapshot is the one behind that.
    Turn(Turn, Arc<Snapshot>),
    /// Reads an event that another process may reset at any moment.
    Watch(Arc<Reading>),
}

impl Errand {
    /// Does the work if it can be done by now.
    fn attempt(&mut self, measurement: &Measurement) -> bool {
        let clock = measurement.clock();
        match self {
            Self::Snapshot(snapshot) => snapshot.has_begun() && snapshot.fill_slots(clock),
            Self::Escort(escort) => escort.advance(clock),
            Self::Turn(turn, _) => turn.is_due(measurement),
            Self::Watch(reading) => reading.poll(clock).is_some(),
        }
    }

    /// Lets the engine go on, whether the work is done or not.
    fn end(&self, clock: &HostClock) {
        match self {
            Self::Snapshot(snapshot) => snapshot.open_gate(),
            Self::Escort(escort) => escort.end(),
            Self::Turn(turn, _) => turn.let_through(clock),
            Self::Watch(_) => {}
        }
    }
}

impl Courier {
    const PAUSE: Duration = Duration::from_micros(20);
    const ROUNDS_BETWEEN_SWEEPS: u64 = 1024;

    pub fn new(measurement: Arc<Measurement>) -> Self {
        Self {
            measurement,
            errands: Mutex::new(Some(Vec::new())),
            wake: Condvar::new(),
            running: OnceLock::new(),
        }
    }

    /// Starts the thread if need be.
    pub(super) fn is_on_duty(&'static self) -> bool {
        let start = || spawn("zescore-courier", || self.run()).is_ok();
        !validation::forbids_threads()
            && self.errands.lock().is_some()
            && *self.running.get_or_init(start)
    }

    /// A courier, if `engine` needs one for its snapshots and can have it.
    pub(super) fn helper(&'static self, engine: &Engine) -> Helper {
        if engine.is_copy_only() && self.is_on_duty() {
            Helper::Courier
        } else {
            Helper::None
        }
    }

    /// To be called before the engine can reach the errand's gate, or right after.
    pub(super) fn send(&self, queue: &Arc<Queue>, errand: Errand) {
        match &mut *self.errands.lock() {
            Some(errands) => errands.push((queue.clone(), errand)),
            None => errand.end(self.measurement.clock()),
        }
        self.wake.notify_one();
    }

    /// Watches the reading of an IPC event, which must be one that is sure to end.
    pub(super) fn watch(&'static self, queue: &Arc<Queue>, reading: &Arc<Reading>) {
        if self.is_on_duty() {
            self.send(queue, Errand::Watch(reading.clone()));
        }
    }

    /// To be called before the host resets an IPC event, which may be any of the watched ones.
    pub fn snatch_watched(&self) {
        for (_, errand) in self.errands.lock().iter().flatten() {
            if let Errand::Watch(reading) = errand {
                reading.snatch(self.measurement.clock());
            }
        }
    }

    /// Opens the gates of an interlude whose run the driver has refused.
    pub(super) fn recall(&self, snapshot: &Arc<Snapshot>) {
        self.cancel(|_, errand| match errand {
            Errand::Snapshot(its) | Errand::Turn(_, its) => Arc::ptr_eq(its, snapshot),
            Errand::Escort(escort) => Arc::ptr_eq(&escort.interlude, snapshot),
            Errand::Watch(_) => false,
        });
    }

    /// Opens all gates on a queue.
    pub fn leave(&self, queue: &Arc<Queue>) {
        self.cancel(|its, _| Arc::ptr_eq(its, queue));
    }

    /// Opens all gates, now and from now on.
    pub fn retire(&self) {
        let errands = self.errands.lock().take();
        self.end(errands.into_iter().flatten());
    }

    fn cancel(&self, which: impl Fn(&Arc<Queue>, &Errand) -> bool) {
        if let Some(errands) = &mut *self.errands.lock() {
            self.end(errands.extract_if(.., |(queue, errand)| which(queue, errand)));
        }
    }

    fn end(&self, errands: impl Iterator<Item = (Arc<Queue>, Errand)>) {
        errands.for_each(|(_, errand)| errand.end(self.measurement.clock()));
    }

    /// The thread never ends. If it did so at exit, the tracing layer's thread-local destructor
    /// would race with the unloading of that layer.
    fn run(&self) {
        let mut guard = self.errands.lock();
        for round in 1.. {
            let sweeps = round % Self::ROUNDS_BETWEEN_SWEEPS == 0;
            let Some(errands) = guard.as_mut().filter(|errands| !errands.is_empty()) else {
                self.wake.wait(&mut guard);
                continue;
            };
            match shield(|| self.do_round(errands, sweeps)) {
                Some(()) => MutexGuard::unlocked(&mut guard, || std::thread::sleep(Self::PAUSE)),
                None => self.end(errands.drain(..)),
            }
        }
    }

    /// A queue reaches its gates in turn, so only its first errand of each kind can be due. But two
    /// threads may submit in another order than they have sent errands, so some rounds try all.
    fn do_round(&self, errands: &mut Errands, sweeps: bool) {
        let mut waiting = SmallVec::<[_; 8]>::new();
        errands.retain_mut(|(queue, errand)| {
            let line = (Arc::as_ptr(queue), discriminant(errand));
            if waiting.contains(&line) {
                return true;
            }
            let is_done = errand.attempt(&self.measurement);
            if is_done {
                errand.end(self.measurement.clock());
            } else if !sweeps {
                waiting.push(line);
            }
            !is_done
        });
    }
}
