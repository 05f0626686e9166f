//! Whatever a program does with its events, its waits hold and no time is wrong. Operations are lost
//! only as the manual's limits say.

use std::ffi::c_void;

use zescore_tests::ze::EventKind::*;
use zescore_tests::ze::sys::*;
use zescore_tests::ze::*;
use zescore_tests::{MS, cases, check_each, program, verify_each, ze, ze_get};

use crate::support::{
    NO_BARRIER, RESET_ON_DEVICE, Route, SIGNALLED_TWICE, Stream, Work, lists_with, pairs, sleep,
    verify_but_for,
};

#[test]
fn work_is_timed_with_no_event_and_with_every_kind() {
    verify_each(cases(
        lists_with(&EventKind::ALL),
        |(route, style, kind)| {
            let gpu = Gpu::open();
            let (first, second) = (gpu.event(kind), gpu.event(kind));
            let work = Work::for_style(gpu, style);
            let stream = Stream::open(gpu, route, style);
            stream.submit(|list| {
                work.append(list, ());
                work.append(list, first);
                work.append(list, second.after([first]));
            });
            second.wait();
            assert!(first.is_signalled());
            stream.wait();
        },
    ));
}

#[test]
fn work_is_timed_with_an_event_from_the_first_zex_creator() {
    type Create = unsafe extern "C" fn(
        ze_context_handle_t,
        ze_device_handle_t,
        Option<&u64>,
        Option<&u64>,
        u64,
        &ze_event_desc_t,
        &mut ze_event_handle_t,
    ) -> ze_result_t;

    let program = program!(|| {
        let gpu = Gpu::open();
        let name = c"zexCounterBasedEventCreate".as_ptr();
        let address: *mut c_void = ze_get!(DriverGetExtensionFunctionAddress(gpu.driver, name));
        let (mut handle, pool, desc) = Default::default();
        // SAFETY: this is the function's type, and the program's own counters are optional.
        let result = unsafe {
            let create: Create = std::mem::transmute(address);
            create(gpu.context, gpu.device, None, None, 0, &desc, &mut handle)
        };
        assert_eq!(result, ZE_RESULT_SUCCESS);

        let (event, list) = (Event { handle, pool }, gpu.immediate(IN_ORDER));
        (0..3).for_each(|_| list.launch(gpu.kernel("work"), event));
        event.wait();
    });
    assert_eq!(program.verify().trace.kernels().count(), 3);
}

#[test]
fn an_event_is_signalled_only_when_its_work_is_done() {
    let kinds = [Plain, Timestamp, Ipc, CounterPool, ZexTimestamp];
    let programs = cases(lists_with(&kinds), |(route, style, kind)| {
        let gpu = Gpu::open();
        let (gate, done) = (gpu.event(Plain), gpu.event(kind));
        let (filled, copied) = (gpu.shared_memory(4096), gpu.shared_memory(4096));
        let (stream, other) = (Stream::open(gpu, route, style), gpu.immediate(IN_ORDER));
        stream.submit(|list| list.fill(filled, 7, done.after([gate])));
        other.copy(copied, filled, after([done]));
        sleep(2 * MS);
        gate.signal();
        other.wait();
        assert_eq!(copied.read::<u8>(), 7);
        stream.wait();
    });
    check_each(programs, |(_, style, kind), program| {
        match kind == Ipc && !style.in_order {
            true => drop(verify_but_for(&program, &[NO_BARRIER])),
            false => drop(program.verify()),
        }
    });
}

#[test]
fn an_event_may_be_reused_without_a_reset() {
    let kinds = [
        Plain,
        Timestamp,
        Mapped,
        CounterPoolTimestamp,
        CounterMapped,
        Zex,
    ];
    let programs = cases(lists_with(&kinds), |(route, style, kind)| {
        let gpu = Gpu::open();
        let (event, work) = (gpu.event(kind), Work::for_style(gpu, style));
        let stream = Stream::open(gpu, route, style);
        for _ in 0..3 {
            stream.run(|list| (0..4).for_each(|_| work.append(list, event)));
        }
    });
    check_each(programs, |(_, style, kind), program| {
        match style.copy_only && matches!(kind, Timestamp | Mapped) {
            true => drop(verify_but_for(&program, &[SIGNALLED_TWICE])),
            false => drop(program.verify()),
        }
    });
}

