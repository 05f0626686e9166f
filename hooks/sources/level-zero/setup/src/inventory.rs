//! What the drivers are and how they behave, as a process that is not measured finds them.

use std::collections::BTreeSet;

use level_zero_sys::*;
use serde::{Deserialize, Serialize};
use zescore_level_zero_metrics::text;

use crate::loader::{Loader, call};
use crate::polls::{self, Poll};
use crate::{api_version, enumerate, properties};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Inventory {
    /// The files of the loader and the drivers, whose names have their versions.
    pub libraries: BTreeSet<String>,
    /// Empty if Level Zero does not start. The measured probe tells why.
    pub devices: Vec<Entry>,
}

/// One device of the inventory.
#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    pub name: String,
    pub device_id: u32,
    pub driver_version: u32,
    /// The driver's API version, as major and minor.
    pub api_version: (u32, u32),
    /// The error names the call that failed.
    pub polls: Result<Vec<Poll>, String>,
}

pub fn inventory() -> Inventory {
    let Ok(ze) = Loader::open() else {
        return Inventory::default();
    };
    let entry = |(driver, device)| {
        let properties = properties(&ze, device).unwrap_or_default();
        let mut of_driver = ze_driver_properties_t {
            stype: ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES,
            ..Default::default()
        };
        _ = call!(ze, zeDriverGetProperties: ze_pfnDriverGetProperties_t, driver, &mut of_driver);
        Entry {
            name: text(&properties.name),
            device_id: properties.deviceId,
            driver_version: of_driver.driverVersion,
            api_version: api_version(&ze, driver).unwrap_or_default(),
            polls: polls::run(&ze, driver, device),
        }
    };
    let devices = enumerate(&ze).into_iter().flatten().map(entry).collect();
    let libraries = libraries();
    Inventory { libraries, devices }
}

fn libraries() -> BTreeSet<String> {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let files = maps.lines().filter_map(|line| line.get(line.find('/')?..));
    let is_wanted = |file: &&str| {
        let name = file.rsplit('/').next().unwrap_or_default();
        name.starts_with("libze") || name.starts_with("libig")
    };
    files.filter(is_wanted).map(String::from).collect()
}
