//! Host time, and world time: an axis that all hosts share, in nanoseconds since 1970.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

/// A reading of the host's [`Timer`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timestamp(pub u64);

impl Timestamp {
    pub const MAX: Self = Self(u64::MAX);

    /// Ticks from `earlier` to this, or 0 if it is not earlier.
    #[inline]
    pub fn since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0)
    }
}

/// The source of a process's timestamps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Timer {
    /// The processor's time-stamp counter.
    Tsc,
    /// Nanoseconds of `CLOCK_MONOTONIC_RAW`.
    ClockGettime,
}

impl Timer {
    #[inline]
    pub fn now(self) -> Timestamp {
        Timestamp(match self {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: every x86-64 processor has this instruction.
            Self::Tsc => unsafe { std::arch::x86_64::_rdtsc() },
            _ => monotonic_nanos(),
        })
    }

    /// This timer if it ticks at a constant rate on this machine, else one that does.
    pub fn or_fallback(self) -> Self {
        if self == Self::Tsc && tsc_is_invariant() {
            Self::Tsc
        } else {
            Self::ClockGettime
        }
    }

    /// Reads this timer and `CLOCK_MONOTONIC_RAW` at one moment.
    pub fn anchor(self) -> Anchor {
        if self == Self::ClockGettime {
            return Anchor::of_nanos(monotonic_nanos());
        }
        let bracket = || {
            let (before, nanos, after) = (self.now(), monotonic_nanos(), self.now());
            let width = after.since(before);
            let ticks = Timestamp(before.0 + width / 2);
            (width, Anchor { ticks, nanos })
        };
        // An interrupt may fall into one attempt; it hardly falls into all.
        let attempts = [bracket(), bracket(), bracket()];
        let narrowest = attempts.iter().min_by_key(|(width, _)| width);
        narrowest.unwrap_or(&attempts[0]).1
    }
}

#[cfg(target_arch = "x86_64")]
#[allow(unused_unsafe, reason = "older compilers call `__cpuid` unsafe")]
fn tsc_is_invariant() -> bool {
    use std::arch::x86_64::__cpuid;
    const POWER_MANAGEMENT: u32 = 0x8000_0007;
    // SAFETY: every x86-64 processor has this instruction, and the leaf is checked first.
    unsafe {
        __cpuid(0x8000_0000).eax >= POWER_MANAGEMENT && __cpuid(POWER_MANAGEMENT).edx & 1 << 8 != 0
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn tsc_is_invariant() -> bool {
    false
}

/// Reads `CLOCK_MONOTONIC_RAW`.
#[inline]
pub fn monotonic_nanos() -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is valid for writing.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_RAW, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// One moment on a [`Timer`] and on `CLOCK_MONOTONIC_RAW`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Anchor {
    pub ticks: Timestamp,
    pub nanos: u64,
}

impl Anchor {
    pub fn of_nanos(nanos: u64) -> Self {
        let ticks = Timestamp(nanos);
        Self { ticks, nanos }
    }

    /// The timer's ticks for each nanosecond between this and a later anchor.
    pub fn rate_until(self, later: Self) -> f64 {
        match later.nanos.saturating_sub(self.nanos) {
            0 => 1.0,
            nanos => later.ticks.since(self.ticks) as f64 / nanos as f64,
        }
    }

    /// The timer's reading at `nanos`, given its `rate`.
    pub fn ticks_at(self, nanos: u64, rate: f64) -> Timestamp {
        let ahead = nanos.wrapping_sub(self.nanos) as i64 as f64 * rate;
        Timestamp(self.ticks.0.saturating_add_signed(ahead.round() as i64))
    }
}

/// One moment on a host's `CLOCK_MONOTONIC_RAW` and in world time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Alignment {
    pub nanos: u64,
    pub world: u64,
    /// How far `world` may be off.
    pub error: u64,
}

impl Alignment {
    /// Takes world time from this host's wall clock. The error is only that of reading it.
    pub fn of_wall_clock() -> Self {
        let bracket = |_| {
            let before = monotonic_nanos();
            let date = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            let error = (monotonic_nanos() - before) / 2;
            Self {
                nanos: before + error,
                world: date.as_nanos() as u64,
                error,
            }
        };
        let [first, others @ ..] = [(); 3].map(bracket);
        let narrower = |a: Self, b: Self| if b.error < a.error { b } else { a };
        others.into_iter().fold(first, narrower)
    }

    pub fn offset(self) -> i128 {
        i128::from(self.world) - i128::from(self.nanos)
    }
}
