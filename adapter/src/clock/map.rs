//! Maps a device's wrapping, drifting counter onto host time.
//!
//! The map is a line through samples of both clocks, bent at each one. A counter value names one
//! moment in every wrap period; what the host knows of an operation picks the period.

use std::ops::RangeInclusive;

use super::Timestamp;

/// A reading of a device's counter. Only the [`TickCounter`]'s valid bits count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DeviceTicks(pub u64);

/// The rate and the width of the counter that a device's timestamps come from.
#[derive(Clone, Copy, Debug)]
pub struct TickCounter {
    pub ticks_per_second: f64,
    pub valid_bits: u32,
}

/// What the host knows of when an operation ran.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    /// The operation did not start before this time.
    pub submitted: Timestamp,
    /// The operation had ended by this time, and did so less than 7/8 of a wrap period earlier.
    pub seen: Timestamp,
    /// The operation's waits for events ended at about this time, unless that is before `submitted`.
    pub released: Timestamp,
}

impl Bounds {
    /// The bounds of an operation that had no events to wait for.
    pub fn new(submitted: Timestamp, seen: Timestamp) -> Self {
        Self {
            submitted,
            seen,
            released: submitted,
        }
    }
}

/// When the latest of a queue's earlier operations ended.
#[derive(Clone, Copy, Debug)]
pub(crate) enum PreviousEnd {
    /// The queue's next operation had to wait for that end.
    InOrder(Timestamp),
    /// The queue's next operation may have waited for that end, or may have started before it.
    OutOfOrder(Timestamp),
}

/// An operation's times on the host's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Placement {
    /// This is `None` if nothing tells in which wrap period the operation started.
    pub start: Option<Timestamp>,
    pub end: Timestamp,
    /// A time was impossible, and was moved to the nearest possible one.
    pub adjusted: bool,
}

/// A point of the map. `device` does not wrap.
#[derive(Clone, Copy, Debug)]
struct MapPoint {
    host: i128,
    device: i128,
    /// Whether the point is a sample, and does not only pin down an extrapolation that was used.
    sampled: bool,
    /// The slope of the line from the point before.
    slope: Slope,
}

/// Host ticks for each device tick, and the reverse. Dividing takes as long as all else together.
#[derive(Clone, Copy, Debug)]
struct Slope {
    to_host: f64,
    to_device: f64,
}

impl Slope {
    fn of(to_host: f64) -> Self {
        let to_device = to_host.recip();
        Self { to_host, to_device }
    }
}

#[derive(Debug)]
pub(crate) struct ClockMap {
    period: i128,
    device_hz: f64,
    /// The slope that the map has had lately.
    rate: Slope,
    /// The most that two readings which should agree are taken to be apart: 100 µs, or less on
    /// a counter that wraps within seconds.
    tolerance: i128,
    /// The points of the map, which rise strictly on both clocks.
    points: Vec<MapPoint>,
}

impl ClockMap {
    /// With more points than this, the older half is thinned out.
    const MAX_POINTS: usize = 1024;
    /// The least and the ideal number of seconds between the two samples that give the rate.
    const RATE_BASELINE: (f64, f64) = (0.000_5, 0.5);
    /// An operation starts within so many seconds of becoming ready, unless something unknown holds it.
    const LONGEST_DELAY: f64 = 1.0;

    pub fn new(counter: TickCounter, host_ticks_per_second: f64) -> Self {
        let period: i128 = 1 << counter.valid_bits.clamp(8, 64);
        Self {
            period,
            tolerance: (period >> 14)
                .min((counter.ticks_per_second * 1e-4) as i128)
                .max(2),
            device_hz: counter.ticks_per_second,
            rate: Slope::of(host_ticks_per_second / counter.ticks_per_second),
            points: Vec::new(),
        }
    }

    pub fn period_seconds(&self) -> f64 {
        self.period as f64 / self.device_hz
    }

    /// Adds a reading of both clocks. One that does not move both forward is ignored.
    pub fn sample(&mut self, host: Timestamp, device: DeviceTicks) -> bool {
        let (host, raw) = (i128::from(host.0), i128::from(device.0));
        let device = match self.points.last() {
            None => raw,
            Some(last) => {
                let device = self.latest_up_to(self.to_device(host) + self.period / 2, raw);
                if host <= last.host || device <= last.device {
                    return false;
                }
                device
            }
        };
        let baseline = |point: &MapPoint| (device - point.device) as f64 / self.device_hz;
        let mut samples = self.points.iter().filter(|point| point.sampled);
        let oldest = samples.clone().next();
        let base = samples.rfind(|point| baseline(point) >= Self::RATE_BASELINE.1);
        if let Some(base) = base.or(oldest)
            && baseline(base) >= Self::RATE_BASELINE.0
        {
            self.rate = Slope::of((host - base.host) as f64 / (device - base.device) as f64);
        }
        self.push(host, device, true);
        true
    }

    /// Makes the map final up to `host`. Later samples then cannot shift one operation against
    /// its neighbour, which would make them seem to overlap.
    pub fn pin(&mut self, host: Timestamp) {
        let Some(&last) = self.points.last() else {
            return;
        };
        let device = self.to_device(host.0.into());
        let host = self.to_host(device);
        if device > last.device && host > last.host {
            self.push(host, device, false);
        }
    }