#[test]
fn a_copy_engine_that_overwrites_its_timestamps_is_timed_again_after_a_wait() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let (event, gate) = (gpu.event(Timestamp), gpu.event(Plain));
        let list = gpu.immediate(COPY_OUT_OF_ORDER);
        let work = Work::for_style(gpu, COPY_OUT_OF_ORDER);
        (0..3).for_each(|_| work.append(list, event.after([gate])));
        gate.signal();
        list.wait();
        event.reset();
        work.append(list, event);
        list.wait();
    });
    let operations = verify_but_for(&program, &[SIGNALLED_TWICE])
        .report
        .operations;
    assert_eq!((operations.lost, operations.recorded), (3, 1));
}

/// What a second list does to an event that it follows only by a wait of its own.
#[derive(Clone, Copy, Debug)]
enum Reuse {
    Reset,
    Signal,
}

#[test]
fn a_borrowed_event_may_be_reused_by_a_regular_list_on_another_queue() {
    let reuses = pairs([Reuse::Reset, Reuse::Signal], Style::ALL);
    let all = pairs(pairs(reuses, [Plain, IpcTimestamp]), [true, false]);
    let programs = cases(all, |(((reuse, style), kind), is_recorded_first)| {
        let gpu = Gpu::open();
        let (gate, event, done) = (gpu.event(Plain), gpu.event(kind), gpu.event(Plain));
        let (first, second) = (gpu.immediate(OUT_OF_ORDER), gpu.regular(style));
        let record = || {
            second.wait_for([done]);
            match reuse {
                Reuse::Reset => second.reset_event(event),
                Reuse::Signal => Work::for_style(gpu, style).append(second, event),
            }
            second.close();
        };
        is_recorded_first.then(record);
        first.launch(gpu.kernel("first").lasting(MS), event.after([gate]));
        first.barrier(done);
        (!is_recorded_first).then(record);

        let queue = gpu.queue(style);
        queue.execute(&[second], None);
        sleep(MS);
        gate.signal();
        queue.wait();
        first.wait();
    });
    check_each(programs, |(((reuse, style), _), _), program| match reuse {
        Reuse::Reset if !style.copy_only => drop(program.verify()),
        Reuse::Reset => drop(verify_but_for(&program, &[RESET_ON_DEVICE])),
        Reuse::Signal => drop(verify_but_for(&program, &[SIGNALLED_TWICE])),
    });
}

#[test]
fn a_run_takes_no_times_from_another_queue_that_it_waits_for_in_its_middle() {
    let all = pairs(lists_with(&[Plain, Timestamp]), [false, true]);
    let programs = cases(all, |((route, style, kind), is_contested)| {
        let gpu = Gpu::open();
        let (event, [gate, token]) = (gpu.event(kind), [Ipc; 2].map(|kind| gpu.event(kind)));
        let (second, queue) = (
            gpu.regular(OUT_OF_ORDER),
            gpu.queue_on_engine(OUT_OF_ORDER, 1),
        );
        second.wait_for([token]);
        second.launch(gpu.kernel("before").lasting(30 * MS), ());
        second.barrier(());
        second.launch(gpu.kernel("second"), event);
        second.close();
        if is_contested {
            gpu.regular(OUT_OF_ORDER).reset_event(event);
        }
        let (first, work) = (Stream::open(gpu, route, style), Work::for_style(gpu, style));
        first.submit(|list| {
            work.append(list, event.after([gate]));
            list.signal_event(token);
        });
        queue.execute(&[second], None);
        sleep(2 * MS);
        gate.signal();
        first.wait();
        queue.wait();
    });
    check_each(programs, |_, program| {
        drop(verify_but_for(&program, &[SIGNALLED_TWICE]))
    });
}

#[test]
fn a_command_takes_no_times_from_an_earlier_signal_that_it_waits_for() {
    let programs = cases([IN_ORDER, OUT_OF_ORDER, COPY_OUT_OF_ORDER], |style| {
        let gpu = Gpu::open();
        let (gate, event, done) = (gpu.event(Plain), gpu.event(IpcTimestamp), gpu.event(Plain));
        let (first, second) = (gpu.immediate(OUT_OF_ORDER), gpu.immediate(style));
        first.launch(gpu.kernel("first").lasting(MS), event.after([gate]));
        first.barrier(done);
        Work::for_style(gpu, style).append(second, event.after([done]));
        sleep(MS);
        gate.signal();
        second.wait();
    });
    check_each(programs, |_, program| {
        drop(verify_but_for(&program, &[SIGNALLED_TWICE]))
    });
}

#[test]
fn an_event_may_be_destroyed_as_soon_as_it_is_signalled() {
    verify_each(cases(
        lists_with(&[Plain, Timestamp, Zex]),
        |(route, style, kind)| {
            let gpu = Gpu::open();
            let (stream, work) = (Stream::open(gpu, route, style), Work::for_style(gpu, style));
            // Each event gets the handle of the one before.
            for _ in 0..10 {
                let event = gpu.event(kind);
                stream.submit(|list| work.append(list, event));
                event.wait();
                event.destroy();
                stream.wait();
            }
        },
    ));
}

