//! The code of a kernel, and the arguments that it takes.

use super::Argument;
use super::builtin::Builtin;
use super::spirv::{Parameter, Signature};
use crate::ffi::Address;
use crate::ffi::opencl::{self, ArgumentValue};

pub struct Function {
    pub name: String,
    pub signature: Signature,
    pub code: Code,
}

pub enum Code {
    Builtin(Builtin),
    Compiled(opencl::Kernel),
}

impl Function {
    pub fn new(signature: Signature, code: Code) -> Self {
        Self {
            name: signature.name.to_string_lossy().into_owned(),
            signature,
            code,
        }
    }

    pub fn subgroup_size(&self) -> u32 {
        let compiled = match &self.code {
            Code::Builtin(_) => None,
            Code::Compiled(kernel) => kernel.subgroup_size(super::MAX_GROUP_SIZE as usize).ok(),
        };
        compiled.map_or(16, |size| size.max(1) as u32)
    }

    /// Reads arguments that come without their sizes.
    pub fn read_arguments(&self, values: &[Address]) -> Vec<Argument> {
        let read = |(&value, parameter): (&Address, &Parameter)| match *parameter {
            _ if value.is_null() && matches!(self.code, Code::Builtin(_)) => Argument::Unset,
            Parameter::Local if !value.is_null() => Argument::Null(value.read()),
            Parameter::Local | Parameter::Pointer => Argument::read(value, size_of::<usize>()),
            Parameter::Value(size) => Argument::read(value, size),
        };
        values
            .iter()
            .zip(&self.signature.parameters)
            .map(read)
            .collect()
    }

    /// The arguments as OpenCL takes them.
    pub fn values(&self, arguments: &[Argument]) -> Vec<ArgumentValue> {
        let value = |(argument, parameter): (&Argument, &Parameter)| match (*parameter, argument) {
            (Parameter::Pointer, _) => ArgumentValue::Pointer(argument.address()),
            (Parameter::Local, &Argument::Null(size)) => ArgumentValue::Local(size.max(1)),
            (Parameter::Local, _) => ArgumentValue::Local(1),
            (Parameter::Value(size), _) => {
                ArgumentValue::Bytes(argument.padded().take(size).collect())
            }
        };
        arguments
            .iter()
            .zip(&self.signature.parameters)
            .map(value)
            .collect()
    }
}
