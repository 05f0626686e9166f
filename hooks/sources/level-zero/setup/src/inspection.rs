//! What the drivers are and how they behave, as a process that is not measured finds them.

use std::collections::BTreeSet;
use std::time::Duration;

use level_zero_sys::*;
use zescore_level_zero_metrics::text;
use zescore_setup::{Check, Inspection};

use crate::devices::{api_version, enumerate, properties};
use crate::loader::{Loader, call};
use crate::polls::{self, Poll};

/// Inspects the drivers, and finds nothing if Level Zero does not start. The measured process tells
/// why.
pub fn inspect() -> Inspection {
    let Ok(ze) = Loader::open() else {
        return Inspection::default();
    };
    let inspect = |(number, (driver, device))| {
        let properties = properties(&ze, device).unwrap_or_default();
        let mut of_driver = ze_driver_properties_t {
            stype: ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES,
            ..Default::default()
        };
        _ = call!(ze, zeDriverGetProperties: ze_pfnDriverGetProperties_t, driver, &mut of_driver);
        let (major, minor) = api_version(&ze, driver).unwrap_or_default();
        let fact = format!(
            "Device {number}: {}, id {:#06x}, driver version {:#x}, API {major}.{minor}",
            text(&properties.name),
            properties.deviceId,
            of_driver.driverVersion
        );
        (fact, check_polls(polls::run(&ze, driver, device)))
    };
    let all = enumerate(&ze).into_iter().flatten().enumerate();
    let (facts, devices): (Vec<_>, _) = all.map(inspect).unzip();
    let facts = libraries().into_iter().chain(facts).collect();
    Inspection { facts, devices }
}

/// Reports how the polls have behaved. One that blocks is the driver's usual behaviour, and so does
/// not fail the check.
fn check_polls(polls: Result<Vec<Poll>, String>) -> Check {
    const SUBJECT: &str = "polls of a pending event with timestamps";
    const BLOCKS: &str =
        "A program that polls such an event waits for the device, with or without zescore.";
    let polls = match polls {
        Ok(polls) => polls,
        Err(cause) => return Check::failed(SUBJECT, cause, "").excused(),
    };
    let describe = |poll: &Poll| {
        let (call, time) = (&poll.call, Duration::from_secs_f64(poll.seconds));
        match poll.blocked {
            true => format!("{call} blocks (released after {time:.1?})"),
            false => format!("{call} returns in {time:.1?}"),
        }
    };
    let findings: Vec<_> = polls.iter().map(describe).collect();
    let mut check = Check::passed(SUBJECT, findings.join(", and "));
    if polls.iter().any(|poll| poll.blocked) {
        check.remedy = BLOCKS.to_owned();
    }
    check
}

/// The files of the loader and the drivers, whose names have their versions.
fn libraries() -> BTreeSet<String> {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let files = maps.lines().filter_map(|line| line.get(line.find('/')?..));
    let is_wanted = |file: &&str| {
        let name = file.rsplit('/').next().unwrap_or_default();
        name.starts_with("libze") || name.starts_with("libig")
    };
    files.filter(is_wanted).map(String::from).collect()
}
