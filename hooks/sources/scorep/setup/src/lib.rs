//! What the command knows of the Score-P source: how a Score-P is asked to load our plug-in.

use zescore_setup::Setup;

pub static SETUP: Setup = Setup {
    environment: || vec![(PLUGINS, plugins_with_ours().into())],
    ..Setup::new("Score-P", "SCOREP")
};

/// The name of the plug-in in [`PLUGINS`].
const PLUGIN: &str = "zescore";
const PLUGINS: &str = "SCOREP_SUBSTRATE_PLUGINS";

/// The value of [`PLUGINS`] that has ours after those that the environment names.
fn plugins_with_ours() -> String {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let Some(others) = variable(PLUGINS) else {
        return PLUGIN.to_owned();
    };
    let separators = variable("SCOREP_SUBSTRATE_PLUGINS_SEP").unwrap_or_else(|| ",".to_owned());
    if others
        .split(|c| separators.contains(c))
        .any(|n| n == PLUGIN)
    {
        return others;
    }
    let separator: String = separators.chars().take(1).collect();
    format!("{others}{separator}{PLUGIN}")
}
