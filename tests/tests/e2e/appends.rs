//! Each append that starts device work, and what the trace says about it.

use std::collections::HashSet;
use std::ffi::c_void;
use std::ptr::{from_ref, null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use zescore_tests::log::Kind;
use zescore_tests::ze::sys::*;
use zescore_tests::ze::*;
use zescore_tests::{MS, cases, check_each, program, ze_append, ze_get};

use crate::support::{Route, Stream, names, pairs};

#[test]
fn each_queue_and_thread_is_a_location() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let lists = [gpu.immediate(IN_ORDER), gpu.immediate(IN_ORDER)];
        let work = |list: List, name| {
            let kernel = gpu.kernel(name);
            (0..100).for_each(|_| list.launch(kernel, ()));
            list.wait();
        };
        std::thread::scope(|scope| {
            scope.spawn(|| work(lists[0], "left"));
            scope.spawn(|| work(lists[1], "right"));
        });
    });
    let trace = program.verify().trace;
    for (kernel, queue) in [("left", "ZE[0:0]"), ("right", "ZE[0:1]")] {
        assert!(trace.named(kernel).iter().all(|k| k.location.name == queue));
    }
    let launches = trace.named("zeCommandListAppendLaunchKernel");
    let threads: HashSet<_> = launches.iter().map(|call| &call.location.name).collect();
    assert_eq!((launches.len(), threads.len()), (200, 2));
}

#[test]
fn every_kind_of_launch_is_timed() {
    let programs = cases(
        pairs(Route::ALL, [IN_ORDER, OUT_OF_ORDER]),
        |(route, style)| {
            let gpu = Gpu::open();
            let kernel = |name| gpu.kernel(name).handle;
            let groups = group_count([2, 3, 4]);
            let (count, indirect) = (gpu.shared_memory(4), gpu.shared_memory(24));
            count.write(2u32);
            indirect.write([groups; 2]);
            let (count, indirect) = (count.address().cast(), indirect.address().cast());

            Stream::open(gpu, route, style).run(|List(list)| {
                ze_append!(
                    CommandListAppendLaunchKernel(list, kernel("plain"), &groups),
                    ()
                );
                let (a, b, c) = (
                    kernel("cooperative"),
                    kernel("parameters"),
                    kernel("indirect"),
                );
                ze_append!(
                    CommandListAppendLaunchCooperativeKernel(list, a, &groups),
                    ()
                );
                ze_append!(
                    CommandListAppendLaunchKernelWithParameters(list, b, &groups, null()),
                    ()
                );
                ze_append!(CommandListAppendLaunchKernelIndirect(list, c, indirect), ());
                launch_with_arguments(List(list), gpu.kernel("arguments"), [2, 3, 4], [1, 1, 1]);
                let mut several = [kernel("several"); 2];
                let several = several.as_mut_ptr();
                ze_append!(
                    CommandListAppendLaunchMultipleKernelsIndirect(
                        list, 2, several, count, indirect
                    ),
                    ()
                );
            });
        },
    );
    check_each(programs, |_, program| {
        let trace = program.verify().trace;
        for name in ["plain", "cooperative", "parameters", "arguments"] {
            assert_eq!(trace.only(name).shape("groups"), Some([2, 3, 4]), "{name}");
        }
        assert_eq!(trace.only("indirect").shape("groups"), None);
    });
}

#[test]
fn every_kind_of_copy_and_fill_is_timed() {
    let programs = cases(pairs(Route::ALL, Style::ALL), |(route, style)| {
        let (gpu, other) = (Gpu::open(), Gpu::open());
        let [to, from] = [gpu.device_memory(4096), gpu.host_memory(4096)].map(Memory::address);
        let (foreign, context) = (other.device_memory(4096).address(), other.context);
        let pattern = from_ref(&7u32).cast();
        let region = ze_copy_region_t {
            width: 10,
            height: 5,
            depth: 2,
            ..Default::default()
        };

        Stream::open(gpu, route, style).run(|List(list)| {
            ze_append!(CommandListAppendMemoryCopy(list, to, from, 101), ());
            ze_append!(
                CommandListAppendMemoryCopyWithParameters(list, to, from, 102, null()),
                ()
            );
            ze_append!(
                CommandListAppendMemoryCopyFromContext(list, to, context, foreign, 103),
                ()
            );
            ze_append!(
                CommandListAppendMemoryCopyRegion(
                    list, to, &region, 16, 128, from, &region, 32, 256
                ),
                ()
            );
            ze_append!(CommandListAppendMemoryFill(list, to, pattern, 4, 104), ());
            ze_append!(
                CommandListAppendMemoryFillWithParameters(list, to, pattern, 4, 108, null()),
                ()
            );
        });
    });
    check_each(programs, |_, program| {
        let trace = program.verify().trace;
        let mut bytes: Vec<_> = trace
            .operations()
            .filter_map(|o| o.number("bytes"))
            .collect();
        bytes.sort();
        assert_eq!(bytes, [100, 101, 102, 103, 104, 108]);
    });
}

