//! `zescore export`: what the file holds, and what is left when it cannot be written.

use std::fs;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use serde_json::json;
use zescore_adapter::clock::Start;
use zescore_adapter::config::Config;
use zescore_adapter::definitions::{Metric, Region, Role};
use zescore_adapter::event::{Note, Number, Parameter, ParameterValue};
use zescore_adapter::record::{Measurement, ThreadRecorder};
use zescore_experiment::{Experiment, RunId};
use zescore_tests::export::Export;
use zescore_tests::parts::{namespaces, product};
use zescore_tests::trace::Trace;
use zescore_tests::ze::{Gpu, IN_ORDER};
use zescore_tests::{Launch, Outcome, Program, need, program};

use crate::support::{Route, Stream, run_kernels};

/// The slices are the trace's visits, to that many nanoseconds.
#[track_caller]
fn assert_has_the_times_of(export: &Export, trace: &Trace, tolerance: u64) {
    let rate = u128::from(trace.clock.ticks_per_second);
    let nanos = |time: u64| (u128::from(time - trace.clock.offset) * 1_000_000_000 / rate) as u64;
    let visits = trace.visits.iter();
    let traced = visits.map(|v| (v.name(), nanos(v.start), nanos(v.end)));
    let exported = export.slices.iter().map(|s| (&*s.name, s.start, s.end));
    let mut both: [Vec<_>; 2] = [traced.collect(), exported.collect()];
    both.iter_mut().for_each(|all| all.sort_unstable());
    assert_eq!(both[0].len(), both[1].len());
    for (visit, slice) in both[0].iter().zip(&both[1]) {
        let error = visit.1.abs_diff(slice.1).max(visit.2.abs_diff(slice.2));
        assert!(
            visit.0 == slice.0 && error <= tolerance,
            "{visit:?} {slice:?}"
        );
    }
}

#[test]
fn the_file_has_the_traces_times_and_attributes() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let (host, device) = (gpu.host_memory(4096), gpu.device_memory(4096));
        Stream::open(gpu, Route::Executed, IN_ORDER).run(|list| {
            list.copy(device, host, ());
            list.launch_groups(gpu.kernel("work").group_size([8, 2, 1]), [3, 4, 5], ());
        });
        gpu.free(device);
    });
    let measured = program.measure();
    let export = Export::read(&measured.outcome.directory());
    assert_has_the_times_of(&export, &measured.trace, 0);
    let queue = ["ZE[0:0]", "ZE[0:0] replays"].map(String::from);
    assert!(export.complete && export.tracks.ends_with(&queue));
    assert_eq!(export.tracks[0], "Master thread");

    let arguments = |name| &export.named(name)[0].arguments;
    let kernel = json!({"submission id": 1, "groups": [3, 4, 5], "group size": [8, 2, 1],
        "local memory": 0, "graph": 1, "node": 1});
    let copy = json!({"submission id": 1, "bytes": 4096, "direction": "host to device",
        "graph": 1, "node": 0});
    assert_eq!(arguments("work"), &kernel);
    assert_eq!(arguments("copy host to device"), &copy);
    assert_eq!(arguments("zeMemFree"), &json!({"bytes": 4096}));
    let memory: Vec<_> = export.counters.values().collect();
    assert_eq!(memory, [&[4096.0, 0.0][..], &[4096.0]]);

    let in_ticks = program.env("SCOREP_TIMER", "tsc").measure();
    let export = Export::read(&in_ticks.outcome.directory());
    assert_has_the_times_of(&export, &in_ticks.trace, 1);
}

