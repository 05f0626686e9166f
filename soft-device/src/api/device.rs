//! `zeDevice*`.

use crate::driver::{device_handle, driver};
use crate::engine::QUEUES;
use crate::error::Result;
use crate::ffi::{Chain, Out, ThisDriver, c_text};
use crate::list::COPY_ENGINE_PATTERN;
use crate::program::MAX_GROUP_SIZE;
use crate::topology::{Device, Engine};
use crate::{image, recorded};
use level_zero_sys::*;
use std::time::Duration;

const NAME: &[u8] = b"zescore software device";
/// SYCL uses only Intel's devices, and picks its code paths by these numbers: a Max 1550's.
const VENDOR_ID: u32 = 0x8086;
const DEVICE_ID: u32 = 0x0bd5;
const IP_VERSION: u32 = 0x030f_0007;
const TILE_MEMORY: u64 = 64 << 30;

pub fn get(_: ThisDriver, count: Out<u32>, devices: Out<ze_device_handle_t>) -> Result {
    devices.list(
        count,
        &(0..driver().topology.listed)
            .map(device_handle)
            .collect::<Vec<_>>(),
    )
}

pub fn sub_devices(device: &Device, count: Out<u32>, devices: Out<ze_device_handle_t>) -> Result {
    devices.list(
        count,
        &device
            .children
            .iter()
            .copied()
            .map(device_handle)
            .collect::<Vec<_>>(),
    )
}

pub fn root(device: &Device, root: Out<ze_device_handle_t>) -> Result {
    root.set(
        device
            .parent
            .map_or(ze_device_handle_t::NULL, device_handle),
    )
}

pub fn properties(device: &Device, out: Out<ze_device_properties_t>) -> Result {
    let clock = &driver().clock(device).settings;
    let timer_resolution = match out.input().get()?.stype {
        ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2 => clock.frequency,
        _ => 1_000_000_000 / clock.frequency,
    };
    out.describe(ze_device_properties_t {
        type_: ZE_DEVICE_TYPE_GPU,
        vendorId: VENDOR_ID,
        deviceId: DEVICE_ID,
        flags: if device.subdevice {
            ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE
        } else {
            0
        },
        subdeviceId: device
            .tile
            .filter(|_| device.subdevice)
            .map_or(0, u32::from),
        coreClockRate: 1600,
        maxMemAllocSize: TILE_MEMORY,
        maxHardwareContexts: 65536,
        numThreadsPerEU: 8,
        physicalEUSimdWidth: 16,
        numEUsPerSubslice: 8,
        numSubslicesPerSlice: 1,
        numSlices: device.tiles() as u32,
        timerResolution: timer_resolution,
        timestampValidBits: clock.global_bits,
        kernelTimestampValidBits: clock.kernel_bits,
        uuid: ze_device_uuid_t { id: device.uuid() },
        name: c_text(NAME),
        ..Default::default()
    })?;
    describe_extensions(Chain::of(&out.input()))
}

fn describe_extensions(chain: Chain) -> Result {
    chain.describe(
        ZE_STRUCTURE_TYPE_MUTABLE_COMMAND_LIST_EXP_PROPERTIES,
        ze_mutable_command_list_exp_properties_t {
            mutableCommandFlags: recorded::ALL_UPDATES,
            ..Default::default()
        },
    )?;
    if driver().has_api(17) {
        chain.describe(
            ZE_STRUCTURE_TYPE_RECORD_REPLAY_GRAPH_EXT_PROPERTIES,
            ze_record_replay_graph_ext_properties_t {
                graphFlags: ZE_RECORD_REPLAY_GRAPH_EXT_FLAG_IMMUTABLE_GRAPH,
                ..Default::default()
            },
        )?;
    }
    chain.describe(
        ZE_STRUCTURE_TYPE_DEVICE_IP_VERSION_EXT,
        ze_device_ip_version_ext_t {
            ipVersion: IP_VERSION,
            ..Default::default()
        },
    )?;
    chain.describe(
        ZE_STRUCTURE_TYPE_EVENT_QUERY_KERNEL_TIMESTAMPS_EXT_PROPERTIES,
        ze_event_query_kernel_timestamps_ext_properties_t {
            flags: ZE_EVENT_QUERY_KERNEL_TIMESTAMPS_EXT_FLAG_KERNEL
                | ZE_EVENT_QUERY_KERNEL_TIMESTAMPS_EXT_FLAG_SYNCHRONIZED,
            ..Default::default()
        },
    )
}

pub fn compute_properties(_: &Device, out: Out<ze_device_compute_properties_t>) -> Result {
    out.describe(ze_device_compute_properties_t {
        maxTotalGroupSize: MAX_GROUP_SIZE,
        maxGroupSizeX: MAX_GROUP_SIZE,
        maxGroupSizeY: MAX_GROUP_SIZE,
        maxGroupSizeZ: MAX_GROUP_SIZE,
        maxGroupCountX: u32::MAX,
        maxGroupCountY: u32::MAX,
        maxGroupCountZ: u32::MAX,
        maxSharedLocalMemory: 128 << 10,
        numSubGroupSizes: 3,
        subGroupSizes: [8, 16, 32, 0, 0, 0, 0, 0],
        ..Default::default()
    })
}

