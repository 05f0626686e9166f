//! What the specification forbids and Intel's driver does not refuse.

use crate::gpu::*;
use crate::process::{messages, notices};
use serde_json::json;

case! { fn a_list_that_is_submitted_while_it_runs_is_reported(ZESCORE_SOFT_COUNTS = "FILE") {
    let gpu = Gpu::open();
    let (mut list, gate, mut counter) = (gpu.regular(0, null()), gpu.event(PLAIN), 0);
    launch(list, gpu.adder(&raw mut counter), NO_EVENT, gate);
    gpu.execute(list);
    gpu.execute(list);
    append!(CommandListImmediateAppendCommandListsExp(gpu.immediate(IN_ORDER), 1, &mut list));
    ok!(EventHostSignal(gate));
    ok!(DeviceSynchronize(gpu.device));
    assert_eq!(counter, 3);
} then |output, counts| {
    let calls = ["zeCommandQueueExecuteCommandLists", "zeCommandListImmediateAppendCommandListsExp"];
    let line = |call| {
        format!("zescore software device: {call}: a command list is submitted while it still runs\n")
    };
    assert_eq!(messages(output), calls.map(line).concat());
    let [first, second] = calls.map(|call| format!("misused:{call}"));
    assert_eq!(notices(counts), json!({ first: 1, second: 1 }));
}}

case! { fn a_list_is_over_when_its_last_command_has_signalled() {
    let gpu = Gpu::open();
    let (mut list, event, mut counter) = (gpu.regular(0, null()), gpu.event(PLAIN), 0);
    launch(list, gpu.adder(&raw mut counter), event, NO_EVENT);
    ok!(CommandListClose(list));
    let queue = gpu.queue();
    for _ in 0..500 {
        ok!(CommandQueueExecuteCommandLists(queue, 1, &mut list, Default::default()));
        ok!(EventHostSynchronize(event, FOREVER));
        ok!(EventHostReset(event));
    }
    assert_eq!(counter, 500);
}}

case! { fn what_the_conformance_suite_does_is_counted_and_works(ZESCORE_SOFT_COUNTS = "FILE") {
    let (gpu, other) = (Gpu::open(), Gpu::open());
    let pool = other.pool(PLAIN, null());
    let (foreign, list) = (event_in(pool), gpu.immediate(ANY_ORDER));
    launch(list, gpu.busy(0), foreign, NO_EVENT);
    ok!(EventHostSynchronize(foreign, FOREVER));
    let memory: *mut _ = get!(MemAllocHost(gpu.context, &Default::default(), 64, 12));
    assert!(!memory.is_null() && memory.addr().is_multiple_of(16));

    ok!(EventPoolDestroy(pool));
    ok!(EventDestroy(foreign));
    let (queue, pool) = (gpu.queue(), gpu.pool(PLAIN, null()));
    let event = event_in(pool);
    ok!(ContextDestroy(gpu.context));
    ok!(CommandListDestroy(list));
    ok!(CommandQueueDestroy(queue));
    ok!(EventDestroy(event));
    ok!(EventPoolDestroy(pool));
} then |output, counts| {
    assert_eq!(messages(output), "");
    let expected = json!({
        "tolerated:zeCommandListAppendLaunchKernel": 1,
        "tolerated:zeCommandListDestroy": 1,
        "tolerated:zeCommandQueueDestroy": 1,
        "tolerated:zeEventDestroy": 2,
        "tolerated:zeEventPoolDestroy": 1,
        "tolerated:zeMemAllocHost": 1,
    });
    assert_eq!(notices(counts), expected);
}}
