//! Unmodified SYCL programs, under each way in which the runtime drives Level Zero.

use zescore_tests::parts::{loader, optional};
use zescore_tests::{Measured, Program, check_each};

use crate::results::assert_all_readers_agree;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Adapter {
    V2,
    V1Immediate,
    V1Regular,
}

/// A case of `suite.cpp`.
pub fn suite(adapter: Adapter, arguments: &[&str]) -> Option<Program> {
    on_sycl(Program::built("sycl-suite")?.args(arguments), adapter)
}

/// The program with the SYCL runtime at hand, and that adapter chosen.
pub fn on_sycl(program: Program, adapter: Adapter) -> Option<Program> {
    let libraries = [loader("default")?, optional(".deps/sycl/lib")?];
    let program = program
        .libraries(&[&libraries[0], &libraries[1]])
        .env("ONEAPI_DEVICE_SELECTOR", "level_zero:gpu")
        .env(
            "SYCL_UR_USE_LEVEL_ZERO_V2",
            u8::from(adapter == Adapter::V2),
        )
        .env(
            "UR_L0_USE_IMMEDIATE_COMMANDLISTS",
            u8::from(adapter != Adapter::V1Regular),
        );
    Some(program)
}

/// Under each adapter the answer is right, the trace is true, and each kernel has run so often.
#[track_caller]
fn verify(arguments: &[&str], kernels: &[(&str, usize)], more: fn(&Measured)) {
    let adapters = [Adapter::V2, Adapter::V1Immediate, Adapter::V1Regular];
    let programs = adapters
        .into_iter()
        .map_while(|a| Some((a, suite(a, arguments)?)));
    check_each(programs, |_, program| {
        let measured = program.measure();
        assert_eq!(measured.outcome.stdout, "ok\n");
        measured.assert_agrees();
        assert!(
            measured
                .outcome
                .counts
                .with_prefix("blocked:zeEventQuery")
                .is_empty()
        );
        for &(name, count) in kernels {
            let runs = measured.trace.kernels().filter(|k| k.name().contains(name));
            assert_eq!(runs.count(), count, "runs of {name}");
        }
        let mangled = measured
            .trace
            .kernels()
            .find(|k| k.name().starts_with("_Z"));
        assert!(mangled.is_none(), "{mangled:?}");
        more(&measured);
    });
}

fn nothing_more(_: &Measured) {}

#[test]
fn usm() {
    verify(&["usm"], &[("UsmAdd", 1)], assert_all_readers_agree);
}

#[test]
fn usm_in_order() {
    verify(&["usm", "in-order"], &[("UsmAdd", 1)], nothing_more);
}

#[test]
fn buffers() {
    verify(
        &["buffers"],
        &[("BufferSquare", 1), ("BufferOffset", 1)],
        nothing_more,
    );
}

#[test]
fn a_reduction() {
    // The runtime clears the result with a kernel of its own.
    verify(&["reduction"], &[("ReductionSum", 2)], nothing_more);
}

#[test]
fn local_memory() {
    verify(&["local"], &[("LocalSum", 1)], |measured| {
        let kernel = measured.trace.only("LocalSum");
        assert_eq!(kernel.shape("group size"), Some([64, 1, 1]));
        assert_eq!(kernel.shape("groups"), Some([64, 1, 1]));
    });
}

#[test]
fn a_host_task() {
    verify(
        &["host-task"],
        &[("BeforeHostTask", 1), ("AfterHostTask", 1)],
        nothing_more,
    );
}

#[test]
fn a_graph_is_timed_node_by_node() {
    let nodes = [
        ("GraphIncrement", 5),
        ("GraphDouble", 5),
        ("GraphAccumulate", 5),
    ];
    verify(&["graph"], &nodes, |measured| {
        let graphs = measured.report.graphs.iter();
        let nodes = graphs.flat_map(|graph| &graph.nodes);
        let kernels = nodes.filter(|node| node.name.contains("Graph"));
        assert_eq!(kernels.map(|node| node.count).collect::<Vec<_>>(), [5; 3]);
    });
}

#[test]
fn a_graph_with_a_host_task_has_its_device_nodes_timed() {
    let nodes = [("GraphBeforeHostTask", 5), ("GraphAfterHostTask", 5)];
    verify(&["graph-host-task"], &nodes, nothing_more);
}

#[test]
fn the_programs_own_profiling_still_works() {
    verify(&["profiling"], &[("Profiled", 3)], nothing_more);
    verify(&["profiling", "in-order"], &[("Profiled", 3)], nothing_more);
}

#[test]
fn many_small_launches() {
    verify(&["many"], &[("Small", 2000)], nothing_more);
}
