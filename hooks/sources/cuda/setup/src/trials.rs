//! The trials that `zescore doctor` runs on NVIDIA's GPUs.

use zescore_cupti::{Cupti, Driver};
use zescore_setup::{Check, DeviceTrials, Preparation, Trial, Trials};

use crate::classes::{ENABLE, classes};

const FILLS: usize = 8;

/// The driver, unless there is none or the user has switched CUDA off.
fn wanted_driver() -> Option<Driver> {
    let is_on = classes().is_ok_and(|classes| !classes.is_empty());
    is_on.then(Driver::open).flatten()
}

/// Looks for CUPTI here, since in the measured process that would count as another client of it.
pub fn prepare(is_on_soft_device: bool) -> Preparation {
    let driver = (!is_on_soft_device).then(wanted_driver).flatten();
    let checks = match driver.map(|driver| Cupti::open(Some(&driver))) {
        Some(Ok(_)) => return Preparation::default(),
        Some(Err(missing)) => vec![Check::failed("CUDA", missing.to_string(), "")],
        None => Vec::new(),
    };
    let variables = vec![(ENABLE, "no")];
    Preparation { variables, checks }
}

pub fn run() -> Trials {
    let Some(driver) = wanted_driver() else {
        return Trials::default();
    };
    let trial = |(before, after)| Trial {
        way: "CUDA stream".to_owned(),
        before,
        after,
    };
    let try_device = |ordinal| DeviceTrials {
        description: driver.describe(ordinal).model,
        trials: (driver.try_fills(ordinal, FILLS))
            .map(|times| times.into_iter().map(trial).collect()),
        checks: Vec::new(),
    };
    let mut trials = Trials::default();
    match driver.start() {
        Ok(count) => trials.devices.extend((0..count).map(try_device)),
        Err(cause) => trials.checks.push(Check::failed("CUDA", cause, "")),
    }
    trials
}
