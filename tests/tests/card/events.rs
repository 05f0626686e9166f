//! Uses of events and commands to which Intel's drivers react in ways of their own.

use std::ffi::c_void;
use std::fmt::Debug;
use std::ptr::{null, null_mut};

use zescore_tests::parts::optional;
use zescore_tests::ze::EventKind::*;
use zescore_tests::ze::*;
use zescore_tests::{
    Driver, MS, Measured, Program, US, cases, check_each, need, on_each, program, ze_append,
};

use crate::support::{
    on_one_tile_and_two, on_two_engines, pairs, promptly, sleep, verify_on, verify_on_card,
    verify_on_each_release,
};

/// The in-order list makes the event counter-based. If it has timestamps it also moves to other
/// storage, which the regular list knows nothing of. A recorded reset keeps it as it is.
#[test]
fn a_regular_list_waits_for_an_ordinary_event_of_an_in_order_list() {
    verify_on_each_release(cases([false, true], |reset_is_recorded| {
        let gpu = Gpu::open();
        let (kernel, done) = (gpu.kernel("work").lasting(100 * US), gpu.event(Plain));
        if reset_is_recorded {
            gpu.regular(OUT_OF_ORDER).reset_event(done);
        }
        gpu.immediate(IN_ORDER).launch(kernel, done);
        let second = gpu.regular(OUT_OF_ORDER);
        second.launch(kernel, after([done]));
        gpu.queue(OUT_OF_ORDER).run(second.close());
        assert!(done.is_signalled());
    }));
}

/// The driver gives a converted event with timestamps new storage for each signal, and reuses the old.
#[test]
fn a_converted_event_is_signalled_again_before_its_waiter_has_run() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let (kernel, [event, gate]) = (gpu.kernel("work"), [(); 2].map(|()| gpu.event(Plain)));
        let [first, second, third] = [0, 1, 0].map(|it| gpu.immediate_on_engine(IN_ORDER, it));
        first.launch(kernel, event);
        first.destroy();
        second.wait_for([gate]);
        second.launch(kernel, after([event]));
        let last_gate = gpu.event(Plain);
        third.wait_for([last_gate]);
        (0..10).for_each(|_| third.launch(kernel, event));
        gate.signal();
        second.wait();
        last_gate.signal();
        third.wait();
    });
    verify_on_card([((), on_two_engines(program))]);
}

/// A reset ends the conversion, after which the event has to serve every kind of list.
#[test]
fn a_converted_event_goes_on_to_other_lists() {
    verify_on_each_release(cases([false, true], |resets_on_host| {
        let gpu = Gpu::open();
        let (kernel, event) = (gpu.kernel("work").lasting(100 * US), gpu.event(Plain));
        let (in_order, other) = (gpu.immediate(IN_ORDER), gpu.immediate(OUT_OF_ORDER));
        in_order.launch(kernel, event);
        event.wait();
        if resets_on_host {
            event.reset();
        } else {
            other.reset_event(event);
            other.wait();
        }
        let gate = gpu.event(Plain);
        other.launch(kernel, event.after([gate]));
        assert!(!event.is_signalled());
        gate.signal();
        event.wait();
        other.wait();
    }));
}

/// With this allocator, a write to freed memory always crashes.
fn verify_without_reuse<Case: Clone + Debug>(programs: impl Iterator<Item = (Case, Program)>) {
    let allocator = need!(optional("target/programs/no-reuse.so"));
    let preloaded =
        programs.map(|(case, program)| (case, program.env("LD_PRELOAD", allocator.display())));
    verify_on([Driver::Packaged], preloaded);
}