#[test]
fn a_counter_based_event_may_be_destroyed_in_flight() {
    let kinds = EventKind::ALL
        .into_iter()
        .filter(|kind| kind.is_counter_based());
    verify_each(cases(
        pairs(kinds, [IN_ORDER, COPY_IN_ORDER]),
        |(kind, style)| {
            let gpu = Gpu::open();
            let (gate, list) = (gpu.event(Plain), gpu.immediate(style));
            let work = Work::for_style(gpu, style);
            for _ in 0..10 {
                let event = gpu.event(kind);
                work.append(list, event.after([gate]));
                event.destroy();
            }
            gate.signal();
            list.wait();
        },
    ));
}

#[test]
fn an_event_may_be_signalled_and_reset_through_ipc() {
    let both = pairs(lists_with(&[Ipc, IpcTimestamp]), ["1.17", "1.12"]);
    let programs = cases(both, |((route, style, kind), _)| {
        let gpu = Gpu::open();
        let own = gpu.event(kind);
        let opened = own.through_ipc(gpu);
        let (stream, work) = (Stream::open(gpu, route, style), Work::for_style(gpu, style));
        for (signalled, watched) in [(own, opened), (opened, own)] {
            stream.submit(|list| work.append(list, signalled));
            watched.wait();
            watched.reset();
            stream.wait();
        }
        ze!(EventDestroy(opened.handle));
        ze!(EventPoolCloseIpcHandle(opened.pool));
    });
    check_each(programs, |((_, _, kind), api), program| {
        let program = program.soft("API", api);
        match kind {
            Ipc => drop(program.verify()),
            _ => program.measure().assert_spans_enclose_the_truth(),
        }
    });
}

/// We no more connect the two handles than we would those of two processes.
#[test]
fn an_ipc_event_that_its_other_user_resets_at_once_and_signals_later_loses_nothing() {
    const ROUNDS: u64 = 10;
    let programs = cases(
        pairs(
            [Route::Immediate, Route::Executed],
            [IN_ORDER, OUT_OF_ORDER],
        ),
        |(route, style)| {
            let gpu = Gpu::open();
            let (own, later) = (gpu.event(IpcTimestamp), gpu.event(Ipc));
            let (opened, other) = (own.through_ipc(gpu), gpu.immediate(OUT_OF_ORDER));
            let stream = Stream::open(gpu, route, style);
            let (first, second) = (gpu.kernel("first").lasting(MS), gpu.kernel("second"));
            for _ in 0..ROUNDS {
                stream.submit(|list| {
                    list.launch(first, own);
                    list.signal_event(later);
                });
                other.wait_for([opened]);
                other.reset_event(opened);
                other.wait_for([later]);
                other.launch(second, opened);
                other.wait();
                stream.wait();
                own.reset();
                later.reset();
            }
        },
    );
    check_each(programs, |_, program| {
        program.measure().assert_spans_enclose_the_truth();
    });
}

#[test]
fn lists_and_contexts_may_be_destroyed_as_soon_as_their_work_is_done() {
    verify_each(cases(Style::ALL, |style| {
        // Each round gets the handles of the one before.
        for _ in 0..10 {
            let gpu = Gpu::open();
            let (event, work) = (gpu.event(Timestamp), Work::for_style(gpu, style));
            let (immediate, regular) = (gpu.immediate(style), gpu.regular(style));
            let queue = gpu.queue(style);
            // Once the immediate list has converted the event, this wait would never end.
            work.append(regular, after([event]));
            work.append(immediate, event);
            queue.run(regular.close());
            queue.destroy();
            regular.destroy();
            immediate.destroy();
            event.destroy();
            gpu.close();
        }
    }));
}

#[test]
fn the_debug_log_explains_each_decision() {
    let program = program!(|| {
        let gpu = Gpu::open();
        for style in [IN_ORDER, OUT_OF_ORDER] {
            let list = gpu.immediate(style);
            list.launch(gpu.kernel("work"), ());
            list.launch(gpu.kernel("work"), gpu.event(EventKind::Plain));
            list.wait();
        }
    });
    let log = program.env("ZESCORE_LOG", "debug").measure().outcome.stderr;
    let methods = log.split("gets the method ").skip(1);
    let methods: Vec<_> = methods
        .map(|it| it.split_once(", because ").unwrap().0)
        .collect();
    assert_eq!(methods, ["Own", "Substitute", "Own", "Borrow"]);
}
