//! Every process is measured, or the result says which was not, and is not complete.

use std::fs;

use zescore_tests::build::Build;
use zescore_tests::parts::{loader, namespaces, product, repository};
use zescore_tests::report::Report;
use zescore_tests::ze::{Gpu, IN_ORDER};
use zescore_tests::{Launch, need, program};

use crate::support::*;

#[test]
fn a_script_may_set_or_clear_its_environment() {
    let (work, tool) = (need!(work()), need!(Build::for_safety("other-dlsym.c")));
    let tool = tool.shared().finish();
    let text = r#"set -e
        $WORK
        (unset LD_PRELOAD; cd /; $WORK)
        env -i LD_LIBRARY_PATH="$LD_LIBRARY_PATH" $WORK
        env -u ZESCORE_DIRECTORY -u ZESCORE_LAUNCHER $WORK
        export LD_PRELOAD=$TOOL
        $WORK"#;
    let program = need!(script(&work, text)).env("TOOL", tool.executable().display());
    let measured = program.measure();
    assert_eq!(measured.trace.kernels().count(), 50);
    assert!(measured.outcome.stdout.contains("the other tool has seen"));
}

#[test]
fn a_child_that_outlives_the_launcher_is_in_the_results() {
    let work = need!(work());
    let text = r#"mkfifo go done
        "$ZESCORE" run --trace -o results -- sh -c '$WORK; (read _ <go; $WORK; echo >done) &'
        echo >go; read _ <done"#;
    let measured = need!(script(&work, text)).bare().results();
    assert!(measured.report.complete);
    assert_eq!(measured.trace.kernels().count(), 20);
}

#[test]
fn a_child_in_another_network_namespace_leaves_the_results_to_the_launcher() {
    let (work, unshare) = (need!(work()), need!(namespaces()).join(" "));
    let text = format!(
        r#""$ZESCORE" run --trace -o results -- \
            sh -c 'unshare {unshare} --net $WORK && ! test -e results/summary.json'"#
    );
    let measured = need!(script(&work, &text)).bare().results();
    assert_eq!(measured.trace.kernels().count(), 10);
}

#[test]
fn a_child_in_another_network_namespace_keeps_its_work_when_it_is_killed() {
    let (work, unshare) = (need!(Build::for_safety("linger.c")), need!(namespaces()));
    let text = format!("unshare {} --net $WORK 0 9; true", unshare.join(" "));
    let (_, report) = measure(&need!(script(&work.finish(), &text)));
    assert_eq!(report.operations.recorded, 10);
}

#[test]
fn a_child_that_a_static_program_starts_without_us_is_named() {
    let work = need!(Build::for_safety("linger.c")).finish();
    let parent = work.folder().join("parent");
    let mut compiler = std::process::Command::new("cc");
    let source = repository("tests/programs/safety/static-parent.c");
    zescore_tests::quiet_output(compiler.args(["-static", "-o"]).args([&parent, &source]));
    let program = need!(script(&work, "$WORK 0; $PARENT $WORK 3")).env("PARENT", parent.display());
    let (_, report) = measure(&program);
    assert!(!report.complete && report.operations.recorded == 10);
    assert_has_notice(&report, &["program (pid", "without LD_PRELOAD"]);
}

#[test]
fn a_child_is_measured_however_it_is_started() {
    let (work, starter) = (need!(work()), need!(Build::for_safety("start.c")).finish());
    for how in "execve execle execl execvp posix_spawn small-stack vfork system popen".split(' ') {
        let program = need!(starter.program()).args([how, work.executable().to_str().unwrap()]);
        assert_eq!(program.measure().trace.kernels().count(), 10, "{how}");
    }
}

#[test]
fn a_child_of_a_deeply_bound_library_is_measured() {
    let (work, host) = (need!(work()), need!(Build::for_safety("open.c")).finish());
    let plugin = need!(Build::for_safety("start.c")).shared().finish();
    let program = need!(host.program()).args(["deepbind", plugin.executable().to_str().unwrap()]);
    let program = program.env("WORK", work.executable().display());
    assert_eq!(program.measure().trace.kernels().count(), 10);
}

#[test]
fn a_program_that_clears_its_own_environment_is_in_the_results() {
    let program = program!(|| {
        let drivers = std::env::var("ZE_ENABLE_ALT_DRIVERS").unwrap();
        // SAFETY: no other thread uses the environment.
        unsafe {
            libc::clearenv();
            std::env::set_var("ZE_ENABLE_ALT_DRIVERS", drivers);
        }
        Gpu::open().immediate(IN_ORDER).barrier(());
    });
    let (_, report) = measure(&program);
    assert!(!report.complete);
    assert_has_notice(&report, &["ZE_ENABLE_TRACING_LAYER"]);
}

