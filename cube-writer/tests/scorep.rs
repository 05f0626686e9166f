//! Against the real Score-P and its tools, wherever `scorep` is on the PATH.

mod support;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use support::sample::*;
use support::{Profile, assert_nothing_lost, link};
use zescore_adapter::definitions::Role::{self, Foreign};
use zescore_adapter::definitions::{LocationKind, UserRole};
use zescore_adapter::event::{Number, ParameterValue};
use zescore_cube_writer::{ScorepIds, merge};

const PARALLEL: &str = "!$omp parallel @annotated.c:31";
const TASK: &str = "!$omp task @annotated.c:35";

fn has_scorep() -> bool {
    let found = Command::new("scorep").arg("--version").output().is_ok();
    if !found {
        skip("scorep is not on the PATH");
    }
    found
}

/// The visits of a region by `scorep-score`, after `cube_dump` has read every value.
fn scored_visits(profile: &Path, region: &str) -> u64 {
    let mut dump = Command::new("cube_dump");
    quiet_output(dump.args(["-w", "-m", "all", "-c", "all"]).arg(profile));
    let scores = quiet_output(Command::new("scorep-score").arg("-r").arg(profile));
    let line = scores.lines().find(|line| line.ends_with(region));
    let visits = line.and_then(|line| line.split_whitespace().nth(2));
    visits.map_or(0, |visits| visits.parse().unwrap())
}

fn build(folder: &Path) {
    fs::write(
        folder.join("annotated.c"),
        include_str!("support/annotated.c"),
    )
    .unwrap();
    let mut compiler = Command::new("scorep");
    compiler.args("--user --nocompiler gcc -fopenmp annotated.c -o annotated".split(' '));
    quiet_output(compiler.current_dir(folder));
}

fn measure(folder: &Path, format: &str, is_compressed: bool) -> PathBuf {
    let mut program = Command::new(folder.join("annotated"));
    program.env("SCOREP_EXPERIMENT_DIRECTORY", format);
    program.env("SCOREP_PROFILING_FORMAT", format);
    program.env("CUBEW_ZLIB_COMPRESSION", is_compressed.to_string());
    let output = output_within_deadline(program.current_dir(folder));
    assert!(output.status.success(), "{output:?}");
    folder.join(format).join("profile.cubex")
}

#[test]
fn the_tools_read_our_own_profile() {
    if !has_scorep() {
        return;
    }
    let sample = Sample::of(&[profiling()]);
    let mut program = sample.start(&profiling());
    program.everything();
    program.launch_in(&["main", "solve"], Role::Function);
    program.launch_in(&["main", "solve"], Role::Caller);
    program.within("step", Role::User(UserRole::Dynamic), |program| {
        program.parameter("instance", ParameterValue::Unsigned(1));
        program.parameter("size", ParameterValue::Signed(-4));
        program.report("net flux", Number::Signed(-3));
    });
    program.within("MEASUREMENT OFF", Role::Pause, |_| {});
    program.end();

    let path = sample.directory().join("profile.cubex");
    zescore_cube_writer::write(&sample.read(), &path).unwrap();
    assert_eq!(scored_visits(&path, KERNEL), 2 * LAUNCHES + 2);

    // The columns are in the order of the locations' ids, which is not that of the system tree.
    let mut dump = Command::new("cube_dump");
    dump.args(["-m", "visits", "-c", "name=/^axpy/", "-s", "csv2"]);
    let table = quiet_output(dump.arg(&path));
    let launches = format!(",{LAUNCHES}");
    let rows = table.lines().filter_map(|row| row.strip_suffix(&launches));
    let columns = rows.map(|row| row.split_once(',').unwrap().1.parse().unwrap());
    let processes = sample.read().processes;
    let locations = processes.iter().flat_map(|process| &process.locations);
    let locations: Vec<_> = locations
        .filter(|l| l.kind != LocationKind::Metrics)
        .collect();
    let names = columns.map(|column: usize| &locations[column].name);
    assert_eq!(names.collect::<Vec<_>>(), ["Toy[0:0]"; 2]);
}

#[test]
fn launches_are_found_through_threads_tasks_parameters_and_instances() {
    if !has_scorep() {
        return;
    }
    let sample = Sample::empty();
    let mut program = sample.start(&profiling());
    for _ in 0..10 {
        program.launch_in(&["solve", "work"], Foreign);
        program.launch_in(&["step", "work"], Foreign);
    }
    let team = "!$omp parallel @annotated.c:33";
    let wait = "!$omp taskwait @annotated.c:37";
    program.launch_in(&[team, wait, TASK, "work"], Foreign);
    let worker = program.on_new_thread(|p| p.launch_in(&[PARALLEL, "work"], Foreign));
    let main = program.thread.location();
    program.end();
    let mut helper = sample.start(&profiling());
    helper.launch(1);
    helper.end();
    let (recording, folder) = (sample.read(), sample.scratch.path());
    let links = [link(0, &[(main, 0), (worker, 1)]), ScorepIds::default()];

    build(folder);
    let formats = [
        "cube4",
        "thread_sum",
        "thread_tuple",
        "key_threads",
        "cluster_threads",
    ];
    let pairs = formats.map(|format| {
        let theirs = measure(folder, format, false);
        let out = theirs.with_file_name("merged.cubex");
        merge(&theirs, Some(&recording), &links, &out).unwrap();
        // Tuples are no type of ours, so our visits are a metric of their own there.
        let expected = if format == "thread_tuple" { 0 } else { 23 };
        assert_eq!(scored_visits(&out, "toyLaunch"), expected, "{format}");
        [theirs, out]
    });
    assert_nothing_lost(&pairs[..2]);

    let unpacked = folder.join("unpacked.cubex");
    let compressed = measure(folder, "default", true);
    merge(&compressed, Some(&recording), &links, &unpacked).unwrap();
    assert_eq!(scored_visits(&unpacked, "work"), 7);

    let Some(profile) = Profile::read(&pairs[0][1]) else {
        return;
    };
    let launches = profile.visits_of("toyLaunch");
    for expected in [
        format!("Process/OMP thread 1: {PARALLEL} > work, 1"),
        format!("Process/Master thread: TASKS > {TASK} > work, 1"),
    ] {
        assert!(launches.contains(&expected), "{launches:#?}");
    }
    let visits = |path: &[&str]| {
        profile.sum(
            "visits",
            &[&["annotated"], path, &["work", "toyLaunch"]].concat(),
        )
    };
    assert_eq!(visits(&["solve"]), 10.0);
    let instances = ["instance=1", "instance=2"].map(|name| visits(&["step", name]));
    assert_eq!(instances[0] + instances[1], 10.0);
}
