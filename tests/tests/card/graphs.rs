//! Regular lists that are replayed or changed, and native graphs.

use std::ptr::null;

use zescore_tests::ze::EventKind::*;
use zescore_tests::ze::sys::*;
use zescore_tests::ze::*;
use zescore_tests::{Driver, Launch, MS, US, cases, check_each, on_each, program, ze, ze_get};

use crate::support::{duration, pairs, verify_on, verify_on_each_release};

/// SYCL's v2 adapter makes such a list of a graph.
#[test]
fn a_list_that_resets_its_own_events() {
    verify_on_each_release(cases([IN_ORDER, OUT_OF_ORDER], |style| {
        let gpu = Gpu::open();
        let (list, queue) = (gpu.regular(style), gpu.queue(style));
        let events = [(); 4].map(|()| gpu.event(Plain));
        for (step, event) in (1..).zip(events) {
            list.launch(
                gpu.kernel(format!("step_{step}")).lasting(step * 100 * US),
                event,
            );
        }
        list.barrier(());
        events.into_iter().for_each(|event| list.reset_event(event));
        list.barrier(());
        list.close();
        (0..3).for_each(|_| queue.run(list));
    }));
}

/// The specification forbids this, and the driver skips runs. The program only has to be unharmed.
#[test]
fn a_list_that_is_submitted_while_it_runs_gets_no_wrong_time() {
    let programs = cases([false, true], |waits| {
        let gpu = Gpu::open();
        let (list, queue) = (gpu.regular(OUT_OF_ORDER), gpu.queue(OUT_OF_ORDER));
        list.launch(gpu.kernel("work").lasting(20 * MS), ());
        list.barrier(());
        list.close();
        for _ in 0..3 {
            queue.execute(&[list], None);
            if waits {
                queue.wait();
            }
        }
        queue.wait();
    });
    check_each(on_each(Driver::INTELS, programs), |(_, waits), program| {
        if waits {
            return assert_eq!(program.verify().trace.kernels().count(), 3);
        }
        program.bare();
        let outcome = program.run(Launch::Launcher);
        outcome.assert_success();
        outcome.results().assert_agrees_but_for_losses();
    });
}

/// The LTS driver has no graphs.
#[test]
fn a_graph_with_a_fork_is_replayed_back_to_back() {
    let programs = cases([IN_ORDER, OUT_OF_ORDER], |style| {
        let gpu = Gpu::open();
        let (list, side) = (gpu.immediate(style), gpu.immediate(style));
        let [fork, join] = [(); 2].map(|()| gpu.event(Plain));
        let kernel = |name, micros: u64| gpu.kernel(name).lasting(micros * US);
        let graph = list.capture(|| {
            list.launch(kernel("first", 100), fork);
            side.launch(kernel("aside", 200), join.after([fork]));
            list.launch(kernel("last", 300), after([join]));
            list.barrier(());
            [fork, join].into_iter().for_each(|e| list.reset_event(e));
            list.barrier(());
        });
        (0..5).for_each(|_| list.append_graph(graph, ()));
        list.wait();
    });
    check_each(on_each([Driver::Packaged], programs), |_, program| {
        assert_eq!(program.verify().trace.kernels().count(), 15);
    });
}

#[test]
fn a_straight_graph_is_replayed_back_to_back() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let list = gpu.immediate(IN_ORDER);
        let (to, from) = (gpu.device_memory(1 << 20), gpu.device_memory(1 << 20));
        let graph = list.capture(|| {
            list.launch(gpu.kernel("first").lasting(300 * US), ());
            list.copy(to, from, ());
            list.launch(gpu.kernel("last").lasting(100 * US), ());
        });
        (0..10).for_each(|_| list.append_graph(graph, ()));
        list.wait();
    });
    check_each(
        on_each([Driver::Packaged], [((), program)]),
        |_, program| {
            assert_eq!(program.verify().trace.kernels().count(), 20);
        },
    );
}

fn next_command_id(list: List, flags: ze_mutable_command_exp_flags_t, kernels: &[Kernel]) -> u64 {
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

/// The LTS driver has no mutable lists.
#[test]
fn a_mutable_command_gets_another_kernel() {
    let programs = cases([IN_ORDER, OUT_OF_ORDER], |style| {
        let gpu = Gpu::open();
        let (list, queue) = (gpu.mutable(style), gpu.queue(style));
        let (old, mut new) = (gpu.kernel("old"), gpu.kernel("new"));
        list.launch(gpu.kernel("fixed"), ());
        let mut id = next_command_id(list, List::NEW_KERNEL, &[old, new]);
        list.launch(old, ());
        queue.run(list.close());
        ze!(CommandListUpdateMutableCommandKernelsExp(
            list.0,
            1,
            &mut id,
            &mut new.handle
        ));
        list.update_launch(id, 300 * US);
        queue.run(list.close());
    });
    check_each(on_each([Driver::Packaged], programs), |_, program| {
        let trace = program.verify().trace;
        assert!(trace.only("new").duration().abs_diff(300 * US) < US);
    });
}

#[test]
fn a_mutable_command_gets_other_events() {
    let kinds = [Plain, Timestamp, CounterPool, CounterPoolTimestamp];
    let all = pairs([IN_ORDER, OUT_OF_ORDER], kinds);
    let all = all.filter(|(style, kind)| style.in_order || !kind.is_counter_based());
    let programs = cases(all, |(style, kind)| {
        let gpu = Gpu::open();
        let (list, queue) = (gpu.mutable(style), gpu.queue(style));
        let [old, new] = [(); 2].map(|()| gpu.event(kind));
        let [old_gate, mut new_gate] = [(); 2].map(|()| gpu.event(Plain));
        let flags =
            ZE_MUTABLE_COMMAND_EXP_FLAG_SIGNAL_EVENT | ZE_MUTABLE_COMMAND_EXP_FLAG_WAIT_EVENTS;
        let id = next_command_id(list, flags, &[]);
        list.launch(gpu.kernel("work").lasting(100 * US), old.after([old_gate]));
        old_gate.signal();
        queue.run(list.close());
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
        queue.wait();
        assert!(!kind.has_timestamps() || duration(new).abs_diff(100 * US) <= 200);
    });
    check_each(
        on_each([Driver::Packaged], programs),
        |(_, (_, kind)), program| {
            // An update must keep the event's flags, so no event of zescore's can take this one's place.
            if kind == CounterPool {
                program.bare();
                return program.measure().assert_agrees_but_for_losses();
            }
            assert_eq!(program.verify().trace.kernels().count(), 2);
        },
    );
}

/// The driver ties the events of an in-order graph to its latest instance.
#[test]
fn each_instance_of_a_graph_is_timed() {
    let programs = cases([false, true], |is_running| {
        let gpu = Gpu::open();
        let list = gpu.immediate(IN_ORDER);
        let kernel = gpu.kernel("work").lasting(10 * MS);
        let graph = list.capture_graph(|| (0..3).for_each(|_| list.launch(kernel, ())));
        let first = Graph::instantiate(graph);
        if is_running {
            list.append_graph(first, ());
        }
        let second = Graph::instantiate(graph);
        for instance in [first, second] {
            list.wait();
            list.append_graph(instance, ());
        }
        list.wait();
    });
    verify_on([Driver::Packaged, Driver::Soft], programs);
}
