//! `zescore finalize`.

mod support;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{SigSet, Signal};
use serde_json::Value;
use support::sample::{
    RECORDED, Sample, output_within_deadline, profiling, quiet_output, tool, tracing,
};
use support::waiting::{eventually, exit_status};
use support::*;

const RESULTS: [&str; 7] = [
    "MANIFEST.md",
    "profile.cubex",
    "scorep.cfg",
    "summary.json",
    "traces",
    "traces.def",
    "traces.otf2",
];

fn finalizer(sample: &Sample) -> Command {
    let mut command = zescore();
    command.arg("finalize").arg(sample.directory());
    command
}

fn finalize(sample: &Sample) -> Output {
    let output = output_within_deadline(&mut finalizer(sample));
    assert!(output.status.success(), "{}", stderr(&output));
    assert_eq!(stdout(&output), "");
    output
}

fn summary(sample: &Sample) -> Value {
    serde_json::from_slice(&fs::read(sample.directory().join("summary.json")).unwrap()).unwrap()
}

fn results(sample: &Sample) -> Vec<String> {
    let mut names = names_in(sample.directory());
    names.retain(|name| !name.starts_with("journal-"));
    names
}

fn assert_trace_is_valid(sample: &Sample) {
    if let Some(mut print) = tool("otf2-print") {
        let anchor = sample.directory().join("traces.otf2");
        quiet_output(print.args(["--silent", "-Werror"]).arg(anchor));
    }
}

#[test]
fn a_finished_experiment_is_left_alone_even_without_its_journals() {
    let sample = Sample::of(&[tracing(), tracing()]);
    let output = finalize(&sample);
    assert_eq!(stderr(&output).matches("the abacus is slow").count(), 1);
    assert_eq!(results(&sample), RESULTS);

    let inodes = || RESULTS.map(|name| sample.directory().join(name).metadata().unwrap().ino());
    let before = inodes();
    assert_one_message(&finalize(&sample), 0, "already finished");
    fs::remove_file(sample.journal()).unwrap();
    assert_one_message(&finalize(&sample), 0, "already finished");
    fs::remove_dir_all(sample.experiment.journal_folder()).unwrap();
    assert_one_message(&finalize(&sample), 0, "already finished");
    assert_eq!(inodes(), before);
}

#[test]
fn what_a_running_process_adds_is_taken_in_later() {
    for config in [tracing(), profiling()] {
        let sample = Sample::of(std::slice::from_ref(&config));
        finalize(&sample);
        let mut program = sample.start(&config);
        for launches in 1..=4 {
            program.launch(1);
            program.flush();
            assert!(stderr(&finalize(&sample)).contains("still running"));
            assert_eq!(
                summary(&sample)["operations"]["recorded"],
                RECORDED + launches
            );
            assert_eq!(summary(&sample)["complete"], false);
        }
        assert_one_message(&finalize(&sample), 0, "already finished");
        program.end();
        finalize(&sample);
        assert_eq!(summary(&sample)["complete"], true);
        assert_eq!(
            sample.directory().join("traces.otf2").exists(),
            config.tracing
        );
    }
}

#[test]
fn finalizers_that_meet_leave_one_result() {
    let sample = Sample::of(&[tracing(), tracing()]);
    std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(|| finalize(&sample))));
    assert_eq!(results(&sample), RESULTS);
    assert_trace_is_valid(&sample);
}

#[test]
fn a_killed_finalizer_can_be_run_again() {
    let sample = Sample::of(&vec![tracing(); 8]);
    let start = Instant::now();
    finalize(&sample);
    let (duration, expected) = (start.elapsed(), summary(&sample));
    for twentieths in 0..20 {
        fs::remove_file(sample.directory().join("summary.json")).unwrap();
        let mut victim = finalizer(&sample).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(duration * twentieths / 20);
        victim.kill().unwrap();
        victim.wait().unwrap();
        finalize(&sample);
        assert_eq!(summary(&sample), expected);
        assert_trace_is_valid(&sample);
    }
}

