//! Regular lists are timed node by node, on every run, on the queue where they ran.

use std::ptr::null;

use zescore_tests::report::Report;
use zescore_tests::ze::EventKind::*;
use zescore_tests::ze::*;
use zescore_tests::{MS, US, cases, check_each, program, verify_each, ze_append};

use crate::support::{
    Player, Route, SIGNALLED_TWICE, Work, assert_replays_of, lists_with, nanoseconds, pairs, sleep,
    verify_but_for,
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

/// A list may not be submitted while it runs, but its clones may, and they share our events.
#[test]
fn clones_with_no_wait_between_them_lose_nothing() {
    const RUNS: usize = 20;
    let lists = pairs(Route::REPLAYING, [IN_ORDER, OUT_OF_ORDER]);
    let programs = cases(pairs(lists, [None, Some(Plain), Some(Timestamp)]), |case| {
        let ((route, style), kind) = case;
        let gpu = Gpu::open();
        let (list, player) = (gpu.cloneable(style), Player::open(gpu, route, style));
        let (work, gate) = (Work::for_style(gpu, style), gpu.event(Plain));
        let event = kind.map(|kind| gpu.event(kind));
        work.append(list, after([gate]).signalling(event));
        work.append(list, after(event));
        if let Some(event) = event {
            list.reset_event(event);
        }
        list.close();
        (0..RUNS).for_each(|_| player.play(list.duplicate()));
        gate.signal();
        player.wait();
    });
    check_each(programs, |_, program| {
        assert_eq!(program.verify().trace.replays().count(), RUNS);
    });
}

#[test]
fn a_list_may_run_again_as_soon_as_its_last_event_is_signalled() {
    verify_each(cases(
        pairs(Route::REPLAYING, [IN_ORDER, COPY_IN_ORDER]),
        |(route, style)| {
            let gpu = Gpu::open();
            let (list, player) = (gpu.cloneable(style), Player::open(gpu, route, style));
            let (work, done) = (Work::for_style(gpu, style), gpu.event(Plain));
            work.append(list, ());
            work.append(list, done);
            list.close();
            for _ in 0..20 {
                player.play(list.duplicate());
                done.wait();
                done.reset();
            }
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
        (0..4).for_each(|_| player.run(list));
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
        for _ in 0..3 {
            queue.execute(&lists, None);
            queue.wait();
        }
        immediate.append_lists(&lists, done);
        immediate.wait();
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
            for [first, second] in [[original, clone], [clone, original]] {
                player.play(first);
                player.run(second);
            }
            original.destroy();
            player.play(clone);
            player.wait();
        },
    );
    check_each(programs, |_, program| {
        assert_replays_of(&program.verify().trace, 5, &NODES);
    });
}

/// The first run ends only after the second, so the second must not be held back.
#[test]
fn a_clone_that_runs_at_once_with_its_original_is_not_held_back() {
    let programs = cases(pairs(Route::REPLAYING, Style::ALL), |(route, style)| {
        let gpu = Gpu::open();
        let (original, blocker) = (gpu.cloneable(style), gpu.regular(style));
        let gate = gpu.event(Plain);
        blocker.wait_for([gate]);
        Work::for_style(gpu, style).append(original, ());
        let lists = [original.close(), original.duplicate()];
        let players = lists.map(|_| Player::open(gpu, route, style));
        players[0].play(blocker.close());
        players[0].play(lists[0]);
        players[1].run(lists[1]);
        gate.signal();
        players[0].wait();
        (0..4).for_each(|run| players[run % 2].run(lists[run % 2]));
    });
    check_each(programs, |_, program| {
        let operations = verify_but_for(&program, &[SIGNALLED_TWICE])
            .report
            .operations;
        assert_eq!((operations.lost, operations.recorded), (2, 4));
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
    let text = Report::whole_text(&measured.outcome.directory());
    assert_eq!(text.matches(": twice").count(), 2, "two nodes:\n{text}");
}
