//! `zeMem*`.

use crate::context::Context;
use crate::driver::device_handle;
use crate::engine::QUEUES;
use crate::error::{Error, Result, require};
use crate::ffi::{Address, In, Out};
use crate::memory::MEMORY;
use crate::notice;
use crate::topology::Device;
use level_zero_sys::*;
use std::ffi::c_void;
use std::sync::Arc;

type DeviceDesc = In<ze_device_mem_alloc_desc_t>;
type HostDesc = In<ze_host_mem_alloc_desc_t>;

pub fn allocate_host(
    _: Arc<Context>,
    _: HostDesc,
    size: usize,
    alignment: usize,
    out: Out<*mut c_void>,
) -> Result {
    allocate(ZE_MEMORY_TYPE_HOST, None, size, alignment, out)
}

pub fn allocate_device(
    _: Arc<Context>,
    _: DeviceDesc,
    size: usize,
    alignment: usize,
    device: &'static Device,
    out: Out<*mut c_void>,
) -> Result {
    allocate(ZE_MEMORY_TYPE_DEVICE, Some(device), size, alignment, out)
}

pub fn allocate_shared(
    _: Arc<Context>,
    _: DeviceDesc,
    _: HostDesc,
    size: usize,
    alignment: usize,
    device: Option<&'static Device>,
    out: Out<*mut c_void>,
) -> Result {
    allocate(ZE_MEMORY_TYPE_SHARED, device, size, alignment, out)
}

fn allocate(
    kind: ze_memory_type_t,
    device: Option<&'static Device>,
    size: usize,
    alignment: usize,
    out: Out<*mut c_void>,
) -> Result {
    out.set(std::ptr::null_mut())?;
    require(size > 0, ZE_RESULT_ERROR_UNSUPPORTED_SIZE, "the size is 0")?;
    if alignment != 0 && !alignment.is_power_of_two() {
        notice::tolerated("the alignment is not a power of two");
    }
    let alignment = alignment.checked_next_power_of_two().ok_or(Error::refusal(
        ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT,
        "the alignment is too large",
    ))?;
    out.set(MEMORY.allocate(kind, device, size, alignment)?.pointer())
}

pub fn free(_: Arc<Context>, base: Address) -> Result {
    MEMORY.free(base, QUEUES.in_flight(|_| true))
}

/// Every free is deferred until it is safe, which serves each policy.
pub fn free_with_policy(
    context: Arc<Context>,
    _: In<ze_memory_free_ext_desc_t>,
    base: Address,
) -> Result {
    free(context, base)
}

pub fn properties(
    _: Arc<Context>,
    address: Address,
    out: Out<ze_memory_allocation_properties_t>,
    device: Out<ze_device_handle_t>,
) -> Result {
    let allocation = MEMORY.find(address);
    out.describe(allocation.map_or_else(Default::default, |allocation| {
        ze_memory_allocation_properties_t {
            type_: allocation.kind,
            id: allocation.id,
            pageSize: 4096,
            ..Default::default()
        }
    }))?;
    let owner = allocation.and_then(|allocation| allocation.device);
    device.set_optional(owner.map_or(ze_device_handle_t::NULL, |owner| device_handle(owner.index)))
}

pub fn address_range(
    _: Arc<Context>,
    address: Address,
    base: Out<*mut c_void>,
    size: Out<usize>,
) -> Result {
    let allocation = MEMORY
        .find(address)
        .ok_or(Error::answer(ZE_RESULT_ERROR_UNKNOWN))?;
    base.set_optional(allocation.base.pointer())?;
    size.set_optional(allocation.size)
}
