//! Regular lists are timed node by node, on every run, on the queue where they ran.

use std::ptr::null;

use zescore_tests::report::Report;
use zescore_tests::ze::EventKind::*;
use zescore_tests::ze::*;
use zescore_tests::{MS, US, cases, check_each, program, verify_each, ze_append};

use crate::support::{
    Player, Route, Work, assert_replays_of, lists_with, nanoseconds, pairs, sleep,
};

const NODES: [&str; 3] = ["first", "second", "third"];

fn three_kernels(gpu: Gpu, list: List) -> List {
    for (name, length) in NODES.into_iter().zip(1..) {
        list.launch(gpu.kernel(name).lasting(length * 100 * US), ());
    }
    list.close()
}

#[test]
fn a_list_is_timed_on_each_queue_and_immediate_list_that_runs_it() {
    let programs = cases([IN_ORDER, OUT_OF_ORDER], |style| {
        let gpu = Gpu::open();
        let list = three_kernels(gpu, gpu.regular(style));
        for player in Route::REPLAYING.map(|route| Player::open(gpu, route, style)) {
            for _ in 0..5 {
                player.play(list);
                player.wait();
            }
        }
    });
    check_each(programs, |_, program| {
        let trace = program.verify().trace;
        let queues: Vec<_> = trace.kernels().map(|k| k.location.queue()).collect();
        assert_eq!(queues, [[0; 15], [1; 15]].as_flattened());
        assert_replays_of(&trace, 10, &NODES);
    });
}

#[test]
fn replays_with_no_wait_between_lose_nothing() {
    const RUNS: usize = 20;
    let lists = pairs(Route::REPLAYING, Style::ALL);
    let programs = cases(pairs(lists, [None, Some(Plain), Some(Timestamp)]), |case| {
        let ((route, style), kind) = case;
        let gpu = Gpu::open();
        let (list, player) = (gpu.regular(style), Player::open(gpu, route, style));
        let (work, event) = (
            Work::for_style(gpu, style),
            kind.map(|kind| gpu.event(kind)),
        );
        work.append(list, event);
        work.append(list, after(event));
        if let Some(event) = event {
            list.reset_event(event);
        }
        list.close();
        (0..RUNS).for_each(|_| player.play(list));
        player.wait();
    });
    check_each(programs, |_, program| {
        assert_eq!(program.verify().trace.replays().count(), RUNS);
    });
}

#[test]
fn replays_pile_up_behind_an_event_of_the_host() {
    verify_each(cases(
        pairs(Route::REPLAYING, Style::ALL),
        |(route, style)| {
            let gpu = Gpu::open();
            let (list, player) = (gpu.regular(style), Player::open(gpu, route, style));
            let gate = gpu.event(Plain);
            Work::for_style(gpu, style).append(list, after([gate]));
            list.close();
            (0..50).for_each(|_| player.play(list));
            gate.signal();
            player.wait();
        },
    ));
}

#[test]
fn replays_may_signal_an_event_that_nothing_resets() {
    let lists = lists_with(&[Plain, Timestamp, CounterPoolTimestamp, CounterMapped, Zex]);
    let lists = lists
        .into_iter()
        .filter(|(route, ..)| *route != Route::Immediate);
    verify_each(cases(lists, |(route, style, kind)| {
        let gpu = Gpu::open();
        let (list, player) = (gpu.regular(style), Player::open(gpu, route, style));
        Work::for_style(gpu, style).append(list, gpu.event(kind));
        list.close();
        for runs in [1, 1, 4, 1] {
            (0..runs).for_each(|_| player.play(list));
            player.wait();
        }
    }));
}

#[test]
fn a_list_is_executed_again_while_others_are_built_and_reset() {
    verify_each(cases([IN_ORDER, OUT_OF_ORDER], |style| {
        let gpu = Gpu::open();
        let (queue, kept) = (gpu.queue(style), three_kernels(gpu, gpu.regular(style)));
        let (rebuilt, kernel) = (gpu.regular(style), gpu.kernel("other"));
        for round in 0..50 {
            queue.execute(&[kept], None);
            let unused = gpu.regular(style);
            unused.launch(kernel, ());
            unused.destroy();
            (0..=round % 4).for_each(|_| rebuilt.launch(kernel, ()));
            queue.run(rebuilt.close());
            rebuilt.reset();
        }
    }));
}

