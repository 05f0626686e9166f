//! The page in a real browser, by mouse and keys.

use std::process::Command;

use zescore_tests::parts::{optional, product, repository};
use zescore_tests::ze::{Gpu, IN_ORDER};
use zescore_tests::{Launch, MS, Program, need, program, quiet_output};

use super::browser::{Browser, CONTROL, Point, SHIFT};
use super::json;
use crate::support::{on_three_hosts, run_kernels, sleep};

/// In a window of the usual width, the names take so many pixels of the timeline.
const GUTTER: f64 = 190.0;
/// The middles of the first thread's row and of the row below it.
pub const ROWS: [f64; 2] = [65.0, 121.0];
const LAUNCH: &str = "zeCommandListAppendLaunchKernel";

/// The first and the last second in view.
pub fn in_view(browser: &mut Browser) -> (f64, f64) {
    let status = browser.text(".status");
    let words: Vec<_> = status.split(' ').collect();
    let seconds = |at: usize| {
        let unit = ["s", "ms", "µs", "ns"]
            .iter()
            .position(|&unit| unit == words[at + 1]);
        words[at].parse::<f64>().unwrap() / 1e3_f64.powi(unit.unwrap() as i32)
    };
    (seconds(3), seconds(6))
}

#[track_caller]
fn assert_view(browser: &mut Browser, expected: (f64, f64)) {
    let (found, tolerance) = (in_view(browser), (expected.1 - expected.0) / 25.0);
    let is_near = (found.0 - expected.0)
        .abs()
        .max((found.1 - expected.1).abs())
        < tolerance;
    assert!(is_near, "{found:?} is not {expected:?}");
}

/// A point of a row, so far across the view.
pub fn point(browser: &mut Browser, share: f64, y: f64) -> Point {
    let [left, top, width, _] = browser.place(".tracks");
    (left + GUTTER + share * (width - GUTTER), top + y)
}

fn picture(browser: &mut Browser) -> serde_json::Value {
    browser.evaluate("document.querySelector('.tracks').toDataURL()")
}

#[test]
fn the_timeline_zooms_and_has_arrows_and_the_tables_sort() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let list = gpu.immediate(IN_ORDER);
        for (name, count, length) in [("b", 1, 100 * MS), ("c", 3, 0), ("a", 2, MS)] {
            let kernel = gpu.kernel(name).lasting(length);
            (0..count).for_each(|_| list.launch(kernel, ()));
            list.wait();
            sleep(20 * MS);
        }
    });
    let measured = program.measure();
    let directory = measured.outcome.directory();
    let (browser, report) = (&mut need!(Browser::start()), json(&directory));
    browser.open(&directory, &[]);
    assert!(
        browser
            .text("#summary")
            .contains("6 recorded, 0 filtered, 0 lost")
    );
    assert!(
        browser
            .text("#findings")
            .contains("The device sat idle for")
    );
    assert_eq!(browser.texts(".notice"), [""; 0]);

    let end = report["seconds"].as_f64().unwrap();
    browser.click("#timeline .head button:last-child");
    assert_view(browser, (0.0, end));
    let [quarter, half] = [0.25, 0.5].map(|share| point(browser, share, ROWS[0]));
    browser.drag(quarter, half, SHIFT);
    assert_view(browser, (0.25 * end, 0.5 * end));
    browser.drag(half, quarter, 0);
    assert_view(browser, (0.3125 * end, 0.5625 * end));
    browser.wheel(half, 100.0, CONTROL);
    assert_view(browser, (0.1875 * end, 0.6875 * end));
    browser.press(&["0", "+", "ArrowLeft"]);
    assert_view(browser, (0.15 * end, 0.65 * end));
    browser.click("#findings button");
    let advice = report["findings"]["advice"].as_array().unwrap();
    let example = advice.iter().find_map(|one| one["at_seconds"].as_array());
    let at = |side: usize| example.unwrap()[side].as_f64().unwrap();
    let (from, to) = in_view(browser);
    assert!(from < at(0) && at(1) < to && to - from < 1.6 * (at(1) - at(0)));

    browser.press(&["0"]);
    let long = measured.trace.only("b");
    let middle = (long.start.midpoint(long.end) - measured.trace.clock.offset) as f64 / 1e9;
    let on_it = point(browser, middle / end, ROWS[1]);
    browser.hover(on_it);
    let tip = browser.texts(".tooltip > *");
    assert!(
        tip[0] == "b" && tip[3].starts_with(&format!("Submitted by {LAUNCH}")),
        "{tip:?}"
    );
    assert!(browser.text(".status").ends_with(" 6 arrows"));
    let with_arrows = picture(browser);
    browser.click("#timeline [type=checkbox]");
    assert!(picture(browser) != with_arrows);
    browser.drag(on_it, on_it, 0);
    browser.press(&["f"]);
    assert!(
        browser
            .text(".details")
            .contains("Submitted b, which started")
    );

    let column = "#kernels tbody td:first-child";
    for (heading, order) in [
        (1, ["a", "b", "c"]),
        (1, ["c", "b", "a"]),
        (2, ["c", "a", "b"]),
    ] {
        browser.click(&format!("#kernels th:nth-child({heading}) button"));
        assert_eq!(browser.texts(column), order);
    }
    browser.click("#call_paths .head button:last-child");
    let closed = browser.texts("#call_paths bdi");
    browser.click("#call_paths button.toggle");
    assert_eq!(browser.texts("#call_paths bdi").len(), closed.len() + 3);

    let light = picture(browser);
    browser.go_dark();
    // The page hears of the new theme some frames later.
    assert!((0..1_000).any(|_| picture(browser) != light));
    browser.resize(360);
    assert_eq!(
        browser.evaluate("document.documentElement.scrollWidth <= innerWidth"),
        true
    );

    let profiled = program.profile_only().run(Launch::Launcher);
    browser.open(&profiled.directory(), &[]);
    assert!(
        browser
            .text("#timeline")
            .contains("no timeline. It needs a trace")
    );
    assert_eq!(browser.texts(column).len(), 3);
}

