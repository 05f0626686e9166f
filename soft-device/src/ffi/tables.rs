//! The tables of entry points that the loader asks for: all that the library exports.

use super::entry::entry;

use super::{In, Out, ThisDriver};
use crate::api::{
    self, append, context, device, driver, event, event_pool, graph, image, kernel, launch, list,
    memory, metric, module, mutable, queue, semaphore, sysman,
};
use crate::driver::{DRIVER, api_version};
use crate::engine::{Fence, Queue};
use crate::error::{Error, Result};
use crate::event::Event;
use crate::graph::Executable;
use crate::program::{BuildLog, Kernel, Module};
use crate::semaphore::Semaphore;
use level_zero_sys::*;
use std::ffi::{c_char, c_void};

/// Exports a getter for each table. A slot is `minor-API-version name body`, and is filled only if
/// both the loader and the driver have that version: an older loader's table is shorter.
macro_rules! tables {
    ($(
        $getter:ident($table:ty, $prefix:literal) { $($since:literal $slot:ident $body:expr,)* }
    )*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $getter(version: ze_api_version_t, table: *mut $table) -> ze_result_t {
            if table.is_null() {
                return ZE_RESULT_ERROR_INVALID_NULL_POINTER;
            }
            $(if shared_version(version) >= api_version($since) {
                let function = entry!(name!($prefix, $slot), $body);
                // SAFETY: the table of a loader of this version has the slot.
                unsafe { (*table).$slot = function };
            })*
            ZE_RESULT_SUCCESS
        }
    )*};
}

/// The name of the function in a slot: `zeEvent` and `pfnCreate` give `zeEventCreate`.
macro_rules! name {
    ($prefix:literal, $slot:ident) => {{
        const SLOT: &str = stringify!($slot).split_at("pfn".len()).1;
        const BYTES: [u8; $prefix.len() + SLOT.len()] = join($prefix, SLOT);
        match str::from_utf8(&BYTES) {
            Ok(name) => name,
            Err(_) => unreachable!(),
        }
    }};
}

const fn join<const N: usize>(first: &str, second: &str) -> [u8; N] {
    let mut bytes = [0; N];
    let (head, tail) = bytes.split_at_mut(first.len());
    head.copy_from_slice(first.as_bytes());
    tail.copy_from_slice(second.as_bytes());
    bytes
}

/// With bad settings the tables are filled all the same, and it is `zeInit` that fails.
fn shared_version(loader: ze_api_version_t) -> ze_api_version_t {
    let driver = std::panic::catch_unwind(|| DRIVER.as_ref()).ok().flatten();
    driver.map_or(loader, |driver| loader.min(driver.settings.api))
}

