//! What the command knows of the Level Zero source.
//!
//! | Module | Job |
//! |---|---|
//! | `test_run`, `trials` | The program that `zescore doctor` measures |
//! | `inspection`, `polls` | What the drivers are and how they behave, without a measurement |
//! | `counters` | The catalogue of hardware counters |
//! | `trial_context`, `devices`, `loader` | The calls of Level Zero that those share |

mod counters;
mod devices;
mod inspection;
mod loader;
mod polls;
mod test_run;
mod trial_context;
mod trials;

use zescore_adapter::config::{self, BadVariable, Classes};
use zescore_setup::{DeviceApi, Preparation, Setup, Variable};

pub const ENABLE: &str = "SCOREP_LEVEL_ZERO_ENABLE";
/// Unlike `zelEnableTracingLayer`, this variable cannot be undone by a later init call.
pub const TRACING_LAYER: &str = "ZE_ENABLE_TRACING_LAYER";

pub static SETUP: Setup = Setup {
    variables: &[Variable {
        name: ENABLE,
        default: "api,kernel,kernel_callsite,memcpy,malloc,sync,runtime",
        help: "What to record: a list of classes, default or all; ~ takes a class away",
        check: || classes().map(drop),
    }],
    environment: || vec![(TRACING_LAYER, "1".into())],
    devices: Some(&DeviceApi {
        library: "libze_loader.so",
        prepare_trials: |_| Preparation::default(),
        run_trials: test_run::run,
        inspect: inspection::inspect,
        catalog: counters::catalog,
        tried_catalog: counters::tried_catalog,
        usable_counters: "free for use",
        helper: counters::count_devices,
        soft_device_variable: Some("ZE_ENABLE_ALT_DRIVERS"),
        variable_prefixes: &[
            "ZE_",
            "ZEL_",
            "ZES_",
            "ZET_",
            "ZEX_",
            "NEO_",
            "NEOReadDebugKeys",
            "SYCL_",
            "UR_",
            "ONEAPI_DEVICE_SELECTOR",
        ],
        kernel_modules: &["i915", "xe"],
    }),
    ..Setup::new("Level Zero", "LEVEL_ZERO")
};

/// The classes that the user has switched on.
pub fn classes() -> Result<Classes, BadVariable> {
    Ok(config::read(ENABLE, Classes::parse)?.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_help_shows_the_true_default() {
        assert_eq!(SETUP.variables[0].default, Classes::default().spelled());
    }
}
