//! `SCOREP_CUDA_ENABLE`, with Score-P's names.

use zescore_adapter::config::{BadVariable, Classes};

use crate::Driver;

pub const ENABLE: &str = "SCOREP_CUDA_ENABLE";
pub const ENABLE_HELP: &str = "What to record of CUDA: a list of classes, default, all or no";

const NAMES: &[(&str, Classes)] = &[
    ("runtime", Classes::RUNTIME),
    ("driver", Classes::API),
    ("query", Classes::POLLING),
    ("kernel", Classes::KERNEL),
    ("kernel_callsite", Classes::KERNEL_CALLSITE),
    ("memcpy", Classes::MEMCPY),
    ("sync", Classes::SYNC),
    ("gpumemusage", Classes::MALLOC),
    // The rest is accepted so that a job script for Score-P works.
    ("malloc", Classes::MALLOC),
    ("kernel_serial", Classes::KERNEL),
    ("kernel_counter", Classes::KERNEL),
    ("idle", Classes::KERNEL),
    ("pure_idle", Classes::KERNEL.union(Classes::MEMCPY)),
    ("references", Classes::KERNEL.union(Classes::API)),
    ("flushatexit", Classes::empty()),
    ("dontflushatexit", Classes::empty()),
];

/// What the user wants of CUDA.
#[derive(Clone, Debug)]
pub struct Wish {
    pub classes: Classes,
    /// The variable's value, if it has one.
    pub given: Option<String>,
}

impl Wish {
    pub fn from_env() -> Result<Self, BadVariable> {
        let Some(value) = std::env::var_os(ENABLE).filter(|value| !value.is_empty()) else {
            return Ok(Self {
                classes: Classes::default(),
                given: None,
            });
        };
        let given = value.to_string_lossy().into_owned();
        let classes = Classes::parse_with(&given, NAMES);
        Ok(Self {
            classes: classes.map_err(|cause| BadVariable::new(ENABLE, value, cause))?,
            given: Some(given),
        })
    }

    /// What to tell a user who has asked for CUDA in so many words, where there is none.
    pub fn disappointment(&self) -> Option<String> {
        let is_asked = self.given.is_some() && !self.classes.is_empty();
        (is_asked && Driver::open().is_none()).then(|| {
            format!("{ENABLE} asks for CUDA, but there is no NVIDIA driver (libcuda.so.1) here")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn score_ps_lists_are_understood() {
        let parse = |list| Classes::parse_with(list, NAMES);
        let calls_and_kernels = Classes::RUNTIME | Classes::KERNEL;
        assert_eq!(parse("Runtime,idle flushatexit"), Ok(calls_and_kernels));
        assert_eq!(parse("yes,~driver"), Ok(Classes::default() - Classes::API));
        assert_eq!(parse("no"), Ok(Classes::empty()));
        assert!(parse("api").unwrap_err().contains("runtime, driver"));
    }
}
