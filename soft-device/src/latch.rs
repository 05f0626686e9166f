//! A flag that jobs and host threads wait for.

use crate::driver::driver;
use crate::error::{Error, Result};
use crate::lock::Lock;
use crate::timing::{Distortion, Timing};
use std::collections::VecDeque;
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

/// Something that waits for a latch without occupying a thread.
pub trait Waiter: Send {
    /// Goes on as far as it can now that the latch is open, and gives the waiters which that
    /// released.
    fn resume(self: Box<Self>) -> Waiters;
}

pub type Waiters = Vec<Box<dyn Waiter>>;

/// Resumes waiters, and in turn all that they release.
pub fn resume_all(waiters: Waiters) {
    // A chain of waiters can be very long, so this is a work list and not a recursion.
    let mut released = VecDeque::from(waiters);
    while let Some(waiter) = released.pop_front() {
        released.extend(waiter.resume());
    }
}

#[derive(Default)]
pub struct Latch {
    state: Lock<LatchState>,
    opened: Condvar,
}

#[derive(Default)]
struct LatchState {
    signal: Option<Signal>,
    parked: Waiters,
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
    pub fn tear(&self) {
        if let Some(Signal::Device(earlier @ Timing { tiles: 2.., .. })) =
            &mut self.state.lock().signal
        {
            earlier.distortion = Distortion::Torn;
        }
    }

    pub fn open_from_host(&self) {
        resume_all(self.open(Signal::Host));
    }

    /// Opens the latch, and returns the waiters that were parked here, for the caller to resume.
    pub fn open(&self, signal: Signal) -> Waiters {
        let mut state = self.state.lock();
        state.signal = Some(signal);
        if state.sleepers > 0 {
            self.opened.notify_all();
        }
        std::mem::take(&mut state.parked)
    }

    /// Hands the waiter back if the latch is open, and otherwise keeps it until then.
    pub fn pass<W: Waiter + 'static>(&self, waiter: W) -> Option<W> {
        let mut state = self.state.lock();
        if state.signal.is_some() {
            return Some(waiter);
        }
        state.parked.push(Box::new(waiter));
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