    fn push(&mut self, host: i128, device: i128, sampled: bool) {
        let mut first_changed = self.points.len();
        if self.points.len() >= Self::MAX_POINTS {
            let mut index = 0..;
            let keep = |index: usize| index >= Self::MAX_POINTS / 2 || index.is_multiple_of(2);
            self.points.retain(|_| index.next().is_none_or(keep));
            first_changed = 1;
        }
        let slope = self.rate;
        self.points.push(MapPoint {
            host,
            device,
            sampled,
            slope,
        });
        for index in first_changed.max(1)..self.points.len() {
            let (from, to) = (self.points[index - 1], &mut self.points[index]);
            to.slope = Slope::of((to.host - from.host) as f64 / (to.device - from.device) as f64);
        }
    }

    /// Puts an operation on the host's time axis. Gives `None` before the first sample.
    pub fn place(
        &self,
        (start, end): (DeviceTicks, DeviceTicks),
        bounds: Bounds,
        previous_end: PreviousEnd,
    ) -> Option<Placement> {
        self.points.first()?;
        let device = |time: Timestamp| self.to_device(time.0.into());
        let (submitted, seen) = (device(bounds.submitted), device(bounds.seen));
        let end = self.latest_up_to(seen + self.period / 8, end.0.into());
        let start = self.latest_up_to(end, start.0.into());

        // A start after the end looks like one that is almost a period before it.
        let reversed = start + self.period;
        let is_within_tolerance = reversed - end <= self.tolerance;
        let fits_better = start < submitted && reversed - seen < submitted - start;
        let start = if is_within_tolerance || fits_better {
            Some(reversed)
        } else if start - submitted < self.period / 2 {
            // A period earlier it had not even been submitted.
            Some(start)
        } else {
            let (PreviousEnd::InOrder(previous) | PreviousEnd::OutOfOrder(previous)) = previous_end;
            let earliest = match previous_end {
                PreviousEnd::InOrder(_) => device(previous).max(submitted),
                PreviousEnd::OutOfOrder(_) => submitted,
            };
            let ready = device(previous.max(bounds.released)).max(submitted);
            self.choose_start(earliest..=start, ready)
        };

        let exact = (self.to_host(start.unwrap_or(end)), self.to_host(end));
        let latest = i128::from(bounds.seen.max(bounds.submitted).0);
        let begin = exact.0.clamp(bounds.submitted.0.into(), latest);
        let end = exact.1.clamp(begin, latest);
        Some(Placement {
            start: start.map(|_| Timestamp(begin as u64)),
            end: Timestamp(end as u64),
            adjusted: (begin, end) != exact,
        })
    }

    /// When the counter read `raw`, less than 7/8 of a period before `seen`.
    pub fn time_of(&self, raw: DeviceTicks, seen: Timestamp) -> Option<Timestamp> {
        self.points.first()?;
        let limit = self.to_device(seen.0.into()) + self.period / 8;
        let time = self.to_host(self.latest_up_to(limit, raw.0.into()));
        Some(Timestamp(time.clamp(0, seen.0.into()) as u64))
    }

    /// Tells an operation that ran for more than a period from one that waited as long.
    ///
    /// It started at the end of the `possible` range, or whole periods before. If several of those
    /// moments are possible, only one at which it had just become `ready` counts.
    fn choose_start(&self, possible: RangeInclusive<i128>, ready: i128) -> Option<i128> {
        let (earliest, latest) = possible.into_inner();
        if latest - self.period < earliest - self.tolerance {
            return Some(latest);
        }
        let nearest = self
            .latest_up_to(ready + self.period / 2, latest)
            .min(latest);
        let nearest =
            nearest.max(self.latest_up_to(earliest - self.tolerance + self.period - 1, latest));
        let delay = (nearest - ready).abs() as f64 / self.device_hz;
        (delay <= Self::LONGEST_DELAY).then_some(nearest)
    }

    /// The last moment up to `limit` at which the counter read `raw`.
    fn latest_up_to(&self, limit: i128, raw: i128) -> i128 {
        limit - ((limit - raw) & (self.period - 1))
    }

    fn to_host(&self, device: i128) -> i128 {
        let (point, rate) = self.segment(|point| point.device <= device);
        point.host + scale(device - point.device, rate.to_host)
    }

    fn to_device(&self, host: i128) -> i128 {
        let (point, rate) = self.segment(|point| point.host <= host);
        point.device + scale(host - point.host, rate.to_device)
    }

    /// A point and the slope of the line that leads to the first point that has not `passed`.
    #[inline]
    fn segment(&self, passed: impl Fn(&MapPoint) -> bool) -> (&MapPoint, Slope) {
        // Nearly all times are recent.
        let (older, recent) = self.points.split_at(self.points.len().saturating_sub(4));
        let next = match recent.iter().rposition(&passed) {
            Some(index) => older.len() + index + 1,
            None => older.partition_point(passed),
        };
        let to = self.points.get(next).filter(|_| next > 0);
        (
            &self.points[next.saturating_sub(1)],
            to.map_or(self.rate, |to| to.slope),
        )
    }
}

fn scale(ticks: i128, factor: f64) -> i128 {
    // Converting through 64 bits is several times faster, and no real distance is longer.
    let ticks = ticks.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
    ((ticks as f64 * factor) as i64).into()
}

#[cfg(test)]
mod tests;
