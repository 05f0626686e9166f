//! The card's clock: drift, wraps, and queries that take long.

use zescore_tests::ze::*;
use zescore_tests::{Driver, MS, US, check_each, on_each, program};

use crate::support::{sleep, verify_on_card};

/// Launches kernels for at least half a second.
fn launch_for_a_while() {
    let gpu = Gpu::open();
    let list = gpu.immediate(IN_ORDER);
    let kernel = gpu.kernel("work").lasting(500 * US);
    for _ in 0..100 {
        list.launch(kernel, ());
        sleep(5 * MS);
    }
    list.wait();
}

#[test]
fn times_are_right_across_a_wrap_and_with_drift() {
    let program = program!(launch_for_a_while).card("WRAP_IN_MS", 400);
    verify_on_card([0, 100, -100].map(|ppm| (ppm, program.clone().card("DRIFT_PPM", ppm))));
}

/// A query reads the counter at any moment of its duration, so no pair of readings is better than
/// that, and nor is any time.
#[test]
fn a_slow_clock_query_costs_no_more_accuracy_than_its_latency() {
    let program = program!(launch_for_a_while).card("DRIFT_PPM", 50);
    let latencies = [6, 100].map(|micros| (micros, program.clone().card("CLOCK_QUERY_US", micros)));
    check_each(
        on_each(Driver::INTELS, latencies),
        |(driver, micros), program| {
            let measured = program.verify_within(micros * US + driver.tolerance());
            assert_eq!(measured.trace.kernels().count(), 100);
        },
    );
}
