//! What the tests' programs and checks share.

use std::fmt::Debug;
use std::time::{Duration, Instant};

use zescore_tests::ze::Event;
use zescore_tests::{Driver, Program, check_each, on_each};

/// Intel's drivers give up a blocking query after 5 s, and a call that does not block takes
/// microseconds. This limit is far from both.
const PROMPT: Duration = Duration::from_secs(2);

/// On each of Intel's drivers, each case succeeds bare, and its trace agrees with the log.
#[track_caller]
pub fn verify_on_card<Case: Clone + Debug>(cases: impl IntoIterator<Item = (Case, Program)>) {
    verify_on(Driver::INTELS, cases);
}

/// The same, and also on the soft device as each release that it plays. CI has no LTS driver.
#[track_caller]
pub fn verify_on_each_release<Case: Clone + Debug>(
    cases: impl IntoIterator<Item = (Case, Program)>,
) {
    let cases: Vec<_> = cases.into_iter().collect();
    verify_on_card(cases.clone());
    let played = pairs(["25.18", "25.27", "26.27"], &cases).map(|(release, (case, program))| {
        ((release, case), program.clone().soft("RELEASE", release))
    });
    check_each(played, |_, program| {
        let counts = program.verify().outcome.counts;
        let blocked: Vec<_> = counts.with_prefix("blocked:").into_iter().collect();
        assert!(blocked.is_empty(), "{blocked:?}");
    });
}

#[track_caller]
pub fn verify_on<Case: Clone + Debug>(
    drivers: impl IntoIterator<Item = Driver>,
    cases: impl IntoIterator<Item = (Case, Program)>,
) {
    check_each(on_each(drivers, cases), |_, program| {
        let measured = program.verify();
        assert_ne!(measured.trace.operations().count(), 0, "nothing has run");
    });
}

/// Makes a call that must not wait for the card.
#[track_caller]
pub fn promptly<T>(call: impl FnOnce() -> T) -> T {
    let began = Instant::now();
    let result = call();
    let took = began.elapsed();
    assert!(took < PROMPT, "the call blocked for {took:?}");
    result
}

pub fn sleep(nanoseconds: u64) {
    std::thread::sleep(Duration::from_nanos(nanoseconds));
}

/// The nanoseconds between an event's timestamps. Both devices tick every 80 ns, in 32 bits.
pub fn duration(event: Event) -> u64 {
    let times = event.timestamps().global;
    u64::from(times.kernelEnd.wrapping_sub(times.kernelStart) as u32) * 80
}

/// Every combination of two things.
pub fn pairs<A: Copy, B>(
    first: impl IntoIterator<Item = A>,
    second: impl IntoIterator<Item = B> + Copy,
) -> impl Iterator<Item = (A, B)> {
    let with = move |a| second.into_iter().map(move |b| (a, b));
    first.into_iter().flat_map(with)
}

/// The program on a card whose two tiles share each kernel.
pub fn on_two_tiles(program: Program) -> Program {
    let program = program.card("TILES", 2);
    program.env("ZE_FLAT_DEVICE_HIERARCHY", "COMPOSITE")
}

/// The case twice, each time with its number of tiles.
pub fn on_one_tile_and_two<Case: Clone>(
    (case, program): (Case, Program),
) -> [((Case, u32), Program); 2] {
    [
        ((case.clone(), 1), program.clone()),
        ((case, 2), on_two_tiles(program)),
    ]
}

pub fn on_two_engines(program: Program) -> Program {
    let program = program.card("COMPUTE_ENGINES", 2);
    program.env("ZEX_NUMBER_OF_CCS", "0:2")
}
