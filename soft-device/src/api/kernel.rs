//! `zeKernel*`.

use super::publish;
use crate::error::{Result, require};
use crate::ffi::{Address, Chain, In, Out};
use crate::program::{Argument, Kernel, MAX_GROUP_SIZE, Module};
use level_zero_sys::*;
use std::ffi::c_char;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

pub fn create(
    module: Arc<Module>,
    desc: In<ze_kernel_desc_t>,
    out: Out<ze_kernel_handle_t>,
) -> Result {
    let name: In<c_char> = desc.field(|desc| desc.pKernelName)?;
    publish(Kernel::new(module.function(name.text()?)?), out)
}

pub fn set_argument(kernel: Arc<Kernel>, index: u32, size: usize, value: Address) -> Result {
    kernel
        .next
        .lock()
        .set_argument(index, Argument::read(value, size))
}

pub fn set_group_size(kernel: Arc<Kernel>, x: u32, y: u32, z: u32) -> Result {
    kernel.next.lock().set_group_size([x, y, z])
}

pub fn set_global_offset(kernel: Arc<Kernel>, x: u32, y: u32, z: u32) -> Result {
    kernel.next.lock().offset = [x, y, z];
    Ok(())
}

/// Suggests the largest sides that divide the global ones, the first dimension being served first.
pub fn suggest_group_size(
    _: Arc<Kernel>,
    x: u32,
    y: u32,
    z: u32,
    out_x: Out<u32>,
    out_y: Out<u32>,
    out_z: Out<u32>,
) -> Result {
    let mut room = 256;
    for (global, out) in [(x, out_x), (y, out_y), (z, out_z)] {
        require(
            global > 0,
            ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION,
            "a global size is 0",
        )?;
        let side = (1..=room)
            .rfind(|&side| global.is_multiple_of(side))
            .unwrap_or(1);
        room /= side;
        out.set(side)?;
    }
    Ok(())
}

/// Groups may run one after another, so only a single one can synchronise with all the others.
pub fn max_cooperative_groups(_: Arc<Kernel>, out: Out<u32>) -> Result {
    out.set(1)
}

pub fn set_indirect_access(
    kernel: Arc<Kernel>,
    flags: ze_kernel_indirect_access_flags_t,
) -> Result {
    kernel.indirect_access.store(flags, Relaxed);
    Ok(())
}

pub fn indirect_access(kernel: Arc<Kernel>, out: Out<ze_kernel_indirect_access_flags_t>) -> Result {
    out.set(kernel.indirect_access.load(Relaxed))
}

/// The cache configuration is a hint, which has no effect on a CPU.
pub fn set_cache_config(_: Arc<Kernel>, _: ze_cache_config_flags_t) -> Result {
    Ok(())
}

pub fn properties(kernel: Arc<Kernel>, out: Out<ze_kernel_properties_t>) -> Result {
    let function = kernel.function();
    let (signature, subgroup_size) = (&function.signature, function.subgroup_size());
    out.describe(ze_kernel_properties_t {
        numKernelArgs: signature.parameters.len() as u32,
        requiredGroupSizeX: signature.group_size[0],
        requiredGroupSizeY: signature.group_size[1],
        requiredGroupSizeZ: signature.group_size[2],
        requiredSubgroupSize: signature.subgroup_size,
        maxSubgroupSize: subgroup_size,
        maxNumSubgroups: MAX_GROUP_SIZE / subgroup_size,
        ..Default::default()
    })?;
    let chain = Chain::of(&out.input());
    chain.describe(
        ZE_STRUCTURE_TYPE_KERNEL_MAX_GROUP_SIZE_EXT_PROPERTIES,
        ze_kernel_max_group_size_properties_ext_t {
            maxGroupSize: MAX_GROUP_SIZE,
            ..Default::default()
        },
    )?;
    chain.describe(
        ZE_STRUCTURE_TYPE_KERNEL_PREFERRED_GROUP_SIZE_PROPERTIES,
        ze_kernel_preferred_group_size_properties_t {
            preferredMultiple: subgroup_size,
            ..Default::default()
        },
    )
}

pub fn name(kernel: Arc<Kernel>, size: Out<usize>, out: Out<c_char>) -> Result {
    out.text(size, kernel.function().name.as_bytes())
}

/// No attribute is reported. The program passes its buffer by reference.
pub fn source_attributes(_: Arc<Kernel>, size: Out<u32>, buffer: In<*mut c_char>) -> Result {
    if buffer.optional().is_some_and(|text| !text.is_null()) && size.input().get()? > 0 {
        buffer.field::<_, Out<c_char>>(|text| text)?.set(0)?;
    }
    size.set(1)
}