#[test]
fn every_kind_of_image_copy_is_timed() {
    let programs = cases(Route::ALL, |route| {
        let gpu = Gpu::open();
        let [a, b] = [image(gpu, 16, 8), image(gpu, 16, 8)];
        let memory = gpu.host_memory(4096).address();
        let part = &ze_image_region_t {
            width: 4,
            height: 3,
            depth: 1,
            ..Default::default()
        };

        Stream::open(gpu, route, IN_ORDER).run(|List(list)| {
            ze_append!(
                CommandListAppendImageCopyFromMemory(list, a, memory, null()),
                ()
            );
            ze_append!(
                CommandListAppendImageCopyFromMemoryExt(list, a, memory, part, 64, 0),
                ()
            );
            ze_append!(CommandListAppendImageCopy(list, b, a), ());
            ze_append!(CommandListAppendImageCopyRegion(list, b, a, part, part), ());
            ze_append!(
                CommandListAppendImageCopyToMemory(list, memory, b, null()),
                ()
            );
            ze_append!(
                CommandListAppendImageCopyToMemoryExt(list, memory, b, part, 64, 0),
                ()
            );
        });
    });
    check_each(programs, |_, program| {
        let trace = program.verify().trace;
        let directions: Vec<_> = trace
            .operations()
            .flat_map(|o| o.attribute("direction"))
            .collect();
        let expected = ["host to device", "device to device", "device to host"].map(|d| [d; 2]);
        assert_eq!(directions, expected.as_flattened());
    });
}

#[test]
fn barriers_timestamps_and_host_functions_are_timed() {
    static CALLED: AtomicBool = AtomicBool::new(false);
    extern "C" fn host_function(_: *mut c_void) {
        CALLED.store(true, SeqCst);
    }
    let programs = cases(
        pairs(Route::ALL, [IN_ORDER, OUT_OF_ORDER]),
        |(route, style)| {
            let gpu = Gpu::open();
            let (memory, event) = (gpu.shared_memory(64), gpu.event(EventKind::Timestamp));
            let (size, range) = (&memory.bytes, &mut memory.address().cast_const());

            Stream::open(gpu, route, style).run(|list| {
                list.barrier(event);
                ze_append!(
                    CommandListAppendMemoryRangesBarrier(list.0, 1, size, range),
                    ()
                );
                list.write_timestamp(memory, ());
                list.query_timestamps(event, memory.part(32, 32), after([event]));
                let function = Some(host_function as _);
                ze_append!(
                    CommandListAppendHostFunction(list.0, function, null_mut(), null()),
                    ()
                );
            });
            assert!(CALLED.load(SeqCst));
        },
    );
    check_each(programs, |_, program| {
        use Kind::*;
        let kinds: Vec<_> = program
            .verify()
            .trace
            .operations()
            .map(|o| o.kind())
            .collect();
        assert_eq!(kinds, [Barrier, Barrier, Timestamp, Query, Host]);
    });
}

#[test]
fn signals_and_waits_of_an_external_semaphore_are_timed() {
    let programs = cases([IN_ORDER, OUT_OF_ORDER], |style| {
        let gpu = Gpu::open();
        let (giver, taker) = (gpu.immediate(style), gpu.immediate(style));
        let (taken, mut wait, mut signal) = (
            gpu.event(EventKind::Plain),
            ze_external_semaphore_wait_params_ext_t::default(),
            ze_external_semaphore_signal_params_ext_t::default(),
        );
        (wait.value, signal.value) = (1, 1);
        let semaphore = &mut ze_get!(DeviceImportExternalSemaphoreExt(
            gpu.device,
            &Default::default()
        ));
        ze_append!(
            CommandListAppendWaitExternalSemaphoreExt(taker.0, 1, semaphore, &mut wait),
            taken
        );
        giver.launch(gpu.kernel("work").lasting(MS), ());
        assert!(!taken.is_signalled());
        ze_append!(
            CommandListAppendSignalExternalSemaphoreExt(giver.0, 1, semaphore, &mut signal),
            ()
        );
        taken.wait();
        giver.wait();
    });
    check_each(programs, |_, program| {
        let trace = program.verify().trace;
        let (uses, work) = (trace.named("external semaphore"), trace.only("work"));
        assert_eq!(uses.len(), 2);
        assert!(uses.iter().all(|visit| visit.start >= work.end));
    });
}

#[test]
fn a_copy_has_its_direction_whatever_the_memory() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let list = gpu.immediate(IN_ORDER);
        // The driver does the small ones inside the call.
        for bytes in [64, 5 << 20] {
            let (device, host) = (gpu.device_memory(bytes), gpu.host_memory(bytes));
            let ordinary = Memory::ordinary(bytes);
            host.write(bytes);
            list.copy(device, host, ());
            list.copy(ordinary, device, ());
            list.copy(device, ordinary, ());
            list.copy(gpu.device_memory(bytes), device, ());
            list.copy(host, ordinary, ());
            list.wait();
            assert_eq!(ordinary.read::<usize>(), bytes);
        }
    });
    let round = [
        "copy host to device",
        "copy device to host",
        "copy host to device",
        "copy device to device",
        "copy host to host",
    ];
    assert_eq!(names(program.verify().trace.operations()), round.repeat(2));
}

