//! Work that a process has waited for survives its death, as long as its `zescore run` lives.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use libc::{SIGABRT, SIGKILL, SIGTERM};
use zescore_tests::build::Build;
use zescore_tests::log::Kind;
use zescore_tests::parts::optional;
use zescore_tests::report::Report;
use zescore_tests::ze::{EventKind, Gpu, IN_ORDER, OUT_OF_ORDER, after};
use zescore_tests::{Launch, Program, US, check_each, need, program};

use crate::support::*;

const SEED: &str = "SEED";
/// Each round of a thread submits so many kernels.
const BATCH: u64 = 3;

#[derive(Clone, Copy, Debug)]
enum Wait {
    ForList,
    ForEvent,
    ByQuery,
    ForQueue,
    ForFence,
    ForAnotherList,
}

#[derive(Debug)]
struct Death {
    waits: [Wait; 2],
    signal: i32,
    after: Duration,
    is_traced: bool,
}

impl Death {
    fn draw(seed: u64) -> Self {
        use Wait::*;
        let mut dice = fastrand::Rng::with_seed(seed);
        let all = [
            ForList,
            ForEvent,
            ByQuery,
            ForQueue,
            ForFence,
            ForAnotherList,
        ];
        // The journal is written every 100 ms.
        let longest = [3_000, 30_000, 250_000][dice.usize(..3)];
        Self {
            waits: [(); 2].map(|()| all[dice.usize(..all.len())]),
            signal: [SIGKILL, SIGKILL, SIGTERM, SIGABRT][dice.usize(..4)],
            after: Duration::from_micros(dice.u64(..longest)),
            is_traced: dice.bool(),
        }
    }
}

/// Starts a thread that runs rounds of the kernel `name`, and keeps the number of finished ones in a
/// file of that name.
fn start_rounds(gpu: Gpu, name: &str, wait: Wait) {
    let (kernel, event) = (gpu.kernel(name), gpu.event(EventKind::Plain));
    let (list, other) = (gpu.immediate(IN_ORDER), gpu.immediate(OUT_OF_ORDER));
    let (queue, recorded) = (gpu.queue(IN_ORDER), gpu.regular(IN_ORDER));
    (0..BATCH).for_each(|_| recorded.launch(kernel, ()));
    let (recorded, fence) = (recorded.close(), queue.fence());
    let launch = move || {
        (1..BATCH).for_each(|_| list.launch(kernel, ()));
        list.launch(kernel, event);
    };
    let file = File::create(name).unwrap();
    let run = move |round: u64| {
        match wait {
            Wait::ForQueue => queue.execute(&[recorded], None),
            Wait::ForFence => queue.execute(&[recorded], Some(fence)),
            _ => launch(),
        }
        match wait {
            Wait::ForList => list.wait(),
            Wait::ForEvent => event.wait(),
            Wait::ByQuery => {
                while !event.is_signalled() {
                    std::thread::yield_now();
                }
            }
            Wait::ForQueue => queue.wait(),
            Wait::ForFence => fence.wait(),
            Wait::ForAnotherList => {
                other.barrier(after([event]));
                other.wait();
            }
        }
        file.write_all_at(&round.to_le_bytes(), 0).unwrap();
        event.reset();
        fence.reset();
        std::thread::sleep(Duration::from_micros(round % 4 * 500));
    };
    std::thread::spawn(move || (1..u64::MAX).for_each(run));
}

fn check(seed: u64, program: Program) {
    let (death, program) = (Death::draw(seed), program.env(SEED, seed));
    let program = match death.is_traced {
        true => program,
        false if seed.is_multiple_of(2) => program.profile_only(),
        // The shared memory counts as a file.
        false => (program.profile_only()).started_by("prlimit", &["--fsize=4000000"]),
    };
    let outcome = program.run(Launch::Launcher);
    assert_eq!(outcome.status.signal(), Some(death.signal), "{death:?}");
    let report = Report::read(&outcome.directory());
    let mut rounds = 0;
    for name in ["first", "second"] {
        let bytes = fs::read(outcome.directory().with_file_name(name)).unwrap_or_default();
        let waited = bytes.try_into().map_or(0, u64::from_le_bytes);
        let recorded = visits(&report, name);
        let due = waited * BATCH..=(waited + 1) * BATCH;
        assert!(due.contains(&recorded), "{recorded} of {due:?}: {death:?}");
        rounds += waited + 1;
    }
    let all = report.operations;
    let kernels = outcome
        .log
        .iter()
        .filter(|it| it.kind == Kind::Kernel)
        .count() as u64;
    assert_eq!(all.submitted, all.recorded + all.lost);
    // A round may have a barrier too.
    let possible = kernels..=rounds * (BATCH + 1);
    assert!(
        possible.contains(&all.submitted),
        "{all:?} of {possible:?}: {death:?}"
    );
    assert!(!report.complete);
    if death.is_traced && all.recorded > 0 {
        outcome.results().assert_nothing_is_made_up(US);
    }
}

#[test]
fn five_hundred_kills_lose_nothing_that_was_waited_for() {
    const AT_ONCE: u64 = 4;
    let program = program!(|| {
        let death = Death::draw(std::env::var(SEED).unwrap().parse().unwrap());
        let gpu = Gpu::open();
        for (name, wait) in ["first", "second"].into_iter().zip(death.waits) {
            start_rounds(gpu, name, wait);
        }
        std::thread::sleep(death.after);
        // SAFETY: the call only sends a signal.
        unsafe { libc::raise(death.signal) };
    });
    std::thread::scope(|scope| {
        for first in 0..AT_ONCE {
            let seeds = (first..500).step_by(AT_ONCE as usize);
            scope.spawn(|| check_each(seeds.map(|seed| (seed, program.clone())), check));
        }
    });
}

#[test]
fn the_workers_of_a_python_pool_keep_their_kernels() {
    const POOL: &str = "import ctypes, multiprocessing, os
def task(_):
    ctypes.CDLL(os.environ['PLUGIN']).work()
with multiprocessing.get_context('fork').Pool(2) as pool:
    pool.map(task, range(8))";
    let plugin = need!(Build::for_safety("work.c")).shared().finish();
    let python = need!(optional(".deps/bin/python"));
    let source = plugin.folder().join("pool.py");
    fs::write(&source, POOL).unwrap();
    let program = need!(Program::new(python)).args([source.display()]);
    let program = program.env("PLUGIN", plugin.executable().display());
    for _ in 0..5 {
        let (outcome, report) = measure(&program);
        let all = report.operations;
        assert_eq!((all.submitted, all.recorded), (80, 80));
        assert_eq!(outcome.results().trace.kernels().count(), 80);
    }
}
