use crate::gpu::*;
use crate::process::{messages, notices};
use serde_json::{Value, json};
use std::ffi::c_void;
use std::mem::transmute;
use std::time::Instant;

/// A counter-based event from each creator.
fn counter_events(gpu: &Gpu) -> [Event; 4] {
    type Create = unsafe extern "C" fn(
        ze_context_handle_t,
        ze_device_handle_t,
        usize,
        usize,
        u64,
        &ze_event_desc_t,
        &mut Event,
    ) -> ze_result_t;
    let function =
        |name: &std::ffi::CStr| get!(DriverGetExtensionFunctionAddress(gpu.driver, name.as_ptr()));
    let [mut first, mut second] = [NO_EVENT; 2];
    // SAFETY: these are the signatures of Intel's functions.
    unsafe {
        let create = transmute::<*mut c_void, Create>(function(c"zexCounterBasedEventCreate"));
        create(
            gpu.context,
            gpu.device,
            0,
            0,
            0,
            &Default::default(),
            &mut first,
        );
        let create = transmute::<*mut c_void, ze_pfnEventCounterBasedCreate_t>(function(
            c"zexCounterBasedEventCreate2",
        ));
        create.unwrap()(gpu.context, gpu.device, null(), &mut second);
    }
    let counters = with!(ze_event_pool_counter_based_exp_desc_t {
        stype: ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC
    });
    [
        first,
        second,
        event_in(gpu.pool(PLAIN, untyped(&counters))),
        gpu.counter_event(),
    ]
}

case! { fn a_counter_based_event_follows_its_last_signal() {
    let gpu = Gpu::open();
    for event in counter_events(&gpu) {
        let (gate, after) = (gpu.event(PLAIN), gpu.event(PLAIN));
        ok!(EventQueryStatus(event));
        launch(gpu.immediate(IN_ORDER), gpu.busy(0), event, gate);
        gives!(NOT_READY, EventQueryStatus(event));
        launch(gpu.immediate(ANY_ORDER), gpu.busy(0), after, event);

        // The event moves on to another command; the wait that was appended does not.
        launch(gpu.immediate(IN_ORDER), gpu.busy(0), event, NO_EVENT);
        ok!(EventHostSynchronize(event, FOREVER));
        ok!(EventDestroy(event));
        gives!(NOT_READY, EventHostSynchronize(after, 5 * MS));
        ok!(EventHostSignal(gate));
        ok!(EventHostSynchronize(after, FOREVER));
    }
}}

case! { fn a_counter_based_event_refuses_what_intels_driver_refuses() {
    let gpu = Gpu::open();
    let event = gpu.counter_event();
    gives!(ERROR_UNSUPPORTED_FEATURE, EventHostReset(event));
    gives!(ERROR_UNSUPPORTED_FEATURE, EventHostSignal(event));
    gives!(ERROR_INVALID_ARGUMENT, CommandListAppendEventReset(gpu.immediate(IN_ORDER), event));
    for list in [gpu.immediate(ANY_ORDER), gpu.regular(ZE_COMMAND_LIST_FLAG_IN_ORDER, null())] {
        gives!(ERROR_INVALID_ARGUMENT, CommandListAppendSignalEvent(list, event));
    }
}}

case! { fn queries_block_on_a_pending_timestamp_event(
    ZESCORE_SOFT_QUERY_BLOCK_US = "100000", ZESCORE_SOFT_COUNTS = "FILE"
) {
    let gpu = Gpu::open();
    let event = gpu.event(TIMED);
    launch(gpu.immediate(IN_ORDER), gpu.busy(0), event, gpu.event(PLAIN));
    let began = Instant::now();
    gives!(NOT_READY, EventHostSynchronize(event, 0));
    gives!(NOT_READY, EventQueryStatus(event));
    gives!(NOT_READY, EventQueryKernelTimestamp(event, &mut Default::default()));
    assert!(began.elapsed().as_millis() >= 200);
    gives!(ERROR_UNSUPPORTED_FEATURE, EventHostSignal(event));
} then |output, counts| {
    assert_eq!(messages(output), "");
    assert_eq!(serde_json::from_str::<Value>(counts).unwrap()["zeEventCreate"], 2);
    let expected = json!({
        "blocked:zeEventQueryKernelTimestamp": 1,
        "blocked:zeEventQueryStatus": 1,
        "refused:zeEventHostSignal": 1,
    });
    assert_eq!(notices(counts), expected);
}}

case! { fn timestamps_last_until_a_reset_and_only_on_timestamp_events() {
    let gpu = Gpu::open();
    let (list, timed, plain) = (gpu.immediate(ANY_ORDER), gpu.event(TIMED), gpu.event(PLAIN));
    let end_on_device = || {
        let mut result = ze_kernel_timestamp_result_t::default();
        let to = untyped(&raw mut result);
        append!(CommandListAppendQueryKernelTimestamps(list, 1, &mut { timed }, to, null()));
        ok!(CommandListHostSynchronize(list, FOREVER));
        result.global.kernelEnd
    };
    launch(list, gpu.busy(MS), timed, NO_EVENT);
    launch(list, gpu.busy(0), plain, timed);
    assert!(length(ticks(timed)) >= 12_500);
    assert!(!(0..12_500).contains(&length(ticks(plain))));
    assert_eq!(end_on_device(), ticks(timed).1);
    ok!(EventHostReset(timed));
    assert_eq!(end_on_device(), CLEARED);
    ok!(EventHostSignal(timed));
    assert_eq!(ticks(timed), (2, 2));
}}

case! { fn a_reset_event_holds_32_bits_of_ones_however_wide_it_is(ZESCORE_SOFT_KERNEL_BITS = "64") {
    let gpu = Gpu::open();
    assert_eq!(query_on_device(gpu.immediate(ANY_ORDER), gpu.event(TIMED)), [CLEARED; 4]);
}}