#[test]
fn clock_offsets_put_all_hosts_on_one_axis() {
    let program = program!(|| run_kernels(1));
    let unshare = need!(namespaces()).join(" ");
    let elsewhere = format!("unshare {unshare} --time --monotonic 1000 --fork");
    let script = format!(r#""$0" "$@"; {elsewhere} "$0" "$@""#);
    let measured = program.started_by("sh", &["-c", &script]).measure();
    let export = Export::read(&measured.outcome.directory());
    assert_has_the_times_of(&export, &measured.trace, 1);
    let kernels = export.named("work");
    assert!(kernels[1].end < measured.outcome.elapsed.as_nanos() as u64);
    assert!(kernels[0].process < kernels[1].process);
    assert!(export.processes[1].starts_with("Process 1: "));
}

/// A finished experiment of one thread, which `body` records.
fn recorded(body: impl FnOnce(&Measurement, &mut ThreadRecorder)) -> tempfile::TempDir {
    let scratch = tempfile::tempdir().unwrap();
    let experiment = Experiment::claim(scratch.path(), &RunId::fresh(), true).unwrap();
    let config = Config {
        tracing: true,
        ..Config::default()
    };
    let measurement = Measurement::begin(&experiment, &config, Start::now()).unwrap();
    body(&measurement, &mut measurement.thread());
    measurement.end();
    let mut finalize = Command::new(product("zescore"));
    let finalized = finalize.arg("finalize").arg(scratch.path()).output();
    assert!(finalized.unwrap().status.success());
    scratch
}

#[test]
fn hostile_names_stay_text() {
    let name = format!("=\"}},'</script>\\\0\x1b[2J\u{9b}\n{}", "long".repeat(2560));
    let experiment = recorded(|measurement, thread| {
        let text = measurement.text(&name);
        let metric = measurement.metric(Metric {
            name: name.clone(),
            unit: name.clone(),
            zero: Number::real(0.0),
        });
        thread.enter(
            measurement.region(Region::new(&name, Role::Function)),
            Note::None,
        );
        thread.parameter(Parameter {
            name: text,
            value: ParameterValue::Text(text),
        });
        for value in [1.5, f64::NAN, f64::INFINITY] {
            thread.metric(metric, Number::real(value));
        }
        thread.leave(Note::None);
    });
    let export = Export::read(experiment.path());
    assert_eq!(export.named(&name)[0].arguments["parameters"][&name], name);
    let (counter, values) = export.counters.first_key_value().unwrap();
    assert!(counter.starts_with(&name) && values == &[1.5]);
}

#[test]
fn a_program_whose_name_is_no_utf_8_is_exported() {
    let script = r#"name=$(printf 'a"\377\033b'); cp "$0" "./$name"; exec "./$name" "$@""#;
    let program = need!(Program::built("heat")).started_by("sh", &["-c", script]);
    let outcome = program.run(Launch::Launcher);
    let export = Export::read(&outcome.directory());
    assert!(export.processes[0].starts_with("Process: a\"\u{fffd}\x1bb, pid "));
}

#[track_caller]
fn assert_refused(output: std::io::Result<Output>, cause: &str) {
    let output = output.unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(said.contains(cause) && said.lines().count() == 1, "{said}");
    assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0));
}

fn journal(outcome: &Outcome) -> std::path::PathBuf {
    let experiment = Experiment::open(&outcome.directory()).unwrap();
    experiment.journals().unwrap().remove(0)
}

#[test]
fn what_cannot_be_exported_is_refused_with_its_cause() {
    let program = program!(|| run_kernels(3));
    let scratch = tempfile::tempdir().unwrap();
    let refuses = |directory: &Path, cause| {
        let mut export = Export::command(directory, scratch.path().join("trace.json"));
        assert_refused(export.output(), cause);
        assert_eq!(scratch.path().read_dir().unwrap().count(), 0);
    };
    refuses(&scratch.path().join("missing"), "No such file");
    refuses(scratch.path(), "not an experiment directory");
    let profiled = program.clone().profile_only().run(Launch::Launcher);
    refuses(
        &profiled.directory(),
        "holds no trace: measure with --trace",
    );

    let outcome = program.run(Launch::Launcher);
    let (directory, journal) = (outcome.directory(), journal(&outcome));
    fs::remove_file(directory.join("summary.json")).unwrap();
    refuses(&directory, "unfinished; first run: zescore finalize");
    outcome.finalize();
    let bytes = fs::read(&journal).unwrap();
    fs::write(&journal, &bytes[..bytes.len() / 2]).unwrap();
    refuses(&directory, "have been damaged");
    fs::remove_dir_all(journal.parent().unwrap()).unwrap();
    refuses(&directory, "not the journals");
}

#[test]
fn a_file_is_replaced_whole_or_not_at_all() {
    let outcome = program!(|| run_kernels(500)).run(Launch::Launcher);
    let (directory, scratch) = (outcome.directory(), tempfile::tempdir().unwrap());
    let export = |output: &Path| Export::command(&directory, output);
    let file = scratch.path().join("trace.json");
    fs::write(&file, "old").unwrap();

    let limited = |trap: &str| {
        let mut shell = Command::new("sh");
        shell.args([
            "-c",
            &format!(r#"{trap} ulimit -c 0; ulimit -f 8; exec "$@""#),
            "sh",
        ]);
        let command = export(&file);
        shell
            .arg(command.get_program())
            .args(command.get_args())
            .output()
    };
    assert_refused(limited("trap '' XFSZ;"), "File too large");
    assert_eq!(scratch.path().read_dir().unwrap().count(), 1);
    assert!(!limited("").unwrap().status.success());
    assert_eq!(fs::read(&file).unwrap(), b"old");
    assert_refused(export("/dev/full".as_ref()).output(), "No space left");
    assert_refused(export(scratch.path()).output(), "Is a directory");
    assert_refused(export(&file.join("below")).output(), "Not a directory");

    let mut piped = export("-".as_ref());
    let piped = piped.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    drop(child.stdout.take());
    assert_refused(child.wait_with_output(), "standard output: Broken pipe");

    let link = scratch.path().join("link.json");
    std::os::unix::fs::symlink(&file, &link).unwrap();
    assert!(export(&link).status().unwrap().success());
    let printed = export("-".as_ref()).output().unwrap().stdout;
    assert!(fs::read(&file).unwrap() == printed && link.is_symlink());
}
