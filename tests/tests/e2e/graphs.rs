//! Mutable lists and native graphs.

use std::ffi::c_void;
use std::ptr::{from_ref, null, null_mut};

use zescore_tests::ze::EventKind::*;
use zescore_tests::ze::sys::*;
use zescore_tests::ze::*;
use zescore_tests::{MS, US, cases, check_each, program, verify_each, ze, ze_append, ze_get};

use crate::own_queries::assert_measures_the_last_work;
use crate::support::{
    Player, Route, SIGNALLED_TWICE, assert_replays_of, lists_with, pairs, sleep, verify_but_for,
};

pub fn next_command_id(
    list: List,
    flags: ze_mutable_command_exp_flags_t,
    kernels: &[Kernel],
) -> u64 {
    let desc = ze_mutable_command_id_exp_desc_t {
        stype: ZE_STRUCTURE_TYPE_MUTABLE_COMMAND_ID_EXP_DESC,
        pNext: null(),
        flags,
    };
    let mut kernels: Vec<_> = kernels.iter().map(|kernel| kernel.handle).collect();
    match (kernels.len() as u32, kernels.as_mut_ptr()) {
        (0, _) => ze_get!(CommandListGetNextCommandIdExp(list.0, &desc)),
        (n, all) => ze_get!(CommandListGetNextCommandIdWithKernelsExp(
            list.0, &desc, n, all
        )),
    }
}

fn update_shape(list: List, id: u64, groups: [u32; 3], [x, y, z]: [u32; 3]) {
    let size = ze_mutable_group_size_exp_desc_t {
        stype: ZE_STRUCTURE_TYPE_MUTABLE_GROUP_SIZE_EXP_DESC,
        pNext: null(),
        commandId: id,
        groupSizeX: x,
        groupSizeY: y,
        groupSizeZ: z,
    };
    let count = ze_mutable_group_count_exp_desc_t {
        stype: ZE_STRUCTURE_TYPE_MUTABLE_GROUP_COUNT_EXP_DESC,
        pNext: from_ref(&size).cast(),
        commandId: id,
        pGroupCount: &group_count(groups),
    };
    let updates = ze_mutable_commands_exp_desc_t {
        stype: ZE_STRUCTURE_TYPE_MUTABLE_COMMANDS_EXP_DESC,
        pNext: from_ref(&count).cast(),
        flags: 0,
    };
    ze!(CommandListUpdateMutableCommandsExp(list.0, &updates));
}

#[test]
fn an_updated_node_has_its_new_kernel_and_shape() {
    let programs = cases(
        pairs(Route::REPLAYING, [IN_ORDER, OUT_OF_ORDER]),
        |(route, style)| {
            let gpu = Gpu::open();
            let (list, player) = (gpu.mutable(style), Player::open(gpu, route, style));
            let (old, mut new) = (gpu.kernel("old"), gpu.kernel("new"));
            let flags = ZE_MUTABLE_COMMAND_EXP_FLAG_KERNEL_INSTRUCTION
                | ZE_MUTABLE_COMMAND_EXP_FLAG_GROUP_COUNT
                | ZE_MUTABLE_COMMAND_EXP_FLAG_GROUP_SIZE;
            list.launch(gpu.kernel("fixed"), ());
            let mut id = next_command_id(list, flags, &[old, new]);
            list.launch(old, ());
            let run = || {
                player.play(list.close());
                player.wait();
            };

            run();
            update_shape(list, id, [2, 2, 2], [4, 1, 1]);
            run();
            ze!(CommandListUpdateMutableCommandKernelsExp(
                list.0,
                1,
                &mut id,
                &mut new.handle
            ));
            update_shape(list, id, [3, 3, 3], [8, 1, 1]);
            run();
        },
    );
    check_each(programs, |_, program| {
        let trace = program.verify().trace;
        let runs = trace.kernels().filter(|k| k.number("node") == Some(1));
        let runs = runs.map(|k| (k.name(), k.shape("groups"), k.shape("group size")));
        let expected = [
            ("old", Some([1, 1, 1]), Some([1, 1, 1])),
            ("old", Some([2, 2, 2]), Some([4, 1, 1])),
            ("new", Some([3, 3, 3]), Some([8, 1, 1])),
        ];
        assert_eq!(runs.collect::<Vec<_>>(), expected);
    });
}

