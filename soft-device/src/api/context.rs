//! `zeContext*`.

use super::publish;
use crate::context::Context;
use crate::driver::driver;
use crate::error::Result;
use crate::ffi::{Address, Destroyed, In, Out, ThisDriver};
use crate::memory::MEMORY;
use crate::topology::Device;
use level_zero_sys::*;
use std::sync::Arc;

pub fn create(_: ThisDriver, desc: In<ze_context_desc_t>, out: Out<ze_context_handle_t>) -> Result {
    desc.get()?;
    publish(Context::default(), out)
}

pub fn create_for_devices(
    this: ThisDriver,
    desc: In<ze_context_desc_t>,
    count: u32,
    devices: In<ze_device_handle_t>,
    out: Out<ze_context_handle_t>,
) -> Result {
    devices.each::<&Device>(count)?;
    create(this, desc, out)
}

pub fn destroy(context: Destroyed<Context>) -> Result {
    context.0.liveness.end();
    Ok(())
}

pub fn status(_: Arc<Context>) -> Result {
    driver().faults.device_status()
}

/// Does nothing, because the CPU's memory is coherent already.
pub fn system_barrier(_: Arc<Context>, _: &Device) -> Result {
    Ok(())
}

/// Only checks the range, because all memory is always resident.
pub fn set_residency(_: Arc<Context>, _: &Device, start: Address, size: usize) -> Result {
    MEMORY.check_range(start, size)
}