#[test]
fn a_journal_that_is_cut_or_damaged_anywhere_still_gives_a_valid_archive() {
    let sample = Sample::of(&[tracing(), tracing()]);
    let intact = fs::read(sample.journal()).unwrap();
    let mut dice = fastrand::Rng::with_seed(5);
    for case in 0..100 {
        let mut bytes = intact.clone();
        // The first cases go through the file's header.
        let at = if case < 24 {
            case / 2
        } else {
            dice.usize(..bytes.len())
        };
        match case % 2 {
            0 => bytes.truncate(at),
            _ => bytes[at] ^= dice.u8(1..),
        }
        fs::write(sample.journal(), bytes).unwrap();
        _ = fs::remove_file(sample.directory().join("summary.json"));
        finalize(&sample);
        assert_trace_is_valid(&sample);
        let summary = summary(&sample);
        let recorded = summary["operations"]["recorded"].as_u64().unwrap();
        assert!(recorded >= RECORDED, "case {case}");
        assert!(
            summary["complete"] == false || recorded == 2 * RECORDED,
            "case {case}"
        );
    }
}

#[test]
fn a_finalizer_on_another_host_is_waited_for_until_it_falls_silent() {
    let sample = Sample::of(&[tracing()]);
    let theirs = sample.directory().join(".finalizing/00000000.1");
    let start = Instant::now();
    fs::create_dir_all(&theirs).unwrap();
    let mut waiting = finalizer(&sample).stderr(Stdio::null()).spawn().unwrap();
    eventually("the other's turn to be taken", || {
        (!theirs.exists()).then_some(())
    });
    assert!(start.elapsed() >= Duration::from_secs(9));
    assert!(exit_status(&mut waiting).success());
    assert_eq!(results(&sample), RESULTS);
}

#[test]
fn a_trace_that_cannot_be_written_leaves_the_profile_and_can_be_tried_again() {
    let sample = Sample::empty();
    let mut program = sample.start(&tracing());
    (0..60_000).for_each(|_| program.launch(1));
    program.end();
    let finalize_within = |limit| {
        let restrict = move || {
            SigSet::from(Signal::SIGXFSZ).thread_block()?;
            Ok(setrlimit(Resource::RLIMIT_FSIZE, limit, limit)?)
        };
        let mut command = finalizer(&sample);
        // SAFETY: the closure makes system calls and nothing else.
        unsafe { command.pre_exec(restrict) };
        output_within_deadline(&mut command)
    };
    assert_one_message(&finalize_within(100), 1, "cannot write the profile");
    assert!(results(&sample).is_empty());
    // The write fails while a file is closed, and while it is still being written.
    for limit in [100_000, 3_000_000] {
        let output = finalize_within(limit);
        assert_eq!(output.status.code(), Some(1));
        assert!(stderr(&output).contains("cannot write the trace"));
        assert_eq!(results(&sample), RESULTS[..4]);
    }
    finalize(&sample);
    assert_eq!(results(&sample), RESULTS);
}

#[test]
fn a_result_that_has_been_cut_is_written_again_or_named() {
    let sample = Sample::of(&[tracing()]);
    finalize(&sample);
    let cut = |name: &str| {
        let path = sample.directory().join(name);
        let length = path.metadata().unwrap().len();
        let file = fs::File::options().write(true).open(&path).unwrap();
        file.set_len(length / 2).unwrap();
        (path, length)
    };
    for name in ["profile.cubex", "traces/0.evt", "traces.def"] {
        let (path, length) = cut(name);
        finalize(&sample);
        assert_eq!(path.metadata().unwrap().len(), length, "{name}");
    }
    assert_trace_is_valid(&sample);

    cut("profile.cubex");
    fs::remove_file(sample.journal()).unwrap();
    let output = output_within_deadline(&mut finalizer(&sample));
    assert_one_message(&output, 1, "profile.cubex\" has been cut");
}

#[test]
fn other_directories_and_later_versions_are_refused() {
    let sample = Sample::empty();
    let scratch = sample.scratch.path();
    fs::write(
        sample.directory().join("summary.json"),
        r#"{"version": 99, "journals": {}}"#,
    )
    .unwrap();
    for (directory, cause) in [
        (scratch, "not an experiment directory"),
        (&scratch.join("missing"), "No such file"),
        (sample.directory(), "format version 99"),
    ] {
        for command in ["finalize", "report"] {
            let output = output_within_deadline(zescore().arg(command).arg(directory));
            assert_one_message(&output, 1, cause);
        }
    }
}
