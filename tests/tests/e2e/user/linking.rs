//! Programs that are linked to the library: on their own, from an install, and beside Score-P.

use std::process::Command;

use zescore_tests::parts::{product, repository};
use zescore_tests::{Launch, Measured, Program, need, quiet_output};

use super::{ALL_MACROS, outline};
use zescore_tests::build::Build;
use zescore_tests::build::Language::C;

/// Runs with neither `zescore run` nor `LD_PRELOAD`.
#[track_caller]
pub fn self_measured(program: Program) -> Measured {
    let program = program.env("SCOREP_ENABLE_TRACING", true);
    let outcome = program.env("SCOREP_EXPERIMENT_DIRECTORY", "results").bare();
    assert!(outcome.directory().join("profile.cubex").exists());
    let measured = outcome.results();
    assert!(measured.report.complete);
    measured
}

#[test]
fn a_linked_program_measures_itself() {
    let built = need!(Build::enabled(C, "macros.c")).finish();
    let measured = self_measured(need!(built.program()));
    assert_eq!(outline(measured.trace.calls()), ALL_MACROS);
}

#[test]
fn an_install_is_whole() {
    let (stage, command) = (tempfile::tempdir().unwrap(), product("zescore"));
    let mut make = Command::new("make");
    make.current_dir(repository("")).env_remove("MAKEFLAGS");
    make.args(["--assume-old=all", "install", "PREFIX=/opt/zescore"]);
    make.arg(format!("release={}", command.parent().unwrap().display()));
    quiet_output(make.arg(format!("DESTDIR={}", stage.path().display())));

    let prefix = stage.path().join("opt/zescore");
    assert!(prefix.join("lib/libzescore_soft_device.so").exists());
    assert!(prefix.join("include/scorep/SCOREP_User.inc").exists());
    let build = need!(Build::of(C, "macros.c")).args(["-DSCOREP_USER_ENABLE"]);
    let build = build.headers(&prefix.join("include"));
    let built = build.link(&prefix.join("lib"), "zescore").finish();
    let program = need!(built.program());
    // The second run preloads another copy of the library than the one that is linked.
    for measured in [self_measured(program.clone()), program.measure()] {
        assert_eq!(outline(measured.trace.calls()), ALL_MACROS);
    }
}

#[test]
fn a_real_score_p_gets_its_calls_untouched() {
    let build = || Some(Build::of(C, "rival.c")?.own_headers());
    let library = need!(build()).args(["-DLIBRARY"]).shared();
    let library = library.finish_as("libscorep_user.so");
    let built = need!(build())
        .link(library.folder(), "scorep_user")
        .finish();

    let outcome = need!(built.program()).run(Launch::Preload);
    outcome.assert_success();
    let round = "1 last 3 name 5 file 7\n4 0.5\n1 2 3 4 5 6 7 8 1\nfort\n";
    assert_eq!(outcome.stdout, round.repeat(2));
    assert!(!outcome.directory().exists(), "zescore has measured too");
}

#[test]
fn the_steady_path_allocates_nothing() {
    let built = need!(Build::enabled(C, "steady.c")).finish();
    let stdout = need!(built.program()).measure().outcome.stdout;
    let (first, later) = stdout.trim().split_once(' ').unwrap();
    assert_ne!(first, "0", "allocations are not counted");
    assert_eq!(later, "0");
}