#[test]
fn a_long_trace_is_aggregated_and_a_part_of_it_is_not() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let (list, kernel) = (gpu.immediate(IN_ORDER), gpu.kernel("work"));
        list.launch(kernel, ());
        list.wait();
        sleep(100 * MS);
        (0..450_000).for_each(|_| _ = kernel.lasting(0));
    });
    let outcome = program
        .env("SCOREP_LEVEL_ZERO_ENABLE", "all")
        .run(Launch::Launcher);
    let (directory, browser) = (outcome.directory(), &mut need!(Browser::start()));
    let report = json(&directory);
    let paths = report["call_paths"].as_array().unwrap().iter();
    let visits: u64 = paths.map(|path| path["count"].as_u64().unwrap()).sum();
    browser.open(&directory, &[]);
    let notice = browser.text("#timeline .notice");
    assert!(
        notice.starts_with(&format!("Aggregated: {visits} calls and operations")),
        "{notice}"
    );

    let launched = report["findings"]["devices"][0]["before_seconds"]
        .as_f64()
        .unwrap();
    browser.open(&directory, &["--to", &(launched + 0.05).to_string()]);
    assert_eq!(browser.texts("#timeline .notice"), [""; 0]);
    assert_view(browser, (0.0, launched + 0.05));
    assert!(browser.text(".status").ends_with(" 1 arrow"));
}

#[test]
fn ranks_on_hosts_with_other_clocks_are_on_one_axis_and_only_some_are_drawn() {
    let program = need!(on_three_hosts(program!(|| run_kernels(1))));
    let measured = program.run(Launch::Bare).results();
    let (directory, browser) = (measured.outcome.directory(), &mut need!(Browser::start()));
    let devices = json(&directory)["findings"]["devices"].take();
    assert_eq!(devices.as_array().unwrap().len(), 3);
    for rank in ["0", "2"] {
        browser.open(&directory, &["--ranks", rank]);
        assert!(
            browser
                .text("#timeline")
                .contains("those of 1 of 3 processes")
        );
        browser.click(".scroller");
        browser.press(&["Escape", "n", "ArrowDown", "Enter"]);
        let mut kernels = measured.trace.kernels();
        let kernel = kernels.find(|kernel| {
            let call = measured
                .trace
                .calls()
                .find(|call| call.submission() == kernel.submission());
            call.unwrap().location.group.ends_with(rank)
        });
        let start = (kernel.unwrap().start - measured.trace.clock.offset) as f64 / 1e9;
        let (from, to) = in_view(browser);
        assert_eq!(browser.text(".details strong"), "work");
        assert!(from < start && start < to, "{start} is not in {from}..{to}");
    }
}

#[test]
fn messages_are_drawn_between_ranks() {
    let mpirun = need!(optional(".deps/mpich/bin/mpirun"));
    let program = need!(Program::built("mpich-messages")).env("FI_PROVIDER", "sockets");
    let program = program.started_by(
        product("zescore"),
        &["run", "--trace", "-o", "results", "--"],
    );
    let outcome = program.started_by(mpirun, &["-n", "4"]).run(Launch::Bare);
    outcome.assert_success();
    let mut print = Command::new(repository(".deps/bin/otf2-print"));
    let listing = quiet_output(print.arg(outcome.directory().join("traces.otf2")));
    let is_send = |line: &&str| line.starts_with("MPI_SEND ") || line.starts_with("MPI_ISEND ");
    let sends = listing.lines().filter(is_send).count();

    let browser = &mut need!(Browser::start());
    browser.open(&outcome.directory(), &[]);
    browser.type_into("#calls [type=search]", "MPI_Ssend");
    browser.click("#calls .lead button");
    assert!(browser.text(".details").contains(" to Rank "));
    browser.press(&["f"]);
    assert!(browser.text(".details").contains(" from Rank "));
    // The status counts the messages in view, so this shows the whole run.
    browser.press(&["0"]);
    let status = browser.text(".status");
    assert!(
        sends > 0 && status.ends_with(&format!(" {sends} messages")),
        "{status}"
    );
}
