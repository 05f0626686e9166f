//! The part of the measured program that uses NVIDIA's GPUs.

use serde::{Deserialize, Serialize};
use zescore_cupti::Driver;
use zescore_level_zero_probe::Trial;

const FILLS: usize = 8;

#[derive(Serialize, Deserialize)]
pub struct CudaDevice {
    pub name: String,
    /// Or the call that failed.
    pub trials: Result<Vec<Trial>, String>,
}

pub fn probe() -> Vec<CudaDevice> {
    let Some(driver) = Driver::open() else {
        return Vec::new();
    };
    let trial = |(before, after)| Trial {
        way: "CUDA stream".to_owned(),
        operations: 1,
        before,
        after,
    };
    let examine = |ordinal| CudaDevice {
        name: driver.describe(ordinal).model,
        trials: (driver.try_fills(ordinal, FILLS))
            .map(|times| times.into_iter().map(trial).collect()),
    };
    (0..driver.start()).map(examine).collect()
}