tables! {
    zeGetGlobalProcAddrTable(ze_global_dditable_t, "ze") {
        0 pfnInit driver::init,
        10 pfnInitDrivers driver::init_drivers,
    }
    zeGetDeviceProcAddrTable(ze_device_dditable_t, "zeDevice") {
        0 pfnGet device::get,
        0 pfnGetSubDevices device::sub_devices,
        0 pfnGetProperties device::properties,
        0 pfnGetComputeProperties device::compute_properties,
        0 pfnGetModuleProperties device::module_properties,
        0 pfnGetCommandQueueGroupProperties device::queue_groups,
        0 pfnGetMemoryProperties device::memory_properties,
        0 pfnGetMemoryAccessProperties device::memory_access_properties,
        0 pfnGetCacheProperties device::cache_properties,
        0 pfnGetImageProperties device::image_properties,
        0 pfnGetExternalMemoryProperties device::external_memory_properties,
        0 pfnGetP2PProperties device::peer_properties,
        0 pfnCanAccessPeer device::can_access_peer,
        0 pfnGetStatus device::status,
        1 pfnGetGlobalTimestamps device::global_timestamps,
        3 pfnPciGetPropertiesExt device::pci_properties,
        7 pfnGetRootDevice device::root,
        12 pfnImportExternalSemaphoreExt semaphore::import,
        12 pfnReleaseExternalSemaphoreExt api::destroy::<Semaphore>,
        14 pfnSynchronize device::synchronize,
    }
    zeGetContextProcAddrTable(ze_context_dditable_t, "zeContext") {
        0 pfnCreate context::create,
        0 pfnDestroy context::destroy,
        0 pfnGetStatus context::status,
        0 pfnSystemBarrier context::system_barrier,
        0 pfnMakeMemoryResident context::set_residency,
        0 pfnEvictMemory context::set_residency,
        1 pfnCreateEx context::create_for_devices,
    }
    zeGetCommandQueueProcAddrTable(ze_command_queue_dditable_t, "zeCommandQueue") {
        0 pfnCreate queue::create,
        0 pfnDestroy api::destroy_at_any_time::<Queue>,
        0 pfnExecuteCommandLists queue::execute,
        0 pfnSynchronize queue::synchronize,
        9 pfnGetOrdinal queue::ordinal,
        9 pfnGetIndex queue::index,
        17 pfnGetFlags queue::flags,
        17 pfnGetMode queue::mode,
        17 pfnGetPriority queue::priority,
    }
    zeGetCommandListProcAddrTable(ze_command_list_dditable_t, "zeCommandList") {
        0 pfnCreate list::create,
        0 pfnCreateImmediate list::create_immediate,
        0 pfnDestroy list::destroy,
        0 pfnClose list::close,
        0 pfnReset list::reset,
        0 pfnAppendWriteGlobalTimestamp append::write_timestamp,
        0 pfnAppendBarrier append::barrier,
        0 pfnAppendMemoryRangesBarrier append::ranges_barrier,
        0 pfnAppendMemoryCopy append::copy,
        0 pfnAppendMemoryFill append::fill,
        0 pfnAppendMemoryCopyRegion append::copy_region,
        0 pfnAppendMemoryCopyFromContext append::copy_from_context,
        0 pfnAppendImageCopy image::copy,
        0 pfnAppendImageCopyRegion image::copy_region,
        0 pfnAppendImageCopyToMemory image::copy_to_memory,
        0 pfnAppendImageCopyFromMemory image::copy_from_memory,
        0 pfnAppendMemoryPrefetch append::prefetch,
        0 pfnAppendMemAdvise append::advise,
        0 pfnAppendSignalEvent append::signal,
        0 pfnAppendWaitOnEvents append::wait,
        0 pfnAppendEventReset append::reset,
        0 pfnAppendQueryKernelTimestamps append::query_timestamps,
        0 pfnAppendLaunchKernel launch::direct,
        0 pfnAppendLaunchCooperativeKernel launch::direct,
        0 pfnAppendLaunchKernelIndirect launch::indirect,
        0 pfnAppendLaunchMultipleKernelsIndirect launch::multiple_indirect,
        3 pfnAppendImageCopyToMemoryExt image::copy_to_pitched,
        3 pfnAppendImageCopyFromMemoryExt image::copy_from_pitched,
        6 pfnHostSynchronize list::synchronize,
        9 pfnGetDeviceHandle list::device,
        9 pfnGetContextHandle list::context,
        9 pfnGetOrdinal list::ordinal,
        9 pfnImmediateGetIndex list::queue_index,
        9 pfnIsImmediate list::is_immediate,
        12 pfnAppendSignalExternalSemaphoreExt semaphore::signal,
        12 pfnAppendWaitExternalSemaphoreExt semaphore::wait,
        14 pfnAppendLaunchKernelWithParameters launch::with_parameters,
        14 pfnAppendLaunchKernelWithArguments launch::with_arguments,
        16 pfnAppendMemoryCopyWithParameters append::copy_with_parameters,
        16 pfnAppendMemoryFillWithParameters append::fill_with_parameters,
        16 pfnImmediateAppendCommandListsWithParameters list::append_lists_with_parameters,
        17 pfnGetFlags list::flags,
        17 pfnImmediateGetFlags list::queue_flags,
        17 pfnImmediateGetMode list::queue_mode,
        17 pfnImmediateGetPriority list::queue_priority,
        17 pfnBeginGraphCaptureExt graph::begin_capture,
        17 pfnBeginCaptureIntoGraphExt graph::begin_capture_into,
        17 pfnIsGraphCaptureEnabledExt graph::is_capturing,
        17 pfnEndGraphCaptureExt graph::end_capture,
        17 pfnGetGraphExt graph::being_captured,
        17 pfnAppendGraphExt graph::append,
        17 pfnAppendHostFunction append::host_function,
    }
    zeGetCommandListExpProcAddrTable(ze_command_list_exp_dditable_t, "zeCommandList") {
        9 pfnCreateCloneExp list::clone,
        9 pfnImmediateAppendCommandListsExp list::append_lists,
        9 pfnGetNextCommandIdExp mutable::next_id,
        9 pfnUpdateMutableCommandsExp mutable::update,
        9 pfnUpdateMutableCommandSignalEventExp mutable::update_signal,
        9 pfnUpdateMutableCommandWaitEventsExp mutable::update_waits,
        10 pfnGetNextCommandIdWithKernelsExp mutable::next_id_with_kernels,
        10 pfnUpdateMutableCommandKernelsExp mutable::update_kernels,
        17 pfnIsMutableExp mutable::is_mutable,
    }
    zeGetGraphProcAddrTable(ze_graph_dditable_t, "zeGraph") {
        17 pfnCreateExt graph::create,
        17 pfnGetPrimaryCommandListExt graph::primary_list,
        17 pfnSetDestructionCallbackExt graph::on_destroy,
        17 pfnInstantiateExt graph::instantiate,
        17 pfnIsEmptyExt graph::is_empty,
        17 pfnDestroyExt graph::destroy,
    }
    zeGetExecutableGraphProcAddrTable(ze_executable_graph_dditable_t, "zeExecutableGraph") {
        17 pfnGetSourceGraphExt graph::source,
        17 pfnDestroyExt api::destroy::<Executable>,
    }
    zeGetImageProcAddrTable(ze_image_dditable_t, "zeImage") {
        0 pfnCreate image::create,
        0 pfnDestroy image::destroy,
    }
    zeGetMemProcAddrTable(ze_mem_dditable_t, "zeMem") {
        0 pfnAllocShared memory::allocate_shared,
        0 pfnAllocDevice memory::allocate_device,
        0 pfnAllocHost memory::allocate_host,
        0 pfnFree memory::free,
        0 pfnGetAllocProperties memory::properties,
        0 pfnGetAddressRange memory::address_range,
        3 pfnFreeExt memory::free_with_policy,
    }
    zeGetFenceProcAddrTable(ze_fence_dditable_t, "zeFence") {
        0 pfnCreate queue::create_fence,
        0 pfnDestroy api::destroy::<Fence>,
        0 pfnHostSynchronize queue::synchronize_fence,
        0 pfnQueryStatus queue::fence_status,
        0 pfnReset queue::reset_fence,
    }
    zeGetEventPoolProcAddrTable(ze_event_pool_dditable_t, "zeEventPool") {
        0 pfnCreate event_pool::create,
        0 pfnDestroy event_pool::destroy,
        0 pfnGetIpcHandle event_pool::export,
        0 pfnOpenIpcHandle event_pool::import,
        0 pfnCloseIpcHandle event_pool::destroy,
        6 pfnPutIpcHandle event_pool::release_export,
        9 pfnGetContextHandle event_pool::context,
        9 pfnGetFlags event_pool::flags,
    }
    zeGetEventProcAddrTable(ze_event_dditable_t, "zeEvent") {
        0 pfnCreate event::create,
        0 pfnDestroy api::destroy_at_any_time::<Event>,
        0 pfnHostSignal event::host_signal,
        0 pfnHostSynchronize event::synchronize,
        0 pfnQueryStatus event::status,
        0 pfnHostReset event::host_reset,
        0 pfnQueryKernelTimestamp event::timestamp,
        6 pfnQueryKernelTimestampsExt event::mapped_timestamps,
        9 pfnGetEventPool event::pool,
        9 pfnGetSignalScope event::signal_scope,
        9 pfnGetWaitScope event::wait_scope,
        15 pfnCounterBasedCreate event::create_counter_based,
        17 pfnGetCounterBasedFlags event::counter_flags,
    }
    zeGetEventExpProcAddrTable(ze_event_exp_dditable_t, "zeEvent") {
        2 pfnQueryTimestampsExp event::tile_timestamps,
    }
    zeGetModuleProcAddrTable(ze_module_dditable_t, "zeModule") {
        0 pfnCreate module::create,
        0 pfnDestroy api::destroy::<Module>,
        0 pfnGetNativeBinary module::native_binary,
        0 pfnDynamicLink module::link,
        0 pfnGetGlobalPointer module::global,
        0 pfnGetKernelNames module::kernel_names,
        0 pfnGetProperties module::properties,
    }
    zeGetModuleBuildLogProcAddrTable(ze_module_build_log_dditable_t, "zeModuleBuildLog") {
        0 pfnDestroy api::destroy::<BuildLog>,
        0 pfnGetString module::log_text,
    }
    zeGetKernelProcAddrTable(ze_kernel_dditable_t, "zeKernel") {
        0 pfnCreate kernel::create,
        0 pfnDestroy api::destroy::<Kernel>,
        0 pfnSetCacheConfig kernel::set_cache_config,
        0 pfnSetGroupSize kernel::set_group_size,
        0 pfnSuggestGroupSize kernel::suggest_group_size,
        0 pfnSuggestMaxCooperativeGroupCount kernel::max_cooperative_groups,
        0 pfnSetArgumentValue kernel::set_argument,
        0 pfnSetIndirectAccess kernel::set_indirect_access,
        0 pfnGetIndirectAccess kernel::indirect_access,
        0 pfnGetProperties kernel::properties,
        0 pfnGetSourceAttributes kernel::source_attributes,
        0 pfnGetName kernel::name,
    }
    zeGetKernelExpProcAddrTable(ze_kernel_exp_dditable_t, "zeKernel") {
        1 pfnSetGlobalOffsetExp kernel::set_global_offset,
    }
    zeGetDriverProcAddrTable(ze_driver_dditable_t, "zeDriver") {
        0 pfnGet driver::get,
        0 pfnGetApiVersion driver::api_version,
        0 pfnGetProperties driver::properties,
        0 pfnGetIpcProperties driver::ipc_properties,
        0 pfnGetExtensionProperties driver::extensions,
        1 pfnGetExtensionFunctionAddress extension_address,
        6 pfnGetLastErrorDescription driver::last_error,
        14 pfnGetDefaultContext driver::default_context,
    }
    zetGetDeviceExpProcAddrTable(zet_device_exp_dditable_t, "zetDevice") {
        13 pfnEnableMetricsExp metric::enable,
    }
    zetGetContextProcAddrTable(zet_context_dditable_t, "zetContext") {
        0 pfnActivateMetricGroups metric::activate,
    }
    zetGetCommandListProcAddrTable(zet_command_list_dditable_t, "zetCommandList") {
        0 pfnAppendMetricQueryBegin metric::append_begin,
        0 pfnAppendMetricQueryEnd metric::append_end,
    }
    zetGetMetricGroupProcAddrTable(zet_metric_group_dditable_t, "zetMetricGroup") {
        0 pfnGet metric::groups,
        0 pfnGetProperties metric::group_properties,
        0 pfnCalculateMetricValues metric::calculate,
    }
    zetGetMetricGroupExpProcAddrTable(zet_metric_group_exp_dditable_t, "zetMetricGroup") {
        2 pfnCalculateMultipleMetricValuesExp metric::calculate_sets,
        5 pfnGetGlobalTimestampsExp metric::timestamps,
    }
    zetGetMetricProcAddrTable(zet_metric_dditable_t, "zetMetric") {
        0 pfnGet metric::metrics,
        0 pfnGetProperties metric::properties,
    }
    zetGetMetricStreamerProcAddrTable(zet_metric_streamer_dditable_t, "zetMetricStreamer") {
        0 pfnOpen metric::open_streamer,
        0 pfnClose metric::close_streamer,
        0 pfnReadData metric::read_streamer,
    }
    zetGetMetricQueryPoolProcAddrTable(zet_metric_query_pool_dditable_t, "zetMetricQueryPool") {
        0 pfnCreate metric::create_pool,
        0 pfnDestroy metric::destroy_pool,
    }
    zetGetMetricQueryProcAddrTable(zet_metric_query_dditable_t, "zetMetricQuery") {
        0 pfnCreate metric::create_query,
        0 pfnDestroy api::destroy::<crate::metrics::Query>,
        0 pfnReset metric::reset_query,
        0 pfnGetData metric::query_data,
    }
    zesGetGlobalProcAddrTable(zes_global_dditable_t, "zes") {
        0 pfnInit |_: u32| Ok(()),
    }
    zesGetDriverProcAddrTable(zes_driver_dditable_t, "zesDriver") {
        5 pfnGet driver::get,
    }
    zesGetDriverExpProcAddrTable(zes_driver_exp_dditable_t, "zesDriver") {
        9 pfnGetDeviceByUuidExp sysman::device_by_uuid,
    }
    zesGetDeviceProcAddrTable(zes_device_dditable_t, "zesDevice") {
        5 pfnEnumPowerDomains sysman::domains::<zes_pwr_handle_t>,
        5 pfnEnumFrequencyDomains sysman::domains::<zes_freq_handle_t>,
    }
    zesGetPowerProcAddrTable(zes_power_dditable_t, "zesPower") {
        0 pfnGetProperties sysman::power_properties,
        0 pfnGetEnergyCounter sysman::energy,
    }
    zesGetFrequencyProcAddrTable(zes_frequency_dditable_t, "zesFrequency") {
        0 pfnGetProperties sysman::frequency_properties,
        0 pfnGetState sysman::frequency,
    }
}

