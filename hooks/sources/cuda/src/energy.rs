//! The meter for a device's energy.

use zescore_cupti::NvmlDevice;
use zescore_runtime::device::{EnergyMeter, EnergyReading};

pub fn meter(uuid: String) -> EnergyMeter {
    let mut device = None;
    Box::new(move || {
        let device = device.get_or_insert_with(|| NvmlDevice::open(&uuid));
        let device = device.as_ref().map_err(String::clone)?;
        Ok(EnergyReading {
            microjoules: device.millijoules()?.saturating_mul(1000),
            // The counter moves only about ten times a second, so its differences would flicker.
            watts: device.milliwatts().ok().map(|it| f64::from(it) / 1000.0),
            megahertz: device.megahertz().ok().map(f64::from),
        })
    })
}
