//! Asks each vendor's driver for its counters, in a process of its own: a driver may crash, hang,
//! or refuse to start once counters are switched on.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use zescore_adapter::counters::{Catalog, DeviceCatalog, Obstacle};
use zescore_sources::device_apis;

use crate::driver::choose_driver;
use crate::probe::{self, DriverProbe};

type Answer = Result<Catalog, Obstacle>;

const DEADLINE: Duration = Duration::from_secs(60);

/// What all drivers say.
#[derive(Default)]
pub struct Survey {
    pub devices: Vec<DeviceCatalog>,
    /// The obstacles of the drivers that have given no catalogue.
    pub obstacles: Vec<Obstacle>,
}

impl Survey {
    /// Asks all drivers, and finds a device or an obstacle. Fails only for a bad option.
    pub fn take(soft_device: bool) -> Result<Self> {
        Self::of(device_apis().map(|(name, _)| name), &[], soft_device)
    }

    /// Asks one driver, and also uses its counters for a moment, which no rank of a job should do.
    pub fn try_out(api: &'static str, soft_device: bool) -> Result<Self> {
        Self::of([api], &["--try-out"], soft_device)
    }

    fn of(
        apis: impl IntoIterator<Item = &'static str>,
        options: &[&str],
        soft_device: bool,
    ) -> Result<Self> {
        let zescore = std::env::current_exe().context("cannot tell where zescore is installed")?;
        let mut probes = Vec::new();
        for api in apis {
            let mut command = Command::new(&zescore);
            choose_driver(
                command.args(["metrics", "--probe", api]).args(options),
                soft_device,
            )?;
            probes.push((api, DriverProbe::start(command)));
        }
        let mut survey = Self::default();
        for (api, probe) in probes {
            let answer = probe.map_err(|error| format!("could not start ({error})"));
            match answer.and_then(|probe| probe.finish::<Answer>(DEADLINE)) {
                Ok(Ok(catalog)) => survey.devices.extend(catalog.devices),
                Ok(Err(obstacle)) => survey.obstacles.push(obstacle),
                Err(what) => survey.obstacles.push(Obstacle::new(
                    format!("the query for the {api} driver's counters {what}"),
                    "`zescore doctor` tells whether the driver works without them",
                )),
            }
        }
        if survey.devices.is_empty() && survey.obstacles.is_empty() {
            survey.obstacles.push(Self::no_gpu());
        }
        Ok(survey)
    }

    pub fn no_gpu() -> Obstacle {
        Obstacle::new("no GPU was found", "`zescore doctor` tells why")
    }

    /// Gives the drivers' obstacles, and then the devices'.
    pub fn all_obstacles(&self) -> impl Iterator<Item = &Obstacle> {
        let of_devices = self.devices.iter().filter_map(|d| d.obstacle.as_ref());
        self.obstacles.iter().chain(of_devices)
    }
}

/// Asks the driver of the API with this `name`, in the process that a [`Survey`] has started.
pub fn answer(name: &str, tries_out: bool) -> Result<()> {
    let found = device_apis().find(|(known, _)| *known == name);
    let (_, api) = found.context("there is no such source of counters")?;
    probe::answer(if tries_out {
        api.tried_catalog
    } else {
        api.catalog
    })
}