/// Driver 26.27 writes to the list of an event that it first finds signalled, or resets.
#[test]
fn nothing_is_written_to_a_destroyed_list() {
    let all = pairs(
        [IN_ORDER, OUT_OF_ORDER],
        [None, Some(Plain), Some(Timestamp)],
    );
    let programs = cases(all, |(style, kind)| {
        let gpu = Gpu::open();
        let (list, event) = (gpu.immediate(style), kind.map(|kind| gpu.event(kind)));
        list.launch(gpu.kernel("work").lasting(MS), event);
        event.into_iter().for_each(Event::wait);
        list.destroy();
        sleep(100 * MS);
        event.into_iter().for_each(Event::reset);
    });
    verify_without_reuse(programs.flat_map(on_one_tile_and_two));
}

/// The driver makes such a copy on the host, and so does not tie its event to the list. Our signal does.
#[test]
fn the_event_of_a_small_copy_outlives_its_list() {
    let styles = [
        IN_ORDER,
        OUT_OF_ORDER,
        Style {
            copy_only: true,
            ..OUT_OF_ORDER
        },
    ];
    let all = pairs(pairs(styles, [Plain, Ipc, CounterPool]), [false, true]);
    let all = all.filter(|((style, kind), _)| style.in_order || *kind != CounterPool);
    let programs = cases(all, |((style, kind), was_signalled)| {
        let gpu = Gpu::open();
        let (list, event) = (gpu.immediate(style), gpu.event(kind));
        let (to, from) = (gpu.device_memory(100), gpu.host_memory(100));
        if was_signalled && kind != CounterPool {
            event.signal();
        }
        list.copy(to, from, event);
        list.destroy();
        event.wait();
        if kind != CounterPool {
            event.reset();
        }
    });
    verify_without_reuse(programs);
}

/// Our reading of the first signal must not keep the program's wait from untying event and list.
#[test]
fn an_event_that_is_signalled_twice_outlives_its_list() {
    let programs = cases([Plain, Timestamp], |kind| {
        let gpu = Gpu::open();
        let (list, event) = (gpu.immediate(OUT_OF_ORDER), gpu.event(kind));
        for _ in 0..2 {
            list.launch(gpu.kernel("work"), event);
            list.wait();
        }
        event.wait();
        list.destroy();
        event.reset();
    });
    verify_without_reuse(programs);
}

/// A reset event holds 0xffffffff, which is no time.
#[test]
fn another_list_resets_an_event_just_before_its_signal() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let [event, gate, wiped] = [(); 3].map(|()| gpu.event(Plain));
        let (work, wipe) = (gpu.regular(OUT_OF_ORDER), gpu.immediate(OUT_OF_ORDER));
        let queue = gpu.queue(OUT_OF_ORDER);
        work.launch(gpu.kernel("work").lasting(100 * US), event.after([wiped]));
        wipe.wait_for([gate]);
        wipe.reset_event(event);
        wipe.barrier(wiped);
        queue.execute(&[work.close()], None);
        gate.signal();
        queue.wait();
        wipe.wait();
    });
    verify_on_card([((), program)]);
}

/// The driver may skip such a barrier, and point its event at the command before.
#[test]
fn a_barrier_signals_a_counter_based_event_after_a_launch_without_one() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let (first, second) = (gpu.immediate(IN_ORDER), gpu.immediate(IN_ORDER));
        let passed = gpu.event(CounterPool);
        first.launch(gpu.kernel("first").lasting(100 * MS), ());
        first.barrier(passed);
        second.launch(gpu.kernel("second"), after([passed]));
        second.wait();
        passed.wait();
    });
    let classes = ["default", "api,kernel,memcpy"];
    let programs = classes.map(|c| (c, program.clone().env("SCOREP_LEVEL_ZERO_ENABLE", c)));
    let programs = programs.map(|(case, program)| (case, program.soft("RELEASE", "25.18")));
    check_each(on_each(Driver::ALL, programs), |_, program| {
        program.bare();
        let measured = program.measure();
        measured.assert_agrees();
        let trace = measured.trace;
        assert!(trace.only("first").end <= trace.only("second").start);
    });
}

