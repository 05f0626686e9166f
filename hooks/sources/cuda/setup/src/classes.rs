//! `SCOREP_CUDA_ENABLE`, with Score-P's names.

use zescore_adapter::config::{self, BadVariable, Classes};
use zescore_cupti::Driver;

pub const ENABLE: &str = "SCOREP_CUDA_ENABLE";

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

/// The classes that the user has switched on.
pub fn classes() -> Result<Classes, BadVariable> {
    Ok(given_classes()?.unwrap_or_default())
}

fn given_classes() -> Result<Option<Classes>, BadVariable> {
    config::read(ENABLE, |list| Classes::parse_with(list, NAMES))
}

/// What to tell a user who has explicitly asked for CUDA, where there is none.
pub fn warning() -> Option<String> {
    let is_asked = given_classes().ok()?.is_some_and(|it| !it.is_empty());
    (is_asked && Driver::open().is_none()).then(|| {
        format!("{ENABLE} asks for CUDA, but there is no NVIDIA driver (libcuda.so.1) here")
    })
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