#[test]
fn a_program_may_change_its_directory() {
    let work = need!(work());
    let text = r#"echo SCOREP_REGION_NAMES_BEGIN EXCLUDE step SCOREP_REGION_NAMES_END >filter
        mkdir elsewhere
        "$ZESCORE" run --filter filter --journal-directory node -o results -- env -C elsewhere $WORK"#;
    let report = report_in(&need!(script(&work, text)).bare(), "results");
    assert!(report.complete && report.operations.filtered == 10);
}

#[test]
fn a_static_program_is_not_said_to_have_made_no_call() {
    let folder = tempfile::tempdir().unwrap();
    let (source, program) = (folder.path().join("a.c"), folder.path().join("a"));
    fs::write(&source, "int main(void) { return 0; }").unwrap();
    let mut compiler = std::process::Command::new("cc");
    zescore_tests::quiet_output(compiler.args(["-static", "-o"]).args([&program, &source]));
    need!(loader("default"));
    let outcome = need!(zescore_tests::Program::new(program)).run(Launch::Launcher);
    let [message] = outcome.messages()[..] else {
        panic!("{}", outcome.stderr)
    };
    assert!(message.contains("linked statically") && !message.contains("no Level Zero call"));
}

/// Runs its arguments while no file can be made on the disk.
const WHILE_FULL: &str = r#"n=0; while touch disk/filler$n 2>/dev/null; do n=$((n + 1)); done
    "$@"; rm disk/filler*"#;

#[test]
fn a_process_or_a_rank_without_space_makes_the_result_incomplete() {
    let work = need!(work());
    let text = r#"set -e; mkdir disk; mount -t tmpfs -o nr_inodes=64 none disk
        "$ZESCORE" run -o disk/script -- sh -c '$WORK; sh -c "$WHILE_FULL" - $WORK'
        mv disk/script .
        export PALS_APID=job PALS_WORLD_SIZE=2
        PALS_RANKID=0 "$ZESCORE" run -o disk/job -- \
            sh -c '$WORK; touch worked; until [ -e gone ]; do sleep 0.01; done' &
        until [ -e worked ]; do sleep 0.01; done
        PALS_RANKID=1 sh -c "$WHILE_FULL" - "$ZESCORE" run -o disk/job -- $WORK
        touch gone; wait $!; mv disk/job ."#;
    let program = need!(script(&work, text)).env("WHILE_FULL", WHILE_FULL);
    let outcome = program.started_by("unshare", need!(namespaces())).bare();
    for (name, notice) in [
        ("script", &["program", "No space left"][..]),
        ("job", &["1 of 2 ranks"]),
    ] {
        let report = report_in(&outcome, name);
        assert!(
            !report.complete && report.operations.recorded == 10,
            "{name}"
        );
        assert_has_notice(&report, notice);
    }
}

#[test]
fn a_job_with_the_key_of_an_earlier_one_that_lacked_a_rank_stays_apart() {
    let work = need!(work());
    let text = r#"export PALS_APID=same PALS_WORLD_SIZE=2
        rank() { PBS_JOBID=$1.server PALS_RANKID=$2 "$ZESCORE" run -o results -- $WORK; }
        rank 101 0; rank 102 1; rank 102 0"#;
    let outcome = need!(script(&work, text)).bare();
    let folder = fs::read_dir(outcome.directory().parent().unwrap()).unwrap();
    let experiments = folder.map(|it| it.unwrap().path()).filter(|it| it.is_dir());
    let results = experiments.map(|it| Report::read(&it));
    let mut results: Vec<_> = results
        .map(|it| (it.operations.recorded, it.complete))
        .collect();
    results.sort();
    assert_eq!(results, [(10, false), (20, true)]);
}

#[test]
fn results_do_not_stay_complete_once_a_late_child_has_begun() {
    let late = program!(|| {
        Gpu::open();
        // SAFETY: the call takes no pointers.
        unsafe { libc::raise(libc::SIGKILL) };
    });
    let work = need!(work());
    let text = r#"mkfifo go gone
        "$ZESCORE" run -o results -- sh -c '$WORK; (cat go; "$0" "$@"; : >gone) &' "$0" "$@"
        test -e results/summary.json && : >go && cat gone"#;
    let late = late
        .env("WORK", work.executable().display())
        .env("ZESCORE", product("zescore").display());
    let outcome = late.started_by("sh", &["-c", text]).run(Launch::Bare);
    outcome.assert_success();
    assert!(!outcome.directory().join("summary.json").exists());
    outcome.finalize();
    assert!(!report_in(&outcome, "results").complete);
}
