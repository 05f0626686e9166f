//! Recordings that are written without a program: samples of known values, and many hosts.

use std::fs;
use std::sync::Arc;

use serde_json::json;
use tempfile::TempDir;
use zescore_adapter::clock::{Start, Timer, Timestamp};
use zescore_adapter::config::Config;
use zescore_adapter::counters::{Aggregation, Counter, Number};
use zescore_adapter::definitions::{Api, Device};
use zescore_adapter::record::Measurement;
use zescore_experiment::{Experiment, RunId};
use zescore_tests::parts::product;
use zescore_tests::{Launch, US, need, program};

use super::browser::Browser;
use super::page::point;
use super::{json, printed, said};
use crate::support::run_kernels;

fn fresh() -> (TempDir, Experiment) {
    let scratch = tempfile::tempdir().unwrap();
    let experiment = Experiment::claim(scratch.path(), &RunId::fresh(), true).unwrap();
    (scratch, experiment)
}

fn finalize(experiment: &Experiment) {
    let mut command = std::process::Command::new(product("zescore"));
    let (status, said) = said(command.arg("finalize").arg(experiment.directory()));
    assert_eq!(status, 0, "{said}");
}

/// 40,000 samples of 100 µs. In the first half the device is busy by turns, and then it is idle.
fn sample(measurement: &Arc<Measurement>) {
    let device = measurement.device(Device {
        api: Api {
            name: "Toy".to_owned(),
            tag: "TOY".to_owned(),
        },
        uuid: "1".to_owned(),
        model: "Abacus".to_owned(),
        properties: Vec::new(),
    });
    let counter = |(name, unit, rule): (&str, &str, _)| {
        measurement.counter(Counter {
            name: name.to_owned(),
            description: String::new(),
            unit: unit.to_owned(),
            rule,
            meaning: None,
        })
    };
    let counters = [
        ("Busy", "%", Aggregation::Mean),
        ("Read", "bytes", Aggregation::Sum),
    ]
    .map(counter);
    let context = measurement.context(device, |_| "Context".to_owned());
    let (mut sampler, first) = (
        measurement.sampler(context, &counters),
        measurement.clock().now(),
    );
    for n in 0..40_000 {
        let [start, end] = [n, n + 1].map(|n| Timestamp(first.0 + n * 100 * US));
        let busy = if n < 20_000 && n % 2 == 0 { 80.0 } else { 0.0 };
        sampler.record(start, end, &[Number::real(busy), Number::Unsigned(500)]);
    }
}

#[test]
fn sampled_counters_are_in_the_timeline_and_the_tables() {
    let (scratch, experiment) = fresh();
    let config = Config {
        tracing: true,
        timer: Timer::ClockGettime,
        ..Config::default()
    };
    let measurement = Measurement::begin(&experiment, &config, Start::now()).unwrap();
    sample(&measurement);
    measurement.end();
    finalize(&experiment);
    let table = printed(scratch.path(), &["--csv", "--table", "counter_samples"]);
    assert!(table.contains(",Read,20000000,bytes,sum,40000,"), "{table}");

    let browser = &mut need!(Browser::start());
    browser.open(scratch.path(), &[]);
    assert!(browser.text("#counter_samples").contains("Busy20.0%mean"));
    assert!(browser.text(".notice").contains("up to 4 samples"));
    let end = json(scratch.path())["seconds"].as_f64().unwrap();
    // The samples take the last 4 s.
    let cases = [
        (3.0, 70.0, "Busy\n40.0 %"),
        (1.0, 70.0, "Busy\n0.00 %"),
        (1.0, 114.0, "Read\n5.00 M bytes/s"),
    ];
    for (before_end, y, expected) in cases {
        let place = point(browser, 1.0 - before_end / end, y);
        browser.hover(place);
        let tip = browser.text(".tooltip > *");
        assert!(tip.starts_with(expected), "{tip}");
    }
}

#[test]
fn of_a_large_job_only_some_are_examined_and_drawn_unless_asked() {
    const HOSTS: usize = 200;
    let outcome = program!(|| run_kernels(2)).run(Launch::Launcher);
    let original = Experiment::open(&outcome.directory()).unwrap();
    let (scratch, experiment) = fresh();
    for host in 0..HOSTS {
        let copy = experiment
            .journal_folder()
            .join(format!("n{host}.site.7.0.zsj"));
        fs::copy(&original.journals().unwrap()[0], copy).unwrap();
    }
    finalize(&experiment);
    let findings = &json(scratch.path())["findings"];
    let examined = findings["examined_processes"].as_u64().unwrap();
    assert!((64..128).contains(&examined), "{examined}");
    assert_eq!(findings["devices"][0]["operations"], 2 * examined);
    assert!(
        findings["limits"][0]
            .to_string()
            .contains(&format!("{examined} of {HOSTS}"))
    );
    let all: serde_json::Value = printed(scratch.path(), &["--json", "--all"])
        .parse()
        .unwrap();
    assert_eq!(all["findings"]["devices"][0]["operations"], 2 * HOSTS);
    assert_eq!(all["findings"]["limits"], json!([]));

    let browser = &mut need!(Browser::start());
    browser.open(scratch.path(), &[]);
    assert!(
        browser
            .text(".notice")
            .contains("those of 32 of 200 processes")
    );
    let [left, top, width, height] = browser.place(".overview");
    browser.hover((left + width / 2.0, top + height - 1.0));
    assert!(browser.text(".tooltip").ends_with("Ranks 198 to 199"));
    assert_eq!(browser.texts("#processes tbody tr").len(), 10);
    browser.click("#processes .foot button");
    assert_eq!(browser.texts("#processes tbody tr").len(), HOSTS);
}
