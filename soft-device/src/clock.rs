//! A card's counter, as a function of true time: nanoseconds of `CLOCK_MONOTONIC_RAW`.

use crate::ffi::os::now;
use crate::settings::ClockSettings;
use level_zero_sys::{ze_kernel_timestamp_data_t, ze_kernel_timestamp_result_t};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

const BILLION: i128 = 1_000_000_000;
/// How far each card's counter is ahead of the one before, so that mixing them up shows.
const CARD_LEAD: u64 = 0x3b9a_ca07;

pub struct Clock {
    pub settings: ClockSettings,
    /// The counter reads `origin_ticks` at `origin_ns`.
    origin_ns: u64,
    origin_ticks: u64,
    /// The true frequency, drift included, in ticks per thousand seconds.
    millihertz: i128,
    queries: AtomicU64,
}

impl Clock {
    /// Makes a card's clock. Unless the settings say where it starts, the counter began with the
    /// machine, so processes share it.
    pub fn new(settings: &ClockSettings, card: u8, now: u64) -> Self {
        let (origin_ns, start) = settings.start.map_or((0, 0), |ticks| (now, ticks));
        let hertz = settings.frequency as f64 * (1.0 + settings.drift_ppm / 1e6);
        Self {
            settings: settings.clone(),
            origin_ns,
            origin_ticks: start.wrapping_add(u64::from(card) * CARD_LEAD),
            millihertz: (hertz * 1e3).round() as i128,
            queries: AtomicU64::new(0),
        }
    }

    /// All 64 bits of the counter at a true time.
    pub fn ticks(&self, ns: u64) -> u64 {
        let elapsed = i128::from(ns) - i128::from(self.origin_ns);
        let ticks = (elapsed * self.millihertz).div_euclid(1000 * BILLION);
        self.origin_ticks.wrapping_add(ticks as u64)
    }

    pub fn global_ticks(&self, ns: u64) -> u64 {
        low_bits(self.ticks(ns), self.settings.global_bits)
    }

    /// What an event holds for work between two readings of the full counter.
    pub fn timestamps(&self, start: u64, end: u64) -> ze_kernel_timestamp_result_t {
        let cut = |start, end| ze_kernel_timestamp_data_t {
            kernelStart: low_bits(start, self.settings.kernel_bits),
            kernelEnd: low_bits(end, self.settings.kernel_bits),
        };
        let paused = end.saturating_sub(start) * self.settings.context_pause_percent / 100;
        let offset = self.settings.context_offset;
        ze_kernel_timestamp_result_t {
            global: cut(start, end),
            context: cut(
                start.wrapping_add(offset),
                (end - paused).wrapping_add(offset),
            ),
        }
    }

    /// Reads the host's and the device's clock, as slowly as the settings ask.
    pub fn query(&self) -> (u64, u64) {
        let settings = &self.settings;
        precise_sleep(settings.query / 2);
        let mut host = now();
        let device = self.global_ticks(host);
        let number = self.queries.fetch_add(1, Relaxed) + 1;
        if !settings.stall.is_zero() && number.is_multiple_of(settings.stall_every) {
            // A thread that is descheduled between the two readings gives a skewed pair.
            precise_sleep(settings.stall);
            host = now();
        }
        precise_sleep(settings.query / 2);
        (host.wrapping_add_signed(settings.host_offset_ns), device)
    }
}

fn low_bits(value: u64, bits: u32) -> u64 {
    value & (u64::MAX >> (64 - bits))
}

/// Lets at least `time` pass. It sleeps, but spins for the last moment, which a sleep would
/// overshoot.
pub fn precise_sleep(time: Duration) {
    const SPIN_NS: u64 = 50_000;
    if time.is_zero() {
        return;
    }
    let end = now().saturating_add(time.as_nanos() as u64);
    loop {
        match end.saturating_sub(now()) {
            0 => return,
            1..=SPIN_NS => std::hint::spin_loop(),
            left => std::thread::sleep(Duration::from_nanos(left - SPIN_NS)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::Settings;

    const SECOND: u64 = 1_000_000_000;

    fn clock(variables: &[(&str, &str)]) -> Clock {
        Clock::new(&Settings::of(variables).unwrap().clock, 0, SECOND)
    }

    #[test]
    fn a_tick_is_80_ns() {
        let clock = clock(&[]);
        assert_eq!(
            [79, 80, SECOND].map(|ns| clock.ticks(ns)),
            [0, 1, 12_500_000]
        );
    }

    #[test]
    fn drift_adds_up_over_an_hour() {
        for (ppm, ticks) in [("100", 45_004_500_000), ("-100", 44_995_500_000)] {
            assert_eq!(
                clock(&[("ZESCORE_SOFT_DRIFT_PPM", ppm)]).ticks(3600 * SECOND),
                ticks
            );
        }
    }

    #[test]
    fn event_timestamps_wrap_before_the_global_counter() {
        let clock = clock(&[("ZESCORE_SOFT_START_TICKS", "4294967295")]);
        let global = clock
            .timestamps(clock.ticks(SECOND), clock.ticks(SECOND + 160))
            .global;
        assert_eq!(
            (global.kernelStart, global.kernelEnd),
            (u64::from(u32::MAX), 1)
        );
        assert_eq!(clock.global_ticks(SECOND + 160), (1 << 32) + 1);
    }

    #[test]
    fn all_64_bits_can_be_valid() {
        let clock = clock(&[("ZESCORE_SOFT_KERNEL_BITS", "64")]);
        assert_eq!(clock.timestamps(u64::MAX, 3).global.kernelStart, u64::MAX);
    }

    #[test]
    fn the_context_clock_has_its_own_origin_and_pauses() {
        let clock = clock(&[
            ("ZESCORE_SOFT_CONTEXT_OFFSET_TICKS", "5000"),
            ("ZESCORE_SOFT_CONTEXT_PAUSE_PERCENT", "25"),
        ]);
        let context = clock.timestamps(100, 500).context;
        assert_eq!((context.kernelStart, context.kernelEnd), (5100, 5400));
    }
}
