//! What the command knows of the SYCL source: the variables that make the runtime announce its calls.

use std::env;
use std::ffi::OsString;

use zescore_adapter::config::Classes;
use zescore_setup::Setup;

pub static SETUP: Setup = Setup {
    environment: || {
        missing()
            .filter(|_| classes().contains(Classes::RUNTIME))
            .collect()
    },
    ..Setup::new("SYCL", "SYCL")
};

/// The runtime's calls are the class `runtime` of Level Zero's variable.
pub fn classes() -> Classes {
    zescore_level_zero_setup::classes().unwrap_or(Classes::empty())
}

const FRAMEWORK: &str = "XPTI_FRAMEWORK_DISPATCHER";
const LAYERS: &str = "UR_ENABLE_LAYERS";
const TRACING: &str = "UR_LAYER_TRACING";

/// The variables that have to be set, with their values. The user's own framework and layers stay.
fn missing() -> impl Iterator<Item = (&'static str, OsString)> {
    let given = |name| env::var_os(name).unwrap_or_default();
    // The runtime opens the framework, and its own folder is on its search path.
    let framework = given(FRAMEWORK).is_empty().then_some("libxptifw.so");
    let layers = with_tracing(&given(LAYERS).to_string_lossy());
    let framework = framework.map(|name| (FRAMEWORK, name.into()));
    let layers = layers.map(|list| (LAYERS, list.into()));
    framework.into_iter().chain(layers)
}

/// Adds the tracing layer to `layers`, unless it is there. The runtime throws an exception at an
/// empty entry, and at a repeated one.
fn with_tracing(layers: &str) -> Option<String> {
    let is_there = layers.split([';', ':']).any(|layer| layer == TRACING);
    let separator = match layers.chars().last() {
        None | Some(';') => "",
        Some(_) => ";",
    };
    (!is_there).then(|| format!("{layers}{separator}{TRACING}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tracing_layer_joins_the_users_layers_once() {
        assert_eq!(with_tracing("").unwrap(), TRACING);
        assert_eq!(with_tracing("A").unwrap(), "A;UR_LAYER_TRACING");
        assert_eq!(with_tracing("A;").unwrap(), "A;UR_LAYER_TRACING");
        assert_eq!(with_tracing("UR_LAYER_TRACING;A"), None);
    }
}
