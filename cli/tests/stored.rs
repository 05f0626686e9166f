//! What a release has stored opens in every later one.
//!
//! Each folder of `stored/` is an experiment in the version of the journal format that its name
//! begins with, and has the summary that was written for it then. These are never changed.

mod support;

use std::path::Path;
use std::process::Command;

use serde_json::Value;
use support::sample::{quiet_output, tool};
use support::*;

fn report(directory: &Path) -> Value {
    let output = zescore()
        .args(["report", "--json"])
        .arg(directory)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", stderr(&output));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Whether `new` says all that `old` did. It may have more keys.
fn contains(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(_), Value::Object(old)) => {
            old.iter().all(|(key, old)| contains(&new[key], old))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| contains(new, old))
        }
        _ => new == old,
    }
}

#[test]
fn version_1_with_a_traced_and_a_profiled_process() {
    assert_gives_what_it_gave("1", &[("ENTER", 130)]);
}

#[test]
fn version_1_of_a_job_with_counters_for_each_kernel() {
    assert_gives_what_it_gave("1-counted", &[("ENTER", 94), ("METRIC", 6)]);
    assert_gives_what_it_gave("1-profiled", &[]);
}

#[test]
fn version_1_of_a_job_with_sampled_counters() {
    assert_gives_what_it_gave("1-sampled", &[("ENTER", 94), ("METRIC", 37)]);
}

/// `events` says how many of some kinds its trace had, if it had one.
#[track_caller]
fn assert_gives_what_it_gave(name: &str, events: &[(&str, usize)]) {
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored");
    let stored = stored.join(name);
    let scratch = tempfile::tempdir().unwrap();
    let directory = scratch.path().join("experiment");
    quiet_output(Command::new("cp").arg("-r").arg(&stored).arg(&directory));
    let mut then: Value =
        serde_json::from_slice(&std::fs::read(stored.join("summary.json")).unwrap()).unwrap();
    // These describe the writers, and not the measurement.
    for key in ["creator", "files", "journals", "trace_estimate"] {
        then.as_object_mut().unwrap().remove(key);
    }

    assert!(
        zescore()
            .arg("finalize")
            .arg(&directory)
            .output()
            .unwrap()
            .status
            .success()
    );
    assert!(contains(&report(&directory), &then));
    if !events.is_empty()
        && let Some(mut otf2_print) = tool("otf2-print")
    {
        let listing = quiet_output(otf2_print.arg(directory.join("traces.otf2")));
        for &(kind, count) in events {
            let lines = listing.lines().filter(|line| line.starts_with(kind));
            assert_eq!(lines.count(), count, "{kind}");
        }
    }

    // The old summary stands by itself, too.
    std::fs::remove_dir_all(&directory).unwrap();
    std::fs::create_dir(&directory).unwrap();
    std::fs::copy(stored.join("summary.json"), directory.join("summary.json")).unwrap();
    assert!(contains(&report(&directory), &then));
}
