//! Hardware counters through Level Zero's metric API.
//!
//! The soft device starts a thread for each work-group of up to 16 items. So a launch's number of
//! groups, which is in the trace, says what its count of threads has to be.

mod device;
mod kernels;
mod obstacles;
mod samples;

use zescore_tests::trace::Visit;
use zescore_tests::{Measured, Program};

const THREADS: &str = "XVE_COMPUTE_THREAD_COUNT";

/// Calls a function, named without its `zet`, and gives its result.
macro_rules! zet {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        type Function = zescore_tests::ze::paste!([<zet_pfn $name _t>]);
        let name = concat!("zet", stringify!($name));
        // SAFETY: the type is the one that the API declares for the name, and so are the arguments.
        unsafe { zescore_tests::ze::symbol::<Function>(name).unwrap()($($argument),*) }
    }};
}
use zet;

fn counted(program: Program) -> Program {
    program.env("ZESCORE_COUNTERS", format!("overview,{THREADS}"))
}

fn sampled(program: Program) -> Program {
    program.env("ZESCORE_SAMPLE_COUNTERS", format!("overview,{THREADS}"))
}

fn value(kernel: &Visit, counter: &str) -> Option<f64> {
    let found = kernel.values.iter().rfind(|(name, _)| name == counter);
    found.map(|(_, value)| value.parse().unwrap())
}

/// The number of kernels that have values. Each of them has its own, and a query as long as itself.
#[track_caller]
fn rightly_counted(measured: &Measured) -> usize {
    let kernels = measured.trace.kernels();
    let with_values = kernels.filter_map(|kernel| Some((kernel, value(kernel, THREADS)?)));
    let check = |&(kernel, threads): &(&Visit, f64)| {
        let groups = kernel.shape("groups").unwrap();
        assert_eq!(threads as u32, groups.iter().product::<u32>(), "{kernel:?}");
        let [time, share] = ["GpuTime", "XVE_BUSY"].map(|name| value(kernel, name).unwrap());
        let (busy, span) = (time * share / 100.0, kernel.duration() as f64);
        let is_right = (busy - span).abs() < 2e3 + span * 1e-4;
        assert!(is_right, "{kernel:?} was busy for {busy} ns");
    };
    with_values.inspect(check).count()
}

/// What zescore has said of counters, but for the remark that every run with queries gets.
fn complaints(measured: &Measured) -> Vec<&str> {
    let mut messages = measured.outcome.messages();
    messages.retain(|line| line.contains("hardware counters"));
    messages
}

#[track_caller]
fn assert_one_complaint(measured: &Measured, parts: &[&str]) {
    let complaints = complaints(measured);
    let has_all = |line: &str| parts.iter().all(|part| line.contains(part));
    assert!(
        matches!(complaints[..], [line] if has_all(line)),
        "{complaints:?}"
    );
}

#[track_caller]
fn assert_no_complaint(measured: &Measured) {
    assert_eq!(complaints(measured), [""; 0]);
}