/// Exports getters that fill no slot. Loader 1.8 rejects a driver that lacks any getter.
macro_rules! empty_tables {
    ($($getter:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $getter(_: ze_api_version_t, _: *mut c_void) -> ze_result_t {
            ZE_RESULT_SUCCESS
        }
    )*};
}

empty_tables! {
    zeGetDeviceExpProcAddrTable zeGetFabricEdgeExpProcAddrTable zeGetFabricVertexExpProcAddrTable
    zeGetImageExpProcAddrTable zeGetPhysicalMemProcAddrTable zeGetSamplerProcAddrTable
    zeGetVirtualMemProcAddrTable zerGetGlobalProcAddrTable
    zesGetDiagnosticsProcAddrTable zesGetEngineProcAddrTable
    zesGetFabricPortProcAddrTable zesGetFanProcAddrTable zesGetFirmwareProcAddrTable
    zesGetLedProcAddrTable zesGetMemoryProcAddrTable
    zesGetPerformanceFactorProcAddrTable zesGetPsuProcAddrTable
    zesGetRasProcAddrTable zesGetSchedulerProcAddrTable zesGetStandbyProcAddrTable
    zesGetTemperatureProcAddrTable zetGetDebugProcAddrTable zetGetDeviceProcAddrTable
    zetGetKernelProcAddrTable zetGetModuleProcAddrTable zetGetTracerExpProcAddrTable
}

