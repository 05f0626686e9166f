//! Keeps a device's [`ClockMap`] supplied with good samples, at a cost that depends on time
//! alone and not on the number of operations.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use super::map::ClockMap;
use super::{DeviceTicks, HostClock, TickCounter, Timestamp, monotonic_nanos};

/// Asks a driver for one moment on its host clock, in nanoseconds, and on the device's counter.
pub type ClockQuery = Box<dyn Fn() -> Option<(u64, DeviceTicks)> + Send + Sync>;

/// The clock of one device, which its queues share.
pub struct DeviceClock {
    host: HostClock,
    query: ClockQuery,
    period: Duration,
    works: AtomicBool,
    state: Mutex<ClockState>,
}

struct ClockState {
    map: ClockMap,
    offset: Offset,
    /// The time that a query takes when nothing disturbs it, in nanoseconds.
    usual_latency: u64,
    first_attempt: Timestamp,
    last_attempt: Timestamp,
    /// The last sample's time.
    known_until: Timestamp,
}

/// What a driver has answered, and `CLOCK_MONOTONIC_RAW` on both sides of the query.
#[derive(Clone, Copy)]
struct QueryResult {
    before: u64,
    host: u64,
    device: DeviceTicks,
    after: u64,
}

impl QueryResult {
    fn latency(&self) -> u64 {
        self.after.saturating_sub(self.before)
    }
}

/// How the driver has answered the queries of one burst.
#[derive(PartialEq)]
enum Burst {
    Fast,
    Slow,
    Unanswered,
}

impl DeviceClock {
    /// The number of queries in a row, of which the fastest is the sample.
    const BURST: usize = 3;
    /// A slow burst is repeated at once, since work may be placed next. Without a sample its times
    /// would be extrapolated, and off by the device's drift since the last one.
    const MOST_BURSTS: usize = 3;
    /// Samples are as far apart as the map is old, within these limits.
    const INTERVAL: (Duration, Duration) = (Duration::from_millis(1), Duration::from_millis(20));
    const IDLE_INTERVAL: Duration = Duration::from_secs(1);

    /// Makes the clock, and takes its first sample.
    pub fn new(host: HostClock, counter: TickCounter, query: ClockQuery) -> Self {
        let map = ClockMap::new(counter, host.ticks(Duration::from_secs(1)) as f64);
        let clock = Self {
            host,
            query,
            period: Duration::try_from_secs_f64(map.period_seconds()).unwrap_or(Duration::MAX),
            works: AtomicBool::new(false),
            state: Mutex::new(ClockState {
                map,
                offset: Offset::UNKNOWN,
                usual_latency: u64::MAX,
                first_attempt: host.now(),
                last_attempt: Timestamp(0),
                known_until: Timestamp(0),
            }),
        };
        clock.sample();
        clock
    }

    /// How long the counter takes to wrap.
    pub fn period(&self) -> Duration {
        self.period
    }

    /// Whether the driver has ever answered a query.
    pub fn works(&self) -> bool {
        self.works.load(Relaxed)
    }

    /// Takes a sample unless there is a recent one.
    pub fn sample_if_due(&self) {
        self.sample_every(Self::INTERVAL.1);
    }

    /// Takes just enough samples to follow the counter while the device has no work.
    pub fn sample_while_idle(&self) {
        self.sample_every(Self::IDLE_INTERVAL);
    }

    fn sample_every(&self, longest: Duration) {
        let due = {
            let state = self.state.lock();
            let (now, shortest) = (self.host.now(), self.host.ticks(Self::INTERVAL.0));
            let age = state.known_until.since(state.first_attempt);
            let interval = age.clamp(shortest, self.host.ticks(longest));
            // After a sample that was dropped, the next attempt comes soon.
            now.since(state.known_until) >= interval && now.since(state.last_attempt) >= shortest
        };
        if due {
            self.sample();
        }
    }

    /// Takes a sample now, unless the driver is slow to answer in several bursts.
    pub fn sample(&self) {
        for _ in 0..Self::MOST_BURSTS {
            if self.try_burst() != Burst::Slow {
                break;
            }
        }
    }

    fn try_burst(&self) -> Burst {
        let results = [(); Self::BURST].map(|()| self.query_once());
        let anchor = self.host.timer.anchor();

        let mut state = self.state.lock();
        state.last_attempt = anchor.ticks;
        for result in results.iter().flatten() {
            state.offset.narrow(result);
        }
        let Some(best) = results
            .into_iter()
            .flatten()
            .min_by_key(QueryResult::latency)
        else {
            return Burst::Unanswered;
        };
        // The driver reads its two clocks one after the other, so a slow query may be skewed by
        // all the time it lost. The limit creeps up in case queries have become slower for good.
        let usual = state.usual_latency.min(best.latency());
        let limit = usual + usual / 4 + 1_000;
        if best.latency() > limit {
            state.usual_latency = limit;
            return Burst::Slow;
        }
        state.usual_latency = usual;
        let nanos = best.host.wrapping_add_signed(state.offset.estimate());
        let time = anchor.ticks_at(nanos, self.host.start.rate_until(anchor));
        if state.map.sample(time, best.device) {
            state.known_until = time;
            self.works.store(true, Relaxed);
        }
        Burst::Fast
    }

