//! The Level Zero calls that we make ourselves, through the program's own copy of the loader.
//!
//! The functions are safe in Rust's sense only: like the program, we must not pass a handle that
//! has been destroyed. The `objects` and `timing` modules see to that.

use std::ffi::CStr;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use level_zero_sys::*;
use libloading::os::unix::Library;

/// This is set once we have tried to put our tracer on the tracing layer.
pub static ATTACHED: OnceLock<()> = OnceLock::new();

pub fn is_attached() -> bool {
    ATTACHED.get().is_some()
}

/// A call that failed, with its result.
#[derive(Clone, Copy, Debug)]
pub struct Failure(pub &'static str, pub ze_result_t);

pub type Result<T = ()> = std::result::Result<T, Failure>;

macro_rules! functions {
    ($($name:ident: $type:ty,)*) => {
        #[allow(non_snake_case)]
        struct Functions { $($name: $type,)* }

        impl Functions {
            fn of(loader: &Library) -> Self {
                let name = |name: &'static str| CStr::from_bytes_with_nul(name.as_bytes()).unwrap_or_default();
                // SAFETY: each type is the one that the API declares for the name.
                unsafe { Self { $($name: symbol(loader, name(concat!(stringify!($name), "\0"))).flatten(),)* } }
            }
        }
    };
}

functions! {
    zeCommandListAppendBarrier: ze_pfnCommandListAppendBarrier_t,
    zeCommandListAppendEventReset: ze_pfnCommandListAppendEventReset_t,
    zeCommandListAppendMemoryCopy: ze_pfnCommandListAppendMemoryCopy_t,
    zeCommandListAppendQueryKernelTimestamps: ze_pfnCommandListAppendQueryKernelTimestamps_t,
    zeCommandListAppendSignalEvent: ze_pfnCommandListAppendSignalEvent_t,
    zeCommandListAppendWaitOnEvents: ze_pfnCommandListAppendWaitOnEvents_t,
    zeCommandListClose: ze_pfnCommandListClose_t,
    zeCommandListCreate: ze_pfnCommandListCreate_t,
    zeCommandListDestroy: ze_pfnCommandListDestroy_t,
    zeCommandListHostSynchronize: ze_pfnCommandListHostSynchronize_t,
    zeCommandListImmediateAppendCommandListsExp: ze_pfnCommandListImmediateAppendCommandListsExp_t,
    zeDeviceGetCommandQueueGroupProperties: ze_pfnDeviceGetCommandQueueGroupProperties_t,
    zeDeviceGetGlobalTimestamps: ze_pfnDeviceGetGlobalTimestamps_t,
    zeDeviceGetProperties: ze_pfnDeviceGetProperties_t,
    zeDeviceGetSubDevices: ze_pfnDeviceGetSubDevices_t,
    zeDevicePciGetPropertiesExt: ze_pfnDevicePciGetPropertiesExt_t,
    zeDriverGetProperties: ze_pfnDriverGetProperties_t,
    zeEventCreate: ze_pfnEventCreate_t,
    zeEventDestroy: ze_pfnEventDestroy_t,
    zeEventHostReset: ze_pfnEventHostReset_t,
    zeEventHostSignal: ze_pfnEventHostSignal_t,
    zeEventHostSynchronize: ze_pfnEventHostSynchronize_t,
    zeEventPoolCreate: ze_pfnEventPoolCreate_t,
    zeEventPoolDestroy: ze_pfnEventPoolDestroy_t,
    zeEventPoolGetFlags: ze_pfnEventPoolGetFlags_t,
    zeEventQueryKernelTimestamp: ze_pfnEventQueryKernelTimestamp_t,
    zeEventQueryStatus: ze_pfnEventQueryStatus_t,
    zeEventQueryTimestampsExp: ze_pfnEventQueryTimestampsExp_t,
    zeKernelGetProperties: ze_pfnKernelGetProperties_t,
    zeMemAllocHost: ze_pfnMemAllocHost_t,
    zeMemFree: ze_pfnMemFree_t,
    zeMemGetAllocProperties: ze_pfnMemGetAllocProperties_t,
    zesDeviceEnumFrequencyDomains: zes_pfnDeviceEnumFrequencyDomains_t,
    zesDeviceEnumPowerDomains: zes_pfnDeviceEnumPowerDomains_t,
    zesDriverGet: zes_pfnDriverGet_t,
    zesDriverGetDeviceByUuidExp: zes_pfnDriverGetDeviceByUuidExp_t,
    zesFrequencyGetProperties: zes_pfnFrequencyGetProperties_t,
    zesFrequencyGetState: zes_pfnFrequencyGetState_t,
    zesInit: zes_pfnInit_t,
    zesPowerGetEnergyCounter: zes_pfnPowerGetEnergyCounter_t,
    zesPowerGetProperties: zes_pfnPowerGetProperties_t,
}

static FUNCTIONS: OnceLock<Functions> = OnceLock::new();
static FIRST_REFUSAL: OnceLock<Failure> = OnceLock::new();

/// Makes a call whose failure is an answer. One that the loader lacks counts as unsupported.
macro_rules! ask {
    ($name:ident($($argument:expr),* $(,)?)) => {
        match FUNCTIONS.get().and_then(|functions| functions.$name) {
            // SAFETY: every pointer is valid for the call, and the handles are alive.
            Some(function) => check(stringify!($name), unsafe { function($($argument),*) }),
            None => Err(Failure(stringify!($name), ZE_RESULT_ERROR_UNSUPPORTED_FEATURE)),
        }
    };
}

/// Makes a call that should succeed.
macro_rules! call {
    ($($call:tt)*) => { ask!($($call)*).inspect_err(note_refusal) };
}

pub mod sysman;

fn check(name: &'static str, result: ze_result_t) -> Result {
    match result {
        ZE_RESULT_SUCCESS => Ok(()),
        _ => Err(Failure(name, result)),
    }
}

/// The name that the specification has for a result, or else its number.
#[cold]
pub fn result_name(result: ze_result_t) -> String {
    let known = RESULT_NAMES.iter().find(|(code, _)| *code == result);
    known.map_or_else(|| format!("{result:#x}"), |(_, name)| name.to_string())
}

#[cold]
fn note_refusal(failure: &Failure) {
    log::warn!("{} gave {:#x}", failure.0, failure.1);
    if failure.1 != ZE_RESULT_ERROR_DEVICE_LOST {
        FIRST_REFUSAL.get_or_init(|| *failure);
    }
}

/// The first of our calls that the driver should have accepted, and did not.
pub fn first_refusal() -> Option<Failure> {
    FIRST_REFUSAL.get().copied()
}

/// Finds the loader that the program has opened, and keeps it from being unloaded.
pub fn open() -> std::result::Result<(), String> {
    let flags = libc::RTLD_NOLOAD | libc::RTLD_NODELETE | libc::RTLD_LAZY;
    // SAFETY: a library that is loaded already runs no constructor.
    let loader = unsafe { Library::open(Some("libze_loader.so.1"), flags) }
        .map_err(|_| "the program's Level Zero loader is not libze_loader.so.1")?;
    FUNCTIONS.get_or_init(|| Functions::of(&loader));
    std::mem::forget(loader);
    Ok(())
}

/// A function of a library that stays loaded.
///
/// # Safety
/// `T` is the function's pointer type.
pub unsafe fn symbol<T: Copy>(library: &Library, name: &CStr) -> Option<T> {
    // SAFETY: the caller's promise.
    let symbol = unsafe { library.get::<T>(name.to_bytes_with_nul()) };
    symbol.ok().map(|symbol| *symbol)
}

pub fn has_symbol(library: &Library, name: &CStr) -> bool {
    // SAFETY: any symbol is an address.
    unsafe { symbol::<*const ()>(library, name) }.is_some()
}

pub fn version(driver: ze_driver_handle_t) -> Result<u32> {
    let mut properties = ze_driver_properties_t {
        stype: ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES,
        ..Default::default()
    };
    ask!(zeDriverGetProperties(driver, &mut properties)).map(|()| properties.driverVersion)
}

pub fn device_properties(device: ze_device_handle_t) -> Result<ze_device_properties_t> {
    // With this type the timer's resolution is in ticks per second, and so not rounded.
    let mut properties = ze_device_properties_t {
        stype: ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2,
        ..Default::default()
    };
    call!(zeDeviceGetProperties(device, &mut properties)).map(|()| properties)
}

pub fn tile_count(device: ze_device_handle_t) -> Result<u32> {
    let mut count = 0;
    ask!(zeDeviceGetSubDevices(device, &mut count, null_mut())).map(|()| count)
}

pub fn pci_address(device: ze_device_handle_t) -> Result<ze_pci_address_ext_t> {
    let mut properties = ze_pci_ext_properties_t {
        stype: ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES,
        ..Default::default()
    };
    ask!(zeDevicePciGetPropertiesExt(device, &mut properties)).map(|()| properties.address)
}

pub fn queue_groups(
    device: ze_device_handle_t,
) -> Result<Vec<ze_command_queue_group_properties_t>> {
    let mut count = 0;
    call!(zeDeviceGetCommandQueueGroupProperties(
        device,
        &mut count,
        null_mut()
    ))?;
    let empty = ze_command_queue_group_properties_t {
        stype: ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES,
        ..Default::default()
    };
    let mut groups = vec![empty; count as usize];
    call!(zeDeviceGetCommandQueueGroupProperties(
        device,
        &mut count,
        groups.as_mut_ptr()
    ))
    .map(|()| groups)
}

/// One moment on the driver's host clock and on the device's counter.
pub fn global_timestamps(device: ze_device_handle_t) -> Result<(u64, u64)> {
    let (mut host, mut ticks) = (0, 0);
    ask!(zeDeviceGetGlobalTimestamps(device, &mut host, &mut ticks)).map(|()| (host, ticks))
}

/// A kernel's properties, and its number of registers if the driver is Intel's.
pub fn kernel_properties(
    kernel: ze_kernel_handle_t,
) -> Result<(ze_kernel_properties_t, Option<u32>)> {
    /// Intel's `zex_kernel_register_file_size_exp_t`, which is in no header of the specification.
    #[repr(C)]
    struct RegisterFile(ze_structure_type_t, usize, u32);
    let mut registers = RegisterFile(0x0003_0012, 0, 0);
    let mut properties = ze_kernel_properties_t {
        stype: ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES,
        pNext: (&raw mut registers).cast(),
        ..Default::default()
    };
    ask!(zeKernelGetProperties(kernel, &mut properties))?;
    Ok((properties, Some(registers.2).filter(|&count| count > 0)))
}

/// What kind of memory `address` lies in, and the device that it belongs to, if any.
pub fn memory_kind(
    context: ze_context_handle_t,
    address: usize,
) -> Result<(ze_memory_type_t, ze_device_handle_t)> {
    let mut device = ze_device_handle_t::NULL;
    let mut properties = ze_memory_allocation_properties_t {
        stype: ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES,
        ..Default::default()
    };
    ask!(zeMemGetAllocProperties(
        context,
        address as _,
        &mut properties,
        &mut device
    ))?;
    Ok((properties.type_, device))
}

pub fn allocate_host(context: ze_context_handle_t, bytes: usize) -> Result<usize> {
    let desc = ze_host_mem_alloc_desc_t {
        stype: ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC,
        ..Default::default()
    };
    let mut memory = null_mut();
    call!(zeMemAllocHost(context, &desc, bytes, 64, &mut memory)).map(|()| memory as usize)
}

/// # Safety
/// `address` is an allocation of ours in `context`, which nothing uses any more.
pub unsafe fn free(context: ze_context_handle_t, address: usize) -> Result {
    call!(zeMemFree(context, address as _))
}

/// A pool of events that the host can see, for one device or else for all.
pub fn create_pool(
    context: ze_context_handle_t,
    mut device: Option<ze_device_handle_t>,
    (flags, is_counter_based): (ze_event_pool_flags_t, bool),
    count: u32,
) -> Result<ze_event_pool_handle_t> {
    let counter_based = ze_event_pool_counter_based_exp_desc_t {
        stype: ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC,
        pNext: null(),
        flags: ZE_EVENT_POOL_COUNTER_BASED_EXP_FLAG_IMMEDIATE,
    };
    let desc = ze_event_pool_desc_t {
        stype: ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
        pNext: match is_counter_based {
            true => (&raw const counter_based).cast(),
            false => null(),
        },
        flags: ZE_EVENT_POOL_FLAG_HOST_VISIBLE | flags,
        count,
    };
    let mut pool = ze_event_pool_handle_t::NULL;
    let (count, devices) = device
        .as_mut()
        .map_or((0, null_mut()), |it| (1, &raw mut *it));
    call!(zeEventPoolCreate(context, &desc, count, devices, &mut pool)).map(|()| pool)
}

pub fn pool_flags(pool: ze_event_pool_handle_t) -> Result<ze_event_pool_flags_t> {
    let mut flags = 0;
    ask!(zeEventPoolGetFlags(pool, &mut flags)).map(|()| flags)
}

pub fn destroy_pool(pool: ze_event_pool_handle_t) -> Result {
    call!(zeEventPoolDestroy(pool))
}

pub fn create_event(pool: ze_event_pool_handle_t, index: u32) -> Result<ze_event_handle_t> {
    let desc = ze_event_desc_t {
        stype: ZE_STRUCTURE_TYPE_EVENT_DESC,
        pNext: null(),
        index,
        signal: ZE_EVENT_SCOPE_FLAG_HOST,
        wait: ZE_EVENT_SCOPE_FLAG_HOST,
    };
    let mut event = ze_event_handle_t::NULL;
    call!(zeEventCreate(pool, &desc, &mut event)).map(|()| event)
}

pub fn destroy_event(event: ze_event_handle_t) -> Result {
    call!(zeEventDestroy(event))
}

pub fn reset_event(event: ze_event_handle_t) -> Result {
    call!(zeEventHostReset(event))
}

pub fn signal_event(event: ze_event_handle_t) -> Result {
    call!(zeEventHostSignal(event))
}

pub fn query_status(event: ze_event_handle_t) -> Result {
    ask!(zeEventQueryStatus(event))
}

/// Says whether the event was signalled within `timeout` nanoseconds.
pub fn wait_for_event(event: ze_event_handle_t, timeout: u64) -> Result<bool> {
    if_ready(ask!(zeEventHostSynchronize(event, timeout))).map(|ready| ready.is_some())
}

/// Gives an event's timestamps, or `None` while it is not signalled. Intel's driver spins for up to
/// 5 s instead if the event is counter-based.
pub fn timestamps(event: ze_event_handle_t) -> Result<Option<ze_kernel_timestamp_result_t>> {
    let mut result = ze_kernel_timestamp_result_t::default();
    if_ready(ask!(zeEventQueryKernelTimestamp(event, &mut result)).map(|()| result))
}

/// Gives each tile's part of what [`timestamps`] has just found.
pub fn timestamps_of_tiles(
    event: ze_event_handle_t,
    device: ze_device_handle_t,
) -> Result<Vec<ze_kernel_timestamp_result_t>> {
    let mut count = 0;
    ask!(zeEventQueryTimestampsExp(
        event,
        device,
        &mut count,
        null_mut()
    ))?;
    let mut parts = vec![Default::default(); count as usize];
    ask!(zeEventQueryTimestampsExp(
        event,
        device,
        &mut count,
        parts.as_mut_ptr()
    ))
    .map(|()| parts)
}

fn if_ready<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Failure(_, ZE_RESULT_NOT_READY)) => Ok(None),
        result => result.map(Some),
    }
}