#[test]
fn a_node_is_timed_or_counted_as_lost_after_an_update_of_its_events() {
    let lists = lists_with(&[
        Plain,
        Timestamp,
        Ipc,
        IpcTimestamp,
        CounterPool,
        CounterPoolTimestamp,
        ZexTimestamp,
    ]);
    let lists = lists
        .into_iter()
        .filter(|(route, style, _)| *route == Route::Executed && !style.copy_only);
    let programs = cases(lists, |(_, style, kind)| {
        let gpu = Gpu::open();
        let (list, queue) = (gpu.mutable(style), gpu.queue(style));
        let ((kernel, count), old, new) = (gpu.counter(), gpu.event(kind), gpu.event(kind));
        let (old_gate, mut new_gate) = (gpu.event(Plain), gpu.event(Plain));
        let flags =
            ZE_MUTABLE_COMMAND_EXP_FLAG_SIGNAL_EVENT | ZE_MUTABLE_COMMAND_EXP_FLAG_WAIT_EVENTS;
        let id = next_command_id(list, flags, &[]);
        list.launch(kernel, old.after([old_gate]));
        old_gate.signal();
        queue.run(list.close());
        old.destroy();
        old_gate.reset();

        ze!(CommandListUpdateMutableCommandSignalEventExp(
            list.0, id, new.handle
        ));
        ze!(CommandListUpdateMutableCommandWaitEventsExp(
            list.0,
            id,
            1,
            &mut new_gate.handle
        ));
        queue.execute(&[list.close()], None);
        new_gate.signal();
        new.wait();
        assert_eq!(count.read::<u32>(), 2);
        queue.wait();
    });
    check_each(programs, |(_, _, kind), program| {
        // A stated limit: nothing can stand in for a replaceable event, and these have no times.
        if matches!(kind, Ipc | CounterPool) {
            let measured = program.measure();
            measured.assert_nothing_is_made_up(US);
            assert_eq!(measured.report.operations.lost, 2);
        } else {
            program.verify();
        }
    });
}

#[test]
fn a_recorded_query_finds_the_times_of_a_mutable_command() {
    verify_each(cases([false, true], |is_replaceable| {
        let gpu = Gpu::open();
        let (event, queue) = (gpu.event(Timestamp), gpu.queue(IN_ORDER));
        let ([first, query], result) =
            ([(); 2].map(|()| gpu.regular(IN_ORDER)), gpu.host_memory(32));
        first.launch(gpu.kernel("first").lasting(MS), event);
        query.query_timestamps(event, result, ());
        let second = gpu.mutable(IN_ORDER);
        let signal = ZE_MUTABLE_COMMAND_EXP_FLAG_SIGNAL_EVENT * u32::from(is_replaceable);
        next_command_id(
            second,
            signal | ZE_MUTABLE_COMMAND_EXP_FLAG_GROUP_COUNT,
            &[],
        );
        second.launch(gpu.kernel("second"), event);
        [first, second, query]
            .into_iter()
            .for_each(|list| queue.run(list.close()));
        assert_measures_the_last_work(result.read());
    }));
}

/// Level Zero never hears of the nodes that a runtime has fused, only of the launch that is left.
#[test]
fn a_fused_node_is_the_one_kernel_that_ran() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let (list, queue) = (gpu.mutable(IN_ORDER), gpu.queue(IN_ORDER));
        let [scale, shift, mut fused] = ["scale", "shift", "fused"].map(|name| gpu.kernel(name));
        let flags = ZE_MUTABLE_COMMAND_EXP_FLAG_KERNEL_INSTRUCTION;
        let mut id = next_command_id(list, flags, &[scale, shift, fused]);
        list.launch(scale, ());
        ze!(CommandListUpdateMutableCommandKernelsExp(
            list.0,
            1,
            &mut id,
            &mut fused.handle
        ));
        list.close();
        (0..3).for_each(|_| queue.run(list));
    });
    let measured = program.verify();
    assert_replays_of(&measured.trace, 3, &["fused"]);
    let nodes = measured.report.graphs.iter().flat_map(|graph| &graph.nodes);
    let nodes: Vec<_> = nodes.map(|node| (node.name.as_str(), node.count)).collect();
    assert_eq!(nodes, [("fused", 3)]);
}

