//! When a plain event turns counter-based, and what follows from that.

use crate::gpu::*;

/// Has an in-order immediate list signal the event, and says whether that has converted it.
fn converts(gpu: &Gpu, event: Event) -> bool {
    let list = gpu.immediate(IN_ORDER);
    launch(list, gpu.busy(0), event, NO_EVENT);
    ok!(CommandListHostSynchronize(list, FOREVER));
    call!(EventHostSignal(event)) == ZE_RESULT_ERROR_UNSUPPORTED_FEATURE
}

/// A regular list that only waits for the event.
fn waiter(gpu: &Gpu, mut event: Event) -> List {
    let list = gpu.regular(0, null());
    ok!(CommandListAppendWaitOnEvents(list, 1, &mut event));
    list
}

case! { fn a_plain_event_turns_counter_based_until_another_kind_of_list_signals_it() {
    let gpu = Gpu::open();
    let (list, event, gate) = (gpu.immediate(IN_ORDER), gpu.event(PLAIN), gpu.event(PLAIN));
    launch(list, gpu.busy(0), event, NO_EVENT);
    ok!(EventHostSynchronize(event, FOREVER));
    launch(list, gpu.busy(0), event, gate);
    gives!(NOT_READY, EventQueryStatus(event));
    gives!(ERROR_UNSUPPORTED_FEATURE, EventHostSignal(event));
    ok!(EventHostSignal(gate));
    ok!(EventHostSynchronize(event, FOREVER));
    ok!(EventHostReset(event));
    ok!(EventQueryStatus(event));
    gives!(ERROR_UNSUPPORTED_FEATURE, EventHostSignal(event));

    launch(gpu.immediate(ANY_ORDER), gpu.busy(0), event, NO_EVENT);
    ok!(EventHostSynchronize(event, FOREVER));
    ok!(EventHostReset(event));
    gives!(NOT_READY, EventQueryStatus(event));
    ok!(EventHostSignal(event));
}}

case! { fn a_list_that_never_runs_rules_a_conversion_out_or_undoes_it() {
    let gpu = Gpu::open();
    let uses: [fn(List, Event); 3] = [
        |list, event| ok!(CommandListAppendSignalEvent(list, event)),
        |list, event| ok!(CommandListAppendEventReset(list, event)),
        |list, mut event| ok!(CommandListAppendWaitOnEvents(list, 1, &mut event)),
    ];
    for append in uses {
        let (fresh, converted) = (gpu.event(TIMED), gpu.event(TIMED));
        assert!(converts(&gpu, converted));
        for event in [fresh, converted] {
            let list = gpu.regular(0, null());
            append(list, event);
            ok!(CommandListDestroy(list));
            assert!(!converts(&gpu, event));
        }
    }
    assert!(!converts(&gpu, gpu.event(ZE_EVENT_POOL_FLAG_IPC)));
}}

case! { fn a_regular_list_waits_for_ever_for_a_converted_event_with_timestamps() {
    let gpu = Gpu::open();
    let event = gpu.event(TIMED);
    assert!(converts(&gpu, event));
    let queue = gpu.execute(waiter(&gpu, event));
    gives!(NOT_READY, CommandQueueSynchronize(queue, 50 * MS));
    gives!(NOT_READY, EventQueryStatus(event));
    ok!(EventHostSignal(event));
    ok!(CommandQueueSynchronize(queue, FOREVER));
}}

case! { fn a_regular_list_waits_for_the_command_that_an_event_had_at_the_append() {
    let gpu = Gpu::open();
    for event in [gpu.event(PLAIN), gpu.counter_event()] {
        let gate = gpu.event(PLAIN);
        launch(gpu.immediate(IN_ORDER), gpu.busy(0), event, gate);
        let list = waiter(&gpu, event);
        assert!(converts(&gpu, event));
        let queue = gpu.execute(list);
        gives!(NOT_READY, CommandQueueSynchronize(queue, 5 * MS));
        ok!(EventHostSignal(gate));
        ok!(CommandQueueSynchronize(queue, FOREVER));
    }
}}

case! { fn a_regular_list_queries_the_storage_that_an_event_had_at_the_append() {
    let gpu = Gpu::open();
    let (list, mut event, mut fields) = (gpu.regular(0, null()), gpu.event(TIMED), [0u64; 4]);
    let to = untyped(&raw mut fields);
    append!(CommandListAppendQueryKernelTimestamps(list, 1, &mut event, to, null()));
    assert!(converts(&gpu, event));
    gpu.run(list);
    assert_eq!(fields, [CLEARED; 4]);
}}

case! { fn a_wait_from_before_the_conversion_sees_only_a_barrier_without_timestamps() {
    let gpu = Gpu::open();
    for (flags, barrier) in [(PLAIN, true), (PLAIN, false), (TIMED, true), (TIMED, false)] {
        let (event, early, list) = (gpu.event(flags), gpu.copy_list(), gpu.immediate(IN_ORDER));
        ok!(CommandListAppendWaitOnEvents(early, 1, &mut { event }));
        match barrier {
            true => ok!(CommandListAppendBarrier(list, event, 0, null_mut())),
            false => launch(list, gpu.busy(0), event, NO_EVENT),
        }
        ok!(EventHostSynchronize(event, FOREVER));
        match flags == PLAIN && barrier {
            true => ok!(CommandListHostSynchronize(early, FOREVER)),
            false => gives!(NOT_READY, CommandListHostSynchronize(early, 20 * MS)),
        }
    }
}}

case! { fn no_list_waits_for_a_counter_based_event_that_points_at_nothing() {
    let gpu = Gpu::open();
    let reset = gpu.event(PLAIN);
    assert!(converts(&gpu, reset));
    ok!(EventHostReset(reset));
    for mut event in [reset, gpu.counter_event()] {
        for list in [gpu.immediate(IN_ORDER), gpu.regular(0, null())] {
            gives!(ERROR_INVALID_ARGUMENT, CommandListAppendWaitOnEvents(list, 1, &mut event));
        }
    }
}}

case! { fn an_event_that_stays_plain_follows_each_kernel_of_an_in_order_list() {
    let gpu = Gpu::open();
    let (list, event, gate) = (gpu.immediate(IN_ORDER), gpu.event(TIMED), gpu.event(PLAIN));
    ok!(CommandListAppendEventReset(gpu.regular(0, null()), event));
    launch(list, gpu.busy(0), event, NO_EVENT);
    let first = ticks(event);
    launch(list, gpu.busy(3_600_000 * MS), event, gate);
    gives!(NOT_READY, EventQueryStatus(event));
    let reader = gpu.immediate(ANY_ORDER);
    assert_eq!(query_on_device(reader, event)[..2], [first.0, first.1]);
    ok!(EventHostSignal(gate));
    // The kernel clears the event when it begins. If it did not, the test would time out.
    while query_on_device(reader, event) != [CLEARED; 4] {}
}}