#[test]
fn several_lists_run_in_one_call() {
    let programs = cases([IN_ORDER, OUT_OF_ORDER], |style| {
        let gpu = Gpu::open();
        let lists = [(); 2].map(|()| three_kernels(gpu, gpu.regular(style)));
        let (queue, immediate) = (gpu.queue(style), gpu.immediate(style));
        let done = gpu.event(Timestamp);
        (0..3).for_each(|_| queue.execute(&lists, None));
        queue.wait();
        immediate.append_lists(&lists, done);
        let mut handles = lists.map(|list| list.0);
        let (list, handles) = (immediate.0, handles.as_mut_ptr());
        ze_append!(
            CommandListImmediateAppendCommandListsWithParameters(list, 2, handles, null()),
            after([done])
        );
        immediate.wait();
    });
    check_each(programs, |_, program| {
        assert_eq!(program.verify().trace.replays().count(), 10);
    });
}

#[test]
fn a_clone_is_timed_in_turns_with_its_original() {
    let programs = cases(
        pairs(Route::REPLAYING, [IN_ORDER, OUT_OF_ORDER]),
        |(route, style)| {
            let gpu = Gpu::open();
            let original = three_kernels(gpu, gpu.cloneable(style));
            let (clone, player) = (original.duplicate(), Player::open(gpu, route, style));
            [original, clone, clone, original]
                .into_iter()
                .for_each(|list| player.play(list));
            player.wait();
            original.destroy();
            player.play(clone);
            player.wait();
        },
    );
    check_each(programs, |_, program| {
        assert_replays_of(&program.verify().trace, 5, &NODES);
    });
}

const IN_TURNS: &str = "one after the other";

#[test]
fn a_clone_that_runs_at_once_with_its_original_takes_turns_with_it() {
    let programs = cases(pairs(Route::REPLAYING, Style::ALL), |(route, style)| {
        let gpu = Gpu::open();
        let (original, gate) = (gpu.cloneable(style), gpu.event(Plain));
        (0..2).for_each(|_| Work::for_style(gpu, style).append(original, after([gate])));
        let lists = [original.close(), original.duplicate()];
        let players = lists.map(|_| Player::open(gpu, route, style));
        (0..10).for_each(|run| players[run % 2].play(lists[run % 2]));
        sleep(20 * MS);
        gate.signal();
        players.into_iter().for_each(Player::wait);
    });
    check_each(programs, |_, program| {
        let measured = program.verify();
        assert_eq!(measured.trace.replays().count(), 10);
        let notices = &measured.report.notices;
        assert!(
            matches!(&notices[..], [only] if only.contains(IN_TURNS)),
            "{notices:?}"
        );
    });
}

#[test]
fn a_clone_that_the_program_has_put_behind_a_long_run_is_not_held_up() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let (original, gate, done) = (gpu.cloneable(IN_ORDER), gpu.event(Plain), gpu.event(Plain));
        original.launch(gpu.kernel("work"), ());
        let (first, second) = (gpu.immediate(IN_ORDER), gpu.immediate(IN_ORDER));
        first.append_lists(&[original.close()], done.after([gate]));
        second.append_lists(&[original.duplicate()], after([done]));
        sleep(300 * MS);
        gate.signal();
        second.wait();
    });
    assert_eq!(program.verify().report.notices, [""; 0]);
}

#[test]
fn a_clone_waits_for_a_long_command_of_its_original() {
    verify_each(cases([IN_ORDER, OUT_OF_ORDER], |style| {
        let gpu = Gpu::open();
        let (original, first) = (gpu.cloneable(style), gpu.event(Plain));
        original.launch(gpu.kernel("short"), first);
        original.launch(gpu.kernel("long").lasting(300 * MS), after([first]));
        let lists = [original.close(), original.duplicate()];
        let queues = lists.map(|_| gpu.queue(style));
        (0..2).for_each(|side| queues[side].execute(&[lists[side]], None));
        queues.into_iter().for_each(Queue::wait);
    }));
}

