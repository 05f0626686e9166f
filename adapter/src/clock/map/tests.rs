use proptest::prelude::*;

use super::*;

const SECOND: u64 = 1_000_000_000;
const MILLI: u64 = 1_000_000;
/// The host's clock at the start of each test, in nanoseconds.
const EPOCH: u64 = 9_000 * SECOND;

/// A device whose true times are known, with the map that follows it.
struct SimulatedDevice {
    hz: f64,
    origin: u64,
    mask: u64,
    map: ClockMap,
}

impl SimulatedDevice {
    fn new(ticks_per_second: f64, valid_bits: u32, ppm: f64, origin: u64) -> Self {
        let counter = TickCounter {
            ticks_per_second,
            valid_bits,
        };
        Self {
            hz: ticks_per_second * (1.0 + ppm * 1e-6),
            origin,
            mask: u64::MAX >> (64 - valid_bits),
            map: ClockMap::new(counter, 1e9),
        }
    }

    fn max_gpu() -> Self {
        Self::new(12.5e6, 32, 0.0, 0)
    }

    fn counter(&self, nanos: u64) -> DeviceTicks {
        let ticks = (nanos as f64 * 1e-9 * self.hz) as u64;
        DeviceTicks(self.origin.wrapping_add(ticks) & self.mask)
    }

    fn sample(&mut self, nanos: u64) {
        self.map.sample(at(nanos), self.counter(nanos));
    }

    /// Samples as a measurement does while work is in flight.
    fn sample_through(&mut self, from: u64, to: u64) {
        for nanos in (from..to + 40 * MILLI).step_by(20 * MILLI as usize) {
            self.sample(nanos);
        }
    }

    /// Places work that truly ran from `start` to `end`, and was seen 10 ms later. Its waits were
    /// found to be over at `released`.
    fn place(
        &self,
        submitted: u64,
        previous_end: u64,
        start: u64,
        end: u64,
        released: u64,
    ) -> Placement {
        let bounds = Bounds {
            submitted: at(submitted),
            seen: at(end.max(start) + 10 * MILLI),
            released: at(released),
        };
        let ticks = (self.counter(start), self.counter(end));
        self.map
            .place(ticks, bounds, PreviousEnd::InOrder(at(previous_end)))
            .unwrap()
    }
}

fn at(nanos: u64) -> Timestamp {
    Timestamp(EPOCH + nanos)
}

#[track_caller]
fn assert_true_times(placed: Placement, start: u64, end: u64) {
    let errors =
        [(placed.start.unwrap(), start), (placed.end, end)].map(|(p, t)| p.0.abs_diff(at(t).0));
    assert!(errors.iter().all(|&e| e <= 250), "off by {errors:?} ns");
    assert!(!placed.adjusted);
}

#[test]
fn nothing_is_placed_without_a_sample() {
    let bounds = Bounds::new(at(0), at(1));
    let placed = SimulatedDevice::max_gpu().map.place(
        Default::default(),
        bounds,
        PreviousEnd::OutOfOrder(at(0)),
    );
    assert_eq!(placed, None);
}

#[test]
fn a_kernel_of_400_seconds_keeps_its_length() {
    let mut device = SimulatedDevice::new(12.5e6, 32, 100.0, u64::from(u32::MAX) - 5);
    device.sample_through(0, 401 * SECOND);
    let end = 400 * SECOND;
    for (released, start) in [(0, MILLI), (30 * SECOND + 20 * MILLI, 30 * SECOND)] {
        assert_true_times(device.place(0, 0, start, end, released), start, end);
    }
}

#[test]
fn a_kernel_that_waited_400_seconds_stays_short() {
    let mut device = SimulatedDevice::max_gpu();
    device.sample_through(0, 401 * SECOND);
    // The second start is exactly one period after the launch.
    for start in [400 * SECOND, 80 << 32] {
        let end = start + MILLI;
        assert_true_times(device.place(0, 0, start, end, end), start, end);
    }
}

#[test]
fn a_start_that_nothing_explains_is_not_guessed() {
    let mut device = SimulatedDevice::max_gpu();
    device.sample_through(0, 401 * SECOND);
    let end = 400 * SECOND;
    for start in [30 * SECOND, end - MILLI] {
        let placed = device.place(0, 0, start, end, 0);
        assert_eq!(placed.start, None);
        assert!(placed.end.0.abs_diff(at(end).0) <= 80);
    }
    let start = 30 * SECOND;
    assert_true_times(
        device.place(0, 0, start, 340 * SECOND, 0),
        start,
        340 * SECOND,
    );
}

#[test]
fn out_of_order_a_start_right_after_other_work_is_not_stretched() {
    let mut device = SimulatedDevice::max_gpu();
    device.sample_through(0, 401 * SECOND);
    // Exactly one period after its launch, where a kernel that ran all that time would start.
    let (start, end) = (80 << 32, 400 * SECOND);
    let bounds = Bounds::new(at(0), at(end + MILLI));
    let ticks = (device.counter(start), device.counter(end));
    let place = |previous_end| {
        device
            .map
            .place(ticks, bounds, PreviousEnd::OutOfOrder(at(previous_end)))
            .unwrap()
    };
    assert_true_times(place(start - 2_000), start, end);
    assert_true_times(place(MILLI), 0, end);
    assert_eq!(place(100 * SECOND).start, None);
}

