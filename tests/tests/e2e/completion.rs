//! Work is recorded however the program learns that it is done, or if it never does.

use zescore_tests::ze::EventKind::*;
use zescore_tests::ze::*;
use zescore_tests::{MS, US, cases, check_each, program, ze};

use crate::support::{Route, Stream, names, pairs, sleep};

const LAUNCHES: u32 = 20;

#[derive(Clone, Copy, Debug)]
enum Way {
    EventWait,
    EventPoll,
    FenceWait,
    FencePoll,
    QueueWait,
    ListWait,
    DeviceWait,
    SynchronousList,
    SynchronousQueue,
    /// The program watches the memory that the kernels write.
    Memory,
}

#[test]
fn every_way_of_waiting_finds_all_kernels() {
    use Way::*;
    let ways = [
        EventWait,
        EventPoll,
        FenceWait,
        FencePoll,
        QueueWait,
        ListWait,
        DeviceWait,
        SynchronousList,
        SynchronousQueue,
        Memory,
    ];
    let programs = cases(pairs(ways, [IN_ORDER, OUT_OF_ORDER]), |(way, style)| {
        let gpu = Gpu::open();
        let ((kernel, count), done) = (gpu.counter(), gpu.event(Plain));
        let launches = |list: List| {
            (0..LAUNCHES).for_each(|_| list.launch(kernel, ()));
            list
        };
        let signalled = || {
            launches(gpu.immediate(style)).barrier(done);
            done
        };
        let executed = |queue: Queue| {
            let fence = queue.fence();
            queue.execute(&[launches(gpu.regular(style)).close()], Some(fence));
            (queue, fence)
        };
        match way {
            EventWait => signalled().wait(),
            EventPoll => poll(signalled(), Event::is_signalled),
            FenceWait => executed(gpu.queue(style)).1.wait(),
            FencePoll => poll(executed(gpu.queue(style)).1, Fence::is_signalled),
            QueueWait => executed(gpu.queue(style)).0.wait(),
            ListWait => launches(gpu.immediate(style)).wait(),
            DeviceWait => {
                launches(gpu.immediate(style));
                ze!(DeviceSynchronize(gpu.device));
            }
            SynchronousList => _ = launches(gpu.synchronous(style)),
            SynchronousQueue => _ = executed(gpu.synchronous_queue(style)),
            Memory => poll(signalled(), |_| count.read::<u32>() == LAUNCHES),
        }
        assert_eq!(count.read::<u32>(), LAUNCHES);
    });
    check_each(programs, |_, program| {
        let measured = program.measure();
        measured.assert_agrees();
        assert_eq!(measured.trace.kernels().count(), LAUNCHES as usize);
    });
}

fn poll<T: Copy>(object: T, is_done: impl Fn(T) -> bool) {
    while !is_done(object) {
        std::thread::yield_now();
    }
}

#[test]
fn a_program_that_never_waits_has_its_finished_work_recorded() {
    let programs = cases(
        pairs(Route::ALL, [IN_ORDER, OUT_OF_ORDER]),
        |(route, style)| {
            let gpu = Gpu::open();
            let (kernel, count) = gpu.counter();
            Stream::open(gpu, route, style).submit(|list| {
                (0..LAUNCHES).for_each(|_| list.launch(kernel, ()));
                list.launch(gpu.kernel("endless"), after([gpu.event(Plain)]));
            });
            poll(count, |count| count.read::<u32>() == LAUNCHES);
            sleep(50 * MS);
        },
    );
    check_each(programs, |_, program| {
        let measured = program.measure();
        measured.assert_has_all_that_ran(US);
        assert_eq!(
            names(measured.trace.operations()),
            ["add_one"; LAUNCHES as usize]
        );
        assert_eq!(measured.report.operations.lost, 1);
    });
}

/// Intel's driver prints a kernel's `printf` output in `zeEventHostSynchronize`, and forgets it.
#[test]
fn our_polls_leave_the_output_of_kernels_to_the_program() {
    let all = pairs(
        [IN_ORDER, OUT_OF_ORDER],
        [None, Some(Plain), Some(Timestamp)],
    );
    let programs = cases(all, |(style, kind)| {
        let gpu = Gpu::open();
        let (list, kernel) = (gpu.immediate(style), gpu.kernel("work"));
        (0..LAUNCHES).for_each(|_| list.launch(kernel, kind.map(|kind| gpu.event(kind))));
        sleep(50 * MS);
        list.wait();
    });
    check_each(programs, |(style, kind), program| {
        let counts = program.verify().outcome.counts;
        assert!(counts.of("zeEventQueryKernelTimestamp") >= LAUNCHES.into());
        // We ask twice about a barrier of ours, to learn whether the driver converts events.
        let trials = 2 * u64::from(style.in_order && kind.is_some());
        assert_eq!(counts.of("zeEventHostSynchronize"), trials);
    });
}

/// A callback that waited for unfinished work would hang here, since the host opens the gate.
#[test]
fn twenty_thousand_launches_wait_behind_an_event_of_the_host() {
    const MANY: u32 = 20_000;
    let lists = [
        (Route::Immediate, IN_ORDER, None),
        (Route::Immediate, IN_ORDER, Some(ZexTimestamp)),
        (Route::Immediate, OUT_OF_ORDER, None),
        (Route::Executed, IN_ORDER, None),
    ];
    let programs = cases(lists, |(route, style, kind)| {
        let gpu = Gpu::open();
        let ((kernel, count), gate) = (gpu.counter(), gpu.event(Plain));
        let (stream, event) = (
            Stream::open(gpu, route, style),
            kind.map(|kind| gpu.event(kind)),
        );
        stream.submit(|list| {
            list.wait_for([gate]);
            (0..MANY).for_each(|_| list.launch(kernel, event));
        });
        assert_eq!(count.read::<u32>(), 0);
        gate.signal();
        stream.wait();
        assert_eq!(count.read::<u32>(), MANY);
    });
    check_each(programs, |_, program| {
        let measured = program.soft("DRIFT_PPM", 100).measure();
        measured.assert_agrees();
        assert_eq!(measured.outcome.counts.with_prefix("blocked:").len(), 0);
    });
}

#[test]
fn a_list_that_is_never_executed_submits_nothing() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let list = gpu.regular(IN_ORDER);
        list.launch(gpu.kernel("never"), ());
        list.close().reset();
        list.launch(gpu.kernel("once"), ());
        gpu.queue(IN_ORDER).run(list.close());
    });
    assert_eq!(names(program.verify().trace.operations()), ["once"]);
}
