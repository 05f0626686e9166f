//! A module: the built-in kernels, or SPIR-V that OpenCL has compiled.

use super::builtin::{self, Builtin};
use super::function::{Code, Function};
use super::spirv::{Signature, Spirv};
use crate::error::{Error, Result};
use crate::ffi::{Address, opencl};
use crate::handles::Object;
use level_zero_sys::*;
use std::ffi::CStr;

/// The native binary of a compiled module is this, and then each specialized SPIR-V module behind
/// its size as eight bytes.
const NATIVE_HEADER: &[u8] = b"zescore software device SPIR-V\0\0";

pub enum Module {
    Builtin,
    Compiled {
        program: opencl::Program,
        sources: Vec<Vec<u8>>,
        kernels: Vec<Signature>,
    },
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
        if bytes.strip_suffix(b"\0").unwrap_or(bytes) == builtin::MODULE {
            return Ok(Self::Builtin);
        }
        let foreign = || {
            Error::refusal(
                ZE_RESULT_ERROR_INVALID_NATIVE_BINARY,
                "the native binary is not one of the software device",
            )
        };
        let mut rest = bytes.strip_prefix(NATIVE_HEADER).ok_or_else(foreign)?;
        let mut parts = Vec::new();
        while let Some((size, tail)) = rest.split_first_chunk() {
            let (part, tail) = tail
                .split_at_checked(usize::from_ne_bytes(*size))
                .ok_or_else(foreign)?;
            parts.push(Spirv::parse(part)?);
            rest = tail;
        }
        Self::compile(&parts)
    }

    /// Links the parts into one module.
    pub fn compile(parts: &[Spirv]) -> Result<Self> {
        let sources: Vec<_> = parts.iter().map(Spirv::to_bytes).collect();
        let program = opencl::Program::build(&sources)
            .map_err(|log| Error::refusal(ZE_RESULT_ERROR_MODULE_BUILD_FAILURE, log))?;
        Ok(Self::Compiled {
            program,
            sources,
            kernels: parts.iter().flat_map(Spirv::kernels).collect(),
        })
    }

    pub fn binary(&self) -> Vec<u8> {
        let Self::Compiled { sources, .. } = self else {
            return builtin::MODULE.to_vec();
        };
        let mut binary = NATIVE_HEADER.to_vec();
        for source in sources {
            binary.extend(source.len().to_ne_bytes());
            binary.extend(source);
        }
        binary
    }

    pub fn kernel_names(&self) -> Vec<&CStr> {
        match self {
            Self::Builtin => builtin::NAMES.to_vec(),
            Self::Compiled { kernels, .. } => kernels.iter().map(|kernel| &*kernel.name).collect(),
        }
    }

    pub fn function(&self, name: &CStr) -> Result<Function> {
        let Self::Compiled {
            program, kernels, ..
        } = self
        else {
            let builtin = Builtin::named(name);
            let signature = Signature {
                name: name.into(),
                parameters: builtin.parameters(),
                ..Signature::default()
            };
            return Ok(Function::new(signature, Code::Builtin(builtin)));
        };
        let unknown = |reason| Error::refusal(ZE_RESULT_ERROR_INVALID_KERNEL_NAME, reason);
        let signature = kernels.iter().find(|kernel| *kernel.name == *name);
        let signature =
            signature.ok_or_else(|| unknown(format!("the module has no kernel {name:?}")))?;
        Ok(Function::new(
            signature.clone(),
            Code::Compiled(program.kernel(name).map_err(unknown)?),
        ))
    }

    /// The address and size of a variable.
    pub fn global(&self, name: &CStr) -> Result<(Address, usize)> {
        let found = match self {
            Self::Builtin => Err("the built-in module has no variables".into()),
            Self::Compiled { program, .. } => program.global(name),
        };
        found.map_err(|reason| Error::refusal(ZE_RESULT_ERROR_INVALID_GLOBAL_NAME, reason))
    }
}