pub fn create_list(
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    ordinal: u32,
) -> Result<ze_command_list_handle_t> {
    let desc = ze_command_list_desc_t {
        stype: ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC,
        commandQueueGroupOrdinal: ordinal,
        ..Default::default()
    };
    let mut list = ze_command_list_handle_t::NULL;
    call!(zeCommandListCreate(context, device, &desc, &mut list)).map(|()| list)
}

pub fn close_list(list: ze_command_list_handle_t) -> Result {
    call!(zeCommandListClose(list))
}

pub fn destroy_list(list: ze_command_list_handle_t) -> Result {
    call!(zeCommandListDestroy(list))
}

pub fn wait_for_list(list: ze_command_list_handle_t) -> Result {
    ask!(zeCommandListHostSynchronize(list, u64::MAX))
}

pub fn append_barrier(
    list: ze_command_list_handle_t,
    signal: ze_event_handle_t,
    waits: &[ze_event_handle_t],
) -> Result {
    call!(zeCommandListAppendBarrier(
        list,
        signal,
        waits.len() as u32,
        array(waits)
    ))
}

pub fn append_signal(list: ze_command_list_handle_t, event: ze_event_handle_t) -> Result {
    call!(zeCommandListAppendSignalEvent(list, event))
}

pub fn append_wait(list: ze_command_list_handle_t, events: &[ze_event_handle_t]) -> Result {
    match events.len() as u32 {
        0 => Ok(()),
        count => call!(zeCommandListAppendWaitOnEvents(list, count, array(events))),
    }
}

