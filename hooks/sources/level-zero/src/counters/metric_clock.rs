//! From the nanoseconds of the metric clock, which stamps samples, to the host's time.
//!
//! The driver is to pair that clock with the host's, in ticks. Intel's long-term driver gives
//! nanoseconds instead, and reads them later than the host's clock. But on Intel's GPUs the metric
//! clock is the device's timer at a multiple of its rate, so there the timer serves.

use std::time::Duration;

use level_zero_sys::*;
use zescore_adapter::clock::{DeviceClock, DeviceTicks, HostClock, TickCounter, Timestamp};
use zescore_level_zero_metrics::MetricApi;

use super::ActiveGroups;
use crate::driver;

pub(super) struct MetricClock {
    pub clock: DeviceClock,
    ticks_per_second: u128,
}

impl MetricClock {
    /// Finds the clock of a group's samples, or gives `None` if the device has none.
    pub fn of(
        active_groups: &ActiveGroups,
        group: zet_metric_group_handle_t,
        host: HostClock,
    ) -> Option<Self> {
        let (api, device) = (
            active_groups.api(),
            active_groups.device_context.device.handle,
        );
        let own = metric_counter(api, group);
        let query = move || {
            let pair = match own {
                Some(_) => api.timestamps(group).ok(),
                None => driver::global_timestamps(device).ok(),
            };
            pair.map(|(host, ticks)| (host, DeviceTicks(ticks)))
        };
        let mut counter = own.unwrap_or(active_groups.device_context.device.counter);
        // On a Max GPU the stamps wrap twice as often as the timer. Taking a clock to wrap sooner
        // than it does is harmless.
        counter.valid_bits -= 1;
        let has_rate = counter.ticks_per_second.is_finite();
        let clock = has_rate.then(|| DeviceClock::new(host, counter, Box::new(query)));
        Some(Self {
            clock: clock.filter(DeviceClock::works)?,
            ticks_per_second: counter.ticks_per_second.round() as u128,
        })
    }

    /// Converts a stamp to host time. It must be from less than a wrap before `seen`.
    pub fn time_of(&self, stamp: u64, seen: Timestamp) -> Option<Timestamp> {
        let ticks = (u128::from(stamp) * self.ticks_per_second).div_ceil(1_000_000_000);
        self.clock.time_of(DeviceTicks(ticks as u64), seen)
    }
}

/// The metric clock, if the driver's readings of it advance at about the rate that it states.
fn metric_counter(api: &MetricApi, group: zet_metric_group_handle_t) -> Option<TickCounter> {
    let stated = api.resolution(group).ok()?;
    let (hertz, bits) = (
        stated.timerResolution as f64,
        stated.timestampValidBits.min(64),
    );
    let mask = u64::MAX.checked_shr(64 - bits as u32)?;
    let speed = || {
        let first = api.timestamps(group).ok()?;
        std::thread::sleep(Duration::from_millis(1));
        let second = api.timestamps(group).ok()?;
        let seconds = second.0.wrapping_sub(first.0) as f64 / 1e9;
        Some((second.1.wrapping_sub(first.1) & mask) as f64 / seconds / hertz)
    };
    // An interrupted reading may be off, but a wrong rate is off by a factor of 2 or more.
    let is_true = (0..4).any(|_| speed().is_some_and(|speed| (0.8..1.25).contains(&speed)));
    is_true.then_some(TickCounter {
        ticks_per_second: hertz,
        valid_bits: bits as u32,
    })
}
