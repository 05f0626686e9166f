use crate::gpu::*;
use std::ffi::c_void;

unsafe extern "C" fn add_ten(counter: *mut c_void) {
    // SAFETY: the tests pass a counter that nothing else uses meanwhile.
    unsafe { *counter.cast::<u32>() += 10 };
}

case! { fn lists_and_clones_replay_on_queues_and_immediate_lists() {
    let gpu = Gpu::open();
    let mut counter = 0;
    let list = gpu.regular(ZE_COMMAND_LIST_FLAG_EXP_CLONEABLE, null());
    launch(list, gpu.adder(&raw mut counter), NO_EVENT, NO_EVENT);
    launch(list, gpu.busy(MS), NO_EVENT, NO_EVENT);
    ok!(CommandListClose(list));
    let mut lists = [list, get!(CommandListCreateCloneExp(list))];

    let queue = gpu.queue();
    let fence = get!(FenceCreate(queue, &Default::default()));
    ok!(CommandQueueExecuteCommandLists(queue, 2, lists.as_mut_ptr(), fence));
    ok!(FenceHostSynchronize(fence, FOREVER));
    assert_eq!(counter, 2);

    let (host, span) = (gpu.immediate(ANY_ORDER), gpu.event(TIMED));
    ok!(CommandListImmediateAppendCommandListsExp(
        host, 2, lists.as_mut_ptr(), span, 0, null_mut()
    ));
    assert!(length(ticks(span)) >= 25_000);
    assert_eq!(counter, 4);
}}

case! { fn a_mutable_list_runs_as_updated() {
    let gpu = Gpu::open();
    let (mut first, mut second) = (0, 0u32);
    let mut kernels = [gpu.adder(&raw mut first), gpu.busy(0)];
    let [gate, old_signal, new_signal] = [PLAIN; 3].map(|flags| gpu.event(flags));
    let mutable = with!(ze_base_desc_t { stype: ZE_STRUCTURE_TYPE_MUTABLE_COMMAND_LIST_EXP_DESC });
    let list = gpu.regular(0, untyped(&mutable));
    let all = with!(ze_mutable_command_id_exp_desc_t { flags: 0x7f });
    let mut id = get!(CommandListGetNextCommandIdWithKernelsExp(
        list, &all, 2, kernels.as_mut_ptr()
    ));
    launch(list, kernels[1], old_signal, gate);
    ok!(CommandListClose(list));

    ok!(CommandListUpdateMutableCommandKernelsExp(list, 1, &mut id, &mut kernels[0]));
    ok!(CommandListUpdateMutableCommandWaitEventsExp(list, id, 1, null_mut()));
    ok!(CommandListUpdateMutableCommandSignalEventExp(list, id, new_signal));
    gpu.run(list);
    ok!(EventQueryStatus(new_signal));
    gives!(NOT_READY, EventQueryStatus(old_signal));

    let update_and_run = |change: *const c_void| {
        let changes = with!(ze_mutable_commands_exp_desc_t { pNext: change });
        ok!(CommandListUpdateMutableCommandsExp(list, &changes));
        gpu.run(list);
    };
    let (target, no_groups) = (&raw mut second, ze_group_count_t::default());
    update_and_run(untyped(&with!(ze_mutable_kernel_argument_exp_desc_t {
        stype: ZE_STRUCTURE_TYPE_MUTABLE_KERNEL_ARGUMENT_EXP_DESC,
        commandId: id,
        argSize: size_of_val(&target),
        pArgValue: untyped(&target),
    })));
    update_and_run(untyped(&with!(ze_mutable_group_count_exp_desc_t {
        stype: ZE_STRUCTURE_TYPE_MUTABLE_GROUP_COUNT_EXP_DESC,
        commandId: id,
        pGroupCount: &no_groups,
    })));
    assert_eq!((first, second), (1, 1));
}}

case! { fn a_graph_runs_only_when_it_is_appended() {
    let gpu = Gpu::open();
    let mut counter = 0;
    let (kernel, data) = (gpu.adder(&raw mut counter), untyped(&raw mut counter));
    let (primary, fork) = (gpu.immediate(IN_ORDER), gpu.immediate(IN_ORDER));
    let (forked, joined, timed) = (gpu.counter_event(), gpu.counter_event(), gpu.event(TIMED));

    ok!(CommandListBeginGraphCaptureExt(primary, null()));
    launch(primary, kernel, forked, NO_EVENT);
    launch(fork, kernel, joined, forked);
    launch(primary, kernel, timed, joined);
    append!(CommandListAppendHostFunction(primary, Some(add_ten), data, null()));
    gives!(QUERY_TRUE, CommandListIsGraphCaptureEnabledExt(fork));
    gives!(ERROR_GRAPH_CAPTURE_UNSUPPORTED, CommandListHostSynchronize(primary, 0));
    gives!(ERROR_GRAPH_CAPTURE_UNSUPPORTED, EventHostSynchronize(timed, 0));
    let graph = get!(CommandListEndGraphCaptureExt(primary, null()));
    gives!(QUERY_FALSE, CommandListIsGraphCaptureEnabledExt(fork));

    // The second execution follows the first, though it is on another list.
    let (instance, mut gate) = (get!(GraphInstantiateExt(graph, null())), gpu.event(PLAIN));
    ok!(CommandListAppendGraphExt(primary, instance, null(), NO_EVENT, 1, &mut gate));
    append!(CommandListAppendGraphExt(fork, instance, null()));
    gives!(NOT_READY, CommandListHostSynchronize(fork, 5 * MS));
    ok!(EventQueryStatus(joined));
    assert_eq!(counter, 0);
    ok!(EventHostSignal(gate));
    ok!(CommandListHostSynchronize(fork, FOREVER));
    ok!(EventQueryStatus(timed));
    assert_eq!(counter, 26);

    ok!(GraphSetDestructionCallbackExt(graph, Some(add_ten), data, null()));
    ok!(ExecutableGraphDestroyExt(instance));
    ok!(GraphDestroyExt(graph));
    assert_eq!(counter, 36);
}}

case! { fn a_graph_with_an_open_fork_is_invalid() {
    let gpu = Gpu::open();
    let (primary, forked) = (gpu.immediate(IN_ORDER), gpu.counter_event());
    let mut graph = get!(GraphCreateExt(gpu.context, null()));
    gives!(QUERY_TRUE, GraphIsEmptyExt(graph));
    ok!(CommandListBeginCaptureIntoGraphExt(primary, graph, null()));
    launch(primary, gpu.busy(0), forked, NO_EVENT);
    launch(gpu.immediate(IN_ORDER), gpu.busy(0), NO_EVENT, forked);
    gives!(ERROR_GRAPH_UNJOINED_FORKS, CommandListEndGraphCaptureExt(primary, null(), &mut graph));
    gives!(ERROR_INVALID_GRAPH, GraphInstantiateExt(graph, null(), &mut Default::default()));
}}
