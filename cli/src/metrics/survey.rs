//! Asks each vendor's driver for its counters, in a process of its own: a driver may crash, hang,
//! or refuse to start once counters are switched on.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use zescore_adapter::counters::{Catalog, DeviceCatalog, Obstacle};

use crate::probe::{self, Probe};
use crate::run::choose_driver;

type Answer = Result<Catalog, Obstacle>;
type Ask = fn() -> Answer;

/// An API's name, and its probe.
type Source = (&'static str, Ask);

const DEADLINE: Duration = Duration::from_secs(60);

/// What all drivers say.
#[derive(Default)]
pub struct Survey {
    pub devices: Vec<DeviceCatalog>,
    /// Of the drivers that have given no catalogue.
    pub obstacles: Vec<Obstacle>,
}

impl Survey {
    const LEVEL_ZERO: Source = ("Level Zero", zescore_level_zero_setup::catalog);
    /// It also uses the counters for a moment, which no rank of a running job should do.
    pub const TRIED_LEVEL_ZERO: Source =
        ("Level Zero metric", zescore_level_zero_setup::tried_catalog);
    pub const CUDA: Source = ("CUDA", zescore_cupti::catalog);

    /// There is a device or an obstacle in it. Fails only for a bad option.
    pub fn take(soft_device: bool) -> Result<Self> {
        Self::of(&[Self::LEVEL_ZERO, Self::CUDA], soft_device)
    }

    pub fn of(sources: &[Source], soft_device: bool) -> Result<Self> {
        let zescore = std::env::current_exe().context("cannot tell where zescore is installed")?;
        let mut probes = Vec::new();
        for (api, _) in sources {
            let mut command = Command::new(&zescore);
            choose_driver(command.args(["metrics", "--probe", api]), soft_device)?;
            probes.push((api, Probe::start(command)));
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

    /// The drivers', and then the devices'.
    pub fn all_obstacles(&self) -> impl Iterator<Item = &Obstacle> {
        let of_devices = self.devices.iter().filter_map(|d| d.obstacle.as_ref());
        self.obstacles.iter().chain(of_devices)
    }
}

/// What the process for `api` does.
pub fn answer(api: &str) -> Result<()> {
    let sources = [Survey::LEVEL_ZERO, Survey::TRIED_LEVEL_ZERO, Survey::CUDA];
    let source = sources.iter().find(|(name, _)| *name == api);
    let (_, catalog) = source.context("there is no such source of counters")?;
    probe::answer(catalog)
}
