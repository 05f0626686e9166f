//! Against the real Score-P, wherever `scorep` is on the PATH.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use zescore_tests::parts::{loader, product, repository};
use zescore_tests::{Launch, Measured, Program, need, quiet_output};

use crate::support::*;

/// As in `hybrid.c`.
const STEPS: usize = 100;

fn on_path(tool: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut places = std::env::split_paths(&path).map(|folder| folder.join(tool));
    let found = places.find(|place| place.exists());
    if found.is_none() {
        // Unlike `eprintln!`, this is not captured by the test harness.
        let message = format!("skipped: {tool} is not on the PATH\n");
        std::io::stderr().write_all(message.as_bytes()).unwrap();
    }
    found
}

/// Builds `hybrid.c` with `scorep` and these words before it.
fn build(words: &[&str]) -> Option<(TempDir, Program)> {
    let mut scorep = Command::new(on_path("scorep")?);
    let scratch = TempDir::new().unwrap();
    scorep
        .args(words)
        .args(["-g", "-fopenmp", "-o", "hybrid", "-isystem"]);
    scorep.args([".deps/include", "tests/programs/scorep/hybrid.c"].map(repository));
    scorep.arg(format!("-L{}", loader("default")?.display()));
    scorep.args(["-l:libze_loader.so.1", "-Wl,--allow-shlib-undefined"]);
    let output = scorep.current_dir(&scratch).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let program = Program::new(scratch.path().join("hybrid"))?;
    Some((scratch, program))
}

fn assert_tools_read(directory: &Path, theirs: &Path, launches: usize) {
    let profile = directory.join("profile.cubex");
    let scores = quiet_output(Command::new("scorep-score").arg("-r").arg(&profile));
    let line = scores.lines().find(|line| line.ends_with(LAUNCH)).unwrap();
    assert_eq!(line.split_whitespace().nth(2), Some(&*launches.to_string()));
    let dump = quiet_output(
        Command::new("cube_dump")
            .args(["-w", "-m", "all"])
            .arg(&profile),
    );
    assert!(dump.contains("by_predict"));
    assert!(line.trim_start().starts_with("LIB "), "{line}");

    let scratch = TempDir::new().unwrap();
    let run = |tool: &str, arguments: &[&str], file: &Path| {
        let output = Command::new(tool)
            .args(arguments)
            .arg(file)
            .current_dir(&scratch)
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8_lossy(&output.stdout).into_owned()
    };
    run(
        "scorep-score",
        &["-g", "bufferpercent=0,timepervisit=1000000"],
        &profile,
    );
    let filter = std::fs::read_to_string(scratch.path().join("initial_scorep.filter")).unwrap();
    assert!(
        !filter.contains("by_predict") && !filter.contains(LAUNCH),
        "{filter}"
    );
    // Score-P's own profile has negative times at its root, on the worker threads.
    let negatives = |profile: &Path| {
        run("cube_sanity", &["-l", "-v", "3", "-o", "checks"], profile);
        let checks = std::fs::read_to_string(scratch.path().join("checks")).unwrap();
        assert!(checks.contains("No negative exclusive metrics"));
        let lines = checks.lines().filter(|it| it.contains("is negative"));
        Vec::from_iter(lines.map(str::to_owned))
    };
    assert_eq!(
        negatives(&profile),
        negatives(&theirs.join("profile.cubex"))
    );
    let statistics = run("cube_stat", &["-t", "100"], &profile);
    assert!(
        statistics.contains(&format!("\"{LAUNCH}\",{launches},")),
        "{statistics}"
    );

    run("cube_remap2", &["-d", "-o", "remapped"], &profile);
    let total = |metric| {
        let options = [
            "-m", metric, "-c", "0", "-x", "incl", "-z", "incl", "-t", "aggr",
        ];
        let dump = run("cube_dump", &options, "remapped.cubex".as_ref());
        dump.split_whitespace()
            .last()
            .unwrap()
            .parse::<f64>()
            .unwrap()
    };
    let [time, execution, gpu] = ["time", "execution", "gpu"].map(total);
    assert!(total("gpu_kernels") > 0.0 && total("gpu_waits") > 0.0);
    assert!(
        total("comp") <= execution && execution + gpu <= time * 1.0001,
        "{time} {execution} {gpu}"
    );
}

