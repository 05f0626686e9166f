//! The CUDA source, on what CUPTI showed of `work streams` on an H100. `player.c` plays that back.

use std::process::Command;
use std::time::Duration;

use zescore_tests::log::Kind;
use zescore_tests::parts::{optional, product, repository};
use zescore_tests::trace::Visit;
use zescore_tests::{Launch, Measured, Program, US, need};

const SPIN: &str = "spin(unsigned long long)";
const ADD: &str = "add(int*, int)";
const BRANCH: &str = "branch(int*)";
/// 35 kernels, 10 copies and 5 fills.
const OPERATIONS: u64 = 50;

fn played(variant: &str) -> Option<Program> {
    let tape = repository("tests/programs/cuda/streams.tape");
    let program = Program::built("tape/play")?.libraries(&[&repository("target/programs/tape")]);
    Some(program.args([tape.to_str()?, variant]))
}

fn counts(measured: &Measured) -> [usize; 3] {
    [SPIN, ADD, BRANCH].map(|kernel| measured.trace.named(kernel).len())
}

fn source<'m>(measured: &'m Measured, work: &Visit) -> &'m str {
    let mut calls = measured.trace.calls();
    calls
        .find(|call| call.submission() == work.submission())
        .unwrap()
        .name()
}

#[track_caller]
fn assert_all_is_there(measured: &Measured) {
    let (trace, all) = (&measured.trace, measured.report.operations);
    assert_eq!(counts(measured), [12, 13, 10]);
    assert_eq!(
        (all.submitted, all.recorded, all.adjusted),
        (OPERATIONS, OPERATIONS, 0)
    );
    for (stream, microseconds) in [(13, 900), (14, 600), (15, 300)] {
        let mut on_stream = trace.named(SPIN);
        on_stream.retain(|spin| spin.location.name == format!("CUDA[0:{stream}]"));
        assert_eq!(on_stream.len(), 4);
        let is_right = |spin: &&Visit| spin.duration().abs_diff(microseconds * US) < 2 * US;
        assert!(on_stream.iter().all(is_right), "{on_stream:?}");
    }
    assert_eq!(trace.replays().count(), 5);
    assert!(
        trace
            .replays()
            .all(|replay| replay.location.name.ends_with("replays"))
    );
    for replay in trace.replays() {
        let nodes = trace
            .operations()
            .filter(|node| node.submission() == replay.submission());
        let mut nodes: Vec<_> = nodes.collect();
        nodes.sort_by_key(|node| node.number("node"));
        let names: Vec<_> = nodes.iter().map(|node| node.name()).collect();
        assert_eq!(
            names,
            ["memory fill", BRANCH, BRANCH, "copy device to host"]
        );
        assert_eq!((replay.start, replay.end), (nodes[0].start, nodes[3].end));
        assert!(nodes[1].overlaps(nodes[2]));
        assert!(
            nodes
                .iter()
                .all(|node| node.location.name.starts_with("CUDA[0:13]"))
        );
    }
}

#[test]
fn streams_and_a_graph_are_recorded_by_score_ps_conventions() {
    let measured = need!(played("")).measure();
    assert_all_is_there(&measured);
    assert_eq!(measured.report.notices, [""; 0]);
    let trace = &measured.trace;

    let add = trace.named(ADD)[12];
    assert_eq!(
        (add.shape("groups"), add.shape("group size")),
        (Some([4, 1, 1]), Some([256, 1, 1]))
    );
    assert_eq!(
        (&*add.location.name, &*add.location.group),
        ("CUDA[0:15]", "CUDA Context 1")
    );
    assert_eq!(source(&measured, add), "cudaLaunchKernelExC");
    assert_eq!(source(&measured, trace.named(BRANCH)[0]), "cudaGraphLaunch");
    let copy = trace.only("copy device to device");
    assert_eq!(
        (&*copy.location.name, copy.number("bytes")),
        ("CUDA[0:7]", Some(4096))
    );

    for (name, file) in [
        (ADD, "CUDA_KERNEL"),
        ("cudaMalloc", "CUDART"),
        ("cuMemAlloc_v2", "CUDRV"),
    ] {
        let region = &trace.named(name)[0].region;
        assert!(region.paradigm.starts_with("\"CUDA\""), "{region:?}");
        assert_eq!(region.file.as_deref(), Some(file));
    }
    let on_device = trace
        .memory
        .iter()
        .filter(|(scope, _)| scope == "CUDA Context 1");
    let bytes: Vec<_> = on_device.map(|(_, bytes)| *bytes).collect();
    assert_eq!(bytes, [4096, 8192, 12288, 12292, 12288, 8192, 4096, 0]);
    assert!(trace.named("cudaGetLastError").is_empty());
}

