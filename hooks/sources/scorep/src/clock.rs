//! Finds the clock behind Score-P's timestamps.
//!
//! `SCOREP_TIMER` does not tell: its default is chosen when Score-P is built, and `clock_gettime`
//! means another clock in 9.0 than in 8.4. So timestamps are compared with every candidate. The
//! true one is always just ahead of them.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use zescore_adapter::clock::{HostClock, Timer};

struct Candidate {
    name: &'static str,
    read: fn() -> u64,
    /// The least by which the clock has been off a timestamp.
    nearest: AtomicU64,
    /// The weighted sum of the clock's distances from the timestamps.
    misfit: AtomicU64,
}

static CANDIDATES: [Candidate; 5] = [
    Candidate::new("tsc", || Timer::Tsc.now().0),
    Candidate::new("monotonic-raw", || nanos(libc::CLOCK_MONOTONIC_RAW)),
    Candidate::new("monotonic", || nanos(libc::CLOCK_MONOTONIC)),
    Candidate::new("realtime", || nanos(libc::CLOCK_REALTIME)),
    Candidate::new("gettimeofday", || nanos(libc::CLOCK_REALTIME) / 1000),
];

/// A clock that has never come within this many ticks of a timestamp is not Score-P's.
const FARTHEST: u64 = 100_000_000;
/// A reading can be late for many reasons, but not early.
const WEIGHT_OF_EARLY: u64 = 1 << 20;

impl Candidate {
    const fn new(name: &'static str, read: fn() -> u64) -> Self {
        Self {
            name,
            read,
            nearest: AtomicU64::new(u64::MAX),
            misfit: AtomicU64::new(0),
        }
    }

    /// One moment on our timer and on this clock.
    fn anchor(&self, ours: &HostClock) -> (u64, u64) {
        // An interrupt may fall into one attempt; it hardly falls into all.
        let attempts = [(); 3].map(|()| (ours.now().0, (self.read)(), ours.now().0));
        let width = |&(before, _, after): &(u64, u64, u64)| after.abs_diff(before);
        let (before, reading, after) = attempts.into_iter().min_by_key(width).unwrap_or_default();
        let is_our_timer = (before..=after).contains(&reading);
        let ours = if is_our_timer {
            reading
        } else {
            before.midpoint(after)
        };
        (ours, reading)
    }
}

fn nanos(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is valid for writing.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Compares a timestamp that Score-P has just taken with each candidate.
#[cold]
pub fn observe(timestamp: u64) {
    let readings = CANDIDATES.each_ref().map(|candidate| (candidate.read)());
    for (candidate, reading) in CANDIDATES.iter().zip(readings) {
        let distance = reading.abs_diff(timestamp);
        let weight = if reading < timestamp {
            WEIGHT_OF_EARLY
        } else {
            1
        };
        let add = |sum: u64| Some(sum.saturating_add(distance.saturating_mul(weight)));
        _ = candidate.misfit.fetch_update(Relaxed, Relaxed, add);
        candidate.nearest.fetch_min(distance, Relaxed);
    }
}

/// The name of the clock that fits best so far, if any fits.
pub fn best() -> Option<&'static str> {
    let near = (CANDIDATES.iter()).filter(|candidate| candidate.nearest.load(Relaxed) < FARTHEST);
    let best = near.min_by_key(|candidate| candidate.misfit.load(Relaxed));
    best.map(|candidate| candidate.name)
}

/// The present on our timer and on each candidate, since the best one may yet change.
pub fn anchors(ours: &HostClock) -> String {
    let word = |candidate: &Candidate| {
        let (ours, theirs) = candidate.anchor(ours);
        format!("{}:{ours}:{theirs}", candidate.name)
    };
    CANDIDATES.each_ref().map(word).join(" ")
}
