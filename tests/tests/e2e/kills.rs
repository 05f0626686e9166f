//! Runs that are killed, and what is recovered of them.

use std::collections::HashSet;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use libc::{SIGABRT, SIGKILL, SIGSEGV, SIGTERM};
use zescore_tests::log::Kind;
use zescore_tests::report::{Report, Unfinished};
use zescore_tests::ze::{EventKind, Gpu, IN_ORDER, OUT_OF_ORDER, after};
use zescore_tests::{Launch, MS, Outcome, Program, US, check_each, program};

use crate::support::{nanoseconds, sleep};

const SECOND: u64 = 1_000 * MS;

fn now() -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is valid for writing.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_RAW, &mut time) };
    time.tv_sec as u64 * SECOND + time.tv_nsec as u64
}

#[derive(Clone, Copy, Debug)]
struct Kill {
    signal: i32,
    launch: Launch,
    traced: bool,
    after: Duration,
}

impl Kill {
    fn draw(seed: u64) -> Self {
        let mut dice = fastrand::Rng::with_seed(seed);
        Self {
            signal: [SIGKILL, SIGKILL, SIGSEGV, SIGABRT, SIGTERM][dice.usize(..5)],
            launch: [Launch::Launcher, Launch::Preload][usize::from(dice.u8(..4) == 0)],
            traced: dice.u8(..4) > 0,
            // Start-up has the most ways to be interrupted.
            after: Duration::from_micros(match dice.u8(..4) {
                0 => dice.u64(..60_000),
                _ => dice.u64(..1_800_000),
            }),
        }
    }

    fn check(self, program: Program) {
        let program = if self.traced {
            program
        } else {
            program.profile_only()
        };
        let mut running = program.start(self.launch);
        std::thread::sleep(self.after);
        let deadline = now() - SECOND;
        running.signal(self.signal);
        // Rust's start-up code swallows the first such signal, in the launcher and in the program.
        while self.signal == SIGSEGV && !running.has_ended() {
            running.signal(SIGSEGV);
            sleep(50 * MS);
        }
        let outcome = running.wait();
        assert_eq!(
            outcome.status.signal(),
            Some(self.signal),
            "{}",
            outcome.stderr
        );

        let kernels = outcome
            .log
            .iter()
            .filter(|entry| entry.kind == Kind::Kernel);
        let due: Vec<_> = kernels
            .filter(|kernel| kernel.end < deadline)
            .cloned()
            .collect();
        // The kill may come while the directory is still being marked.
        let has_journal = |outcome: &Outcome| {
            let mut entries = outcome.directory().read_dir().into_iter().flatten();
            entries.any(|it| {
                it.unwrap()
                    .file_name()
                    .to_string_lossy()
                    .starts_with("journal-")
            })
        };
        if !has_journal(&outcome) {
            return assert_eq!(due.len(), 0);
        }
        // A launcher that survives does this by itself.
        if self.signal == SIGKILL || self.launch == Launch::Preload || due.is_empty() {
            outcome.finalize();
        }
        assert!(outcome.directory().join("summary.json").exists());
        let report = Report::read(&outcome.directory());
        let count = |name: &str| {
            report
                .calls
                .iter()
                .find(|call| call.name == name)
                .map_or(0, |call| call.count)
        };
        assert!(report.operations.recorded >= due.len() as u64);
        assert!(count("zeCommandListAppendLaunchKernel") >= due.len() as u64);
        if report.calls.is_empty() {
            return;
        }
        assert!(!report.complete && outcome.directory().join("profile.cubex").exists());
        if self.traced {
            let measured = outcome.results();
            measured.assert_nothing_is_made_up(US);
            let ends: HashSet<_> = measured.trace.kernels().map(|k| k.end / MS).collect();
            let is_there = |end: u64| {
                [end - US, end + US]
                    .iter()
                    .any(|t| ends.contains(&(t / MS)))
            };
            assert!(due.iter().all(|kernel| is_there(kernel.end)));
        }
    }
}