#[test]
fn buffers_may_come_in_any_order_and_a_fork_changes_nothing() {
    for variant in ["backwards", "forking"] {
        let measured = need!(played(variant)).measure();
        assert_all_is_there(&measured);
        assert_eq!(measured.report.processes.len(), 1);
    }
}

#[test]
fn the_classes_choose_what_is_recorded() {
    let with = |classes| Some(played("")?.env("SCOREP_CUDA_ENABLE", classes).measure());
    let measured = need!(with("driver,kernel"));
    assert_eq!(
        (counts(&measured), measured.report.operations.submitted),
        ([12, 13, 10], 35)
    );
    assert_eq!(
        source(&measured, measured.trace.named(SPIN)[0]),
        "cuLaunchKernel"
    );
    assert!(
        measured
            .trace
            .calls()
            .all(|call| !call.name().starts_with("cuda"))
    );
    let settings = std::fs::read_to_string(measured.outcome.directory().join("scorep.cfg"));
    assert!(settings.unwrap().contains("driver,kernel"));

    let measured = need!(with("runtime,query,memcpy"));
    assert_eq!(measured.trace.operations_of(Kind::Copy).count(), 10);
    assert_eq!(measured.report.operations.submitted, 15);
    measured.trace.only("cudaGetLastError");

    let refused = need!(played(""))
        .env("SCOREP_CUDA_ENABLE", "kernle")
        .run(Launch::Launcher);
    assert_eq!(refused.status.code(), Some(2));
    assert!(
        refused.stderr.contains("\"kernle\" is none of runtime"),
        "{}",
        refused.stderr
    );
}

#[test]
fn filtered_and_dropped_kernels_are_accounted_for() {
    let filter = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &filter,
        "SCOREP_REGION_NAMES_BEGIN EXCLUDE MANGLED _Z6branch*",
    )
    .unwrap();
    let program = need!(played("dropping")).env("SCOREP_FILTERING_FILE", filter.path().display());
    let measured = program.measure();
    let all = measured.report.operations;
    assert_eq!(counts(&measured), [10, 12, 0]);
    assert_eq!((all.submitted, all.filtered, all.lost), (OPERATIONS, 10, 3));
    assert!(measured.report.losses[0].reason.contains("no room"));
}

#[test]
fn work_in_a_buffer_that_never_comes_back_survives_a_kill() {
    let running = need!(played("withholding")).start(Launch::Preload);
    running.wait_for_file("stuck");
    // Generous, for a loaded machine. The tests on a GPU hold it to a second.
    std::thread::sleep(Duration::from_secs(3));
    running.signal(libc::SIGKILL);
    let outcome = running.wait();
    outcome.finalize();
    let measured = outcome.results();
    let all = measured.report.operations;
    // Of the 35 launches, each of the five of the graph counts as one.
    assert_eq!(
        (counts(&measured), all.submitted, all.recorded),
        ([3, 3, 0], 35, 9)
    );
    let in_flight = &measured.report.processes[0].in_flight;
    assert!(
        in_flight.iter().any(|work| work.name == SPIN),
        "{in_flight:?}"
    );
    assert!(!measured.report.complete);
}

