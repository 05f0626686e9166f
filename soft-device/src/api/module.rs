//! `zeModule*`.

use super::publish;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::ffi::{Address, Chain, In, Out};
use crate::program::{BuildLog, Module, Spirv};
use crate::topology::Device;
use level_zero_sys::*;
use std::ffi::{c_char, c_void};
use std::sync::Arc;

pub fn create(
    _: Arc<Context>,
    _: &Device,
    desc: In<ze_module_desc_t>,
    out: Out<ze_module_handle_t>,
    log: Out<ze_module_build_log_handle_t>,
) -> Result {
    publish(logged(build(&desc), log)?, out)
}

/// Build flags are those of a GPU's compiler, and are ignored.
fn build(desc: &In<ze_module_desc_t>) -> Result<Module> {
    let ze_module_desc_t {
        format,
        inputSize: size,
        ..
    } = desc.get()?;
    let input: In<u8> = desc.field(|desc| desc.pInputModule)?;
    match (
        format,
        Chain::of(desc).find(ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC),
    ) {
        (ZE_MODULE_FORMAT_NATIVE, None) => Module::native(input.slice(size)?),
        (ZE_MODULE_FORMAT_IL_SPIRV, None) => Module::compile(&[specialized(
            input.slice(size)?,
            &desc.field(|desc| desc.pConstants)?,
        )?]),
        (ZE_MODULE_FORMAT_IL_SPIRV, Some(program)) => Module::compile(&parts(&program)?),
        _ => Err(Error::refusal(
            ZE_RESULT_ERROR_INVALID_ENUMERATION,
            "the module's format is not supported",
        )),
    }
}

fn parts(program: &In<ze_module_program_exp_desc_t>) -> Result<Vec<Spirv>> {
    let count = program.get()?.count;
    let sizes: Vec<usize> = program
        .field::<_, In<_>>(|program| program.inputSizes)?
        .each(count)?;
    let inputs: Vec<In<u8>> = program
        .field::<_, In<_>>(|program| program.pInputModules)?
        .each(count)?;
    let constants: In<_> = program.field(|program| program.pConstants)?;
    let constants: Vec<In<_>> = if constants.is_null() {
        Vec::new()
    } else {
        constants.each(count)?
    };
    let part = |index: usize| {
        let spirv = inputs[index].slice(sizes[index])?;
        constants.get(index).map_or_else(
            || Spirv::parse(spirv),
            |constants| specialized(spirv, constants),
        )
    };
    (0..inputs.len()).map(part).collect()
}

fn specialized(spirv: &[u8], constants: &In<ze_module_constants_t>) -> Result<Spirv> {
    let mut spirv = Spirv::parse(spirv)?;
    if let Some(ze_module_constants_t {
        numConstants: count,
        ..
    }) = constants.optional()
    {
        let ids: Vec<u32> = constants
            .field::<_, In<_>>(|constants| constants.pConstantIds)?
            .each(count)?;
        let values: Vec<Address> = constants
            .field::<_, In<_>>(|constants| constants.pConstantValues)?
            .each(count)?;
        spirv.specialize(|id, size| {
            Some(values[ids.iter().position(|&given| given == id)?].to_vec(size))
        });
    }
    Ok(spirv)
}

/// Gives the program a build log with the reason for a failure, if it asked for one.
fn logged<T>(outcome: Result<T>, log: Out<ze_module_build_log_handle_t>) -> Result<T> {
    if !log.is_null() {
        let reason = outcome.as_ref().err().map(|error| error.reason.to_string());
        publish(BuildLog(reason.unwrap_or_default()), log)?;
    }
    outcome
}

pub fn log_text(log: Arc<BuildLog>, size: Out<usize>, out: Out<c_char>) -> Result {
    out.text(size, log.0.as_bytes())
}

pub fn native_binary(module: Arc<Module>, size: Out<usize>, out: Out<u8>) -> Result {
    out.bytes(size, &module.binary())
}

pub fn kernel_names(module: Arc<Module>, count: Out<u32>, out: Out<*const c_char>) -> Result {
    out.list(
        count,
        &module
            .kernel_names()
            .iter()
            .map(|name| name.as_ptr())
            .collect::<Vec<_>>(),
    )
}

pub fn properties(_: Arc<Module>, out: Out<ze_module_properties_t>) -> Result {
    out.describe(Default::default())
}

pub fn global(
    module: Arc<Module>,
    name: In<c_char>,
    size: Out<usize>,
    pointer: Out<*mut c_void>,
) -> Result {
    let (address, bytes) = module.global(name.text()?)?;
    size.set_optional(bytes)?;
    pointer.set_optional(address.pointer())
}

/// A module that was built imports nothing, so there is nothing left to link.
pub fn link(
    count: u32,
    modules: In<ze_module_handle_t>,
    log: Out<ze_module_build_log_handle_t>,
) -> Result {
    logged(modules.each::<Arc<Module>>(count).map(drop), log)
}
