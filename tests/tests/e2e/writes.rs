//! How often a process writes to the experiment's file system, and what it keeps meanwhile.

use std::fs;
use std::time::{Duration, Instant};

use zescore_tests::report::Report;
use zescore_tests::ze::Gpu;
use zescore_tests::{Launch, MS, Program, check_each, program};

use crate::support::sleep;

/// The calls of `write` and its kin that this process has made.
fn writes() -> u64 {
    let counts = fs::read_to_string("/proc/self/io").unwrap();
    let count = counts.lines().find_map(|it| it.strip_prefix("syscw: "));
    count.unwrap().parse().unwrap()
}

fn with_and_without_a_trace(program: Program) -> [(&'static str, Program); 2] {
    [
        ("trace", program.clone()),
        ("profile", program.profile_only()),
    ]
}

#[test]
fn a_busy_process_writes_twice_a_second() {
    let program = program!(|| {
        let gpu = Gpu::open();
        // The journal's first checkpoints make room for the later ones.
        sleep(700 * MS);
        let (began, before) = (Instant::now(), writes());
        while began.elapsed() < Duration::from_secs(3) {
            gpu.properties();
            sleep(MS);
        }
        let made = writes() - before;
        let most = 2 * began.elapsed().as_secs() + 2;
        assert!((1..=most).contains(&made), "{made} writes");
    });
    check_each(with_and_without_a_trace(program), |_, program| {
        for launch in [Launch::Launcher, Launch::Preload] {
            program.run(launch).assert_success();
        }
    });
}

#[test]
fn calls_that_were_never_written_survive_a_kill_while_the_launcher_lives() {
    let program = program!(|| {
        let gpu = Gpu::open();
        // This tries until calls have been made and have aged between two writes.
        for calls in 1.. {
            let before = writes();
            gpu.device_memory(64);
            sleep(350 * MS);
            if writes() == before {
                println!("{calls}");
                // SAFETY: the call has no preconditions.
                unsafe { libc::raise(libc::SIGKILL) };
            }
        }
    });
    check_each(with_and_without_a_trace(program), |_, program| {
        // A busy machine may keep the flusher from running in that time, but not again and again.
        let has_all_calls = |_| {
            let outcome = program.run(Launch::Launcher);
            let report = Report::read(&outcome.directory());
            let calls = report.calls.iter().find(|it| it.name == "zeMemAllocDevice");
            calls.is_some_and(|it| outcome.stdout.lines().last() == Some(&it.count.to_string()))
        };
        assert!((0..3).any(has_all_calls));
    });
}