/// Adds up the counts whose keys have all these parts.
fn count(launches: &BTreeMap<String, usize>, parts: &[&str]) -> usize {
    let launches = launches.iter();
    let matching = launches.filter(|(key, _)| parts.iter().all(|part| key.contains(part)));
    matching.map(|(_, count)| count).sum()
}

fn build_with_mpi(linking: &str) -> Option<(TempDir, Program)> {
    on_path("scorep").and_then(|_| on_path("mpicc"))?;
    // Since version 9, Score-P has no such option, and links what it was built with.
    let help = Command::new("scorep").arg("--help").output().unwrap();
    let has_choice = String::from_utf8_lossy(&help.stdout).contains(linking);
    build(&[linking, "mpicc", "-DWITH_MPI"][usize::from(!has_choice)..])
}

fn on_ranks(program: Program, count: &str) -> Option<Program> {
    let program = program
        .started_by(on_path("mpirun")?, &["-n", count])
        .env("OMPI_ALLOW_RUN_AS_ROOT", 1)
        .env("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", 1);
    Some(program.env("OMPI_MCA_rmaps_base_oversubscribe", 1))
}

fn check_hybrid(linking: &str) {
    let (_scratch, program) = need!(build_with_mpi(linking));
    let program = need!(on_ranks(program, "2"));

    for timer in ["tsc", "clock_gettime", "gettimeofday"] {
        let measured = program.clone().env("SCOREP_TIMER", timer).measure();
        let (outcome, merged) = (&measured.outcome, measured.outcome.directory());
        assert!(!outcome.stderr.contains("[Score-P]"), "{}", outcome.stderr);
        assert_holds_all_of(&merged, &scorep_directory(outcome));
        let (trace, profile) = (
            launches_in(&measured.trace),
            need!(launches_in_profile(&merged)),
        );
        let shown = format!("{timer}: {trace:#?}\n{profile:#?}");

        for rank in ["MPI Rank 0", "MPI Rank 1"] {
            for thread in ["Master thread", "OMP thread 1"] {
                for name in ["predict", "correct"] {
                    let end = format!("{name} on {rank}/{thread}");
                    assert_eq!(
                        count(&trace, &[&format!("by_{name} from {end}")]),
                        STEPS,
                        "{shown}"
                    );
                    let path = ["main > use_gpu > solve > !$omp parallel", &end];
                    assert_eq!(count(&profile, &path), STEPS, "{shown}");
                }
            }
            assert_eq!(
                count(&trace, &["by_deferred from deferred on", rank]),
                2,
                "{shown}"
            );
            assert_eq!(count(&profile, &["> deferred on", rank]), 2, "{shown}");
            assert_eq!(
                count(&trace, &["by_stranger from nowhere", rank, "Pthread"]),
                1,
                "{shown}"
            );
        }
        assert_tools_read(&merged, &scorep_directory(outcome), 2 * (4 * STEPS + 3));
    }
}

#[test]
fn ranks_and_threads_with_a_shared_scorep() {
    check_hybrid("--dynamic");
}

#[test]
fn each_of_our_events_has_a_sample_of_scoreps_strictly_synchronous_metrics() {
    let (_scratch, program) = need!(build(&["gcc"]));
    let measured = program
        .env("SCOREP_METRIC_RUSAGE", "ru_utime,ru_minflt")
        .measure();
    let merged = measured.outcome.directory();
    assert_holds_all_of(&merged, &scorep_directory(&measured.outcome));
    let listing = print(&merged, &["-L", "0"]);
    let events: Vec<Vec<_>> = listing
        .lines()
        .map(|it| it.split_whitespace().collect())
        .collect();
    let is_visit = |event: &[&str]| matches!(event, ["ENTER" | "LEAVE", ..]);
    assert!(listing.contains(LAUNCH));
    for pair in events.windows(2).filter(|pair| is_visit(&pair[1])) {
        assert!(
            pair[0][0] == "METRIC" && pair[0][2] == pair[1][2],
            "{pair:?}"
        );
    }
}

#[test]
fn ranks_and_threads_with_a_static_scorep() {
    check_hybrid("--static");
}

#[test]
fn ranks_with_a_launcher_each_are_merged_even_if_scorep_wants_their_directory() {
    let (_scratch, program) = need!(build_with_mpi("--dynamic"));
    let program = program.started_by(product("zescore"), &["run", "--trace", "--"]);
    let program = need!(on_ranks(program, "2")).env("SCOREP_EXPERIMENT_DIRECTORY", "results");
    let outcome = program.bare();
    let merged = folder(&outcome).join("results-zescore");
    assert_holds_all_of(&merged, &outcome.directory());
    assert_tools_read(&merged, &outcome.directory(), 2 * (4 * STEPS + 3));
}

