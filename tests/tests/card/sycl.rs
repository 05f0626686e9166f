//! An unmodified SYCL program, under each way in which the runtime drives Level Zero.

use zescore_tests::{Driver, Program, check_each, on_each};

use crate::support::{on_two_tiles, pairs};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Adapter {
    V2,
    V1Immediate,
    V1Regular,
}

const ADAPTERS: [Adapter; 3] = [Adapter::V2, Adapter::V1Immediate, Adapter::V1Regular];

/// `tests/card/sycl.cpp` with these words.
fn sycl(adapter: Adapter, words: &str) -> Option<Program> {
    let program = Program::built("card-sycl")?
        .args(words.split(' '))
        .env("ONEAPI_DEVICE_SELECTOR", "level_zero:gpu")
        .env(
            "SYCL_UR_USE_LEVEL_ZERO_V2",
            u8::from(adapter == Adapter::V2),
        )
        .env(
            "UR_L0_USE_IMMEDIATE_COMMANDLISTS",
            u8::from(adapter != Adapter::V1Regular),
        );
    Some(match words.contains("tiles") {
        true => on_two_tiles(program),
        false => program,
    })
}

/// Under each adapter the program's checks hold, and the trace has its kernels as they ran.
#[track_caller]
fn verify(variants: &[&str], kernels: usize) {
    let programs = pairs(ADAPTERS, variants);
    let programs = programs.map_while(|case| Some((case, sycl(case.0, case.1)?)));
    check_each(on_each(Driver::INTELS, programs), |_, program| {
        assert_eq!(program.verify().trace.kernels().count(), kernels);
    });
}

#[test]
fn device_memory_and_host_tasks() {
    verify(
        &[
            "usm",
            "usm in-order",
            "usm profiling",
            "usm in-order profiling",
        ],
        120,
    );
}

#[test]
fn buffers_and_shared_memory() {
    verify(&["buffers shared", "buffers shared in-order profiling"], 40);
}

#[test]
fn copies_of_ordinary_memory() {
    verify(&["heap", "heap in-order"], 20);
}

#[test]
fn graphs() {
    verify(&["graph", "graph in-order"], 48);
}

#[test]
fn a_queue_without_immediate_lists_waits_for_an_in_order_one() {
    verify(&["two-queues in-order"], 102);
}

#[test]
fn two_tiles_share_the_kernels() {
    verify(&["usm graph tiles in-order"], 168);
}