#[test]
fn a_native_graph_is_timed_node_by_node_and_not_while_it_is_captured() {
    let programs = cases([IN_ORDER, OUT_OF_ORDER], |style| {
        let gpu = Gpu::open();
        let (captured, player) = (gpu.immediate(style), gpu.immediate(IN_ORDER));
        let (host, device) = (gpu.host_memory(4096), gpu.device_memory(4096));
        let graph = captured.capture(|| {
            captured.copy(device, host, ());
            captured.launch(gpu.kernel("work").lasting(200 * US), ());
            captured.fill(device, 0, ());
        });
        player.append_graph(graph, ());
        player.wait();
        (0..5).for_each(|_| player.append_graph(graph, ()));
        player.wait();
        captured.launch(gpu.kernel("afterwards"), ());
        captured.wait();
    });
    check_each(programs, |_, program| {
        let trace = program.verify().trace;
        assert_replays_of(&trace, 6, &["copy host to device", "work", "memory fill"]);
        assert_eq!(trace.only("afterwards").number("node"), None);
    });
}

#[test]
fn instances_of_a_graph_that_run_at_once_are_timed_again_after_a_wait() {
    let programs = cases([IN_ORDER, OUT_OF_ORDER], |style| {
        let gpu = Gpu::open();
        let lists = [gpu.immediate(style), gpu.immediate(style)];
        ze!(CommandListBeginGraphCaptureExt(lists[0].0, null()));
        lists[0].launch(gpu.kernel("first").lasting(500 * US), ());
        lists[0].launch(gpu.kernel("second"), ());
        let graph = ze_get!(CommandListEndGraphCaptureExt(lists[0].0, null()));
        let instances = lists.map(|_| Graph(ze_get!(GraphInstantiateExt(graph, null()))));
        (0..10).for_each(|run| lists[run % 2].append_graph(instances[run % 2], ()));
        lists.into_iter().for_each(List::wait);
        for run in 0..4 {
            lists[run % 2].append_graph(instances[run % 2], ());
            lists[run % 2].wait();
        }
    });
    check_each(programs, |_, program| {
        let trace = verify_but_for(&program, &[SIGNALLED_TWICE]).trace;
        let last = trace.named("zeCommandListHostSynchronize")[1].end;
        assert_eq!(trace.kernels().filter(|it| it.start > last).count(), 8);
    });
}

#[test]
fn an_event_may_be_captured_while_earlier_signals_of_it_are_pending() {
    let programs = cases([Plain, Timestamp, Mapped], |kind| {
        let gpu = Gpu::open();
        let (gate, event, kernel) = (gpu.event(Plain), gpu.event(kind), gpu.kernel("work"));
        let (list, queue) = (gpu.regular(IN_ORDER), gpu.queue(IN_ORDER));
        list.launch(kernel, event.after([gate]));
        queue.execute(&[list.close()], None);
        let captured = gpu.immediate(IN_ORDER);
        let graph = captured.capture(|| {
            captured.launch(kernel, event);
            // Time for the poller to look at the queue.
            sleep(40 * MS);
        });
        gate.signal();
        queue.wait();
        captured.append_graph(graph, ());
        captured.wait();
    });
    verify_each(programs);
}

#[test]
fn a_native_graph_with_a_fork_is_timed_on_both_branches() {
    let programs = cases([Plain, Timestamp, Counter, ZexTimestamp], |kind| {
        let gpu = Gpu::open();
        let (main, side) = (gpu.immediate(IN_ORDER), gpu.immediate(IN_ORDER));
        let (fork, join) = (gpu.event(kind), gpu.event(kind));
        let graph = main.capture(|| {
            main.launch(gpu.kernel("root"), fork);
            side.launch(gpu.kernel("side"), join.after([fork]));
            main.launch(gpu.kernel("main"), ());
            main.launch(gpu.kernel("leaf"), after([join]));
        });
        (0..5).for_each(|_| main.append_graph(graph, ()));
        main.wait();
        side.launch(gpu.kernel("afterwards"), ());
        side.wait();
    });
    check_each(programs, |_, program| {
        assert_replays_of(
            &program.verify().trace,
            5,
            &["root", "side", "main", "leaf"],
        );
    });
}

#[test]
fn a_native_graph_with_a_host_function_has_its_device_nodes_timed() {
    extern "C" fn nothing(_: *mut c_void) {}
    let program = program!(|| {
        let gpu = Gpu::open();
        let list = gpu.immediate(IN_ORDER);
        let graph = list.capture(|| {
            list.launch(gpu.kernel("before"), ());
            ze_append!(
                CommandListAppendHostFunction(list.0, Some(nothing), null_mut(), null()),
                ()
            );
            list.launch(gpu.kernel("after"), ());
        });
        (0..5).for_each(|_| list.append_graph(graph, ()));
        list.wait();
    });
    assert_replays_of(
        &program.verify().trace,
        5,
        &["before", "host function", "after"],
    );
}
