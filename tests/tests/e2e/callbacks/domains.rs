//! What each domain reports.

use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use zescore_client::{Cause, Direction, Domain, OperationKind, Record, flush, subscribe};
use zescore_tests::log::{Kind, LoggedCommand};
use zescore_tests::ze::sys::*;
use zescore_tests::ze::*;
use zescore_tests::{MS, US, cases, check_each, program, ze, ze_try};

use super::witness::{Records, Witness, assert_witnessed, run_witnessed, thread_id};
use crate::support::{Player, Route, pairs};

/// The completed kernels are those of the device's log, to a microsecond.
fn assert_true_times(records: &Records) {
    let mut log = LoggedCommand::so_far();
    log.retain(|entry| entry.kind == Kind::Kernel);
    let mut done = records.of(Domain::OPERATION_COMPLETED);
    assert_eq!(done.len(), log.len());
    for entry in log {
        let is_it = |seen: &&super::witness::Seen| {
            let (start, end) = seen.span.unwrap();
            let error = start.abs_diff(entry.start).max(end.abs_diff(entry.end));
            seen.text == entry.name && error <= US
        };
        let found = done.iter().position(is_it);
        done.remove(found.unwrap_or_else(|| panic!("{entry:?} is not in {done:?}")));
    }
}

#[test]
fn objects_are_reported_within_the_calls_that_make_and_end_them() {
    assert_witnessed(&program!(|| {
        static CALLER: AtomicU32 = AtomicU32::new(0);
        CALLER.store(thread_id(), Relaxed);
        Witness::until_exit(|records| {
            let calls = |domain| {
                let all = records.of(Domain(domain)).into_iter();
                all.map(|it| (it.cause, &*it.call)).collect::<Vec<_>>()
            };
            let by = |name| (Cause::CALL, name);
            let expected: [&[_]; 10] = [
                &[(Cause::FOUND, "")],
                &[(Cause::ABANDONED, "")],
                &[by("zeContextCreate")],
                &[by("zeContextDestroy")],
                &[
                    by("zeCommandQueueCreate"),
                    by("zeCommandListCreateImmediate"),
                ],
                &[by("zeCommandListDestroy"), (Cause::ABANDONED, "")],
                &[by("zeModuleCreate")],
                &[by("zeModuleDestroy")],
                &[by("zeKernelCreate")],
                &[by("zeKernelDestroy")],
            ];
            assert_eq!((1..=10).map(calls).collect::<Vec<_>>(), expected);
            let kinds = records.texts(Domain::QUEUE_CREATED);
            assert_eq!(kinds, ["COMMAND_QUEUE", "IN_ORDER_LIST"]);
            assert_eq!(records.texts(Domain::KERNEL_CREATED), ["axpy(float*)"]);
            assert!(records.texts(Domain::DEVICE_CREATED)[0].contains("software device"));
            let mut host = records.0.iter().filter(|it| it.cause == Cause::CALL);
            assert!(host.all(|it| it.thread == CALLER.load(Relaxed)));
        });
        let gpu = Gpu::open();
        let (_, list) = (gpu.queue(IN_ORDER), gpu.immediate(IN_ORDER));
        gpu.regular(IN_ORDER).destroy();
        gpu.kernel("_Z4axpyPf").destroy();
        list.destroy();
        gpu.close();
    }));
}

#[test]
fn an_immediate_list_reports_append_dispatch_and_completion() {
    let programs = cases(
        pairs([IN_ORDER, OUT_OF_ORDER], ["tsc", "clock_gettime"]),
        |(style, _)| {
            Witness::until_exit(|records| {
                assert_true_times(records);
                let ids = |domain| {
                    records
                        .of(domain)
                        .iter()
                        .map(|it| it.id)
                        .collect::<Vec<_>>()
                };
                assert_eq!(ids(Domain::OPERATION_APPENDED).len(), 300);
                assert_eq!(
                    ids(Domain::OPERATION_APPENDED),
                    ids(Domain::OPERATION_DISPATCHED)
                );
                let queue = records.of(Domain::QUEUE_CREATED)[0];
                let dispatched = records.of(Domain::OPERATION_DISPATCHED);
                assert!(
                    dispatched
                        .iter()
                        .all(|it| (it.queue, it.handles) == (queue.id, queue.handles))
                );
                assert_eq!(records.texts(Domain::HOST_SYNCHRONIZED), ["COMMAND_LIST"]);
            });
            let gpu = Gpu::open();
            let list = gpu.immediate(style);
            let kernels = [gpu.kernel("long").lasting(200 * US), gpu.kernel("short")];
            (0..300).for_each(|launch| list.launch(kernels[launch % 2], ()));
            list.wait();
        },
    );
    check_each(programs, |(_, timer), program| {
        let measured = assert_witnessed(&program.env("SCOREP_TIMER", timer));
        assert_eq!(measured.report.operations.recorded, 300);
    });
}