#[test]
fn wraps_during_a_long_idle_time_are_counted() {
    for ppm in [-100.0, 100.0] {
        let mut device = SimulatedDevice::new(12.5e6, 32, ppm, 7);
        let later = 86_400 * SECOND;
        device.sample(0);
        device.sample(later + 20 * MILLI);
        let (start, end) = (later + MILLI, later + 2 * MILLI);
        assert_true_times(device.place(later, 0, start, end, 0), start, end);
    }
}

#[test]
fn a_backlog_of_an_hour_stays_in_place_under_drift() {
    for ppm in [-100.0, 100.0] {
        let mut device = SimulatedDevice::new(12.5e6, 32, ppm, 0);
        for step in 0..360 {
            let (previous_end, end) = (step * 10 * SECOND, (step + 1) * 10 * SECOND);
            device.sample_through(previous_end, end);
            let start = previous_end + 2_000;
            assert_true_times(device.place(0, previous_end, start, end, 0), start, end);
        }
        assert!(device.map.points.len() <= ClockMap::MAX_POINTS);
    }
}

#[test]
fn a_wrap_between_two_commands_keeps_their_gap_to_one_tick() {
    let mut device = SimulatedDevice::new(12.5e6, 32, 0.0, (1 << 32) - 12_500 * 5);
    device.sample_through(0, 20 * MILLI);
    let first = device.place(0, 0, MILLI, 4 * MILLI, 0);
    let second = device.place(0, 4 * MILLI, 6 * MILLI, 7 * MILLI, 0);
    assert!(second.start.unwrap().since(first.end).abs_diff(2 * MILLI) <= 80);
}

#[test]
fn an_end_before_the_start_is_clamped() {
    for bits in [32, 64] {
        let mut device = SimulatedDevice::new(12.5e6, bits, 0.0, 0);
        device.sample_through(0, SECOND);
        for end in [50 * MILLI - 80, 20 * MILLI] {
            let placed = device.place(MILLI, 0, 50 * MILLI, end, 0);
            assert!(placed.adjusted);
            assert_eq!(placed.start, Some(placed.end));
            assert!(placed.end.0.abs_diff(at(50 * MILLI).0) <= 80);
        }
    }
}

#[test]
fn a_start_before_the_launch_is_clamped_and_not_taken_for_a_wrap() {
    let mut device = SimulatedDevice::max_gpu();
    device.sample_through(0, SECOND);
    let placed = device.place(5 * MILLI, 0, 5 * MILLI - 400, 6 * MILLI, 0);
    assert_eq!((placed.start, placed.adjusted), (Some(at(5 * MILLI)), true));
    assert!(placed.end.0.abs_diff(at(6 * MILLI).0) <= 80);
}

#[test]
fn what_was_pinned_does_not_move() {
    let mut device = SimulatedDevice::new(12.5e6, 32, 100.0, 0);
    device.sample(0);
    device.map.pin(at(15 * MILLI));
    let before = device.place(0, 0, MILLI, 2 * MILLI, 0);
    device.sample(30 * MILLI);
    assert_eq!(device.place(0, 0, MILLI, 2 * MILLI, 0), before);
}

proptest! {
    #![proptest_config(zescore_seeded::config(256))]

    #[test]
    fn any_counter_gives_true_times(
        hz in prop::sample::select(vec![12.5e6, 19.2e6, 38.4e6, 1e9]),
        bits in prop::sample::select(vec![32, 36, 64]),
        ppm in -100.0..100.0,
        origin: u64,
        submitted in 0..20 * SECOND,
        delay in 1_000..MILLI,
        length in 0..10 * SECOND,
    ) {
        let mut device = SimulatedDevice::new(hz, bits, ppm, origin);
        let (start, end) = (submitted + delay, submitted + delay + length);
        device.sample(0);
        device.sample_through(submitted + MILLI, end);
        assert_true_times(device.place(submitted, 0, start, end, 0), start, end);
    }

    #[test]
    fn rubbish_stays_within_what_the_host_saw(start: u64, end: u64, bits in 8..=64u32) {
        let mut device = SimulatedDevice::new(12.5e6, bits, 0.0, 0);
        device.sample_through(0, SECOND);
        let bounds = Bounds::new(at(MILLI), at(9 * MILLI));
        let ticks = (DeviceTicks(start), DeviceTicks(end));
        let placed = device.map.place(ticks, bounds, PreviousEnd::OutOfOrder(at(0))).unwrap();
        prop_assert!([at(MILLI), placed.start.unwrap_or(placed.end), placed.end, at(9 * MILLI)].is_sorted());
    }
}
