//! No call of the program's waits for the card because of zescore.
//!
//! The LTS driver spins for 5 s in a poll of a pending event with timestamps, if an in-order
//! immediate list is to signal it. There a successful poll also waits for any later copy of ordinary
//! host memory.

use zescore_tests::ze::EventKind::Plain;
use zescore_tests::ze::sys::ZE_RESULT_NOT_READY;
use zescore_tests::ze::*;
use zescore_tests::{Driver, MS, US, cases, ze_try};

use crate::support::{pairs, promptly, sleep, verify_on, verify_on_card, verify_on_each_release};

/// A call that waited for such a kernel would not be prompt.
const LONG: u64 = 3_000 * MS;

#[derive(Clone, Copy, Debug)]
enum Call {
    /// Launches with pauses in between, in which zescore polls.
    SpacedLaunches,
    /// More launches than zescore lets pile up before it collects some.
    ManyLaunches,
    Query,
    WaitWithTimeout,
}

fn make(call: Call, list: List, kernel: Kernel, pending: Event) {
    match call {
        Call::SpacedLaunches => (0..10).for_each(|_| {
            sleep(30 * MS);
            promptly(|| list.launch(kernel, ()));
        }),
        Call::ManyLaunches => (0..300).for_each(|_| promptly(|| list.launch(kernel, ()))),
        Call::Query => assert!(!promptly(|| pending.is_signalled())),
        Call::WaitWithTimeout => {
            let result = promptly(|| ze_try!(EventHostSynchronize(pending.handle, MS)));
            assert_eq!(result, ZE_RESULT_NOT_READY);
        }
    }
}

#[test]
fn calls_are_prompt_while_work_waits_for_the_host() {
    use Call::*;
    let calls = [SpacedLaunches, ManyLaunches, Query, WaitWithTimeout];
    verify_on_each_release(cases(
        pairs(calls, [IN_ORDER, OUT_OF_ORDER]),
        |(call, style)| {
            let gpu = Gpu::open();
            let (list, kernel) = (gpu.immediate(style), gpu.kernel("work").lasting(100 * US));
            let [gate, pending] = [(); 2].map(|()| gpu.event(Plain));
            list.launch(kernel, ());
            list.wait();
            promptly(|| list.launch(kernel, pending.after([gate])));
            promptly(|| list.launch(kernel, ()));
            make(call, list, kernel, pending);
            promptly(|| gate.signal());
            list.wait();
        },
    ));
}

#[test]
fn calls_are_prompt_while_a_long_kernel_runs() {
    verify_on_card(cases([IN_ORDER], |style| {
        let gpu = Gpu::open();
        let (list, kernel) = (gpu.immediate(style), gpu.kernel("work").lasting(100 * US));
        let pending = gpu.event(Plain);
        list.launch(gpu.kernel("long").lasting(LONG), pending);
        make(Call::SpacedLaunches, list, kernel, pending);
        make(Call::ManyLaunches, list, kernel, pending);
        // The driver would wait by spinning.
        sleep(LONG - 300 * MS);
        list.wait();
    }));
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Variant {
    BehindAGate,
    BehindALongKernel,
    /// The control: the copy goes to memory that the driver knows.
    ToHostMemory,
    /// The program itself asks about the finished command.
    OwnQuery,
}

/// One command ends while a copy to the heap is pending on its engine. Then comes a further append.
fn copy_to_the_heap(variant: Variant, style: Style) {
    const BYTES: usize = 1 << 20;
    let gpu = Gpu::open();
    let list = gpu.immediate(style);
    let (near, far) = (gpu.device_memory(BYTES), gpu.device_memory(BYTES));
    let host = match variant {
        Variant::ToHostMemory => gpu.host_memory(BYTES),
        _ => Memory::ordinary(BYTES),
    };
    let (brief, long) = (gpu.kernel("brief"), gpu.kernel("long").lasting(LONG));
    let work = |event: Option<Event>| match style.copy_only {
        true => list.copy(far, near, event),
        false => list.launch(brief, event),
    };
    let [first, gate] = [(); 2].map(|()| gpu.event(Plain));
    // This loads the driver's kernels for copies.
    list.copy(far, near, ());
    list.wait();

    work(Some(first));
    if variant == Variant::BehindALongKernel {
        let other = if style.copy_only {
            gpu.immediate(OUT_OF_ORDER)
        } else {
            list
        };
        other.launch(long, gate);
    }
    promptly(|| list.copy(host, near, after([gate])));
    sleep(200 * MS);
    if variant == Variant::OwnQuery {
        promptly(|| first.wait());
    }
    promptly(|| work(None));
    match variant {
        Variant::BehindALongKernel => sleep(LONG - 200 * MS),
        _ => gate.signal(),
    }
    list.wait();
}

#[test]
fn a_copy_to_the_heap_behind_a_gate_holds_up_no_call() {
    let variants = [Variant::BehindAGate, Variant::ToHostMemory];
    verify_on_each_release(cases(pairs(variants, Style::ALL), |(variant, style)| {
        copy_to_the_heap(variant, style)
    }));
}

/// On the LTS driver such a query waits for the copy, with or without zescore.
#[test]
fn the_program_asks_about_an_event_while_a_copy_to_the_heap_is_pending() {
    let programs = cases(Style::ALL, |style| {
        copy_to_the_heap(Variant::OwnQuery, style)
    });
    verify_on([Driver::Packaged], programs);
}

#[test]
fn a_copy_to_the_heap_behind_a_long_kernel_holds_up_no_call() {
    verify_on_card(cases(Style::ALL, |style| {
        copy_to_the_heap(Variant::BehindALongKernel, style)
    }));
}
