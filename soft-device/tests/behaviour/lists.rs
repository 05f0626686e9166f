use crate::gpu::*;
use crate::process::messages;
use std::time::Instant;

case! { fn an_out_of_order_list_overlaps_up_to_a_barrier() {
    let gpu = Gpu::open();
    let list = gpu.immediate(ANY_ORDER);
    let [slow, last, endless, quick] = [TIMED; 4].map(|flags| gpu.event(flags));
    launch(list, gpu.busy(50 * MS), slow, NO_EVENT);
    append!(CommandListAppendBarrier(list));
    launch(list, gpu.busy(0), last, NO_EVENT);
    assert!(length((ticks(slow).1, ticks(last).0)) >= 0);

    launch(list, gpu.busy(3_600_000 * MS), endless, NO_EVENT);
    launch(list, gpu.busy(MS), quick, NO_EVENT);
    ok!(EventHostSynchronize(quick, FOREVER));
    gives!(NOT_READY, EventQueryStatus(endless));
}}

case! { fn a_backlog_waits_for_the_host() {
    let gpu = Gpu::open();
    for order in [ANY_ORDER, IN_ORDER] {
        let mut counter = 0;
        let (list, gate) = (gpu.immediate(order), gpu.event(PLAIN));
        let kernel = gpu.adder(&raw mut counter);
        (0..20_000).for_each(|_| launch(list, kernel, NO_EVENT, gate));
        gives!(NOT_READY, CommandListHostSynchronize(list, MS));
        ok!(EventHostSignal(gate));
        ok!(DeviceSynchronize(gpu.device));
        assert_eq!(counter, 20_000);
    }
}}

case! { fn every_kind_of_launch_runs() {
    let gpu = Gpu::open();
    let (mut counter, mut other) = (0, 0u32);
    let (list, kernel) = (gpu.regular(0, null()), gpu.adder(&raw mut counter));
    let groups = std::cell::Cell::new([ze_group_count_t::default(); 3]);
    let (at, mut kernels) = (groups.as_ptr().cast(), [kernel; 3]);
    let size = ze_group_size_t { groupSizeX: 8, groupSizeY: 1, groupSizeZ: 1 };
    let (two, argument) = (2, &raw mut other);
    append!(CommandListAppendLaunchCooperativeKernel(list, kernel, &ONE_GROUP));
    append!(CommandListAppendLaunchKernelWithParameters(list, kernel, &ONE_GROUP, null()));
    append!(CommandListAppendLaunchKernelIndirect(list, kernel, at));
    append!(CommandListAppendLaunchMultipleKernelsIndirect(
        list, 3, kernels.as_mut_ptr(), &two, at
    ));
    append!(CommandListAppendLaunchKernelWithArguments(
        list, kernel, ONE_GROUP, size, &mut untyped(&argument), null()
    ));
    groups.set([ONE_GROUP; 3]);
    gpu.run(list);
    assert_eq!((counter, other), (5, 1));
}}

case! { fn a_region_is_copied() {
    let list = Gpu::open().copy_list();
    let (letters, mut corner) = (untyped(b"abcdefghijklmnop"), [0u8; 4]);
    let from = with!(ze_copy_region_t { originX: 1, originY: 2, width: 2, height: 2 });
    let to = with!(ze_copy_region_t { width: 2, height: 2 });
    let memory = untyped(&raw mut corner);
    append!(CommandListAppendMemoryCopyRegion(list, memory, &to, 2, 0, letters, &from, 4, 0));
    ok!(CommandListHostSynchronize(list, FOREVER));
    assert_eq!(&corner, b"jkno");
}}

case! { fn images_are_copied() {
    let gpu = Gpu::open();
    let (list, letters, mut pixels) = (gpu.copy_list(), untyped(b"abcdefghijklmnop"), [0u8; 4]);
    let format = with!(ze_image_format_t { layout: ZE_IMAGE_FORMAT_LAYOUT_8_8 });
    let desc = with!(ze_image_desc_t {
        type_: ZE_IMAGE_TYPE_2D, format: format, width: 2, height: 4
    });
    let [first, second] = [&desc; 2].map(|desc| get!(ImageCreate(gpu.context, gpu.device, desc)));
    let part = with!(ze_image_region_t { originX: 1, originY: 1, width: 1, height: 2 });
    append!(CommandListAppendImageCopyFromMemory(list, first, letters, null()));
    append!(CommandListAppendImageCopy(list, second, first));
    append!(CommandListAppendImageCopyToMemory(list, untyped(&raw mut pixels), second, &part));
    ok!(ImageDestroy(first));
    ok!(CommandListHostSynchronize(list, FOREVER));
    assert_eq!(&pixels, b"ghkl");
}}

case! { fn only_a_small_copy_is_over_when_its_append_returns() {
    const SIZE: usize = 2048;
    let gpu = Gpu::open();
    let (host, device) = (untyped(vec![0u8; SIZE].leak()), gpu.device_memory(SIZE));
    let status_after = |kernel_time, to, from| {
        let (list, copied) = (gpu.immediate(IN_ORDER), gpu.event(PLAIN));
        launch(list, gpu.busy(kernel_time), NO_EVENT, NO_EVENT);
        ok!(CommandListAppendMemoryCopy(list, to, from, SIZE, copied, 0, null_mut()));
        call!(EventQueryStatus(copied))
    };
    // The append waits for a second at most, and a busy machine may take longer.
    let began = Instant::now();
    let small = status_after(20 * MS, device, host);
    assert!(small == ZE_RESULT_SUCCESS || began.elapsed().as_secs() >= 1);
    // An append that waited would fail every attempt. A stall of this thread fails only one.
    assert!((0..20).any(|_| status_after(900 * MS, host, device) == ZE_RESULT_NOT_READY));
}}

case! { fn work_outlives_its_memory_and_its_list_waits_for_it() {
    const SIZE: usize = 1 << 20;
    let gpu = Gpu::open();
    let (list, mut gate, done) = (gpu.immediate(IN_ORDER), gpu.event(PLAIN), gpu.event(PLAIN));
    let memory = gpu.device_memory(SIZE);
    ok!(CommandListAppendMemoryFill(list, memory, untyped(b"x"), 1, SIZE, done, 1, &mut gate));
    ok!(MemFree(gpu.context, memory));
    ok!(EventHostSignal(gate));
    ok!(CommandListDestroy(list));
    ok!(EventQueryStatus(done));
}}

case! { fn a_copy_only_list_reports_a_timestamp_query() {
    let gpu = Gpu::open();
    let (list, mut event, to) = (gpu.copy_list(), gpu.event(TIMED), gpu.device_memory(32));
    gives!(
        ERROR_INVALID_COMMAND_LIST_TYPE,
        CommandListAppendQueryKernelTimestamps(
            list, 1, &mut event, to, null(), NO_EVENT, 0, null_mut()
        )
    );
} then |output, _| assert!(messages(output).contains("a copy-only list"))}
