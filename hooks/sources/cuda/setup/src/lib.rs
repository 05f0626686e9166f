//! What the command knows of the CUDA source.

mod classes;
mod trials;

use zescore_setup::{DeviceApi, Inspection, Setup, Variable};

pub use classes::{ENABLE, classes};

pub static SETUP: Setup = Setup {
    variables: &[Variable {
        name: ENABLE,
        default: "default",
        help: "What to record of CUDA: a list of classes, default, all or no",
        check: || classes().map(drop),
    }],
    warning: classes::warning,
    devices: Some(&DeviceApi {
        library: "libcuda.so",
        prepare_trials: trials::prepare,
        run_trials: trials::run,
        inspect: Inspection::default,
        catalog: zescore_cupti::catalog,
        tried_catalog: zescore_cupti::catalog,
        usable_counters: "permitted",
        helper: |_| (),
        soft_device_variable: None,
        variable_prefixes: &["CUDA_VISIBLE_DEVICES"],
        kernel_modules: &["nvidia"],
    }),
    ..Setup::new("CUDA", "CUDA")
};
