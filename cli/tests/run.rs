//! `zescore run`, on shell scripts. One that stands for a GPU program brings a ready journal.

mod support;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, Instant};

use support::sample::{self, DEADLINE, Sample, output_within_deadline};
use support::*;

#[test]
fn a_run_ends_with_results_and_the_program_s_status() {
    let (site, sample) = (Installation::new(), Sample::of(&[sample::tracing()]));
    fs::create_dir_all(site.work.join("out/journal-1.1")).unwrap();
    let mut run = site.script(
        &["-o", "out"],
        &format!("cd /; {BRING_JOURNAL}; echo hi; exit 3"),
    );
    let output = output_within_deadline(run.env("JOURNAL", sample.journal()));

    assert_eq!((output.status.code(), stdout(&output)), (Some(3), "hi\n"));
    let text = stderr(&output);
    assert!(
        text.contains("zescore: results in out: traces.otf2, profile.cubex"),
        "{text}"
    );
    assert!(
        text.contains("63 device operations: 62 recorded, 0 filtered, 1 lost"),
        "{text}"
    );
    assert!(site.work.join("out/traces.otf2").exists());
    let old = &names_in(&site.work)[1];
    assert!(text.contains(old), "{text}");
    assert_eq!(names_in(&site.work.join(old)), ["journal-1.1"]);
}

#[test]
fn a_program_without_gpu_use_gets_one_message_and_no_directory() {
    let site = Installation::new();
    let output = output_within_deadline(&mut site.run(&["true"]));
    assert_one_message(&output, 0, "made no Level Zero call");
    assert!(names_in(&site.work).is_empty());

    let output = output_within_deadline(&mut site.run(&["--trace", "-o", "out", "false"]));
    assert_one_message(&output, 1, "made no Level Zero call");
    assert!(!site.work.join("out/traces.otf2").exists());
}

#[test]
fn the_notice_of_an_empty_journal_is_the_one_message() {
    let (site, sample) = (Installation::new(), Sample::empty());
    let program = sample.start(&sample::tracing());
    program.measurement.notice("no tracing layer");
    program.end();
    let mut run = site.script(&["-o", "out"], BRING_JOURNAL);
    let output = output_within_deadline(run.env("JOURNAL", sample.journal()));
    assert_eq!(stderr(&output), "zescore: no tracing layer\n");
    assert!(!site.work.join("out/traces.otf2").exists());
}

#[test]
fn a_failure_to_finalize_keeps_the_status() {
    let output = output_within_deadline(
        &mut Installation::new().script(&["-o", "out"], "rm -r out; exit 7"),
    );
    assert_one_message(&output, 7, "cannot write into");
}

#[test]
fn the_program_gets_the_variables_that_measure_it() {
    let site = Installation::new();
    let mut run = site.run(&["--trace", "-o", "out", "env"]);
    run.env("ZESCORE_SOFT_DEVICE", "yes");
    run.env("LD_PRELOAD", "libm.so.6")
        .env("ASAN_OPTIONS", "a=1");
    let output = output_within_deadline(&mut run);
    let (lib, work) = (site.prefix.join("lib"), site.work.display());
    for line in [
        &format!("LD_PRELOAD={}/libzescore.so:libm.so.6", lib.display()),
        &format!(
            "ZE_ENABLE_ALT_DRIVERS={}/libzescore_soft_device.so",
            lib.display()
        ),
        &format!("ZESCORE_DIRECTORY={work}/out"),
        "SCOREP_SUBSTRATE_PLUGINS=zescore",
        "ASAN_OPTIONS=a=1:verify_asan_link_order=0",
        "SCOREP_ENABLE_TRACING=true",
        "ZE_ENABLE_TRACING_LAYER=1",
    ] {
        assert!(stdout(&output).lines().any(|set| set == line), "{line}");
    }
}

#[test]
fn a_blank_in_the_installation_s_path_works_and_a_colon_is_refused() {
    let site = Installation::named("my tools");
    let output = output_within_deadline(&mut site.run(&["cat", "/proc/self/maps"]));
    assert!(stdout(&output).contains("my tools/lib/libzescore.so"));

    let output = output_within_deadline(&mut Installation::named("a:b").run(&["true"]));
    assert_one_message(&output, 2, "without a colon");
}

