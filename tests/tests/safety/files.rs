//! The user's files and secrets.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::process::Command;

use zescore_tests::parts::product;
use zescore_tests::ze::{Gpu, IN_ORDER};
use zescore_tests::{Launch, need, program};

use crate::support::*;

const RANK: &str = "PALS_APID=job PALS_RANKID=0 PALS_WORLD_SIZE=1";

#[test]
fn a_folder_of_the_user_s_is_refused_and_stays_as_it_is() {
    let work = need!(work());
    for prefix in ["", RANK] {
        let text = format!(
            r#"mkdir results; echo precious >results/input
            {prefix} "$ZESCORE" run -o results -- $WORK"#
        );
        let outcome = need!(script(&work, &text)).run(Launch::Bare);
        assert_eq!((outcome.status.code(), outcome.log.len()), (Some(2), 0));
        assert!(
            outcome.stderr.contains("is no experiment"),
            "{}",
            outcome.stderr
        );
        let folder = outcome.directory();
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
        assert_eq!(fs::read(folder.join("input")).unwrap(), b"precious\n");
    }
}

#[test]
fn a_preloaded_program_runs_on_and_leaves_a_folder_of_the_user_s_alone() {
    let work = need!(work());
    let text = "mkdir results; echo precious >results/input; $WORK";
    let outcome = need!(script(&work, text)).run(Launch::Preload);
    outcome.assert_success();
    assert!(
        outcome.stderr.contains("is no experiment"),
        "{}",
        outcome.stderr
    );
    assert_eq!(fs::read_dir(outcome.directory()).unwrap().count(), 1);
    assert_eq!(outcome.log.len(), 10);
}

#[test]
fn an_earlier_experiment_is_moved_aside_by_name_and_its_mode_is_kept() {
    let work = need!(work());
    for prefix in ["", RANK] {
        let text = format!(
            r#"umask 022; mkdir -m 700 results
            "$ZESCORE" run -o results -- $WORK; {prefix} "$ZESCORE" run -o results -- $WORK"#
        );
        let outcome = need!(script(&work, &text)).bare();
        let said = outcome.stderr.split_once("the old directory is now ");
        let old = said.expect(&outcome.stderr).1.lines().next().unwrap();
        for folder in [outcome.directory().with_file_name(old), outcome.directory()] {
            assert_eq!(folder.metadata().unwrap().mode() & 0o777, 0o700);
            assert!(folder.join("profile.cubex").exists());
        }
    }
}

#[test]
fn others_cannot_read_the_journals_in_a_shared_folder() {
    const LOOK: &str = "find shared -type f | wc -l
        find shared -type d ! -perm /go+x -prune -o -type f -perm /go+r -print | wc -l";
    let program = program!(|| {
        Gpu::open().immediate(IN_ORDER).barrier(());
        let looked = Command::new("sh").args(["-c", LOOK]).status();
        assert!(looked.unwrap().success());
    });
    let script = r#"umask 022; mkdir -m 1777 shared
        "$ZESCORE" run --journal-directory shared -o results -- "$0" "$@""#;
    let program = program.env("ZESCORE", product("zescore").display());
    let outcome = program.started_by("sh", &["-c", script]).bare();
    let counts: Vec<u32> = outcome.stdout.lines().flat_map(str::parse).collect();
    assert!(counts[0] > 0 && counts[1] == 0, "{counts:?}");
    assert_eq!(report_in(&outcome, "results").operations.submitted, 1);
}

#[test]
fn an_experiment_that_holds_a_file_of_the_user_s_is_not_moved() {
    let work = need!(work());
    let text = r#""$ZESCORE" run -o results -- $WORK; echo precious >results/input
        "$ZESCORE" run -o results -- $WORK"#;
    let outcome = need!(script(&work, text)).run(Launch::Bare);
    assert_eq!(outcome.status.code(), Some(2));
    assert!(
        outcome.stderr.contains("input\" is not part of"),
        "{}",
        outcome.stderr
    );
    assert!(outcome.directory().join("input").exists());
}

#[test]
fn the_program_s_files_under_the_names_of_results_are_kept() {
    let work = need!(work());
    let text = r#""$ZESCORE" run --trace -o results -- sh -c '$WORK; cd results; mkdir traces
            echo precious >traces/shot.dat; echo mine >MANIFEST.md; echo {\"version\": 20} >summary.json'
        rm results/profile.cubex; "$ZESCORE" finalize results"#;
    let outcome = need!(script(&work, text)).run(Launch::Bare);
    outcome.assert_success();
    let read = |name| fs::read_to_string(outcome.directory().join(name)).unwrap();
    let kept = ["traces/shot.dat", "MANIFEST.md.1", "summary.json.1"].map(read);
    assert_eq!(kept, ["precious\n", "mine\n", "{\"version\": 20}\n"]);
    assert_eq!(
        outcome.stderr.matches("is no result of zescore's").count(),
        2
    );
    assert_eq!(outcome.results().trace.kernels().count(), 10);
}
