//! Cards of two tiles.

use zescore_tests::ze::EventKind::*;
use zescore_tests::ze::*;
use zescore_tests::{Driver, US, cases, check_each, on_each, program, ze};

use crate::lists::{ROUTES, run_chains, verify_chains};
use crate::support::{on_one_tile_and_two, on_two_tiles, pairs, verify_on_card};

#[test]
#[allow(
    clippy::redundant_closure,
    reason = "a program is a closure in its test"
)]
fn kernels_that_both_tiles_share() {
    const KINDS: &[EventKind] = &[Plain, Timestamp, Ipc, CounterPoolTimestamp];
    let all = pairs(ROUTES, [IN_ORDER, OUT_OF_ORDER]).map(|(route, style)| (route, style, KINDS));
    let programs = cases(all, |case| run_chains(case));
    verify_chains(programs.map(|(case, program)| (case, on_two_tiles(program))));
}

#[test]
fn tiles_that_wait_for_each_other() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let tiles: Vec<_> = gpu.tiles().collect();
        let tiles = if tiles.is_empty() {
            gpu.all().collect()
        } else {
            tiles
        };
        assert_eq!(tiles.len(), 2);
        let lists = [0, 1].map(|tile| tiles[tile].immediate(IN_ORDER));
        let kernels = [0, 1].map(|tile| tiles[tile].kernel(format!("on_{tile}")).lasting(50 * US));
        let mut previous = None;
        for turn in 0..20 {
            let event = Some(gpu.event(Plain));
            lists[turn % 2].launch(kernels[turn % 2], after(previous).signalling(event));
            previous = event;
        }
        lists.into_iter().for_each(List::wait);
    });
    verify_on_card(["FLAT", "COMPOSITE", "COMBINED"].map(|hierarchy| {
        let program = program.clone().card("TILES", 2);
        (
            hierarchy,
            program.env("ZE_FLAT_DEVICE_HIERARCHY", hierarchy),
        )
    }));
}

/// That one tile has passed a command does not mean that the other has. An event that is reset for
/// reuse too early holds the other tile for ever.
#[test]
fn a_tile_that_lags_is_not_left_waiting() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let (list, kernel) = (gpu.immediate(OUT_OF_ORDER), gpu.kernel("work"));
        for _ in 0..40 {
            let event = gpu.event(Ipc);
            list.launch_groups(kernel.lasting(100 * US), [4, 1, 1], event);
            event.wait();
            event.destroy();
        }
        list.wait();
    });
    verify_on_card([((), on_two_tiles(program).card("JITTER_US", 20_000))]);
}

/// A copy-out that is appended before the command would have the times of the first tile alone.
#[test]
fn a_reset_that_is_recorded_before_the_signal_leaves_no_times_of_one_tile() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let (signalling, resetting) = (gpu.regular(OUT_OF_ORDER), gpu.regular(OUT_OF_ORDER));
        let (queue, event) = (gpu.queue(OUT_OF_ORDER), gpu.event(Timestamp));
        resetting.wait_for([event]);
        resetting.barrier(());
        resetting.reset_event(event);
        signalling.launch_groups(gpu.kernel("work").lasting(20 * US), [4, 1, 1], event);
        let lists = [signalling.close(), resetting.close()];
        for _ in 0..20 {
            queue.execute(&lists, None);
            queue.wait();
        }
    });
    verify_on_card([((), on_two_tiles(program).card("JITTER_US", 50))]);
}

/// Intel's drivers forget the order behind such a command if its event is converted and has timestamps.
#[test]
fn a_kernel_waits_for_the_fill_or_copy_before_it() {
    let programs = cases(
        pairs([false, true], [None, Some(Plain)]),
        |(copies, kind)| {
            let gpu = Gpu::open();
            let list = gpu.immediate(IN_ORDER);
            let [to, from] = [(); 2].map(|()| gpu.device_memory(64 << 20));
            let kernel = gpu.kernel("after");
            // Relaxed ordering, which keeps the order, ends after some commands of one list.
            (0..20).for_each(|_| list.barrier(gpu.event(Timestamp)));
            let event = kind.map(|kind| gpu.event(kind));
            match copies {
                true => list.copy(to, from, event),
                false => list.fill(to, 1, event),
            }
            list.launch(kernel, ());
            list.wait();
        },
    );
    let programs = programs.flat_map(on_one_tile_and_two);
    check_each(on_each(Driver::INTELS, programs), |_, program| {
        let log = program.verify().outcome.log;
        let (kernels, others): (Vec<_>, Vec<_>) = log.iter().partition(|it| it.name == "after");
        let last_end = others.iter().map(|it| it.end).max().unwrap();
        assert!(kernels.iter().all(|it| last_end <= it.start), "{log:#?}");
    });
}

/// While the driver appends a command, a query of its event gives the times of one tile, or crashes
/// the append.
#[test]
fn a_graph_is_instantiated_again_while_its_runs_are_read() {
    let programs = cases(
        pairs([IN_ORDER, OUT_OF_ORDER], [false, true]),
        |(style, waits)| {
            let gpu = Gpu::open();
            let list = gpu.immediate(style);
            let kernel = |step| gpu.kernel(format!("step_{step}")).lasting(5 * US);
            let launch = |step| list.launch_groups(kernel(step), [4, 1, 1], ());
            let graph = list.capture_graph(|| (0..20).for_each(launch));
            let instances = [graph; 2].map(Graph::instantiate);
            list.append_graph(instances[1], ());
            list.wait();
            std::thread::scope(|scope| {
                let replays = scope.spawn(|| {
                    for _ in 0..100 {
                        list.append_graph(instances[0], ());
                        if waits {
                            list.wait();
                        }
                        list.append_graph(instances[1], ());
                        list.wait();
                    }
                });
                while !replays.is_finished() {
                    ze!(ExecutableGraphDestroyExt(Graph::instantiate(graph).0));
                }
            });
        },
    );
    check_each(on_each([Driver::Packaged], programs), |_, program| {
        let measured = on_two_tiles(program).card("JITTER_US", 50).measure();
        measured.assert_agrees_but_for_losses();
        assert_ne!(measured.report.operations.recorded, 0);
    });
}
