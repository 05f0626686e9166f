//! `zeModule*`.

use super::publish;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::ffi::{In, Out};
use crate::program::{BuildLog, Module};
use crate::topology::Device;
use level_zero_sys::*;
use std::ffi::c_char;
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

fn build(desc: &In<ze_module_desc_t>) -> Result<Module> {
    let ze_module_desc_t {
        format,
        inputSize: size,
        ..
    } = desc.get()?;
    let input: In<u8> = desc.field(|desc| desc.pInputModule)?;
    match format {
        ZE_MODULE_FORMAT_NATIVE => Module::native(input.slice(size)?),
        _ => Err(Error::refusal(
            ZE_RESULT_ERROR_INVALID_ENUMERATION,
            "the module's format is not known",
        )),
    }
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