/// A timestamp event of such a function is signalled without times, and each query of it spins. The
/// LTS driver has no host functions.
#[test]
fn a_host_function_on_an_in_order_list_blocks_no_call() {
    extern "C" fn nothing(_: *mut c_void) {}
    let program = program!(|| {
        let gpu = Gpu::open();
        let (list, kernel) = (gpu.immediate(IN_ORDER), gpu.kernel("work"));
        ze_append!(
            CommandListAppendHostFunction(list.0, Some(nothing), null_mut(), null()),
            ()
        );
        promptly(|| list.launch(kernel, ()));
        promptly(|| list.wait());
        promptly(|| list.destroy());
    });
    check_each(
        on_each([Driver::Packaged], [((), program)]),
        |_, program| {
            program.bare();
            let measured = program.measure();
            measured.assert_has_all_that_ran(Driver::Packaged.tolerance());
            assert_eq!(measured.trace.kernels().count(), 1);
        },
    );
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Empty {
    Copy,
    Fill,
    Launch,
}

/// The driver may signal nothing for such a command.
#[test]
fn a_command_with_nothing_to_do_between_two_kernels() {
    let commands = [Empty::Copy, Empty::Fill, Empty::Launch];
    // Such a copy does not advance an in-order list's counter either, so that list hangs bare.
    let all =
        pairs(commands, [IN_ORDER, OUT_OF_ORDER]).filter(|&case| case != (Empty::Copy, IN_ORDER));
    let programs = cases(all, |(command, style)| {
        let gpu = Gpu::open();
        let (list, memory) = (gpu.immediate(style), gpu.device_memory(8192));
        let between = gpu.kernel("between");
        list.launch(gpu.kernel("before").lasting(100 * US), ());
        match command {
            Empty::Copy => list.copy(memory, memory.part(4096, 0), ()),
            Empty::Fill => list.fill(memory.part(0, 0), 1, ()),
            Empty::Launch => list.launch_groups(between, [0, 1, 1], ()),
        }
        list.launch(gpu.kernel("after").lasting(100 * US), ());
        promptly(|| list.wait());
    });
    check_each(
        on_each(Driver::INTELS, programs.flat_map(on_one_tile_and_two)),
        |_, program| {
            program.bare();
            let measured = program.measure();
            measured.assert_agrees_but_for_losses();
            measured.trace.only("before");
            measured.trace.only("after");
            let losses = &measured.report.losses;
            assert!(
                losses
                    .iter()
                    .all(|loss| !loss.reason.contains("unfinished")),
                "{losses:?}"
            );
        },
    );
}

/// The driver takes this command's timestamps around its kernels, and not with them.
#[test]
fn an_indirect_launch_of_several_kernels_spans_them() {
    let programs = cases([IN_ORDER, OUT_OF_ORDER], |style| {
        let gpu = Gpu::open();
        let (list, numbers) = (gpu.immediate(style), gpu.host_memory(16));
        let kernels = &mut gpu.kernel("between").handle;
        numbers.write([1u32; 4]);
        let (count, groups) = (
            numbers.address().cast(),
            numbers.part(4, 12).address().cast(),
        );
        list.launch(gpu.kernel("before").lasting(100 * US), ());
        ze_append!(
            CommandListAppendLaunchMultipleKernelsIndirect(list.0, 1, kernels, count, groups),
            ()
        );
        list.launch(gpu.kernel("after").lasting(100 * US), ());
        promptly(|| list.wait());
    });
    check_each(on_each(Driver::INTELS, programs), |(driver, _), program| {
        program.bare();
        let Measured { outcome, trace, .. } = program.measure();
        for name in ["before", "between", "after"] {
            let truth = outcome.log.iter().find(|entry| entry.name == name).unwrap();
            let (visit, tolerance) = (trace.only(name), driver.tolerance());
            let spans =
                visit.start <= truth.start + tolerance && truth.end <= visit.end + tolerance;
            let is_exact = visit.duration() <= truth.duration() + tolerance;
            assert!(
                spans && (is_exact || name == "between"),
                "{visit:?}\n{truth:?}"
            );
        }
    });
}