#[test]
fn scorep_keeps_its_directory_and_its_results() {
    let (_scratch, program) = need!(build(&["gcc"]));
    let program = program.env("SCOREP_EXPERIMENT_DIRECTORY", "results");
    let program = program.env("SCOREP_OVERWRITE_EXPERIMENT_DIRECTORY", false);
    let program = program.env("SCOREP_ENABLE_TRACING", true);
    let names = |directory: &Path| contents(directory).into_keys().collect::<Vec<_>>();
    let bare = program.bare();

    for launch in [Launch::Launcher, Launch::Preload] {
        let outcome = program.run(launch);
        outcome.assert_success();
        assert!(
            outcome.stderr.contains("zescore: merged with"),
            "{}",
            outcome.stderr
        );
        assert_eq!(names(&outcome.directory()), names(&bare.directory()));
        let merged = folder(&outcome).join("results-zescore");
        assert_tools_read(&merged, &outcome.directory(), 4 * STEPS + 3);

        let idle = program.clone().args(["no device"]).run(launch);
        idle.assert_success();
        assert!(idle.directory().join("profile.cubex").exists());
        assert!(
            !folder(&idle).join("results-zescore").exists(),
            "{}",
            idle.stderr
        );
    }
}

/// How often each record of a message or of a collective operation with data is there, by its
/// location, its peer, its tag and its bytes.
fn mpi_records(directory: &Path) -> BTreeMap<String, usize> {
    let mut print = Command::new(repository(".deps/bin/otf2-print"));
    let text = quiet_output(print.arg(directory.join("traces.otf2")));
    let mut counts = BTreeMap::new();
    for line in text
        .lines()
        .filter(|it| it.contains("Length: ") || it.contains("Sent: "))
    {
        let words: Vec<_> = line.split([' ', ',']).filter(|it| !it.is_empty()).collect();
        let after = |label, by| Some(words[words.iter().position(|&it| it == label)? + by]);
        let peer = after("Receiver:", 4).or(after("Sender:", 4));
        let fields = ["Operation:", "Tag:", "Length:", "Sent:", "Received:"].map(|it| after(it, 1));
        // Score-P 8.4 has no record for the receive of a matched message, and has more for handles.
        let is_matched = line.contains("RECV") && matches!(fields[1], Some("31" | "32"));
        if !is_matched && !line.contains("_HANDLE") {
            *counts
                .entry(format!("{:?} {peer:?} {fields:?}", &words[..2]))
                .or_default() += 1;
        }
    }
    counts
}

#[test]
fn our_messages_and_bytes_are_those_of_scorep() {
    let (scorep, mpicc) = (need!(on_path("scorep")), need!(on_path("mpicc")));
    let scratch = TempDir::new().unwrap();
    let build = |mut command: Command, name| {
        let executable = scratch.path().join(name);
        command.arg(repository("tests/programs/mpi/messages.c"));
        quiet_output(command.arg("-o").arg(&executable).current_dir(&scratch));
        let program = Program::new(executable)?.args(["as for Score-P"]);
        on_ranks(program.env("SCOREP_ENABLE_TRACING", true), "4")
    };
    let mut wrapper = Command::new(scorep);
    wrapper.arg("mpicc");
    let theirs = need!(build(wrapper, "theirs")).env("SCOREP_EXPERIMENT_DIRECTORY", "results");
    let ours = need!(build(Command::new(mpicc), "ours")).measure();
    let expected = mpi_records(&theirs.bare().directory());
    assert!(expected.len() > 400);
    assert_eq!(mpi_records(&ours.outcome.directory()), expected);

    // Beside Score-P nothing is recorded twice, and the report has its calls.
    let beside = theirs.env("SCOREP_EXPERIMENT_DIRECTORY", "").measure();
    assert_eq!(mpi_records(&beside.outcome.directory()), expected);
    let count = |it: &Measured, name| {
        it.report
            .calls
            .iter()
            .find(|it| it.name == name)
            .map(|it| it.count)
    };
    for name in ["MPI_Allreduce", "MPI_Sendrecv", "MPI_Waitall"] {
        assert!(
            count(&ours, name).is_some() && count(&beside, name) == count(&ours, name),
            "{name}"
        );
        assert_eq!(beside.trace.named(name).len(), ours.trace.named(name).len());
    }
}