pub fn append_reset(list: ze_command_list_handle_t, event: ze_event_handle_t) -> Result {
    call!(zeCommandListAppendEventReset(list, event))
}

/// # Safety
/// Both ranges stay valid for as long as the command may run.
pub unsafe fn append_copy(
    list: ze_command_list_handle_t,
    to: usize,
    from: usize,
    bytes: usize,
) -> Result {
    let none = ze_event_handle_t::NULL;
    call!(zeCommandListAppendMemoryCopy(
        list,
        to as _,
        from as _,
        bytes,
        none,
        0,
        null_mut()
    ))
}

/// # Safety
/// `to` has room for the timestamps of `events`, for as long as the command may run.
pub unsafe fn append_query(
    list: ze_command_list_handle_t,
    events: &[ze_event_handle_t],
    to: usize,
) -> Result {
    let (count, none) = (events.len() as u32, ze_event_handle_t::NULL);
    call!(zeCommandListAppendQueryKernelTimestamps(
        list,
        count,
        array(events),
        to as _,
        null(),
        none,
        0,
        null_mut()
    ))
}

pub fn append_list(
    list: ze_command_list_handle_t,
    mut inner: ze_command_list_handle_t,
    waits: &[ze_event_handle_t],
) -> Result {
    let (count, none) = (waits.len() as u32, ze_event_handle_t::NULL);
    call!(zeCommandListImmediateAppendCommandListsExp(
        list,
        1,
        &mut inner,
        none,
        count,
        array(waits)
    ))
}

/// An array as the API takes it: null if empty, and not `const`, though it is only read.
fn array<T>(items: &[T]) -> *mut T {
    match items {
        [] => null_mut(),
        _ => items.as_ptr().cast_mut(),
    }
}
