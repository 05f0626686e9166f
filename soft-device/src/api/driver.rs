//! `zeInit` and `zeDriver*`.

use crate::driver::driver;
use crate::error::{Result, require};
use crate::ffi::{Chain, In, Out, ThisDriver, c_text};
use crate::handles::{self, Handle};
use crate::metrics::METRICS;
use level_zero_sys::*;

use std::ffi::{CStr, c_char};

/// Each extension with the minor API version that it needs, and its own minor version.
const EXTENSIONS: &[(&CStr, u32, u32)] = &[
    (ZE_COMMAND_LIST_CLONE_EXP_NAME, 0, 0),
    (ZE_DEVICE_IP_VERSION_EXT_NAME, 0, 0),
    (ZE_EVENT_POOL_COUNTER_BASED_EXP_NAME, 0, 0),
    (ZE_EVENT_QUERY_KERNEL_TIMESTAMPS_EXT_NAME, 0, 0),
    (ZE_EVENT_QUERY_TIMESTAMPS_EXP_NAME, 0, 0),
    (ZE_GLOBAL_OFFSET_EXP_NAME, 0, 0),
    (ZE_IMAGE_COPY_EXT_NAME, 0, 0),
    (ZE_IMMEDIATE_COMMAND_LIST_APPEND_EXP_NAME, 0, 0),
    (c"ZE_intel_get_driver_version_string", 0, 0),
    (ZE_KERNEL_MAX_GROUP_SIZE_PROPERTIES_EXT_NAME, 0, 0),
    (ZE_MEMORY_FREE_POLICIES_EXT_NAME, 0, 0),
    (ZE_MODULE_PROGRAM_EXP_NAME, 0, 0),
    (ZE_MUTABLE_COMMAND_LIST_EXP_NAME, 0, 1),
    (ZE_PCI_PROPERTIES_EXT_NAME, 0, 0),
    (ZE_RECORD_REPLAY_GRAPH_EXT_NAME, 17, 0),
    (ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME, 0, 0),
];

pub fn last_error(_: ThisDriver, description: Out<*const c_char>) -> Result {
    description.set(crate::error::last_error())
}

pub fn init(flags: ze_init_flags_t) -> Result {
    let wanted = flags == 0 || flags & ZE_INIT_FLAG_GPU_ONLY != 0;
    require(
        wanted,
        ZE_RESULT_ERROR_UNINITIALIZED,
        "the software device poses as a GPU",
    )?;
    METRICS.check_at_init()?;
    let any = driver().topology.listed > 0;
    require(
        any,
        ZE_RESULT_ERROR_UNINITIALIZED,
        "ZE_AFFINITY_MASK leaves no device",
    )
}

pub fn init_drivers(
    count: Out<u32>,
    drivers: Out<ze_driver_handle_t>,
    desc: In<ze_init_driver_type_desc_t>,
) -> Result {
    if desc.get()?.flags & ZE_INIT_DRIVER_TYPE_FLAG_GPU == 0 {
        return count.set(0);
    }
    init(0)?;
    get(count, drivers)
}

pub fn get(count: Out<u32>, drivers: Out<ze_driver_handle_t>) -> Result {
    drivers.list(count, &[Handle::from_number(handles::DRIVER)])
}

pub fn api_version(_: ThisDriver, version: Out<ze_api_version_t>) -> Result {
    let settings = &driver().settings;
    version.set(settings.release.reported_api(settings.api))
}

pub fn properties(_: ThisDriver, properties: Out<ze_driver_properties_t>) -> Result {
    properties.describe(ze_driver_properties_t {
        uuid: ze_driver_uuid_t {
            id: *b"zescore software",
        },
        driverVersion: driver().settings.release.driver_version(),
        ..Default::default()
    })?;
    Chain::of(&properties.input()).describe(
        ZE_STRUCTURE_TYPE_DRIVER_MEMORY_FREE_EXT_PROPERTIES,
        ze_driver_memory_free_ext_properties_t {
            freePolicies: ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE,
            ..Default::default()
        },
    )
}

/// Serves `zeIntelGetDriverVersionString`, whose text has no null character behind it.
pub fn version_string(_: ThisDriver, text: Out<u8>, size: Out<usize>) -> Result {
    text.bytes(size, driver().settings.release.version_string().as_bytes())
}

pub fn ipc_properties(_: ThisDriver, properties: Out<ze_driver_ipc_properties_t>) -> Result {
    properties.describe(ze_driver_ipc_properties_t {
        flags: ZE_IPC_PROPERTY_FLAG_EVENT_POOL,
        ..Default::default()
    })
}

pub fn extensions(
    _: ThisDriver,
    count: Out<u32>,
    out: Out<ze_driver_extension_properties_t>,
) -> Result {
    let extensions: Vec<_> = EXTENSIONS
        .iter()
        .filter(|&&(_, api, _)| driver().has_api(api))
        .map(|&(name, _, minor)| ze_driver_extension_properties_t {
            name: c_text(name.to_bytes()),
            version: crate::driver::api_version(minor),
        })
        .collect();
    out.list(count, &extensions)
}

pub fn default_context(_: ThisDriver) -> ze_context_handle_t {
    driver().default_context
}
