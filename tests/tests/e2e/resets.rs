//! Wherever and whenever a program resets its events, no time is wrong. Operations are lost only
//! where a copy engine, which cannot copy timestamps, resets an event that has them.

use zescore_tests::trace::Visit;
use zescore_tests::ze::EventKind::*;
use zescore_tests::ze::*;
use zescore_tests::{MS, cases, check_each, program, verify_each};

use crate::support::{
    Player, RESET_ON_DEVICE, Route, SIGNALLED_TWICE, Stream, Work, lists_with, pairs,
    verify_but_for,
};

#[test]
fn an_event_may_be_reset_by_the_host_as_soon_as_it_is_signalled() {
    verify_each(cases(
        lists_with(&[Plain, Timestamp, Ipc]),
        |(route, style, kind)| {
            let gpu = Gpu::open();
            let (event, work) = (gpu.event(kind), Work::for_style(gpu, style));
            let stream = Stream::open(gpu, route, style);
            let turns_counter_based = route == Route::Immediate && style.in_order && kind != Ipc;
            for _ in 0..10 {
                stream.submit(|list| work.append(list, event));
                event.wait();
                event.reset();
                assert_eq!(event.is_signalled(), turns_counter_based);
                stream.wait();
            }
        },
    ));
}

#[test]
fn an_event_may_be_reset_by_its_own_list() {
    let programs = cases(lists_with(&[Plain, Timestamp]), |(route, style, kind)| {
        let gpu = Gpu::open();
        let (event, work) = (gpu.event(kind), Work::for_style(gpu, style));
        Stream::open(gpu, route, style).run(|list| {
            for _ in 0..5 {
                work.append(list, event);
                list.wait_for([event]);
                list.reset_event(event);
            }
        });
    });
    check_each(programs, |(route, style, kind), program| {
        // The first reset of a converted event also goes to the event that has its times.
        let is_converted = route == Route::Immediate && style.in_order;
        match style.copy_only && (kind == Timestamp || is_converted) {
            true => drop(verify_but_for(
                &program,
                &[RESET_ON_DEVICE, SIGNALLED_TWICE],
            )),
            false => drop(program.verify()),
        }
    });
}

#[test]
fn a_copy_only_list_may_signal_and_reset_a_plain_event_in_every_run() {
    let lists = pairs(Route::REPLAYING, [COPY_IN_ORDER, COPY_OUT_OF_ORDER]);
    verify_each(cases(lists, |(route, style)| {
        let gpu = Gpu::open();
        let (list, player) = (gpu.regular(style), Player::open(gpu, route, style));
        let (event, work) = (gpu.event(Plain), Work::for_style(gpu, style));
        work.append(list, event);
        work.append(list, after([event]));
        list.barrier(());
        list.reset_event(event);
        list.close();
        (0..4).for_each(|_| player.run(list));
    }));
}

/// The driver keeps memory for each query of timestamps in an immediate list, so only the first
/// few hundred are appended to it directly.
#[test]
fn a_list_may_reset_its_event_for_ever() {
    const LAUNCHES: u64 = 1000;
    let programs = cases([IN_ORDER, OUT_OF_ORDER], |style| {
        let gpu = Gpu::open();
        let [event, gate] = [Timestamp, Plain].map(|kind| gpu.event(kind));
        let (list, kernel) = (gpu.immediate(style), gpu.kernel("work"));
        for _ in 0..LAUNCHES / 10 {
            list.wait_for([gate]);
            for _ in 0..10 {
                list.launch(kernel, event);
                list.barrier(());
                list.reset_event(event);
            }
            gate.signal();
            list.wait();
            gate.reset();
        }
    });
    check_each(programs, |_, program| {
        let counts = program.verify().outcome.counts;
        let queries = counts.of("zeCommandListAppendQueryKernelTimestamps");
        assert!(queries < LAUNCHES / 3, "{queries} queries");
    });
}

#[test]
fn an_event_may_be_reset_by_another_list() {
    let both = pairs(
        lists_with(&[Plain, Timestamp]),
        [OUT_OF_ORDER, COPY_OUT_OF_ORDER],
    );
    let programs = cases(both, |((route, style, kind), resetting)| {
        let gpu = Gpu::open();
        let (gate, event, work) = (
            gpu.event(Plain),
            gpu.event(kind),
            Work::for_style(gpu, style),
        );
        let (stream, other) = (Stream::open(gpu, route, style), gpu.immediate(resetting));
        stream.submit(|list| work.append(list, event.after([gate])));
        other.wait_for([event]);
        other.reset_event(event);
        gate.signal();
        other.wait();
        stream.wait();
    });
    check_each(programs, |(_, resetting), program| {
        match resetting.copy_only {
            true => drop(verify_but_for(&program, &[RESET_ON_DEVICE])),
            false => drop(program.verify()),
        }
    });
}