#[test]
fn another_client_of_cupti_is_served_and_the_user_is_told() {
    for variant in ["rival-first", "rival-later"] {
        let outcome = need!(played(variant)).run(Launch::Launcher);
        outcome.assert_success();
        assert_eq!(outcome.stdout, "the rival got 0\n");
        assert_eq!(
            outcome
                .stderr
                .matches("another tool in the process")
                .count(),
            1,
            "{}",
            outcome.stderr
        );
        match variant {
            "rival-first" => assert!(!outcome.directory().join("traces.otf2").exists()),
            _ => assert!((1..35).contains(&outcome.results().trace.kernels().count())),
        }
    }
    let injected = need!(played(""))
        .env("CUDA_INJECTION64_PATH", "/opt/other.so")
        .run(Launch::Launcher);
    assert!(
        injected.stderr.contains("belongs to another tool"),
        "{}",
        injected.stderr
    );
}

#[test]
fn what_is_missing_is_named_once() {
    let without_cupti = need!(played("")).env("ZESCORE_CUPTI", "/nowhere/libcupti.so");
    let outcome = without_cupti.run(Launch::Launcher);
    outcome.assert_success();
    assert_eq!(
        outcome.stderr.matches("/nowhere/libcupti.so").count(),
        1,
        "{}",
        outcome.stderr
    );

    // SAFETY: the name is terminated.
    let has_driver = unsafe { !libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_LAZY).is_null() };
    let asking = need!(Program::built("heat")).env("SCOREP_CUDA_ENABLE", "yes");
    for launch in [Launch::Launcher, Launch::Preload] {
        let outcome = asking.run(launch);
        outcome.assert_success();
        let said = outcome.stderr.matches("asks for CUDA").count();
        assert_eq!(said, usize::from(!has_driver), "{}", outcome.stderr);
    }
}

#[test]
fn counters_that_cannot_be_had_leave_the_timeline() {
    // The player has none of the functions that came with CUDA 12.6.
    for variable in ["ZESCORE_COUNTERS", "ZESCORE_SAMPLE_COUNTERS"] {
        let outcome = need!(played(""))
            .env(variable, "memory")
            .run(Launch::Preload);
        outcome.assert_success();
        assert_eq!(
            outcome.stderr.matches("older than CUDA 12.6").count(),
            1,
            "{}",
            outcome.stderr
        );
        assert_all_is_there(&outcome.results());
    }
}

#[test]
fn the_real_cupti_lists_a_chips_metrics() {
    let cupti = need!(optional(".deps/cupti/libcupti.so.13"));
    let metrics = |chip, name| {
        let mut command = Command::new(product("zescore"));
        command
            .env("ZESCORE_CUPTI", &cupti)
            .env("ZESCORE_CUDA_CHIP", chip);
        let output = command.args(["metrics", name]).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    for (chip, name, parts) in [
        (
            "gh100",
            "dram__bytes_read",
            ["bytes read from DRAM", ".sum.per_second"],
        ),
        (
            "GH100",
            "memory",
            ["lts__t_sector_hit_rate.pct", "pcie__read_bytes.sum"],
        ),
        ("Z80", "memory", ["names no chip", "GA100"]),
    ] {
        let text = metrics(chip, name);
        assert!(parts.iter().all(|part| text.contains(part)), "{text}");
    }
}

#[test]
fn a_subscriber_of_the_callback_api_hears_of_each_kernel() {
    let tool = product("libkernel_times.so");
    let measured = need!(played("")).env("ZESCORE_TOOLS", tool.display());
    let measured = measured.measure();
    assert_all_is_there(&measured);
    for (kernel, count) in [SPIN, ADD, BRANCH].into_iter().zip(counts(&measured)) {
        let mut lines = measured.outcome.stderr.lines();
        let line = lines.find(|line| line.contains(kernel)).unwrap();
        let heard: Vec<u64> = line.split(' ').filter_map(|it| it.parse().ok()).collect();
        let visits = measured.trace.named(kernel);
        let time: u64 = visits.iter().map(|visit| visit.duration()).sum();
        assert_eq!(heard[0], count as u64, "{line}");
        assert!(heard[1].abs_diff(time) < count as u64 * US, "{line}");
    }
}
