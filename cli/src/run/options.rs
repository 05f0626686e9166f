//! Options that stand for a variable of the recorder's.

use std::ffi::OsString;
use std::process::Command;

use anyhow::{Result, anyhow, ensure};
use zescore_adapter::config::Config;

/// Checks the value of each option that is given, and sets its variable for the program. Gives the
/// configuration that the program will then find.
pub fn hand_down<const N: usize>(
    command: &mut Command,
    options: [(&str, &str, Option<String>); N],
) -> Result<Config> {
    let mut given = Vec::new();
    for (option, variable, value) in options {
        let Some(value) = value else { continue };
        ensure!(!value.trim().is_empty(), "{option} is empty");
        Config::from_lookup(|name| (name == variable).then(|| value.clone().into()))
            .map_err(|error| anyhow!("{option} {value:?}: {}", error.cause))?;
        command.env(variable, &value);
        given.push((variable, OsString::from(value)));
    }
    Ok(Config::from_lookup(|name| {
        let option = given.iter().find(|(variable, _)| *variable == name);
        option.map_or_else(|| std::env::var_os(name), |(_, value)| Some(value.clone()))
    })?)
}
