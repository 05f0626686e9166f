//! Chooses between the machine's drivers and the soft device.

use std::env;
use std::process::Command;

use anyhow::{Result, ensure};
use zescore_adapter::config::{self, BadVariable};

use crate::libraries;

const LIBRARY: &str = "libzescore_soft_device.so";
const VARIABLE: &str = "ZESCORE_SOFT_DEVICE";

/// Puts the soft device in the place of the drivers, if the option or its variable says so.
pub fn choose_driver(command: &mut Command, soft_device: bool) -> Result<()> {
    if !uses_soft_device(soft_device)? {
        return Ok(());
    }
    let driver = libraries::find(LIBRARY)?;
    for (name, api) in zescore_sources::device_apis() {
        if let Some(variable) = api.soft_device_variable {
            ensure!(
                !driver.as_os_str().as_encoded_bytes().contains(&b','),
                "the {name} loader cannot load {driver:?}: move zescore to a path without a comma"
            );
            command.env(variable, &driver);
        }
    }
    Ok(())
}

/// Whether the `option` or its variable asks for the soft device.
pub fn uses_soft_device(option: bool) -> Result<bool> {
    let value = env::var_os(VARIABLE).unwrap_or_default();
    let is_set = config::boolean(&value).map_err(|cause| BadVariable::new(VARIABLE, value, cause));
    Ok(is_set? || option)
}