/// A stated limit: such runs write to the same events of ours at once.
#[test]
fn a_clone_that_its_original_waits_for_is_let_through_and_only_those_runs_are_lost() {
    let programs = cases([false, true], |uses_fences| {
        let gpu = Gpu::open();
        let original = gpu.cloneable(IN_ORDER);
        original.launch(gpu.kernel("work"), ());
        let lists = [original.close(), original.duplicate()];
        let queues = lists.map(|_| gpu.queue(IN_ORDER));
        let (gate, blocker) = (gpu.event(Plain), gpu.regular(IN_ORDER));
        blocker.wait_for([gate]);
        blocker.close();
        let start = |side: usize| {
            let fence = uses_fences.then(|| queues[side].fence());
            queues[side].execute(&[lists[side]], fence);
            move || fence.map_or_else(|| queues[side].wait(), Fence::wait)
        };

        for _ in 0..5 {
            queues[0].execute(&[blocker], None);
            let wait_for_original = start(0);
            start(1)();
            gate.signal();
            wait_for_original();
            gate.reset();
        }
        (0..4).for_each(|run| start(run % 2)());
    });
    check_each(programs, |_, program| {
        let measured = program.measure();
        measured.assert_nothing_is_made_up(US);
        let operations = measured.report.operations;
        assert_eq!((operations.lost, operations.recorded), (10, 4));
        let waits = ["zeFenceHostSynchronize", "zeCommandQueueSynchronize"];
        let waits = waits.iter().flat_map(|name| measured.trace.named(name));
        assert_eq!(waits.filter(|wait| wait.duration() > 200 * MS).count(), 1);
    });
}

#[test]
fn clones_that_stop_for_snapshots_do_not_hang_when_a_turnstile_gives_way() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let (original, event) = (gpu.cloneable(COPY_IN_ORDER), gpu.event(IpcTimestamp));
        let work = Work::for_style(gpu, COPY_IN_ORDER);
        (0..3).for_each(|_| work.append(original, event));
        let (clone, gate) = (original.close().duplicate(), gpu.event(Plain));
        let [first, second] = [COPY_IN_ORDER; 2].map(|style| gpu.immediate(style));
        first.append_lists(&[original], after([gate]));
        second.append_lists(&[clone], ());
        second.wait();
        gate.signal();
        first.wait();
        second.append_lists(&[clone], ());
        second.wait();
    });
    let measured = program.measure();
    measured.assert_nothing_is_made_up(US);
    let operations = measured.report.operations;
    assert_eq!((operations.lost, operations.recorded), (6, 3));
}

#[test]
fn the_report_has_the_count_mean_minimum_and_maximum_of_each_node() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let (queue, list) = (gpu.queue(IN_ORDER), gpu.regular(IN_ORDER));
        // One kernel is two nodes.
        let kernel = gpu.kernel("twice");
        list.launch(kernel.lasting(100 * US), ());
        list.launch(kernel.lasting(MS), ());
        list.close();
        (0..7).for_each(|_| queue.run(list));
    });
    let measured = program.verify();
    let [graph] = &measured.report.graphs[..] else {
        panic!("{:?}", measured.report.graphs);
    };
    assert_eq!((graph.count, graph.nodes.len()), (7, 2));
    for (node, index) in graph.nodes.iter().zip(0..) {
        let runs = measured
            .trace
            .kernels()
            .filter(|k| k.number("node") == Some(index));
        let times: Vec<_> = runs.map(|run| run.duration()).collect();
        assert_eq!((node.name.as_str(), node.count), ("twice", 7));
        assert_eq!(times.iter().min(), Some(&nanoseconds(node.min_seconds)));
        assert_eq!(times.iter().max(), Some(&nanoseconds(node.max_seconds)));
        assert_eq!(
            times.iter().sum::<u64>(),
            nanoseconds(node.mean_seconds * 7.0)
        );
    }
    let text = Report::text(&measured.outcome.directory());
    assert_eq!(
        text.matches("twice").count(),
        3,
        "a kernel and two nodes:\n{text}"
    );
}
