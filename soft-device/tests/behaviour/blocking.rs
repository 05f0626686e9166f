//! The calls that wait for the device unasked, on each release.

use crate::gpu::*;
use crate::process::messages;
use serde_json::Value;
use std::ffi::c_void;
use std::process::Output;
use std::time::Duration;

const SIZE: usize = 1 << 20;
const SYNCHRONIZE: &str = "zeEventHostSynchronize";
const STATUS: &str = "zeEventQueryStatus";
const TIMESTAMP: &str = "zeEventQueryKernelTimestamp";

/// Checks the call and the cause of each line in the file of blocked calls.
fn check(output: &Output, blocks: &str, expected: &[(&str, &str)]) {
    assert_eq!(messages(output), "");
    let parse = |line| serde_json::from_str::<Value>(line).unwrap();
    let lines: Vec<_> = blocks.lines().map(parse).collect();
    let found: Vec<_> = lines
        .iter()
        .map(|line| ["call", "cause"].map(|field| line[field].as_str().unwrap()))
        .map(|[call, cause]| (call, cause))
        .collect();
    assert_eq!(found, expected);
}

/// Returns once so many calls have begun to block.
fn await_blocks(count: usize) {
    let file = std::env::var("ZESCORE_SOFT_BLOCKS").unwrap();
    while std::fs::read_to_string(&file).unwrap().lines().count() < count {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Asks in all three ways about four pending events: a kernel's, a barrier's, one that a reset has
/// kept plain, and one without timestamps. Only the first two are ever spun on.
fn poll_pending_events() {
    let gpu = Gpu::open();
    let (list, gate) = (gpu.immediate(IN_ORDER), gpu.event(PLAIN));
    let events = [TIMED, TIMED, TIMED, PLAIN].map(|flags| gpu.event(flags));
    ok!(CommandListAppendEventReset(
        gpu.regular(0, null()),
        events[2]
    ));
    launch(list, gpu.busy(0), events[0], gate);
    ok!(CommandListAppendBarrier(list, events[1], 0, null_mut()));
    launch(list, gpu.busy(0), events[2], NO_EVENT);
    launch(list, gpu.busy(0), events[3], NO_EVENT);
    for event in events {
        gives!(NOT_READY, EventHostSynchronize(event, 0));
        gives!(NOT_READY, EventQueryStatus(event));
        gives!(
            NOT_READY,
            EventQueryKernelTimestamp(event, &mut Default::default())
        );
    }
}

case! { fn on_25_18_a_wait_spins_and_a_status_query_does_not(
    ZESCORE_SOFT_RELEASE = "25.18", ZESCORE_SOFT_QUERY_BLOCK_US = "0", ZESCORE_SOFT_BLOCKS = "FILE"
) {
    poll_pending_events();
} then |output, blocks| {
    check(output, blocks, &[(SYNCHRONIZE, "spin"), (TIMESTAMP, "spin")].repeat(2));
}}

case! { fn on_25_27_both_spin(
    ZESCORE_SOFT_RELEASE = "25.27", ZESCORE_SOFT_QUERY_BLOCK_US = "0", ZESCORE_SOFT_BLOCKS = "FILE"
) {
    poll_pending_events();
} then |output, blocks| {
    let all = [(SYNCHRONIZE, "spin"), (STATUS, "spin"), (TIMESTAMP, "spin")];
    check(output, blocks, &all.repeat(2));
}}

case! { fn on_26_27_a_status_query_spins_for_a_kernel(
    ZESCORE_SOFT_QUERY_BLOCK_US = "0", ZESCORE_SOFT_BLOCKS = "FILE"
) {
    poll_pending_events();
} then |output, blocks| {
    check(output, blocks, &[(STATUS, "spin"), (TIMESTAMP, "spin"), (TIMESTAMP, "spin")]);
}}

case! { fn a_spin_is_written_down_before_it_ends(
    ZESCORE_SOFT_RELEASE = "25.18", ZESCORE_SOFT_QUERY_BLOCK_US = "600000000",
    ZESCORE_SOFT_BLOCKS = "FILE"
) {
    let gpu = Gpu::open();
    let (event, gate) = (gpu.event(TIMED), gpu.event(PLAIN));
    launch(gpu.immediate(IN_ORDER), gpu.busy(0), event, gate);
    let poll = move || ok!(EventHostSynchronize(event, MS));
    let poller = std::thread::Builder::new().name("poller".into()).spawn(poll).unwrap();
    await_blocks(1);
    ok!(EventHostSignal(gate));
    poller.join().unwrap();
} then |output, blocks| {
    check(output, blocks, &[(SYNCHRONIZE, "spin")]);
    assert_eq!(serde_json::from_str::<Value>(blocks).unwrap()["thread"], "poller");
}}

unsafe extern "C" fn nothing(_: *mut c_void) {}

case! { fn a_host_function_signals_a_converted_event_without_times(
    ZESCORE_SOFT_QUERY_BLOCK_US = "0", ZESCORE_SOFT_BLOCKS = "FILE"
) {
    let gpu = Gpu::open();
    let [converted, plain] = [IN_ORDER, ANY_ORDER].map(|order| {
        let (list, event) = (gpu.immediate(order), gpu.event(TIMED));
        ok!(CommandListAppendHostFunction(
            list, Some(nothing), null_mut(), null(), event, 0, null_mut()
        ));
        ok!(EventHostSynchronize(event, FOREVER));
        event
    });
    assert!(length(ticks(plain)) >= 0);
    ok!(EventQueryStatus(converted));
    for _ in 0..2 {
        gives!(NOT_READY, EventQueryKernelTimestamp(converted, &mut Default::default()));
    }
    let other = gpu.immediate(ANY_ORDER);
    append!(CommandListAppendQueryKernelTimestamps(
        other, 1, &mut { converted }, gpu.device_memory(32), null()
    ));
    gives!(NOT_READY, CommandListHostSynchronize(other, 20 * MS));
} then |output, blocks| check(output, blocks, &[(TIMESTAMP, "spin"); 2])}

case! { fn a_timestamp_query_spins_on_a_converted_event_that_the_host_has_reset(
    ZESCORE_SOFT_QUERY_BLOCK_US = "0", ZESCORE_SOFT_BLOCKS = "FILE"
) {
    let gpu = Gpu::open();
    let event = gpu.event(TIMED);
    launch(gpu.immediate(IN_ORDER), gpu.busy(0), event, NO_EVENT);
    ok!(EventHostSynchronize(event, FOREVER));
    ok!(EventHostReset(event));
    assert_eq!(ticks(event), (CLEARED, CLEARED));
} then |output, blocks| check(output, blocks, &[(TIMESTAMP, "spin")])}

/// A timestamp event that a list of the first compute engine has signalled, and nobody has queried.
fn finished_event(gpu: &Gpu, order: u32) -> Event {
    let (list, event) = (gpu.immediate(order), gpu.event(TIMED));
    launch(list, gpu.busy(0), event, NO_EVENT);
    ok!(CommandListHostSynchronize(list, FOREVER));
    event
}

/// Appends a copy to ordinary memory, and gives the event that lets it start.
fn gated_copy(gpu: &Gpu, list: List) -> Event {
    let (heap, device) = (untyped(vec![0u8; SIZE].leak()), gpu.device_memory(SIZE));
    let mut gate = gpu.event(PLAIN);
    ok!(CommandListAppendMemoryCopy(
        list, heap, device, SIZE, NO_EVENT, 1, &mut gate
    ));
    gate
}

case! { fn a_successful_query_waits_for_a_later_copy_and_holds_up_the_next(
    ZESCORE_SOFT_RELEASE = "25.18", ZESCORE_SOFT_BLOCKS = "FILE"
) {
    let gpu = Gpu::open();
    let (event, list) = (finished_event(&gpu, ANY_ORDER), gpu.immediate(ANY_ORDER));
    let gate = gated_copy(&gpu, list);
    std::thread::scope(|threads| {
        threads.spawn(|| ok!(EventQueryKernelTimestamp(event, &mut Default::default())));
        await_blocks(1);
        launch(list, gpu.busy(0), NO_EVENT, NO_EVENT);
        threads.spawn(|| gated_copy(&gpu, gpu.copy_list()));
        await_blocks(2);
        ok!(EventHostSignal(gate));
    });
} then |output, blocks| {
    check(output, blocks, &[(TIMESTAMP, "copy"), ("zeCommandListAppendMemoryCopy", "lock")]);
}}

case! { fn offsets_in_ordinary_memory_count_as_a_copy(
    ZESCORE_SOFT_RELEASE = "25.27", ZESCORE_SOFT_BLOCKS = "FILE"
) {
    let gpu = Gpu::open();
    let (mut event, list) = (finished_event(&gpu, IN_ORDER), gpu.immediate(ANY_ORDER));
    let (to, offset, mut gate) = (gpu.device_memory(32), &0, gpu.event(PLAIN));
    ok!(CommandListAppendQueryKernelTimestamps(
        list, 1, &mut event, to, offset, NO_EVENT, 1, &mut gate
    ));
    std::thread::scope(|threads| {
        threads.spawn(|| ok!(EventQueryStatus(event)));
        await_blocks(1);
        ok!(EventHostSignal(gate));
    });
} then |output, blocks| check(output, blocks, &[(STATUS, "copy")])}

case! { fn some_queries_never_wait_for_a_copy(
    ZESCORE_SOFT_RELEASE = "25.18", ZESCORE_SOFT_BLOCKS = "FILE"
) {
    let gpu = Gpu::open();
    let [cached, converted] = [ANY_ORDER, IN_ORDER].map(|order| finished_event(&gpu, order));
    gated_copy(&gpu, gpu.copy_list());
    ok!(EventQueryStatus(cached));
    gated_copy(&gpu, gpu.immediate(ANY_ORDER));
    ok!(EventQueryStatus(cached));
    ok!(EventQueryKernelTimestamp(converted, &mut Default::default()));
    gives!(NOT_READY, EventQueryStatus(gpu.event(PLAIN)));
} then |output, blocks| check(output, blocks, &[])}

case! { fn on_26_27_no_query_waits_for_a_copy(ZESCORE_SOFT_BLOCKS = "FILE") {
    let gpu = Gpu::open();
    let event = finished_event(&gpu, ANY_ORDER);
    gated_copy(&gpu, gpu.immediate(ANY_ORDER));
    ok!(EventQueryStatus(event));
} then |output, blocks| check(output, blocks, &[])}
