use crate::gpu::*;
use crate::process::messages;

case! { fn the_log_has_the_instants_of_the_ticks_even_after_a_kill(ZESCORE_SOFT_LOG = "FILE") {
    let gpu = Gpu::open();
    let event = gpu.event(TIMED);
    launch(gpu.immediate(ANY_ORDER), gpu.busy(MS), event, NO_EVENT);
    eprint!("{:?}", ticks(event));
    // SAFETY: it only ends this process.
    unsafe { libc::raise(libc::SIGKILL) };
} then |output, log| {
    let line: serde_json::Value = serde_json::from_str(log).unwrap();
    assert_eq!([&line["kind"], &line["name"]], ["kernel", "busy"]);
    let [start, end] = ["start", "end"].map(|field| (line[field].as_u64().unwrap() / 80) as u32);
    assert_eq!(String::from_utf8_lossy(&output.stderr), format!("({start}, {end})"));
}}

case! { fn a_bad_setting_fails_initialisation_with_one_message(ZESCORE_SOFT_TILES = "many") {
    gives!(ERROR_UNINITIALIZED, Init(0));
} then |output, _| assert_eq!(
    messages(output),
    "zescore software device: ZESCORE_SOFT_TILES is `many`, but must be a number from 1 to 4\n"
)}

case! { fn the_timer_resolution_depends_on_the_structure_type(ZESCORE_SOFT_FREQUENCY = "19200000") {
    let gpu = Gpu::open();
    let resolution = |stype| {
        let mut properties = with!(ze_device_properties_t { stype: stype });
        ok!(DeviceGetProperties(gpu.device, &mut properties));
        properties.timerResolution
    };
    assert_eq!(resolution(ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES), 52);
    assert_eq!(resolution(ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2), 19_200_000);
}}

case! { fn a_stall_skews_a_pair_of_clock_readings(
    ZESCORE_SOFT_KERNEL_BITS = "64", ZESCORE_SOFT_HOST_OFFSET_NS = "-8000",
    ZESCORE_SOFT_CLOCK_STALL_US = "5000", ZESCORE_SOFT_CLOCK_STALL_EVERY = "2"
) {
    let gpu = Gpu::open();
    let skew = || {
        let (mut host, mut device) = (0, 0);
        ok!(DeviceGetGlobalTimestamps(gpu.device, &mut host, &mut device));
        host + 8000 - device * 80
    };
    assert!(skew() < 80);
    assert!(skew() >= 5 * MS);
    assert!(skew() < 80);
}}

case! { fn a_card_splits_a_kernel_over_its_tiles(
    ZESCORE_SOFT_TILES = "2", ZE_FLAT_DEVICE_HIERARCHY = "COMPOSITE"
) {
    let gpu = Gpu::open();
    let event = gpu.event(ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP);
    launch(gpu.immediate(IN_ORDER), gpu.busy(MS), event, NO_EVENT);
    let whole = ticks(event);
    let (mut count, mut parts) = (4, [ze_kernel_timestamp_result_t::default(); 4]);
    ok!(EventQueryTimestampsExp(event, gpu.device, &mut count, parts.as_mut_ptr()));
    let [first, second] = [0, 1].map(|tile| parts[tile].global);
    assert_eq!((count, (first.kernelStart, second.kernelEnd)), (2, whole));
    assert_ne!(first.kernelEnd, second.kernelEnd);

    let mut mapped = [ze_synchronized_timestamp_result_ext_t::default(); 2];
    let mut results = with!(ze_event_query_kernel_timestamps_results_ext_properties_t {
        pKernelTimestampsBuffer: parts[2..].as_mut_ptr(),
        pSynchronizedTimestampsBuffer: mapped.as_mut_ptr(),
    });
    ok!(EventQueryKernelTimestampsExt(event, gpu.device, &mut count, &mut results));
    assert_eq!(parts[3].global.kernelEnd, whole.1);
    assert!((1..1 << 32).contains(&mapped[1].global.kernelStart));
}}

case! { fn an_old_driver_lacks_the_new_calls(ZESCORE_SOFT_API = "1.12") {
    let gpu = Gpu::open();
    let list = gpu.immediate(IN_ORDER);
    let version: u32 = get!(DriverGetApiVersion(gpu.driver));
    assert_eq!(version, ZE_API_VERSION_1_12);
    gives!(ERROR_UNSUPPORTED_FEATURE, DeviceSynchronize(gpu.device));
    gives!(ERROR_UNSUPPORTED_FEATURE, CommandListBeginGraphCaptureExt(list, null()));
    ok!(CommandListHostSynchronize(list, FOREVER));
}}

case! { fn faults_strike_the_operations_that_they_name(
    ZESCORE_SOFT_FAIL_APPEND = "1", ZESCORE_SOFT_REVERSE = "1", ZESCORE_SOFT_LOSE_AFTER = "1"
) {
    let gpu = Gpu::open();
    let (list, kernel) = (gpu.immediate(IN_ORDER), gpu.busy(MS));
    let (reversed, never) = (gpu.event(TIMED), gpu.event(PLAIN));
    append!(CommandListAppendBarrier(list));
    gives!(
        ERROR_OUT_OF_DEVICE_MEMORY,
        CommandListAppendLaunchKernel(list, kernel, &ONE_GROUP, NO_EVENT, 0, null_mut())
    );
    launch(list, kernel, reversed, NO_EVENT);
    launch(list, kernel, never, NO_EVENT);
    gives!(ERROR_DEVICE_LOST, EventHostSynchronize(never, FOREVER));
    gives!(ERROR_DEVICE_LOST, CommandListAppendBarrier(list, NO_EVENT, 0, null_mut()));
    assert_eq!(length(ticks(reversed)), -1);
}}

case! { fn a_forked_child_starts_afresh_while_its_parent_is_busy() {
    let parent = Gpu::open();
    let (list, kernel) = (parent.immediate(IN_ORDER), parent.busy(0));
    for _ in 0..20 {
        (0..500).for_each(|_| launch(list, kernel, NO_EVENT, NO_EVENT));
        // SAFETY: the child uses only the allocator, the loader and the driver.
        if unsafe { libc::fork() } == 0 {
            let (child, mut counter) = (Gpu::open(), 0);
            let own = child.regular(0, null());
            launch(own, child.adder(&raw mut counter), NO_EVENT, NO_EVENT);
            child.run(own);
            std::process::exit(40 + counter as i32);
        }
        let mut status = 0;
        // SAFETY: `status` is writable.
        unsafe { libc::wait(&mut status) };
        assert_eq!(libc::WEXITSTATUS(status), 41);
    }
}}

case! { fn spirv_without_opencl_says_what_is_missing(ZESCORE_SOFT_OPENCL = "missing.so") {
    let gpu = Gpu::open();
    let header = [0x0723_0203u32, 0x1_0000, 0, 1, 0];
    let desc = with!(ze_module_desc_t { inputSize: 20, pInputModule: header.as_ptr().cast() });
    let (mut module, mut log, mut text) = (Default::default(), Default::default(), [0u8; 1024]);
    gives!(
        ERROR_MODULE_BUILD_FAILURE,
        ModuleCreate(gpu.context, gpu.device, &desc, &mut module, &mut log)
    );
    ok!(ModuleBuildLogGetString(log, &mut text.len(), text.as_mut_ptr().cast()));
    let text = String::from_utf8_lossy(&text);
    assert!(text.contains("needs an OpenCL runtime") && text.contains("missing.so"), "{text}");
}}
