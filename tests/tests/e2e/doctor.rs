//! `zescore doctor`, on healthy and on faulty devices.

use zescore_tests::parts::{loader, optional, product};
use zescore_tests::{Launch, Program, need};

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

#[test]
fn every_healthy_device_passes() {
    let doctor = need!(doctor()).soft("TILES", 2).soft("DRIFT_PPM", -100);
    let outcome = doctor.bare();
    let verdict = "Timestamps: all 38 agree with the host's clock";
    assert!(outcome.stdout.contains(verdict), "{}", outcome.stdout);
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