pub fn module_properties(_: &Device, out: Out<ze_device_module_properties_t>) -> Result {
    let ieee = ZE_DEVICE_FP_FLAG_DENORM
        | ZE_DEVICE_FP_FLAG_INF_NAN
        | ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST
        | ZE_DEVICE_FP_FLAG_FMA;
    out.describe(ze_device_module_properties_t {
        spirvVersionSupported: 0x1_0004,
        flags: ZE_DEVICE_MODULE_FLAG_FP16
            | ZE_DEVICE_MODULE_FLAG_FP64
            | ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS,
        fp16flags: ieee,
        fp32flags: ieee,
        fp64flags: ieee,
        maxArgumentsSize: 2048,
        printfBufferSize: 1 << 20,
        ..Default::default()
    })
}

pub fn queue_groups(
    _: &Device,
    count: Out<u32>,
    out: Out<ze_command_queue_group_properties_t>,
) -> Result {
    let group = |ordinal: u32, flags, pattern| ze_command_queue_group_properties_t {
        flags: flags | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY,
        maxMemoryFillPatternSize: pattern,
        numQueues: Engine::GROUPS[ordinal as usize],
        ..Default::default()
    };
    let compute = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE
        | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COOPERATIVE_KERNELS;
    out.describe_list(
        count,
        &[
            group(Engine::COMPUTE, compute, usize::MAX),
            group(Engine::COPY, 0, COPY_ENGINE_PATTERN),
        ],
    )
}

pub fn memory_properties(
    device: &Device,
    count: Out<u32>,
    out: Out<ze_device_memory_properties_t>,
) -> Result {
    let memory = ze_device_memory_properties_t {
        maxClockRate: 1600,
        maxBusWidth: 64,
        totalSize: TILE_MEMORY * device.tiles() as u64,
        name: c_text(b"software device memory"),
        ..Default::default()
    };
    out.describe_list(count, &[memory])
}

pub fn memory_access_properties(
    _: &Device,
    out: Out<ze_device_memory_access_properties_t>,
) -> Result {
    let access = ZE_MEMORY_ACCESS_CAP_FLAG_RW | ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC;
    out.describe(ze_device_memory_access_properties_t {
        hostAllocCapabilities: access,
        deviceAllocCapabilities: access,
        sharedSingleDeviceAllocCapabilities: access,
        sharedCrossDeviceAllocCapabilities: access,
        ..Default::default()
    })
}

pub fn cache_properties(
    _: &Device,
    count: Out<u32>,
    out: Out<ze_device_cache_properties_t>,
) -> Result {
    out.describe_list(
        count,
        &[ze_device_cache_properties_t {
            cacheSize: 1 << 20,
            ..Default::default()
        }],
    )
}

pub fn image_properties(_: &Device, out: Out<ze_device_image_properties_t>) -> Result {
    out.describe(ze_device_image_properties_t {
        maxImageDims1D: image::MAX_SIDE,
        maxImageDims2D: image::MAX_SIDE,
        maxImageDims3D: image::MAX_SIDE,
        ..Default::default()
    })
}

pub fn external_memory_properties(
    _: &Device,
    out: Out<ze_device_external_memory_properties_t>,
) -> Result {
    out.describe(Default::default())
}

pub fn peer_properties(_: &Device, _: &Device, out: Out<ze_device_p2p_properties_t>) -> Result {
    let flags = ZE_DEVICE_P2P_PROPERTY_FLAG_ACCESS | ZE_DEVICE_P2P_PROPERTY_FLAG_ATOMICS;
    out.describe(ze_device_p2p_properties_t {
        flags,
        ..Default::default()
    })
}

pub fn can_access_peer(_: &Device, _: &Device, can: Out<ze_bool_t>) -> Result {
    can.set(1)
}

pub fn pci_properties(device: &Device, out: Out<ze_pci_ext_properties_t>) -> Result {
    out.describe(ze_pci_ext_properties_t {
        address: ze_pci_address_ext_t {
            bus: 0x10 + u32::from(device.card),
            ..Default::default()
        },
        maxSpeed: ze_pci_speed_ext_t {
            genVersion: -1,
            width: -1,
            maxBandwidth: -1,
        },
        ..Default::default()
    })
}

pub fn status(_: &Device) -> Result {
    driver().faults.device_status()
}

pub fn global_timestamps(device: &Device, host: Out<u64>, ticks: Out<u64>) -> Result {
    status(device)?;
    let pair = driver().clock(device).query();
    host.set(pair.0)?;
    ticks.set(pair.1)
}

pub fn synchronize(device: &Device) -> Result {
    for work in QUEUES.in_flight(|queue| queue.device == device) {
        work.wait(Duration::MAX)?;
    }
    status(device)
}