#[test]
fn a_kernel_is_one_demangled_region_whatever_its_shape() {
    const MANGLED: &str = "_ZN4heat4stepIdEEvPT_";
    let program = program!(|| {
        let gpu = Gpu::open();
        let list = gpu.immediate(IN_ORDER);
        for n in 1..=50 {
            list.launch_groups(gpu.kernel(MANGLED).group_size([n, 2, 1]), [1, n, 3], ());
        }
        list.wait();
    });
    let trace = program.verify().trace;
    let regions = trace.regions.iter().filter(|r| r.role == "FUNCTION");
    let regions: Vec<_> = regions.map(|r| r.name.as_str()).collect();
    assert!(
        matches!(regions[..], [name] if name.contains("heat::step<double>")),
        "{regions:?}"
    );
    for (kernel, n) in trace.kernels().zip(1..) {
        assert_eq!(kernel.shape("group size"), Some([n, 2, 1]));
        assert_eq!(kernel.shape("groups"), Some([1, n, 3]));
    }
}

#[test]
fn each_launch_has_its_own_shape_and_queue() {
    let program = program!(|| {
        let gpu = Gpu::open();
        let (first, second) = (gpu.immediate(IN_ORDER), gpu.immediate(IN_ORDER));
        let (kernel, recorded) = (gpu.kernel("work"), gpu.regular(IN_ORDER));
        recorded.launch_groups(kernel.group_size([2, 2, 2]), [9, 1, 1], ());
        first.launch_groups(kernel.group_size([8, 4, 2]), [1, 2, 3], ());
        first.wait();
        launch_with_arguments(second, kernel, [4, 5, 6], [16, 1, 1]);
        second.wait();
        gpu.queue(IN_ORDER).run(recorded.close());
    });
    let trace = program.verify().trace;
    let launches = trace.kernels().map(|kernel| {
        let shape = |attribute| kernel.shape(attribute).unwrap();
        (
            kernel.location.queue(),
            shape("groups"),
            shape("group size"),
        )
    });
    let expected = [
        (0, [1, 2, 3], [8, 4, 2]),
        (1, [4, 5, 6], [16, 1, 1]),
        (2, [9, 1, 1], [2, 2, 2]),
    ];
    assert_eq!(launches.collect::<Vec<_>>(), expected);
}

#[test]
fn work_that_overlaps_on_one_list_still_does_and_gets_lanes() {
    use EventKind::*;
    let kinds = [None, Some(Plain), Some(Timestamp), Some(Mapped)];
    let programs = cases(pairs(Route::ALL, kinds), |(route, kind)| {
        let gpu = Gpu::open();
        let event = || kind.map(|kind| gpu.event(kind));
        let (to, from) = (gpu.device_memory(1 << 20), gpu.device_memory(1 << 20));
        Stream::open(gpu, route, OUT_OF_ORDER).run(|list| {
            list.launch(gpu.kernel("first").lasting(150 * MS), event());
            list.launch(gpu.kernel("second").lasting(150 * MS), event());
            list.copy(to, from, event());
        });
    });
    check_each(programs, |_, program| {
        let measured = program.measure();
        measured.assert_agrees();
        let [first, second, copy] =
            ["first", "second", "copy device to device"].map(|name| measured.trace.only(name));
        assert!(first.overlaps(second), "{first:?} has held up {second:?}");
        assert!(copy.start < first.end, "{first:?} has held up {copy:?}");
        assert_ne!(first.location.name, second.location.name);

        let busy = measured.report.queues[0].busy_seconds;
        assert!(busy * 1e9 < (first.duration() + second.duration()) as f64);
    });
}

fn launch_with_arguments(list: List, kernel: Kernel, groups: [u32; 3], [x, y, z]: [u32; 3]) {
    let (list, kernel, groups) = (list.0, kernel.handle, group_count(groups));
    let size = ze_group_size_t {
        groupSizeX: x,
        groupSizeY: y,
        groupSizeZ: z,
    };
    let arguments = &mut from_ref(&10_000u64).cast_mut().cast();
    ze_append!(
        CommandListAppendLaunchKernelWithArguments(list, kernel, groups, size, arguments, null()),
        ()
    );
}

/// With four bytes a pixel.
fn image(gpu: Gpu, width: u64, height: u32) -> ze_image_handle_t {
    let mut desc = ze_image_desc_t {
        stype: ZE_STRUCTURE_TYPE_IMAGE_DESC,
        type_: ZE_IMAGE_TYPE_2D,
        width,
        height,
        depth: 1,
        ..Default::default()
    };
    desc.format.layout = ZE_IMAGE_FORMAT_LAYOUT_32;
    ze_get!(ImageCreate(gpu.context, gpu.device, &desc))
}