#[test]
fn a_regular_list_reports_a_dispatch_for_each_run() {
    let programs = cases(
        pairs(Route::REPLAYING, [IN_ORDER, OUT_OF_ORDER]),
        |(route, style)| {
            Witness::until_exit(|records| {
                assert_true_times(records);
                let what = |domain| {
                    let all = records.of(domain).into_iter();
                    all.map(|it| (it.id, it.handles.1)).collect::<Vec<_>>()
                };
                assert_eq!(
                    records.texts(Domain::OPERATION_APPENDED),
                    ["first", "second"]
                );
                let appended = what(Domain::OPERATION_APPENDED);
                assert_eq!(what(Domain::OPERATION_DISPATCHED), appended.repeat(5));
                let queue = records.of(Domain::QUEUE_CREATED)[0].handles.0;
                assert_eq!(records.of(Domain::OPERATION_DISPATCHED)[0].handles.0, queue);
            });
            let gpu = Gpu::open();
            let (list, player) = (gpu.regular(style), Player::open(gpu, route, style));
            list.launch(gpu.kernel("first"), ());
            list.launch(gpu.kernel("second"), ());
            list.close();
            (0..5).for_each(|_| player.run(list));
        },
    );
    check_each(programs, |_, program| {
        assert_witnessed(&program).assert_agrees()
    });
}

#[test]
fn a_graph_reports_a_dispatch_for_each_run() {
    assert_witnessed(&program!(|| {
        Witness::until_exit(|records| {
            assert_true_times(records);
            let id = records.of(Domain::OPERATION_APPENDED)[0].id;
            let runs = records.of(Domain::OPERATION_DISPATCHED);
            assert_eq!(
                runs.iter()
                    .map(|it| (it.id, it.handles))
                    .collect::<Vec<_>>(),
                [(id, (0, 0)); 3]
            );
        });
        let gpu = Gpu::open();
        let (list, kernel) = (gpu.immediate(IN_ORDER), gpu.kernel("node"));
        let graph = list.capture(|| list.launch(kernel, ()));
        (0..3).for_each(|_| list.append_graph(graph, ()));
        list.wait();
    }));
}

#[test]
fn an_operation_has_its_kind_and_sizes() {
    let program = program!(|| {
        static SEEN: Mutex<Vec<String>> = Mutex::new(Vec::new());
        let subscription = subscribe(|record, _| {
            if let Record::Completion(done) = record {
                let it = done.operation;
                let sizes = (it.bytes, it.groups, it.group_size);
                let line = format!("{:?}", (it.kind, it.direction, sizes));
                SEEN.lock().unwrap().push(line);
            }
        });
        let subscription = subscription.unwrap();
        subscription.enable(Domain::OPERATION_COMPLETED).unwrap();
        let gpu = Gpu::open();
        let (list, memory) = (gpu.immediate(IN_ORDER), gpu.device_memory(4096));
        list.launch_groups(gpu.kernel("k").group_size([4, 2, 1]), [7, 1, 3], ());
        list.copy(memory, gpu.host_memory(4096), ());
        list.fill(memory.part(0, 64), 1, ());
        list.barrier(());
        list.wait();
        flush().unwrap();
        let plain = |bytes| (bytes, [0; 3], [0; 3]);
        let expected = [
            (
                OperationKind::KERNEL,
                Direction::NONE,
                (0, [7, 1, 3], [4, 2, 1]),
            ),
            (OperationKind::COPY, Direction::HOST_TO_DEVICE, plain(4096)),
            (OperationKind::FILL, Direction::NONE, plain(64)),
            (OperationKind::BARRIER, Direction::NONE, plain(0)),
        ];
        assert_eq!(*SEEN.lock().unwrap(), expected.map(|it| format!("{it:?}")));
    });
    program.measure();
}

#[test]
fn a_failed_append_has_its_result_and_unfinished_work_is_lost() {
    let program = program!(|| {
        Witness::until_exit(|records| {
            let results = records.of(Domain::OPERATION_DISPATCHED).into_iter();
            let results: Vec<_> = results.map(|it| it.result).collect();
            assert_eq!(results, [0, ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, 0]);
            let mut endings = records.texts(Domain::OPERATION_COMPLETED);
            endings.sort();
            assert_eq!(endings, ["not finished when the program ended", "work"]);
        });
        let gpu = Gpu::open();
        let (list, kernel, groups) = (
            gpu.immediate(IN_ORDER),
            gpu.kernel("work"),
            group_count([1; 3]),
        );
        list.launch(kernel, ());
        list.wait();
        let none = ze_event_handle_t::NULL;
        ze_try!(CommandListAppendLaunchKernel(
            list.0,
            kernel.handle,
            &groups,
            none,
            0,
            null_mut()
        ));
        list.launch(kernel, after([gpu.event(EventKind::Plain)]));
    });
    assert_witnessed(&program.soft("FAIL_APPEND", 2));
}

