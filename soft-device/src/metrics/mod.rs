//! Hardware counters. Each tile has one unit that counts all work on it, and takes reports of its
//! totals for either queries or a streamer.
//!
//! | Module | Job |
//! |---|---|
//! | `totals` | What is counted |
//! | `unit` | A tile's counters, and who has the use of them |
//! | `table` | The groups and metrics of a Max GPU |
//! | `group` | A device's groups, and the values that they make of reports |
//! | `raw` | Reports as the bytes that a program gets |
//! | `query`, `streamer` | The two ways to get reports |

mod group;
mod query;
mod raw;
mod streamer;
mod table;
mod totals;
mod unit;

pub use group::{Metric, MetricGroup};
pub use query::{Query, QueryPool};
pub use raw::RawData;
pub use streamer::Streamer;
pub use totals::{Total, Totals};

use crate::ffi::process::PerProcess;

use crate::driver::driver;
use crate::error::{Error, Result, require};
use crate::ffi::os::now;
use crate::lock::Lock;
use crate::settings::MetricSupport;
use crate::topology::Device;
use level_zero_sys::*;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use unit::{CounterUnit, CounterUnits};

pub static METRICS: PerProcess<Metrics> = PerProcess::new(Metrics::default);

#[derive(Default)]
pub struct Metrics {
    enabled_later: AtomicBool,
    ended_queries: AtomicU64,
    /// The groups of each device, by its index.
    groups: Lock<HashMap<usize, Vec<zet_metric_group_handle_t>>>,
    units: Lock<CounterUnits>,
}

impl Metrics {
    pub fn is_enabled(&self) -> bool {
        driver().settings.metrics.enabled || self.enabled_later.load(Relaxed)
    }

    pub fn check_at_init(&self) -> Result {
        match driver().settings.metrics.support {
            MetricSupport::NoLibrary if self.is_enabled() => Err(no_library()),
            _ => Ok(()),
        }
    }

    pub fn enable(&self) -> Result {
        match driver().settings.metrics.support {
            MetricSupport::NoLibrary => return Err(no_library()),
            MetricSupport::None => return Err(no_metrics()),
            _ => self.enabled_later.store(true, Relaxed),
        }
        Ok(())
    }

    pub fn groups(&self, device: &'static Device) -> Result<Vec<zet_metric_group_handle_t>> {
        let support = driver().settings.metrics.support;
        if support == MetricSupport::None {
            return Err(no_metrics());
        }
        let code = ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE;
        require(self.is_enabled(), code, "metrics are not enabled")?;
        let mut groups = self.groups.lock();
        let groups = groups.entry(device.index);
        Ok(groups
            .or_insert_with(|| MetricGroup::publish_all(device, support))
            .clone())
    }

    /// Replaces all that was active. Of two groups in one domain, the later one wins.
    pub fn activate(&self, device: &Device, groups: &[Arc<MetricGroup>]) -> Result {
        let code = ZE_RESULT_ERROR_UNINITIALIZED;
        require(self.is_enabled(), code, "metrics are not enabled")?;
        groups
            .iter()
            .try_for_each(|group| group.check_device(device))?;
        let counted = groups.iter().rfind(|group| group.is_counted());
        let active = counted.map(|group| group.configuration());
        self.with_units(device, |units| {
            units.iter_mut().for_each(|unit| unit.active = active);
        });
        Ok(())
    }

    /// Runs an operation, adds its `cost` to the first `tiles` of a device, and gives its start and
    /// end.
    pub fn count(
        &self,
        device: &Device,
        tiles: usize,
        cost: Totals,
        is_kernel: bool,
        run: impl FnOnce(),
    ) -> (u64, u64) {
        let start = self.with_units(device, |units| {
            units
                .iter_mut()
                .for_each(|unit| unit.kernels += u32::from(is_kernel));
            units[0].time()
        });
        run();
        let end = self.with_units(device, |units| {
            for (tile, unit) in units.iter_mut().enumerate() {
                unit.kernels -= u32::from(is_kernel);
                unit.totals = unit.totals + cost.share(tile, tiles);
            }
            units[0].time()
        });
        (start, end)
    }

    /// Runs `action` on the unit of each of the device's tiles, brought up to the present.
    fn with_units<R>(
        &self,
        device: &Device,
        action: impl FnOnce(&mut [&mut CounterUnit]) -> R,
    ) -> R {
        let mut units = self.units.lock();
        action(&mut units.of(device, now()))
    }
}

fn no_library() -> Error {
    let reason = "the metric libraries are missing, by ZESCORE_SOFT_METRICS";
    Error::refusal(ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE, reason)
}

fn no_metrics() -> Error {
    Error::unsupported("there are no metrics, by ZESCORE_SOFT_METRICS")
}
