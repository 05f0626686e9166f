//! `zescore doctor`, on healthy and on faulty devices.

use std::fs;
use std::path::{Path, PathBuf};

use zescore_tests::parts::{loader, optional, product};
use zescore_tests::{Launch, Outcome, Program, need};

fn doctor() -> Option<Program> {
    Some(Program::new(product("zescore"))?.args(["doctor"]))
}

/// The lines of the checks that have failed, which also decide the exit status.
#[track_caller]
fn failures(doctor: Program) -> Vec<String> {
    let outcome = doctor.run(Launch::Bare);
    let lines = outcome.stdout.lines();
    let failed = lines.filter(|line| line.starts_with("FAILED"));
    let failed: Vec<_> = failed.map(String::from).collect();
    let status = i32::from(!failed.is_empty());
    assert_eq!(outcome.status.code(), Some(status), "{}", outcome.stdout);
    failed
}

/// The file for a bug report that the doctor has named.
#[track_caller]
fn attachment(outcome: &Outcome) -> PathBuf {
    let last = outcome.stdout.lines().last().unwrap_or_default();
    let file = last.strip_prefix("If you report a bug, attach ");
    file.expect(&outcome.stdout).into()
}

#[test]
fn every_healthy_device_passes() {
    let doctor = need!(doctor()).soft("TILES", 2).soft("DRIFT_PPM", -100);
    let outcome = doctor.bare();
    let verdict = "Timestamps: all 38 agree with the host's clock";
    assert!(outcome.stdout.contains(verdict), "{}", outcome.stdout);
}

#[test]
fn each_kind_of_list_is_tried_and_each_run_is_waited_for() {
    for release in ["25.18", "26.27"] {
        let outcome = need!(doctor()).soft("RELEASE", release).bare();
        for finding in [
            "ok      Device 0, out-of-order immediate list: 8 of 8",
            "ok      Device 0, in-order immediate list: 8 of 8",
            "ok      Device 0, replayed list: 3 of 3",
        ] {
            assert!(outcome.stdout.contains(finding), "{}", outcome.stdout);
        }
        assert_eq!(outcome.counts.of("zeCommandQueueSynchronize"), 3);
    }
}

#[test]
fn a_poll_that_blocks_is_told_and_not_waited_out() {
    // If the doctor sat that out, it would pass its deadline and have no answer.
    let doctor = need!(doctor()).soft("QUERY_BLOCK_US", 60_000_000);
    let text = doctor.bare().stdout;
    assert!(text.contains("timeout 0 returns in"), "{text}");
    assert!(text.contains("zeEventQueryStatus blocks"), "{text}");
    let text = doctor.soft("IMPLICIT_COUNTERS", 0).bare().stdout;
    assert!(text.contains("zeEventQueryStatus returns in"), "{text}");
}

#[test]
fn the_file_for_a_bug_report_has_the_facts_and_no_secrets() {
    let doctor = need!(doctor()).soft("REVERSE", 3);
    let outcome = (doctor.env("ZE_SITE_TOKEN", "hush"))
        .env("SYCL_MIRROR", "https://me:hush@localhost")
        .env("NEON_DATABASE", "hush")
        .run(Launch::Bare);
    let text = fs::read_to_string(attachment(&outcome)).unwrap();
    for fact in [
        concat!("zescore ", env!("CARGO_PKG_VERSION")),
        "Linux version",
        "libzescore_soft_device.so\n",
        "Device 0: zescore software device, id 0x",
        "ZESCORE_SOFT_REVERSE=3",
        "ZE_SITE_TOKEN=(withheld)",
        "FAILED  Timestamps: ",
        "zescore: recording to ",
    ] {
        assert!(text.contains(fact), "{fact:?} is not in:\n{text}");
    }
    assert_eq!(text.matches(": submitted at ").count(), 19, "{text}");
    assert!(!text.contains("hush"), "{text}");
}

#[test]
fn that_file_is_always_new_and_goes_elsewhere_if_it_must() {
    let (doctor, folder) = (need!(doctor()), tempfile::tempdir().unwrap());
    let doctor = doctor.driver("libze_no_such_driver.so");
    let file_from = |directory: &Path| {
        let options = ["-C", directory.to_str().unwrap()];
        let doctor = doctor.clone().started_by("/usr/bin/env", &options);
        let doctor = doctor.env("TMPDIR", folder.path().display());
        attachment(&doctor.run(Launch::Bare))
    };
    let work = folder.path().canonicalize().unwrap().join("work");
    fs::create_dir(&work).unwrap();
    let first = file_from(&work);
    fs::write(&first, "my notes").unwrap();
    let second = file_from(&work);
    assert_eq!([first.parent(), second.parent()], [Some(&*work); 2]);
    assert_eq!(fs::read_to_string(first).unwrap(), "my notes");
    assert!(fs::read_to_string(second).unwrap().contains("zeInit"));

    // Not even root can make a file there.
    assert_eq!(file_from("/proc".as_ref()).parent(), Some(folder.path()));
}

#[test]
fn a_fault_is_named() {
    for (setting, finding) in [
        ("EARLY", "contradict the host's clock"),
        ("REVERSE", "contradict the host's clock"),
        ("LOSE_AFTER", "the device was lost"),
        ("FAIL_APPEND", "zeCommandListAppendMemoryFill gave error"),
    ] {
        let failed = failures(need!(doctor()).soft(setting, 3));
        assert!(
            failed.iter().any(|line| line.contains(finding)),
            "{failed:?}"
        );
    }
}

#[test]
fn a_missing_driver_is_named() {
    let failed = failures(need!(doctor()).driver("libze_no_such_driver.so"));
    assert!(
        matches!(&failed[..], [line] if line.contains("Driver: zeInit")),
        "{failed:?}"
    );
}

#[test]
fn a_fault_of_cudas_is_named_and_fails_only_where_no_other_gpu_works() {
    // The player of tapes is a driver without `cuInit`.
    let tape = need!(optional("target/programs/tape"));
    let loader = need!(loader("default"));
    let doctor = need!(doctor()).libraries(&[&tape, &loader]);
    let without_cupti = doctor.clone().env("ZESCORE_CUPTI", "no-such-file");
    for (doctor, cause) in [(doctor, "no cuInit"), (without_cupti, "ZESCORE_CUPTI")] {
        let has = |verdict: &str, text: &str| {
            let start = format!("{verdict:<8}CUDA: ");
            text.lines()
                .any(|line| line.starts_with(&start) && line.contains(cause))
        };
        let text = doctor.bare().stdout;
        assert!(has("absent", &text), "{text}");
        let text = doctor.clone().env("SCOREP_CUDA_ENABLE", "no").bare().stdout;
        assert!(!text.contains("CUDA"), "{text}");
        let text = failures(doctor.driver("libze_no_such_driver.so")).join("\n");
        assert!(has("FAILED", &text), "{text}");
    }
}
