//! The host's timer in one process.

use std::time::Duration;

use zescore_experiment::host;
use zescore_journal::clock::{Alignment, Anchor, Timer, Timestamp, monotonic_nanos};

/// When a process started, noted before it is known which timer it will use.
#[derive(Clone, Copy, Debug)]
pub struct Start {
    tsc: Anchor,
    pub(crate) date: u64,
}

impl Start {
    pub fn now() -> Self {
        let (wall, tsc) = (Alignment::of_wall_clock(), Timer::Tsc.anchor());
        let date = wall.world + (tsc.nanos - wall.nanos);
        Self { tsc, date }
    }
}

/// A timer together with what is known of its rate.
#[derive(Clone, Copy, Debug)]
pub struct HostClock {
    pub(crate) timer: Timer,
    pub(crate) start: Anchor,
    pub(crate) calibration: Anchor,
}

impl HostClock {
    /// Anchors are good to some 20 ns, so this much time between two gives the rate to 0.02 %.
    const CALIBRATION_NANOS: u64 = 100_000;

    pub(crate) fn new(timer: Timer, start: Start) -> Self {
        let timer = timer.or_fallback();
        let start = match timer {
            Timer::Tsc => start.tsc,
            Timer::ClockGettime => Anchor::of_nanos(start.tsc.nanos),
        };
        while monotonic_nanos().wrapping_sub(start.nanos) < Self::CALIBRATION_NANOS {
            std::hint::spin_loop();
        }
        Self {
            timer,
            start,
            calibration: timer.anchor(),
        }
    }

    #[inline]
    pub fn now(&self) -> Timestamp {
        self.timer.now()
    }

    /// Converts past readings to nanoseconds of `CLOCK_MONOTONIC_RAW`, good to some 20 ns.
    pub fn nanos<const N: usize>(&self, times: [Timestamp; N]) -> [u64; N] {
        let now = self.timer.anchor();
        let rate = self.start.rate_until(now);
        let ago = |time| (now.ticks.since(time) as f64 / rate).round() as u64;
        times.map(|time| now.nanos.saturating_sub(ago(time)))
    }

    /// About how many ticks `duration` takes.
    pub fn ticks(&self, duration: Duration) -> u64 {
        (duration.as_nanos() as f64 * self.start.rate_until(self.calibration)) as u64
    }
}

/// Names this process's clock domain. Processes that get the same text read the same clocks.
pub fn domain() -> String {
    let shifts = std::fs::read_to_string("/proc/self/timens_offsets").unwrap_or_default();
    let shift = shifts.split_whitespace().skip(1).take(2);
    // A kernel without time namespaces shifts nothing either.
    let shift: Vec<_> = shift.chain(["0"; 2]).take(2).collect();
    let (name, boot) = (host::name(), host::boot());
    format!("{name} {boot} {}", shift.join(" "))
}
