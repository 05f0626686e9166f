//! The examination of NVIDIA's GPUs.

use serde::{Deserialize, Serialize};
use zescore_cupti::{Cupti, Driver, Wish};
use zescore_level_zero_setup::Trial;

const FILLS: usize = 8;

#[derive(Serialize, Deserialize)]
pub struct CudaDevice {
    pub name: String,
    /// Or the call that failed.
    pub trials: Result<Vec<Trial>, String>,
}

/// The driver, unless there is none or the user has switched CUDA off.
fn wanted_driver() -> Option<Driver> {
    let is_on = Wish::from_env().is_ok_and(|wish| !wish.classes.is_empty());
    is_on.then(Driver::open).flatten()
}

/// Whether CUDA is to be examined, or why it cannot be. This is not for the measured program, where
/// opening CUPTI would count as the coming of another client.
pub fn look_for_cupti() -> Result<bool, String> {
    let found = wanted_driver().map(|driver| Cupti::open(Some(&driver)));
    let found = found.transpose().map_err(|missing| missing.to_string())?;
    Ok(found.is_some())
}

/// The error says why the driver does not start.
pub fn probe() -> Result<Vec<CudaDevice>, String> {
    let Some(driver) = wanted_driver() else {
        return Ok(Vec::new());
    };
    let trial = |(before, after)| Trial {
        way: "CUDA stream".to_owned(),
        before,
        after,
    };
    let examine = |ordinal| CudaDevice {
        name: driver.describe(ordinal).model,
        trials: (driver.try_fills(ordinal, FILLS))
            .map(|times| times.into_iter().map(trial).collect()),
    };
    Ok((0..driver.start()?).map(examine).collect())
}