case! { fn an_appended_signal_has_no_times() {
    let gpu = Gpu::open();
    let (list, event) = (gpu.immediate(ANY_ORDER), gpu.event(TIMED));
    ok!(CommandListAppendSignalEvent(list, event));
    assert_eq!(ticks(event), (CLEARED, 0));
    assert_eq!(query_on_device(list, event), [CLEARED, 0, CLEARED, 2]);
}}

case! { fn an_empty_copy_signals_only_on_a_copy_engine() {
    let gpu = Gpu::open();
    let memory = gpu.device_memory(64);
    let lists = [gpu.immediate(ANY_ORDER), gpu.immediate(IN_ORDER), gpu.copy_list()];
    let statuses = lists.map(|list| {
        let event = gpu.event(TIMED);
        ok!(CommandListAppendMemoryCopy(list, memory, memory, 0, event, 0, null_mut()));
        ok!(CommandListHostSynchronize(list, FOREVER));
        call!(EventQueryStatus(event))
    });
    assert_eq!(statuses, [ZE_RESULT_NOT_READY, ZE_RESULT_NOT_READY, ZE_RESULT_SUCCESS]);
}}

case! { fn a_query_on_the_device_waits_only_for_a_counter_based_event() {
    let gpu = Gpu::open();
    let (plain, converted, gate) = (gpu.event(TIMED), gpu.event(TIMED), gpu.event(PLAIN));
    launch(gpu.immediate(ANY_ORDER), gpu.busy(0), plain, gate);
    launch(gpu.immediate(IN_ORDER), gpu.busy(0), converted, gate);
    let (list, mut fields) = (gpu.immediate(ANY_ORDER), [0u64; 4]);
    assert_eq!(query_on_device(list, plain), [CLEARED; 4]);
    let to = untyped(&raw mut fields);
    append!(CommandListAppendQueryKernelTimestamps(list, 1, &mut { converted }, to, null()));
    gives!(NOT_READY, CommandListHostSynchronize(list, 5 * MS));
    ok!(EventHostSignal(gate));
    ok!(CommandListHostSynchronize(list, FOREVER));
    assert_eq!((fields[0], fields[1]), ticks(converted));
}}

case! { fn a_query_on_the_device_reads_its_offsets_when_it_runs() {
    let gpu = Gpu::open();
    let (list, mut event) = (gpu.regular(0, null()), gpu.event(TIMED));
    let (mut results, offset) = ([[0u64; 4]; 2], std::cell::Cell::new(0));
    let to = untyped(&raw mut results);
    append!(CommandListAppendQueryKernelTimestamps(list, 1, &mut event, to, offset.as_ptr()));
    offset.set(32);
    gpu.run(list);
    assert_eq!(results, [[0; 4], [CLEARED; 4]]);
}}

case! { fn the_host_remembers_a_completion_unless_a_reset_has_been_appended() {
    let gpu = Gpu::open();
    let statuses = [false, true].map(|reset_appended| {
        let pool = gpu.pool(PLAIN, null());
        let (event, alias) = (event_in(pool), event_in(pool));
        if reset_appended {
            ok!(CommandListAppendEventReset(gpu.regular(0, null()), event));
        }
        ok!(EventHostSignal(alias));
        ok!(EventQueryStatus(event));
        ok!(EventHostReset(alias));
        call!(EventQueryStatus(event))
    });
    assert_eq!(statuses, [ZE_RESULT_SUCCESS, ZE_RESULT_NOT_READY]);
}}

case! { fn an_ipc_pool_shares_its_events() {
    let gpu = Gpu::open();
    let pool = gpu.pool(ZE_EVENT_POOL_FLAG_IPC, null());
    let handle = get!(EventPoolGetIpcHandle(pool));
    let opened = get!(EventPoolOpenIpcHandle(gpu.context, handle));
    launch(gpu.immediate(IN_ORDER), gpu.busy(0), event_in(pool), NO_EVENT);
    ok!(EventHostSynchronize(event_in(opened), FOREVER));
    ok!(EventPoolCloseIpcHandle(opened));
}}

case! { fn a_wait_does_not_overtake_a_reset_on_its_engine() {
    let gpu = Gpu::open();
    let [flag, mut gate, after] = [PLAIN; 3].map(|flags| gpu.event(flags));
    let first = gpu.immediate(ANY_ORDER);
    ok!(EventHostSignal(flag));
    ok!(CommandListAppendWaitOnEvents(first, 1, &mut gate));
    ok!(CommandListAppendEventReset(first, flag));
    launch(gpu.immediate(ANY_ORDER), gpu.busy(0), after, flag);
    ok!(EventHostSignal(gate));
    ok!(CommandListHostSynchronize(first, FOREVER));
    gives!(NOT_READY, EventHostSynchronize(after, 5 * MS));
    ok!(EventHostSignal(flag));
    ok!(EventHostSynchronize(after, FOREVER));
}}

case! { fn a_destroyed_handle_is_reported_until_it_comes_back() {
    let gpu = Gpu::open();
    let event = gpu.event(PLAIN);
    ok!(EventDestroy(event));
    gives!(ERROR_INVALID_ARGUMENT, EventQueryStatus(event));
    assert_eq!(gpu.event(TIMED), event);
    ok!(ContextDestroy(gpu.context));
    gives!(ERROR_INVALID_ARGUMENT, EventQueryStatus(event));
} then |output, _| {
    let messages = messages(output);
    assert!(messages.contains("was destroyed or never created"), "{messages}");
    assert!(messages.contains("the event's context has been destroyed"), "{messages}");
}}