#[test]
fn a_reset_may_be_submitted_before_the_run_that_signals_the_event() {
    let programs = cases(lists_with(&[Plain, Timestamp]), |(route, style, kind)| {
        let gpu = Gpu::open();
        let (producer, event) = (gpu.regular(OUT_OF_ORDER), gpu.event(kind));
        producer.launch(gpu.kernel("work").lasting(MS), event);
        producer.close();
        let queue = gpu.queue_on_engine(OUT_OF_ORDER, 1);
        let consumer = Stream::open(gpu, route, style);
        for _ in 0..4 {
            consumer.submit(|list| {
                list.wait_for([event]);
                list.reset_event(event);
            });
            queue.execute(&[producer], None);
            consumer.wait();
            queue.wait();
        }
    });
    check_each(programs, |(_, style, _), program| match style.copy_only {
        true => drop(verify_but_for(&program, &[RESET_ON_DEVICE])),
        false => drop(program.verify()),
    });
}

/// Two queues hand one event to and fro. `S` submits a turn of the one that signals it, `R` of the
/// one that resets it, and `T` is like `S` with an in-order list. Nothing runs until all
/// is submitted.
const ORDERS: [&str; 9] = [
    "SRSRSRSR", "RSRSRSRS", "RRRRSSSS", "SSSSRRRR", "SRRSSSRR", "RSSRRRSS", "RRTSRRTS", "TSTSRRRR",
    "STRSRRRT",
];

#[test]
fn signals_and_resets_may_be_submitted_in_any_order() {
    let resetting = pairs(
        [Route::Immediate, Route::Executed],
        [OUT_OF_ORDER, COPY_OUT_OF_ORDER],
    );
    let all = cases(
        pairs(
            pairs(resetting, [Route::Executed, Route::Immediate]),
            ORDERS,
        ),
        |(((resetting, style), signalling), order)| {
            let gpu = Gpu::open();
            let [full, empty, gate] = [Plain; 3].map(|kind| gpu.event(kind));
            let [work, tail] = ["work", "tail"].map(|name| gpu.kernel(name).lasting(MS));
            let signal = |list: List| {
                list.wait_for([gate, empty]);
                list.reset_event(empty);
                list.barrier(());
                list.launch(work, full);
                list.barrier(());
                // So the reset comes before the end of the run.
                list.launch(tail, ());
            };
            let reset = |list: List| {
                list.signal_event(empty);
                list.wait_for([full]);
                list.reset_event(full);
                list.barrier(());
            };
            let signaller = Routine::open(gpu, signalling, OUT_OF_ORDER, 1, &signal);
            let resetter = Routine::open(gpu, resetting, style, 0, &reset);
            let twin = signaller.recorded_in(gpu.cloneable(IN_ORDER));
            for _ in 0..2 {
                for turn in order.chars() {
                    match turn {
                        'S' => signaller.submit(),
                        'T' => twin.submit(),
                        _ => resetter.submit(),
                    }
                }
                gate.signal();
                signaller.player.wait();
                resetter.player.wait();
                gate.reset();
            }
        },
    );
    check_each(all, |(((_, style), signalling), _), program| {
        let measured = match signalling == Route::Immediate && !style.copy_only {
            true => program.verify(),
            false => verify_but_for(&program, &[RESET_ON_DEVICE, SIGNALLED_TWICE]),
        };
        // The runs are alike, so only their order tells whether each has its own times.
        let kernels = measured.trace.kernels();
        let mut work: Vec<_> = kernels.filter(|kernel| kernel.name() == "work").collect();
        work.sort_by_key(|kernel| kernel.submission());
        assert!(work.is_sorted_by_key(|kernel| kernel.start), "{work:#?}");
    });
}

#[test]
fn a_run_takes_no_times_from_the_signals_of_another_queue() {
    let programs = cases([Route::Immediate, Route::Executed], |route| {
        let gpu = Gpu::open();
        let (event, [gate, go]) = (gpu.event(Plain), [Ipc; 2].map(|kind| gpu.event(kind)));
        let work = Work::for_style(gpu, IN_ORDER);
        let late = |list: List| {
            list.wait_for([go]);
            work.append(list, event);
        };
        let early = |list: List| {
            for _ in 0..2 {
                work.append(list, event.after([gate]));
                list.barrier(());
                list.reset_event(event);
            }
            list.signal_event(go);
        };
        let late = Routine::open(gpu, Route::Executed, OUT_OF_ORDER, 1, &late);
        gpu.regular(OUT_OF_ORDER).reset_event(event);
        let early = Routine::open(gpu, route, OUT_OF_ORDER, 0, &early);
        [&early, &late, &late].into_iter().for_each(Routine::submit);
        gate.signal();
        early.player.wait();
        late.player.wait();
    });
    check_each(programs, |_, program| {
        drop(verify_but_for(&program, &[SIGNALLED_TWICE]))
    });
}

