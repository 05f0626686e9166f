//! A flag that jobs and host threads wait for.

use super::job::{self, Job};
use crate::driver::driver;
use crate::error::{Error, Result};
use crate::lock::Lock;
use crate::timing::{Distortion, Timing};
use std::sync::{Arc, Condvar, PoisonError};
use std::time::{Duration, Instant};

/// How often a waiting thread looks whether the device was lost, if it can be.
const LOSS_CHECK: Duration = Duration::from_millis(10);

/// What opened a latch.
#[derive(Clone, Copy)]
pub enum Signal {
    Host,
    Device(Timing),
}

#[derive(Default)]
pub struct Latch {
    state: Lock<State>,
    opened: Condvar,
}

#[derive(Default)]
struct State {
    signal: Option<Signal>,
    parked: Vec<Job>,
    sleepers: usize,
}

impl Latch {
    pub fn opened() -> Arc<Self> {
        let latch = Arc::<Self>::default();
        latch.open_from_host();
        latch
    }

    pub fn signal(&self) -> Option<Signal> {
        self.state.lock().signal
    }

    pub fn is_open(&self) -> bool {
        self.signal().is_some()
    }

    pub fn close(&self) {
        self.state.lock().signal = None;
    }

    /// Notes that a command has begun which will open it, though it may still be open.
    pub(super) fn tear(&self) {
        if let Some(Signal::Device(earlier @ Timing { tiles: 2.., .. })) =
            &mut self.state.lock().signal
        {
            earlier.distortion = Distortion::Torn;
        }
    }

    pub fn open_from_host(&self) {
        job::resume(self.open(Signal::Host));
    }

    /// Returns the jobs that were parked here, for the caller to resume.
    pub(super) fn open(&self, signal: Signal) -> Vec<Job> {
        let mut state = self.state.lock();
        state.signal = Some(signal);
        if state.sleepers > 0 {
            self.opened.notify_all();
        }
        std::mem::take(&mut state.parked)
    }

    /// Hands the job back if the latch is open, and otherwise keeps it until then.
    pub(super) fn pass(&self, job: Job) -> Option<Job> {
        let mut state = self.state.lock();
        if state.signal.is_some() {
            return Some(job);
        }
        state.parked.push(job);
        None
    }

    /// Blocks until the latch is open, the time is up or the device is lost.
    pub fn wait(&self, timeout: Duration) -> Result<Signal> {
        let faults = &driver().faults;
        let longest_sleep = if faults.may_lose_device() {
            LOSS_CHECK
        } else {
            Duration::MAX
        };
        let began = Instant::now();
        let mut state = self.state.lock();
        loop {
            if let Some(signal) = state.signal {
                return Ok(signal);
            }
            faults.device_status()?;
            let left = timeout.saturating_sub(began.elapsed());
            if left.is_zero() {
                return Err(Error::NOT_READY);
            }
            state.sleepers += 1;
            let woken = self.opened.wait_timeout(state, left.min(longest_sleep));
            state = woken.unwrap_or_else(PoisonError::into_inner).0;
            state.sleepers -= 1;
        }
    }
}