/// The body of `zeDriverGetExtensionFunctionAddress`.
fn extension_address(_: ThisDriver, name: In<c_char>, function: Out<*mut c_void>) -> Result {
    let found = extension_function(name.text()?.to_bytes());
    function.set(found.ok_or(Error::answer(ZE_RESULT_ERROR_INVALID_ARGUMENT))?)
}

/// Finds an extension function. The tracing layer never sees calls of these.
fn extension_function(name: &[u8]) -> Option<*mut c_void> {
    type CreateOnCounter = unsafe extern "C" fn(
        ze_context_handle_t,
        ze_device_handle_t,
        *mut u64,
        *mut u64,
        u64,
        *const ze_event_desc_t,
        *mut ze_event_handle_t,
    ) -> ze_result_t;
    type VersionString =
        unsafe extern "C" fn(ze_driver_handle_t, *mut u8, *mut usize) -> ze_result_t;

    macro_rules! functions {
        ($($name:literal $pointer:ty, $body:expr;)*) => {$(
            if name == $name.as_bytes() {
                let function: $pointer = entry!($name, $body);
                return function.map(|function| function as *mut c_void);
            }
        )*};
    }
    functions! {
        "zeIntelGetDriverVersionString" Option<VersionString>, driver::version_string;
        "zexCounterBasedEventCreate" Option<CreateOnCounter>, event::create_on_counter;
        "zexCounterBasedEventCreate2" ze_pfnEventCounterBasedCreate_t, event::create_counter_based;
    }
    None
}