#[test]
fn bad_input_is_refused_with_its_cause_and_nothing_is_moved() {
    let site = Installation::new();
    fs::create_dir_all(site.work.join("out/journal-1.1")).unwrap();
    fs::write(site.work.join("plain"), "").unwrap();
    for (name, text) in [
        ("orphan", "#!/no/such/shell\n"),
        ("out/journal-1.1/inside", "#!/bin/sh\n"),
    ] {
        fs::write(site.work.join(name), text).unwrap();
        fs::set_permissions(site.work.join(name), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let refused = |command: &mut std::process::Command, status, cause| {
        assert_one_message(&output_within_deadline(command), status, cause);
        assert_eq!(names_in(&site.work), ["orphan", "out", "plain"]);
        assert_eq!(names_in(&site.work.join("out")), ["journal-1.1"]);
    };

    for (program, status, cause) in [
        ("no-such-program", 127, "not found on PATH"),
        ("./missing", 127, "No such file"),
        ("./orphan", 127, "./orphan"),
        ("./plain", 126, "Permission denied"),
        ("/usr", 126, "directory"),
        ("out/journal-1.1/inside", 2, "holds the program"),
    ] {
        refused(&mut site.run(&["-o", "out", program]), status, cause);
    }
    let touch = |directory| site.run(&["-o", directory, "touch", "ran"]);
    for (variable, value) in [
        ("SCOREP_TOTAL_MEMORY", "lots"),
        ("SCOREP_LEVEL_ZERO_ENABLE", "kernal"),
        ("SCOREP_OVERWRITE_EXPERIMENT_DIRECTORY", "false"),
        ("ZESCORE_SOFT_DEVICE", "perhaps"),
        ("SCOREP_ENABLE_TRACING", "ture"),
        ("SCOREP_ENABLE_PROFILING", "flase"),
        ("SCOREP_OVERWRITE_EXPERIMENT_DIRECTORY", "nope"),
        ("SCOREP_VERBOSE", "y"),
    ] {
        refused(touch("out").env(variable, value), 2, variable);
    }
    refused(&mut touch("plain/out"), 2, "Not a directory");
    refused(&mut touch("."), 2, "working directory");
    fs::remove_file(site.prefix.join("lib/libzescore.so")).unwrap();
    refused(&mut touch("out"), 2, "libzescore.so");

    let output = output_within_deadline(&mut site.run(&["--tarce", "--", "true"]));
    assert!(stderr(&output).contains("--trace"));
    assert_eq!(output.status.code(), Some(2));
}

#[test]
fn bad_options_for_counters_are_refused() {
    let site = Installation::new();
    for (options, part) in [
        (
            "--counters a --sample-counters b",
            "make one run with --counters",
        ),
        (
            "--sample-counters a --sample-interval 5",
            "--sample-interval \"5\": expected a number with",
        ),
        (
            "--sample-counters a --sample-buffer 1",
            "expected from 4k to 4G",
        ),
        ("--sample-interval 1ms", "need --sample-counters"),
        ("--counters=", "--counters is empty"),
    ] {
        let options: Vec<_> = options.split(' ').collect();
        let output = output_within_deadline(&mut site.script(&options, "touch ran"));
        assert_one_message(&output, 2, part);
        assert!(names_in(&site.work).is_empty());
    }
}

/// What the ranks of a job print, all together. The installation's driver is an empty file.
fn job(site: &Installation, options: &[&str], script: &str) -> Vec<std::process::Output> {
    let rank = |rank: u32| {
        let mut run = site.script(&[&["--soft-device", "-o", "out"], options].concat(), script);
        run.envs([
            ("SLURM_JOB_ID", "7"),
            ("SLURM_STEP_ID", "0"),
            ("SLURM_STEP_NUM_TASKS", "3"),
        ]);
        output_within_deadline(run.env("SLURM_PROCID", rank.to_string()))
    };
    std::thread::scope(|scope| {
        let threads = [0, 1, 2].map(|number| scope.spawn(move || rank(number)));
        threads.map(|thread| thread.join().unwrap()).into()
    })
}

#[test]
fn counters_stay_asked_for_without_a_gpu_since_the_program_may_bring_a_loader() {
    let script = "echo \"[$ZESCORE_COUNTERS]\"";
    for rank in job(&Installation::new(), &["--counters", "memory"], script) {
        assert_eq!((rank.status.code(), stdout(&rank)), (Some(0), "[memory]\n"));
    }
}

#[test]
fn one_rank_prints_the_refusal_of_all() {
    // A rank that starts after the first has ended prints the message again, as it should. The job
    // then takes at least this long, and says nothing about ranks that start together.
    const TWO_IN_A_ROW: Duration = Duration::from_secs(4);
    let (site, began) = (Installation::new(), Instant::now());
    let text = loop {
        let attempt = Instant::now();
        let ranks = job(&site, &["--counters="], "touch ran");
        assert!(ranks.iter().all(|rank| rank.status.code() == Some(2)));
        assert!(names_in(&site.work).is_empty());
        let text: String = ranks.iter().map(stderr).collect();
        let was_late = text.lines().count() > 1 && attempt.elapsed() >= TWO_IN_A_ROW;
        if !was_late || began.elapsed() > *DEADLINE {
            break text;
        }
    };
    assert_eq!(text, "zescore: --counters is empty\n");
}
