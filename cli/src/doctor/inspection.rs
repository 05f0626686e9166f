//! Has a process that is not measured look at the drivers.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use zescore_setup::{Check, Inspection};

use super::checks::of_device;
use crate::driver::choose_driver;
use crate::probe::DriverProbe;

const DEADLINE: Duration = Duration::from_secs(30);

/// Gives what each device API has found, in the order of the sources.
pub fn run(soft_device: bool) -> Result<Vec<Inspection>> {
    let zescore = std::env::current_exe().context("cannot tell where zescore is installed")?;
    let mut command = Command::new(zescore);
    choose_driver(command.args(["doctor", "--inspect"]), soft_device)?;
    let probe = DriverProbe::start(command).context("cannot start zescore")?;
    let answer = probe.finish(DEADLINE);
    answer.map_err(|what| anyhow!("the query of the driver without zescore {what}"))
}

pub fn checks(inspections: &Result<Vec<Inspection>>) -> Vec<Check> {
    match inspections {
        Ok(all) => (all.iter().flat_map(|it| &it.devices).enumerate())
            .map(|(number, check)| of_device(number, check))
            .collect(),
        Err(cause) => vec![Check::failed("Polls", format!("{cause:#}"), "").excused()],
    }
}