#[test]
fn two_hundred_kills_at_random_moments_lose_at_most_the_last_second() {
    const AT_ONCE: u64 = 20;
    let program = program!(|| {
        // SAFETY: this installs no handler. Rust's own would swallow the signal.
        unsafe { libc::signal(SIGSEGV, libc::SIG_DFL) };
        let gpu = Gpu::open();
        let lists = [IN_ORDER, OUT_OF_ORDER].map(|style| gpu.immediate(style));
        let kernel = gpu.kernel("work");
        for list in lists.iter().cycle() {
            list.launch(kernel, ());
            list.wait();
            sleep(10 * MS);
        }
    });
    std::thread::scope(|scope| {
        for first in 0..AT_ONCE {
            let program = &program;
            scope.spawn(move || {
                let kills = (first..200).step_by(AT_ONCE as usize).map(Kill::draw);
                check_each(kills.map(|kill| (kill, program.clone())), Kill::check);
            });
        }
    });
}

#[test]
fn a_program_that_hangs_names_its_open_call_and_kernel_and_shows_how_long() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let (list, never) = (gpu.immediate(IN_ORDER), gpu.event(EventKind::Plain));
        list.launch(gpu.kernel("done"), ());
        list.launch(gpu.kernel("stuck"), after([never]));
        // SAFETY: the call only starts a timer, whose signal ends the process.
        unsafe { libc::alarm(2) };
        list.wait();
    });
    for program in [program.clone().profile_only(), program] {
        let outcome = program.run(Launch::Launcher);
        let report = Report::read(&outcome.directory());
        let names = |all: &[Unfinished]| all.iter().map(|u| u.name.clone()).collect::<Vec<_>>();
        let wait = "zeCommandListHostSynchronize";
        assert_eq!(names(&report.processes[0].open), [wait]);
        assert_eq!(names(&report.processes[0].in_flight), ["stuck"]);
        assert_eq!((report.operations.recorded, report.operations.lost), (1, 1));
        assert_eq!(report.calls[0].name, wait);
        assert!(nanoseconds(report.calls[0].max_seconds) > SECOND);

        let manifest = std::fs::read_to_string(outcome.directory().join("MANIFEST.md")).unwrap();
        for text in [&manifest, &outcome.stderr] {
            assert!(text.contains(wait) && text.contains("stuck"), "{text}");
        }
    }
}

#[test]
fn work_that_was_waited_for_survives_a_kill_under_a_checker_that_forbids_our_threads() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let list = gpu.immediate(IN_ORDER);
        (0..10).for_each(|_| list.launch(gpu.kernel("work"), ()));
        list.wait();
        std::thread::sleep(Duration::from_secs(1));
        // SAFETY: the call only sends a signal.
        unsafe { libc::raise(libc::SIGKILL) };
    });
    let program = program.env("ZE_ENABLE_VALIDATION_LAYER", 1);
    let outcome = program
        .env("ZEL_ENABLE_EVENTS_CHECKER", 1)
        .run(Launch::Launcher);
    let operations = Report::read(&outcome.directory()).operations;
    assert_eq!((operations.recorded, operations.lost), (10, 0));
}

#[test]
fn a_program_that_handles_the_scheduler_s_signal_keeps_its_handler_and_status() {
    let program = program!(|| {
        extern "C" fn leave(_: i32) {
            // SAFETY: this is safe in a signal handler.
            unsafe { libc::_exit(42) }
        }
        // SAFETY: the handler has the type that the call expects.
        unsafe { libc::signal(SIGTERM, leave as *const () as usize) };
        let gpu = Gpu::open();
        let list = gpu.immediate(IN_ORDER);
        list.launch(gpu.kernel("work"), ());
        list.wait();
        std::fs::write("ready", "").unwrap();
        sleep(60 * SECOND);
    });
    let running = program.start(Launch::Launcher);
    running.wait_for_file("ready");
    running.signal(SIGTERM);
    let outcome = running.wait();
    assert_eq!(outcome.status.code(), Some(42));
    outcome.results().assert_agrees();
}