#[test]
fn a_signal_that_is_over_costs_no_later_run_its_times() {
    program!(|| {
        let gpu = Gpu::open();
        let [event, gate] = [Plain; 2].map(|kind| gpu.event(kind));
        let work = Work::for_style(gpu, OUT_OF_ORDER);
        let signal = |list: List| work.append(list, event.after([gate]));
        let signaller = Routine::open(gpu, Route::Executed, OUT_OF_ORDER, 1, &signal);
        let [first, resetter] = [OUT_OF_ORDER; 2].map(|style| gpu.immediate(style));
        first.signal_event(event);
        event.wait();
        resetter.reset_event(event);
        resetter.wait();
        signaller.submit();
        resetter.wait_for([event]);
        resetter.reset_event(event);
        gate.signal();
        resetter.wait();
        signaller.player.wait();
    })
    .verify();
}

#[test]
fn a_run_whose_times_are_gone_does_not_take_those_of_the_next() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let [full, empty, gate] = [IpcTimestamp, Plain, Plain].map(|kind| gpu.event(kind));
        let (resetter, signaller) = (gpu.immediate(OUT_OF_ORDER), gpu.cloneable(OUT_OF_ORDER));
        let reset = || {
            resetter.signal_event(empty);
            resetter.wait_for([full]);
            resetter.reset_event(full);
        };
        reset();
        signaller.wait_for([gate, empty]);
        signaller.reset_event(empty);
        signaller.launch(gpu.kernel("work"), full);
        signaller.barrier(());
        signaller.launch(gpu.kernel("tail").lasting(MS), ());
        signaller.close();
        reset();
        let queue = gpu.queue_on_engine(OUT_OF_ORDER, 1);
        (0..2).for_each(|_| queue.execute(&[signaller.duplicate()], None));
        gate.signal();
        queue.wait();
        resetter.wait();
    });
    let trace = verify_but_for(&program, &[RESET_ON_DEVICE, SIGNALLED_TWICE]).trace;
    for work in trace.named("work") {
        let is_its_tail = |tail: &&Visit| tail.submission() == work.submission();
        let tail = trace.named("tail").into_iter().find(is_its_tail).unwrap();
        assert!(work.end <= tail.start, "{work:?} is from a later run");
    }
}

const ROUNDS: u64 = 300;

#[test]
fn the_copy_outs_of_a_destroyed_event_are_given_back() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let kernel = gpu.kernel("work").lasting(0);
        let [first, second] = [0, 1].map(|_| Stream::open(gpu, Route::Executed, OUT_OF_ORDER));
        for _ in 0..ROUNDS {
            let event = gpu.event(Plain);
            first.run(|list| list.launch(kernel, event));
            second.run(|list| list.reset_event(event));
            event.destroy();
        }
    });
    let ours = program.measure().outcome.counts.of("zeEventCreate") - ROUNDS;
    assert!(ours < ROUNDS / 2, "{ours} events");
}

#[test]
fn copy_outs_are_given_back_while_recording_is_off() {
    let program = program!(|| {
        // SAFETY: the preloaded library has a function of this name and type.
        let stop_recording: extern "C" fn() = unsafe {
            let name = c"SCOREP_User_DisableRecording";
            std::mem::transmute(libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()))
        };
        let gpu = Gpu::open();
        let (event, kernel) = (gpu.event(Plain), gpu.kernel("work").lasting(0));
        let signal = |list: List| list.launch(kernel, event);
        let signaller = Routine::open(gpu, Route::Executed, OUT_OF_ORDER, 1, &signal);
        let resetter = gpu.immediate(OUT_OF_ORDER);
        stop_recording();
        for _ in 0..ROUNDS {
            resetter.wait_for([event]);
            resetter.reset_event(event);
            signaller.submit();
            resetter.wait();
            signaller.player.wait();
        }
    });
    let ours = program.measure().outcome.counts.of("zeEventCreate") - 1;
    assert!(ours < ROUNDS / 2, "{ours} events");
}

/// The same commands again and again, with no wait in between.
struct Routine<'a> {
    player: Player,
    /// `None` if they are appended each time.
    recorded: Option<List>,
    append: &'a dyn Fn(List),
}

impl<'a> Routine<'a> {
    fn open(gpu: Gpu, route: Route, style: Style, engine: u32, append: &'a dyn Fn(List)) -> Self {
        let (player, recorded) = if route == Route::Immediate {
            (
                Player::Immediate(gpu.immediate_on_engine(style, engine)),
                None,
            )
        } else {
            let list = gpu.cloneable(style);
            append(list);
            (
                Player::Queue(gpu.queue_on_engine(style, engine)),
                Some(list.close()),
            )
        };
        Self {
            player,
            recorded,
            append,
        }
    }

    /// The same on the same queue, from another list.
    fn recorded_in(&self, list: List) -> Self {
        let recorded = self.recorded.map(|_| {
            (self.append)(list);
            list.close()
        });
        Self { recorded, ..*self }
    }

    fn submit(&self) {
        match (self.recorded, self.player) {
            // A list may not be submitted while it runs, but a clone of it may.
            (Some(list), player) => player.play(list.duplicate()),
            (None, Player::Immediate(list)) => (self.append)(list),
            (None, Player::Queue(_)) => unreachable!(),
        }
    }
}
