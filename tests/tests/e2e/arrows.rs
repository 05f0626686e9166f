//! The arrows in the exported file, whatever is selected, filtered, fails or is lost.

use std::collections::BTreeMap;

use level_zero_sys::*;
use zescore_tests::export::Export;
use zescore_tests::trace::Trace;
use zescore_tests::ze::{EventKind, Gpu, IN_ORDER, after, group_count};
use zescore_tests::{Launch, MS, Outcome, Program, program, ze_try};

use crate::support::{Player, Route, filtered, sleep};

pub const CLASSES: &str = "SCOREP_LEVEL_ZERO_ENABLE";
const LAUNCH: &str = "zeCommandListAppendLaunchKernel";
const EXECUTE: &str = "zeCommandQueueExecuteCommandLists";

/// The export of a run that has to succeed.
#[track_caller]
pub fn exported(program: &Program, launch: Launch) -> Export {
    let outcome = program.run(launch);
    outcome.assert_success();
    checked(&outcome)
}

/// The export has the ids of the OTF2 trace, on the same regions.
#[track_caller]
fn checked(outcome: &Outcome) -> Export {
    let export = Export::read(&outcome.directory());
    let trace = Trace::read(&outcome.directory().join("traces.otf2"));
    let traced = trace.visits.iter().map(|v| (v.submission(), v.name()));
    let exported = export.slices.iter().map(|s| (s.submission(), &*s.name));
    let mut both: [Vec<_>; 2] = [traced.collect(), exported.collect()];
    both.iter_mut().for_each(|all| all.sort_unstable());
    assert_eq!(both[0], both[1]);
    export
}

/// A launch, a refused launch, a fill and a barrier, and three runs of a kernel and a copy.
fn mixed_work(gpu: Gpu) {
    let (list, memory) = (gpu.immediate(IN_ORDER), gpu.device_memory(64));
    list.launch(gpu.kernel("direct"), ());
    let (refused, groups) = (gpu.kernel("refused").handle, group_count([1; 3]));
    let (signal, waits) = (ze_event_handle_t::NULL, std::ptr::null_mut());
    let result = ze_try!(CommandListAppendLaunchKernel(
        list.0, refused, &groups, signal, 0, waits
    ));
    assert_ne!(result, ZE_RESULT_SUCCESS);
    list.fill(memory, 0, ());
    list.barrier(());
    list.wait();

    let graph = gpu.regular(IN_ORDER);
    graph.launch(gpu.kernel("node"), ());
    graph.copy(gpu.device_memory(64), memory, ());
    let (graph, player) = (graph.close(), Player::open(gpu, Route::Executed, IN_ORDER));
    for _ in 0..3 {
        player.play(graph);
        player.wait();
    }
}

#[test]
fn each_selection_of_classes_has_an_arrow_for_each_operation_whose_call_it_records() {
    let program = program!(|| mixed_work(Gpu::open())).soft("FAIL_APPEND", 2);
    let names = ["kernel", "memcpy", "sync", "runtime", "kernel_callsite"];
    for selection in 0..1 << names.len() {
        let on = |name| selection >> names.iter().position(|&n| n == name).unwrap() & 1 != 0;
        // The other classes submit nothing, and one of them keeps the trace from being empty.
        let rest = ["api", "malloc", "api,malloc,polling,arguments"][selection % 3];
        let classes: Vec<_> = names.into_iter().filter(|&n| on(n)).chain([rest]).collect();
        let program = program.clone().env(CLASSES, classes.join(","));

        let kernel = on("kernel") || on("kernel_callsite");
        let replayer = if kernel { EXECUTE } else { "none" };
        let (fill, barrier) = (
            "zeCommandListAppendMemoryFill",
            "zeCommandListAppendBarrier",
        );
        let all = [
            (kernel, (("direct", LAUNCH), 1)),
            (kernel, (("node", EXECUTE), 3)),
            (on("memcpy"), (("memory fill", fill), 1)),
            (on("memcpy"), (("copy device to device", replayer), 3)),
            (on("sync"), (("command barrier", barrier), 1)),
        ];
        let expected = all.into_iter().filter_map(|(on, row)| on.then_some(row));
        let export = exported(&program, Launch::Launcher);
        assert_eq!(export.flows(), expected.collect(), "{classes:?}");
    }
}

#[test]
fn a_replayed_node_comes_from_the_call_that_started_its_replay() {
    let program = program!(|| mixed_work(Gpu::open())).soft("FAIL_APPEND", 2);
    let export = exported(&program, Launch::Preload);
    let calls: Vec<_> = export.named(EXECUTE).iter().map(|c| c.start).collect();
    for name in ["node", "copy device to device"] {
        let nodes = export.named(name).into_iter();
        let sources: Vec<_> = nodes.map(|n| export.source(n).unwrap().start).collect();
        assert_eq!(sources, calls);
    }
}

#[test]
fn a_filter_takes_an_arrow_away_with_either_end() {
    let program = program!(|| mixed_work(Gpu::open())).soft("FAIL_APPEND", 2);
    let names = format!("direct {EXECUTE} zeCommandListAppendBarrier");
    let filter = format!("SCOREP_REGION_NAMES_BEGIN EXCLUDE {names} SCOREP_REGION_NAMES_END");
    let (program, _file) = filtered(program, filter);
    let expected = BTreeMap::from([
        (("memory fill", "zeCommandListAppendMemoryFill"), 1),
        (("command barrier", "none"), 1),
        (("node", "none"), 3),
        (("copy device to device", "none"), 3),
    ]);
    let export = exported(&program, Launch::Launcher);
    assert_eq!(export.flows(), expected);
    assert_eq!(export.named(LAUNCH).len(), 3);
}

#[test]
fn lost_work_leaves_its_call_without_an_arrow() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let list = gpu.immediate(IN_ORDER);
        list.launch(gpu.kernel("finished"), ());
        list.wait();
        list.launch(gpu.kernel("stuck"), after([gpu.event(EventKind::Plain)]));
    });
    let export = exported(&program, Launch::Launcher);
    assert_eq!(export.flows(), [(("finished", LAUNCH), 1)].into());
    assert_eq!(export.named(LAUNCH).len(), 2);
}

#[test]
fn no_arrow_dangles_after_a_kill_wherever_the_journal_ends() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let (list, kernel) = (gpu.immediate(IN_ORDER), gpu.kernel("work"));
        for round in 0.. {
            list.launch(kernel, ());
            sleep(2 * MS);
            if round == 400 {
                std::fs::write("ready", "").unwrap();
            }
        }
    });
    let running = program.start(Launch::Preload);
    running.wait_for_file("ready");
    running.signal(libc::SIGKILL);
    let outcome = running.wait();

    let experiment = zescore_experiment::Experiment::open(&outcome.directory());
    let journal = experiment.unwrap().journals().unwrap().remove(0);
    let bytes = std::fs::read(&journal).unwrap();
    let mut lone_ends = 0;
    for lost in 0..12 {
        std::fs::write(&journal, &bytes[..bytes.len() - lost * 300]).unwrap();
        outcome.finalize();
        let export = checked(&outcome);
        let arrows = export.flows()[&("work", LAUNCH)];
        let ends = ["work", LAUNCH].map(|name| export.named(name).len());
        assert!(!export.complete && arrows == ends[0].min(ends[1]));
        lone_ends += ends[0].abs_diff(ends[1]);
        std::fs::remove_file(outcome.directory().join("summary.json")).unwrap();
    }
    assert!(lone_ends > 0);
}