    fn query_once(&self) -> Option<QueryResult> {
        let before = monotonic_nanos();
        let (host, device) = (self.query)()?;
        let after = monotonic_nanos();
        // Intel's driver succeeds with two zeros where it has no clock.
        ((host, device.0) != (0, 0)).then_some(QueryResult {
            before,
            host,
            device,
            after,
        })
    }

    /// The host's time when the counter read `ticks`, which was less than 7/8 of a period before
    /// `seen`. It is most exact after a [sample](Self::sample), and `None` before the first.
    pub fn time_of(&self, ticks: DeviceTicks, seen: Timestamp) -> Option<Timestamp> {
        self.state.lock().map.time_of(ticks, seen)
    }

    /// The time up to which the map lies between samples.
    pub(crate) fn known_until(&self) -> Timestamp {
        self.state.lock().known_until
    }

    pub(crate) fn map(&self) -> MappedMutexGuard<'_, ClockMap> {
        MutexGuard::map(self.state.lock(), |state| &mut state.map)
    }

    /// Gives the map, after making it final up to `time`.
    pub(crate) fn map_until(&self, time: Timestamp) -> MappedMutexGuard<'_, ClockMap> {
        let mut map = self.map();
        map.pin(time);
        map
    }
}

/// The range in which `CLOCK_MONOTONIC_RAW` minus the driver's host clock must lie.
///
/// The specification does not say which clock a driver reads, so its answers have to tell.
#[derive(Clone, Copy, Debug)]
struct Offset {
    least: i64,
    most: i64,
}

impl Offset {
    const UNKNOWN: Self = Self {
        least: i64::MIN,
        most: i64::MAX,
    };

    fn narrow(&mut self, result: &QueryResult) {
        let least = result.before.wrapping_sub(result.host) as i64;
        let most = result.after.wrapping_sub(result.host) as i64;
        *self = if least > self.most || most < self.least {
            // The two clocks have drifted apart.
            Self { least, most }
        } else {
            Self {
                least: least.max(self.least),
                most: most.min(self.most),
            }
        };
    }

    fn estimate(self) -> i64 {
        let same_clock = (self.least..=self.most).contains(&0);
        if same_clock {
            0
        } else {
            self.least.midpoint(self.most)
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

    use super::super::{Bounds, PreviousEnd, Start, Timer};
    use super::*;

    /// A clock whose device counts nanoseconds of `CLOCK_MONOTONIC_RAW`.
    fn clock(query: impl Fn() -> (u64, u64) + Send + Sync + 'static) -> DeviceClock {
        let counter = TickCounter {
            ticks_per_second: 1e9,
            valid_bits: 64,
        };
        let query = move || Some(query()).map(|(host, device)| (host, DeviceTicks(device)));
        let host = HostClock::new(Timer::ClockGettime, Start::now());
        DeviceClock::new(host, counter, Box::new(query))
    }

    /// How far the map is off at present, in nanoseconds.
    fn error(clock: &DeviceClock) -> Option<u64> {
        let now = monotonic_nanos();
        let bounds = Bounds::new(Timestamp(0), Timestamp(now + 1_000_000_000));
        let ticks = (DeviceTicks(now), DeviceTicks(now));
        let placed =
            clock
                .state
                .lock()
                .map
                .place(ticks, bounds, PreviousEnd::InOrder(Timestamp(0)))?;
        Some(placed.end.0.abs_diff(now))
    }

    #[test]
    fn the_offset_of_a_drivers_host_clock_is_found() {
        let mut offset = Offset::UNKNOWN;
        for (before, after) in [(5_000, 9_000), (5_900, 6_400), (2_000, 6_100)] {
            offset.narrow(&QueryResult {
                before,
                host: 1_000_000,
                device: DeviceTicks(0),
                after,
            });
        }
        assert_eq!(offset.estimate(), 6_000 - 1_000_000);
    }

    #[test]
    fn slow_and_skewed_answers_do_not_shift_the_map() {
        let disturbed = Arc::new(AtomicBool::new(false));
        let clock = clock({
            let disturbed = disturbed.clone();
            move || {
                let device = monotonic_nanos();
                if !disturbed.load(Ordering::Relaxed) {
                    return (device, device);
                }
                std::thread::sleep(Duration::from_millis(5));
                (monotonic_nanos(), device)
            }
        });
        disturbed.store(true, Ordering::Relaxed);
        clock.sample();
        assert_eq!(error(&clock), Some(0));
    }

    #[test]
    fn a_burst_that_was_slow_is_repeated() {
        let slow_queries = Arc::new(AtomicUsize::new(0));
        let clock = clock({
            let slow_queries = slow_queries.clone();
            move || {
                let count_down = |left: usize| left.checked_sub(1);
                if slow_queries
                    .fetch_update(Relaxed, Relaxed, count_down)
                    .is_ok()
                {
                    std::thread::sleep(Duration::from_millis(5));
                }
                let now = monotonic_nanos();
                (now, now)
            }
        });
        let first = clock.known_until();
        slow_queries.store(DeviceClock::BURST, Relaxed);
        clock.sample();
        assert!(clock.known_until() > first);
    }

    #[test]
    fn a_driver_without_a_clock_gives_no_times() {
        assert_eq!(error(&clock(|| (0, 0))), None);
    }
}
