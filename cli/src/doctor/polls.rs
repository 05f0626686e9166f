//! Whether the driver's polls block. That is the driver's habit and no fault, so it is only told.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use zescore_analysis::units::seconds;
use zescore_level_zero_setup::{Inventory, Poll};

use super::checks::Check;
use crate::probe::Probe;
use crate::run::choose_driver;

const DEADLINE: Duration = Duration::from_secs(30);
const BLOCKS: &str =
    "A program that polls such an event waits for the device, with or without zescore.";

/// Has a process that is not measured list the devices, and time their polls.
pub fn take_inventory(soft_device: bool) -> Result<Inventory> {
    let zescore = std::env::current_exe().context("cannot tell where zescore is installed")?;
    let mut command = Command::new(zescore);
    choose_driver(command.args(["doctor", "--inventory"]), soft_device)?;
    let probe = Probe::start(command).context("cannot start zescore")?;
    let answer = probe.finish(DEADLINE);
    answer.map_err(|what| anyhow!("the query of the driver without zescore {what}"))
}

pub fn checks(inventory: &Result<Inventory>) -> Vec<Check> {
    let devices = match inventory {
        Ok(inventory) => inventory.devices.iter().enumerate(),
        Err(cause) => return vec![Check::failed("Polls", format!("{cause:#}"), "").excused()],
    };
    let checks = devices.map(|(number, device)| {
        let subject = format!("Device {number}, polls of a pending event with timestamps");
        match &device.polls {
            Ok(polls) => of_device(&subject, polls),
            Err(cause) => Check::failed(&subject, cause.clone(), "").excused(),
        }
    });
    checks.collect()
}

fn of_device(subject: &str, polls: &[Poll]) -> Check {
    let describe = |poll: &Poll| {
        let (call, time) = (&poll.call, seconds(poll.seconds));
        match poll.blocked {
            true => format!("{call} blocks (released after {time})"),
            false => format!("{call} returns in {time}"),
        }
    };
    let findings: Vec<_> = polls.iter().map(describe).collect();
    let mut check = Check::passed(subject, findings.join(", and "));
    if polls.iter().any(|poll| poll.blocked) {
        check.remedy = BLOCKS.to_owned();
    }
    check
}
