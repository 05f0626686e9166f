//! A module: the built-in kernels.

use super::builtin::{self, Builtin};
use super::kernel::{Code, Function};
use crate::error::{Error, Result};
use crate::handles::Object;
use level_zero_sys::*;
use std::ffi::CStr;

pub enum Module {
    Builtin,
}

impl Object for Module {
    type Handle = ze_module_handle_t;
}

pub struct BuildLog(pub String);

impl Object for BuildLog {
    type Handle = ze_module_build_log_handle_t;
}

impl Module {
    pub fn native(bytes: &[u8]) -> Result<Self> {
        match bytes.strip_suffix(b"\0").unwrap_or(bytes) {
            builtin::MODULE => Ok(Self::Builtin),
            _ => Err(Error::refusal(
                ZE_RESULT_ERROR_INVALID_NATIVE_BINARY,
                "the native binary is not one of the software device",
            )),
        }
    }

    pub fn binary(&self) -> Vec<u8> {
        builtin::MODULE.to_vec()
    }

    pub fn kernel_names(&self) -> Vec<&CStr> {
        builtin::NAMES.to_vec()
    }

    pub fn function(&self, name: &CStr) -> Result<Function> {
        let name = name.to_string_lossy().into_owned();
        Ok(Function {
            code: Code::Builtin(Builtin::named(&name)),
            name,
        })
    }
}