#[test]
fn every_wait_and_every_call_is_reported_whatever_is_recorded() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let (list, queue) = (gpu.immediate(IN_ORDER), gpu.queue(IN_ORDER));
        let (event, fence, kernel) = (gpu.event(EventKind::Plain), queue.fence(), gpu.kernel("k"));
        event.signal();
        queue.execute(&[gpu.regular(IN_ORDER).close()], Some(fence));
        Witness::until_exit(|records| {
            let kinds = ["EVENT", "FENCE", "COMMAND_QUEUE", "COMMAND_LIST", "DEVICE"];
            assert_eq!(records.texts(Domain::HOST_SYNCHRONIZED), kinds);
            let calls = records.of(Domain::DRIVER_CALL);
            let calls: Vec<_> = calls[5..].iter().map(|it| &it.call).collect();
            assert_eq!(calls, ["zeKernelSetArgumentValue", "zeDriverGetApiVersion"]);
        });
        event.wait();
        fence.wait();
        queue.wait();
        list.wait();
        ze!(DeviceSynchronize(gpu.device));
        kernel.lasting(MS);
        ze!(DriverGetApiVersion(gpu.driver, &mut 0));
    });
    let measured = assert_witnessed(&program.env("SCOREP_LEVEL_ZERO_ENABLE", "kernel"));
    assert!(measured.trace.named("zeDriverGetApiVersion").is_empty());
}

#[test]
fn a_subscriber_sees_the_programs_arguments_and_not_ours() {
    let program = program!(|| {
        static SIGNALS: Mutex<Vec<usize>> = Mutex::new(Vec::new());
        let subscription = subscribe(|record, _| {
            let arguments = record.call().unwrap().arguments;
            // SAFETY: the only appends are launches.
            let launch =
                unsafe { &*arguments.cast::<ze_command_list_append_launch_kernel_params_t>() };
            SIGNALS.lock().unwrap().push((*launch.phSignalEvent).into());
        });
        let subscription = subscription.unwrap();
        subscription.enable(Domain::OPERATION_APPENDED).unwrap();
        let gpu = Gpu::open();
        let (list, event) = (gpu.immediate(IN_ORDER), gpu.event(EventKind::Plain));
        list.launch(gpu.kernel("k"), ());
        list.launch(gpu.kernel("k"), event);
        event.wait();
        let handle = event.handle.into();
        assert_eq!(*SIGNALS.lock().unwrap(), [0, 0, handle, handle]);
    });
    program.measure().assert_agrees();
}

#[test]
fn our_threads_are_reported_also_to_a_late_subscriber() {
    let programs = cases(["early", "late"], |when| {
        let early = (when == "late").then(Gpu::open);
        let witness = Witness::until_exit(|records| {
            let threads = |domain| {
                let all = records.of(domain).into_iter();
                let mut all: Vec<_> = all.map(|it| (it.text.clone(), it.id)).collect();
                all.sort();
                all
            };
            let started = threads(Domain::THREAD_STARTED);
            let names: Vec<_> = started.iter().map(|(name, _)| name).collect();
            assert_eq!(
                names,
                ["zescore-flusher", "zescore-poller", "zescore-tools"]
            );
            for (name, id) in &started {
                let true_name = std::fs::read_to_string(format!("/proc/self/task/{id}/comm"));
                assert_eq!(true_name.unwrap().trim(), name);
            }
            assert_eq!(threads(Domain::THREAD_ENDED), started);
            let last = records.of(Domain::OPERATION_COMPLETED)[0].thread;
            assert_eq!(u64::from(last), started[2].1);
        });
        let gpu = early.unwrap_or_else(Gpu::open);
        let list = gpu.immediate(IN_ORDER);
        list.launch(gpu.kernel("k"), ());
        while witness.count(Domain::THREAD_STARTED) < 3 {
            std::thread::yield_now();
        }
    });
    check_each(programs, |_, program| drop(assert_witnessed(&program)));
}

#[test]
fn warnings_reach_the_subscriber_also_those_that_only_the_exit_brings_out() {
    let programs = cases(["ZE_ENABLE_TRACING_LAYER", "no usable driver"], |cause| {
        Witness::until_exit(|records| println!("{:?}", records.texts(Domain::WARNING)));
        if cause.starts_with("ZE_") {
            // SAFETY: no other thread reads the environment.
            unsafe { std::env::set_var(cause, "0") };
        }
        ze_try!(Init(ZE_INIT_FLAG_VPU_ONLY));
    });
    check_each(programs, |cause, program| {
        let warnings = run_witnessed(&program).stdout;
        assert!(warnings.contains(cause), "{warnings}");
    });
}
