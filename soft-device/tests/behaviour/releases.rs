//! What the releases of Intel's driver do differently, other than block.

use crate::gpu::*;

case! { fn the_long_term_release_reports_api_1_6_and_has_1_12(ZESCORE_SOFT_RELEASE = "25.18") {
    let gpu = Gpu::open();
    let version: u32 = get!(DriverGetApiVersion(gpu.driver));
    assert_eq!(version, ZE_API_VERSION_1_6);
    gives!(ERROR_UNSUPPORTED_FEATURE, DeviceSynchronize(gpu.device));
    let list = gpu.immediate(IN_ORDER);
    let (slow, quick) = (gpu.event(TIMED), gpu.event(TIMED));
    launch(list, gpu.busy(20 * MS), slow, NO_EVENT);
    launch(list, gpu.busy(0), quick, NO_EVENT);
    assert!(length((ticks(slow).1, ticks(quick).0)) >= 0);
}}

/// The driver's version as a number and as a text.
fn versions() -> (u32, String) {
    type Get = unsafe extern "C" fn(ze_driver_handle_t, *mut u8, &mut usize) -> ze_result_t;
    let driver = Gpu::open().driver;
    let properties: ze_driver_properties_t = get!(DriverGetProperties(driver));
    let name = c"zeIntelGetDriverVersionString".as_ptr();
    let function = get!(DriverGetExtensionFunctionAddress(driver, name));
    let (mut text, mut size) = ([0; 32], 0);
    // SAFETY: this is the signature of Intel's function, and the text has room.
    unsafe {
        let get = std::mem::transmute::<*mut std::ffi::c_void, Get>(function);
        get(driver, null_mut(), &mut size);
        get(driver, text.as_mut_ptr(), &mut size);
    }
    let text = String::from_utf8_lossy(&text[..size]);
    (properties.driverVersion, text.into())
}

case! { fn release_25_18_names_its_build(ZESCORE_SOFT_RELEASE = "25.18") {
    assert_eq!(versions(), (0x0103_0000 + 33578, "1.6.33578".into()));
}}

case! { fn release_25_27_names_its_build(ZESCORE_SOFT_RELEASE = "25.27") {
    assert_eq!(versions(), (0x0103_0000 + 34303, "1.6.34303".into()));
}}

case! { fn release_26_27_names_its_build() {
    assert_eq!(versions(), (0x0103_0000 + 39122, "1.15.39122".into()));
    let api: u32 = get!(DriverGetApiVersion(Gpu::open().driver));
    assert_eq!(api, ZE_API_VERSION_1_15);
}}

/// Asks for slot 5 by its address, and by an offset that is on the stack, at the start of an
/// allocation, and behind a 2 in an allocation. Gives the slots that were written.
fn written_slots() -> [usize; 4] {
    type Slots = [[u64; 4]; 8];
    const SLOT: usize = 32;
    let gpu = Gpu::open();
    let (list, event) = (gpu.immediate(ANY_ORDER), gpu.event(TIMED));
    let offsets = |values: [usize; 2]| {
        let memory = gpu.device_memory(size_of_val(&values)).cast::<[usize; 2]>();
        // SAFETY: the software device's memory is the host's, and has room for the values.
        unsafe { memory.write(values) };
        memory.cast::<usize>().cast_const()
    };
    let on_stack = 5 * SLOT;
    let ways = [
        (5 * SLOT, null()),
        (0, &raw const on_stack),
        (0, offsets([5 * SLOT, 0])),
        (0, offsets([2 * SLOT, 5 * SLOT]).wrapping_add(1)),
    ];
    ways.map(|(distance, offsets)| {
        let memory = gpu.device_memory(size_of::<Slots>());
        let to = memory.wrapping_byte_add(distance);
        append!(CommandListAppendQueryKernelTimestamps(
            list,
            1,
            &mut { event },
            to,
            offsets
        ));
        ok!(CommandListHostSynchronize(list, FOREVER));
        // SAFETY: the memory is the host's, has this size, and is no longer in use.
        let slots = unsafe { memory.cast::<Slots>().read() };
        slots.iter().position(|slot| *slot == [CLEARED; 4]).unwrap()
    })
}

case! { fn on_25_18_a_query_writes_to_the_start_of_the_allocation(ZESCORE_SOFT_RELEASE = "25.18") {
    assert_eq!(written_slots(), [0, 5, 5, 2]);
}}

case! { fn on_25_27_it_does_so_too(ZESCORE_SOFT_RELEASE = "25.27") {
    assert_eq!(written_slots(), [0, 5, 5, 2]);
}}

case! { fn on_26_27_a_query_writes_where_it_is_told() {
    assert_eq!(written_slots(), [5; 4]);
}}

/// Appends a kernel that signals `event` and then a barrier, and gives the list and the barrier's
/// counter-based event.
fn kernel_and_barrier(gpu: &Gpu, event: Event) -> (List, Event) {
    let counters = with!(ze_event_pool_counter_based_exp_desc_t {
        stype: ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC
    });
    let passed = event_in(gpu.pool(PLAIN, untyped(&counters)));
    let list = gpu.immediate(IN_ORDER);
    launch(list, gpu.busy(0), event, NO_EVENT);
    ok!(CommandListAppendBarrier(list, passed, 0, null_mut()));
    (list, passed)
}

case! { fn on_25_18_a_barrier_behind_a_timed_kernel_is_skipped(ZESCORE_SOFT_RELEASE = "25.18") {
    let gpu = Gpu::open();
    let ((list, passed), other) = (kernel_and_barrier(&gpu, gpu.event(TIMED)), gpu.copy_list());
    ok!(CommandListAppendWaitOnEvents(other, 1, &mut { passed }));
    launch(list, gpu.busy(0), gpu.event(TIMED), passed);
    gives!(NOT_READY, CommandListHostSynchronize(other, 50 * MS));
    gives!(NOT_READY, EventQueryStatus(passed));
    launch(list, gpu.busy(0), NO_EVENT, NO_EVENT);
    ok!(CommandListHostSynchronize(other, FOREVER));
    ok!(EventQueryStatus(passed));

    let (list, passed) = kernel_and_barrier(&gpu, gpu.event(TIMED));
    ok!(CommandListHostSynchronize(list, FOREVER));
    ok!(EventQueryStatus(passed));
}}

case! { fn on_25_18_a_barrier_behind_another_kernel_passes(ZESCORE_SOFT_RELEASE = "25.18") {
    let gpu = Gpu::open();
    let kept_plain = gpu.event(TIMED);
    ok!(CommandListAppendEventReset(gpu.regular(0, null()), kept_plain));
    for event in [NO_EVENT, gpu.event(PLAIN), kept_plain] {
        ok!(EventHostSynchronize(kernel_and_barrier(&gpu, event).1, FOREVER));
    }
}}

case! { fn on_26_27_a_barrier_behind_a_timed_kernel_passes() {
    let gpu = Gpu::open();
    ok!(EventHostSynchronize(kernel_and_barrier(&gpu, gpu.event(TIMED)).1, FOREVER));
}}
