//! The program that `zescore doctor` measures.
//!
//! It gives each device a few commands, in each of the ways that we time differently. Its process
//! ends right afterwards, so it frees nothing but what is large.

use zescore_level_zero_metrics::text;
use zescore_setup::{Check, DeviceTrials, Trials};

use crate::devices::{api_version, enumerate, properties};
use crate::loader::Loader;
use crate::trials;

const INSTALL_LOADER: &str =
    "Install Level Zero (libze1, or level-zero), or load the module that provides it.";
const INSTALL_DRIVER: &str = "Install Intel's driver (libze-intel-gpu1, or intel-level-zero-gpu), check that you may open /dev/dri/render*, and check ZE_AFFINITY_MASK. On a cluster, run this on a GPU node. Without a GPU, try --soft-device.";

pub fn run() -> Trials {
    let loader = match Loader::open() {
        Ok(loader) => loader,
        Err(cause) => {
            return Trials {
                checks: vec![Check::failed("Loader", cause, INSTALL_LOADER)],
                devices: Vec::new(),
            };
        }
    };
    let mut checks = vec![Check::passed("Loader", loader.path())];
    let devices = try_devices(&loader).unwrap_or_else(|cause| {
        checks.push(Check::failed("Driver", cause, INSTALL_DRIVER));
        Vec::new()
    });
    Trials { checks, devices }
}

fn try_devices(ze: &Loader) -> Result<Vec<DeviceTrials>, String> {
    let try_device = |(driver, device)| {
        let ((major, minor), properties) = (api_version(ze, driver)?, properties(ze, device)?);
        let (trials, lacks_in_order) = match trials::run(ze, driver, device) {
            Ok((trials, lacks_in_order)) => (Ok(trials), lacks_in_order),
            Err(cause) => (Err(cause), None),
        };
        let absent = |cause| Check::failed("in-order immediate list", cause, "").excused();
        Ok(DeviceTrials {
            description: format!(
                "{}, API {major}.{minor}, timer of {} MHz and {} bits",
                text(&properties.name),
                properties.timerResolution as f64 / 1e6,
                properties.kernelTimestampValidBits
            ),
            trials,
            checks: lacks_in_order.map(absent).into_iter().collect(),
        })
    };
    match enumerate(ze)? {
        none if none.is_empty() => Err("it has no GPU".to_owned()),
        all => all.into_iter().map(try_device).collect(),
    }
}
