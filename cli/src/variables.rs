//! The variables that steer a measurement: the recorder's, and those of the sources.

use anyhow::Result;
use zescore_adapter::config::{Config, VARIABLES};

/// Reads the recorder's variables. Fails if any variable has a bad value.
pub fn read() -> Result<Config> {
    let config = Config::from_env()?;
    zescore_sources::check_variables()?;
    Ok(config)
}

/// The name, the default and the help of each variable.
pub fn all() -> impl Iterator<Item = (&'static str, String, &'static str)> {
    let own = VARIABLES.iter();
    let own = own.map(|it| (it.name, it.value(&Config::default()), it.help));
    own.chain(zescore_sources::variables().map(|it| (it.name, it.default.to_owned(), it.help)))
}

pub fn help() -> String {
    let entries =
        all().map(|(name, default, help)| format!("\n  {name}={default}\n          {help}"));
    format!(
        "Variables, with their defaults:{}",
        entries.collect::<String>()
    )
}
