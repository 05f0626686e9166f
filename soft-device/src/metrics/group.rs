//! A device's groups, and the values that they make of reports.

use super::raw::Report;
use super::table::{self, Formula, GroupDefinition, MetricDefinition};
use super::{Total, Totals};
use crate::driver::driver;
use crate::error::{Result, require};
use crate::ffi::c_text;
use crate::ffi::os::now;
use crate::handles::Object;
use crate::lock::Lock;
use crate::settings::MetricSupport;
use crate::topology::Device;
use level_zero_sys::*;

const MEGAHERTZ: u64 = 1600;
const BY_TIME: u32 = ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_TIME_BASED;
const BY_EVENT: u32 = ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_EVENT_BASED;

/// What a unit is programmed for: a group's name and its sampling type.
pub type UnitConfiguration = (&'static str, u32);

/// A metric group. As on Intel's driver, each definition gives two groups of one name, one for each
/// sampling type.
pub struct MetricGroup {
    device: &'static Device,
    definition: &'static GroupDefinition,
    sampling: u32,
    rows: Vec<MetricDefinition>,
    pub metrics: Vec<zet_metric_handle_t>,
    /// For each tile, the last report of a stream that was calculated.
    pub(super) previous: Lock<Vec<Option<Totals>>>,
}

impl Object for MetricGroup {
    type Handle = zet_metric_group_handle_t;
}

pub struct Metric(MetricDefinition);

impl Object for Metric {
    type Handle = zet_metric_handle_t;
}

impl MetricGroup {
    pub(super) fn publish_all(
        device: &'static Device,
        support: MetricSupport,
    ) -> Vec<zet_metric_group_handle_t> {
        let publish = |definition: &'static GroupDefinition,
                       sampling,
                       information: &[&[MetricDefinition]]| {
            let rows = [definition.rows, information].concat().concat();
            let handles = &driver().handles;
            handles.add(Self {
                device,
                definition,
                sampling,
                metrics: rows.iter().map(|&row| handles.add(Metric(row))).collect(),
                rows,
                previous: Lock::new(vec![None; device.tiles()]),
            })
        };
        let counted = table::COUNTED
            .iter()
            .filter(|_| support != MetricSupport::StallsOnly);
        let counted = counted.flat_map(|definition| {
            [
                publish(definition, BY_TIME, &[table::INFORMATION]),
                publish(
                    definition,
                    BY_EVENT,
                    &[table::INFORMATION, table::QUERY_INFORMATION],
                ),
            ]
        });
        counted
            .chain([publish(&table::STALLS, BY_TIME, &[])])
            .collect()
    }

    /// Whether the group is in the domain of the counter units.
    pub fn is_counted(&self) -> bool {
        self.definition.name != table::STALLS.name
    }

    pub fn is_sampled(&self) -> bool {
        self.sampling == BY_TIME
    }

    pub(super) fn configuration(&self) -> UnitConfiguration {
        (self.definition.name, self.sampling)
    }

    pub fn check_device(&self, device: &Device) -> Result {
        let code = ZE_RESULT_ERROR_INVALID_ARGUMENT;
        require(self.device == device, code, "the group is another device's")
    }

    pub fn properties(&self) -> zet_metric_group_properties_t {
        zet_metric_group_properties_t {
            name: c_text(self.definition.name.as_bytes()),
            description: c_text(self.definition.description.as_bytes()),
            samplingType: self.sampling,
            domain: (!self.is_counted()).into(),
            metricCount: self.rows.len() as u32,
            ..Default::default()
        }
    }

    /// The metric clock has as many bits as an event's, and runs twice as fast.
    pub fn resolution(&self) -> zet_metric_global_timestamps_resolution_exp_t {
        let clock = &driver().settings.clock;
        zet_metric_global_timestamps_resolution_exp_t {
            timerResolution: 2 * clock.frequency,
            timestampValidBits: clock.kernel_bits.into(),
            ..Default::default()
        }
    }

    /// One moment on the host's clock, the device's and the metric clock. That is in ticks that do
    /// not wrap, but in wrapping nanoseconds on Intel's long-term driver.
    pub fn timestamps(&self) -> (u64, u64, u64) {
        let (host, device) = driver().clock(self.device).query();
        match driver().has_api(13) {
            true => (host, device, device.wrapping_mul(2)),
            false => (host, device, self.metric_time(now())),
        }
    }

    /// The values of one tile's reports. The first report of a stream gives none.
    pub fn calculate(&self, tile: usize, reports: &[Report]) -> Vec<zet_typed_value_t> {
        let mut previous = self.previous.lock();
        let mut values = Vec::new();
        for report in reports {
            let (begin, stamp) = match self.is_sampled() {
                true => (previous[tile].replace(report.end), report.end),
                false => (Some(report.begin), report.begin),
            };
            if let Some(begin) = begin {
                let value = |row: &MetricDefinition| {
                    self.value(row.1, report.end - begin, stamp[Total::Time])
                };
                values.extend(self.rows.iter().map(value));
            }
        }
        values
    }

    fn value(&self, formula: Formula, counted: Totals, stamp: u64) -> zet_typed_value_t {
        let time = counted[Total::Time];
        let cycles = time.wrapping_mul(MEGAHERTZ) / 1000;
        let percent = |part: u64, whole: u64| zet_value_t {
            fp32: (100.0 * part as f64 / whole.max(1) as f64).min(100.0) as f32,
        };
        let number = |ui64| zet_value_t { ui64 };
        let value = match formula {
            Formula::Count(total, _) => number(counted[total]),
            Formula::Zero(_) | Formula::Address => number(0),
            Formula::Cycles => number(cycles),
            Formula::Frequency => number(if time > 0 { MEGAHERTZ } else { 0 }),
            Formula::BusyShare => percent(counted[Total::Busy], time),
            Formula::Utilisation(total) => percent(counted[total], cycles),
            Formula::NoShare => percent(0, 1),
            Formula::Timestamp => number(self.metric_time(stamp)),
            Formula::Lost => zet_value_t {
                b8: (stamp == 0).into(),
            },
        };
        let type_ = types(formula).1;
        zet_typed_value_t { type_, value }
    }

    /// The nanoseconds that the metric clock shows at a true time.
    fn metric_time(&self, time: u64) -> u64 {
        let resolution = self.resolution();
        let ticks = 2 * u128::from(driver().clock(self.device).ticks(time));
        let wrapped = ticks % (1 << resolution.timestampValidBits);
        (wrapped * 1_000_000_000 / u128::from(resolution.timerResolution)) as u64
    }
}

impl Metric {
    pub fn properties(&self) -> zet_metric_properties_t {
        let (name, formula, description) = self.0;
        let (metric_type, result_type, unit) = types(formula);
        let tells_of_report = |rows: &[MetricDefinition]| rows.iter().any(|row| row.0 == name);
        let component = match [table::INFORMATION, table::QUERY_INFORMATION].map(tells_of_report) {
            [false, false] => "GPU",
            _ => "Report Meta Data",
        };
        zet_metric_properties_t {
            name: c_text(name.as_bytes()),
            description: c_text(description.as_bytes()),
            component: c_text(component.as_bytes()),
            tierNumber: 1,
            metricType: metric_type,
            resultType: result_type,
            // Intel's driver prints a null pointer.
            resultUnits: c_text(if unit.is_empty() { "(null)" } else { unit }.as_bytes()),
            ..Default::default()
        }
    }
}

/// The type of a metric, that of its values, and their unit.
fn types(formula: Formula) -> (zet_metric_type_t, zet_value_type_t, &'static str) {
    let whole = ZET_VALUE_TYPE_UINT64;
    match formula {
        Formula::Count(Total::Time, unit) => (ZET_METRIC_TYPE_DURATION, whole, unit),
        Formula::Count(_, unit) | Formula::Zero(unit) => (ZET_METRIC_TYPE_EVENT, whole, unit),
        Formula::Cycles => (ZET_METRIC_TYPE_EVENT, whole, "cycles"),
        Formula::Frequency => (ZET_METRIC_TYPE_EVENT, whole, "MHz"),
        Formula::BusyShare | Formula::Utilisation(_) | Formula::NoShare => {
            (ZET_METRIC_TYPE_DURATION, ZET_VALUE_TYPE_FLOAT32, "percent")
        }
        Formula::Timestamp => (ZET_METRIC_TYPE_TIMESTAMP, whole, "ns"),
        Formula::Lost => (ZET_METRIC_TYPE_FLAG, ZET_VALUE_TYPE_BOOL8, ""),
        Formula::Address => (ZET_METRIC_TYPE_IP, whole, "Address"),
    }
}
