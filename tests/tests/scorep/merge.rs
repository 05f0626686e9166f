//! `zescore merge` with nothing of ours: what goes in comes out, or is refused.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use tempfile::TempDir;
use zescore_tests::parts::{optional, product};
use zescore_tests::{need, quiet_output};

use crate::archive::{self, Event, Thread};
use crate::support::*;

fn scratch() -> Option<TempDir> {
    optional(".deps/bin/otf2-print")?;
    TempDir::new().ok()
}

fn write_archive(directory: &Path, events: impl IntoIterator<Item = Event>) {
    let thread = Thread {
        rank: 0,
        number: 0,
        pid: 1,
        events: (1..).zip(events).collect(),
    };
    archive::write(directory, 1000, &[thread]);
}

#[track_caller]
fn assert_same_trace(before: &Path, after: &Path) {
    for options in [&[][..], &["-G"], &["-C", "--silent"]] {
        assert!(
            print(before, options) == print(after, options),
            "{before:?} {options:?}"
        );
    }
    let anchor = |directory| {
        let text = print(directory, &["-I"]);
        let is_new = |line: &&str| line.starts_with("Version") || line.starts_with("Trace id");
        text.lines()
            .filter(|line| !is_new(line))
            .collect::<String>()
    };
    assert_eq!(anchor(before), anchor(after));
}

#[test]
fn every_real_archive_and_profile_passes_through() {
    let (shared, scratch) = (need!(shared()), need!(scratch()));
    let entries = |folder| {
        fs::read_dir(shared.join(folder))
            .unwrap()
            .map(Result::unwrap)
    };
    let mut experiments: Vec<_> = entries("otf2").map(|entry| entry.path()).collect();
    for profile in entries("cubex") {
        let directory = scratch.path().join(profile.file_name());
        fs::create_dir(&directory).unwrap();
        fs::copy(profile.path(), directory.join("profile.cubex")).unwrap();
        experiments.push(directory);
    }
    assert!(experiments.len() >= 8);

    for (index, theirs) in experiments.iter().enumerate() {
        let out = scratch.path().join(index.to_string());
        merge(theirs, None, &out).unwrap();
        if theirs.join("traces.otf2").exists() {
            assert_same_trace(theirs, &out);
        }
        if theirs.join("profile.cubex").exists() {
            assert_eq!(members(theirs), members(&out), "{theirs:?}");
        }
    }
}

/// The name and checksum of each file in a directory's profile.
fn members(directory: &Path) -> Vec<String> {
    let mut tar = Command::new("tar");
    tar.args(["--to-command=echo $TAR_FILENAME $(cksum)", "-xf"]);
    let text = quiet_output(tar.arg(directory.join("profile.cubex")));
    let mut lines: Vec<_> = text.lines().map(String::from).collect();
    lines.sort();
    lines
}

#[test]
fn every_kind_of_event_passes_through() {
    let scratch = need!(scratch());
    let [theirs, out] = ["theirs", "out"].map(|name| scratch.path().join(name));
    write_archive(&theirs, [Event::Begin, Event::EveryKind]);
    merge(&theirs, None, &out).unwrap();
    assert_same_trace(&theirs, &out);
    let text = print(&out, &[]);
    let kinds = [
        "MPI_ISEND",
        "THREAD_TASK_SWITCH",
        "IO_SEEK",
        "METRIC",
        "RMA_ATOMIC",
    ];
    assert!(kinds.iter().all(|kind| text.contains(kind)));
}

#[test]
fn a_kind_that_cannot_be_read_is_refused() {
    let scratch = need!(scratch());
    let [theirs, out] = ["theirs", "out"].map(|name| scratch.path().join(name));
    write_archive(&theirs, [Event::Enter(0), Event::End]);
    // The file ends with ProgramEnd's kind, its length and its status, and two marks.
    let mut bytes = fs::read(theirs.join("traces/0.evt")).unwrap();
    let kind = bytes.len() - 5;
    bytes[kind] = 250;
    fs::write(theirs.join("traces/0.evt"), bytes).unwrap();
    assert_refused(merge(&theirs, None, &out), "cannot pass on");
}

#[test]
fn a_damaged_experiment_is_refused() {
    let (shared, scratch) = (need!(shared()), need!(scratch()));
    let [theirs, out] = ["theirs", "out"].map(|name| scratch.path().join(name));
    let whole = shared.join("otf2/mpi-late-sender");
    for name in [
        "traces.otf2",
        "traces.def",
        "traces/1.def",
        "traces/2.evt",
        "profile.cubex",
    ] {
        let bytes = fs::read(whole.join(name)).unwrap();
        for damaged in [&bytes[..bytes.len() / 2], &[], &[0xa5; 100]] {
            copy(&whole, &theirs);
            fs::write(theirs.join(name), damaged).unwrap();
            let message = merge(&theirs, None, &out).expect_err(name);
            assert!(
                message.contains("traces.otf2") || message.contains(name),
                "{message}"
            );
        }
        if name != "profile.cubex" {
            fs::remove_file(theirs.join(name)).unwrap();
            assert_refused(merge(&theirs, None, &out), "damaged");
        }
    }
    assert_refused(
        merge(&theirs.join("traces"), None, &out),
        "neither a trace nor a profile",
    );
}

#[test]
fn results_are_never_overwritten() {
    let (shared, scratch) = (need!(shared()), need!(scratch()));
    fs::write(scratch.path().join("traces.otf2"), "precious").unwrap();
    let theirs = shared.join("otf2/mpi-ping-pong");
    let output = zescore("merge", [&theirs, "-o".as_ref(), scratch.path()]);
    assert!(String::from_utf8_lossy(&output.stderr).contains("is not empty"));
    assert_eq!(
        contents(scratch.path()).into_values().collect::<Vec<_>>(),
        [b"precious"]
    );
}

#[test]
fn memory_does_not_grow_with_the_events() {
    let scratch = need!(scratch());
    let [theirs, out] = ["theirs", "out"].map(|name| scratch.path().join(name));
    let visit = [Event::Enter(0), Event::Leave(0)];
    write_archive(&theirs, visit.into_iter().cycle().take(4_000_000));
    let size = |directory: &Path| directory.join("traces/0.evt").metadata().unwrap().len();
    assert!(size(&theirs) > 40 << 20);

    let mut limited = Command::new("sh");
    limited
        .args(["-c", "ulimit -d 20000; exec \"$@\"", "sh"])
        .arg(product("zescore"));
    limited.arg("merge").arg(&theirs).arg("-o").arg(&out);
    assert!(limited.stderr(Stdio::null()).status().unwrap().success());
    assert!(size(&out) > 40 << 20);
}

/// `make bench-scale` shows that the time grows linearly.
#[test]
fn many_locations_pass_through_with_few_open_at_a_time() {
    let scratch = need!(scratch());
    let [theirs, out] = ["theirs", "out"].map(|name| scratch.path().join(name));
    let thread = |rank| Thread {
        rank,
        number: 0,
        pid: rank,
        events: (1..)
            .zip([Event::Begin, Event::Enter(0), Event::Leave(0), Event::End])
            .collect(),
    };
    archive::write(&theirs, 1000, &Vec::from_iter((0..300).map(thread)));
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"ulimit -n 64; exec "$0" merge "$1" -o "$2""#]);
    let output = shell
        .arg(product("zescore"))
        .args([&theirs, &out])
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_same_trace(&theirs, &out);
}
