//! A device's groups, and their metrics as counters.

use level_zero_sys::*;
use zescore_adapter::counters::{
    self, Aggregation, Counter, DeviceCatalog, Meaning, Obstacle, Sampling, SelectError,
};

use crate::api::{Failure, MetricApi};
use crate::{diagnosis, presets, switch, text};

/// Metrics of these components tell of the report, and not of the device.
const BOOKKEEPING: [&str; 2] = ["Report Meta Data", "Exception"];
/// With any of these flags, a query's values are not those of its work.
const FAULTS: [&str; 7] = [
    "OverrunOccured",
    "ReportContextMismatch",
    "ReportError",
    "ReportInconsistent",
    "ReportLost",
    "ReportQueryModeMismatch",
    "ReportQueryNotExecuted",
];

/// What one device can count.
pub struct DeviceMetrics {
    /// The catalogue, without the device's name.
    pub catalog: DeviceCatalog,
    /// The groups, in the order of the catalogue.
    groups: Vec<Group>,
}

/// A group, and which of the values in its reports are what.
#[derive(Clone)]
pub struct Group {
    pub handle: zet_metric_group_handle_t,
    pub counters: Vec<(usize, Counter)>,
    pub(crate) width: usize,
    pub(crate) stamp: Option<usize>,
    pub(crate) length: Option<usize>,
    pub(crate) faults: Vec<usize>,
}

impl DeviceMetrics {
    pub fn of(api: &MetricApi, device: ze_device_handle_t) -> Result<Self, Obstacle> {
        switch::enable(api, device).map_err(diagnosis::of_enabling)?;
        let handles = api.groups(device).map_err(diagnosis::of_listing)?;
        let mut device_metrics = Self {
            catalog: DeviceCatalog::default(),
            groups: Vec::new(),
        };
        for &handle in &handles {
            device_metrics
                .add(api, handle)
                .map_err(diagnosis::of_listing)?;
        }
        if device_metrics.groups.is_empty() {
            return Err(diagnosis::of_no_counters(!handles.is_empty()));
        }
        device_metrics.catalog.presets = presets::of(&device_metrics.catalog.groups);
        Ok(device_metrics)
    }

    /// The groups to activate for a user's list, each with just the counters that it asks for.
    pub fn select(&self, list: &str, sampling: Sampling) -> Result<Vec<Group>, SelectError> {
        let narrow = |chosen: counters::SelectedGroup| {
            let all = &self.groups[chosen.group];
            let counters = chosen.counters.into_iter();
            Group {
                counters: counters
                    .map(|(index, c)| (all.counters[index].0, c))
                    .collect(),
                ..all.clone()
            }
        };
        let selection = self.catalog.select(list, sampling)?;
        Ok(selection.groups.into_iter().map(narrow).collect())
    }

    fn add(&mut self, api: &MetricApi, handle: zet_metric_group_handle_t) -> Result<(), Failure> {
        let (properties, metrics) = (api.group_properties(handle)?, api.metrics(handle)?);
        let group = Group::new(handle, &metrics);
        // Such a group counts by instruction, and says nothing of when.
        let is_by_address = metrics.iter().any(|m| m.metricType == ZET_METRIC_TYPE_IP);
        for (flag, sampling) in [
            (
                ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_EVENT_BASED,
                Sampling::Kernel,
            ),
            (
                ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_TIME_BASED,
                Sampling::Time,
            ),
        ] {
            if properties.samplingType & flag != 0 && !is_by_address && !group.counters.is_empty() {
                self.catalog.groups.push(counters::CounterGroup {
                    name: text(&properties.name),
                    description: text(&properties.description),
                    sampling,
                    domain: Some(properties.domain),
                    counters: group.counters.iter().map(|(_, c)| c.clone()).collect(),
                    submetrics: Vec::new(),
                });
                self.groups.push(group.clone());
            }
        }
        Ok(())
    }
}

impl Group {
    pub(crate) fn new(
        handle: zet_metric_group_handle_t,
        metrics: &[zet_metric_properties_t],
    ) -> Self {
        let column = |name: &str| metrics.iter().position(|metric| text(&metric.name) == name);
        let is_stamp = |m: &zet_metric_properties_t| m.metricType == ZET_METRIC_TYPE_TIMESTAMP;
        let counters = (0..)
            .zip(metrics)
            .filter_map(|(i, m)| Some((i, counter(m)?)));
        Self {
            handle,
            counters: counters.collect(),
            width: metrics.len(),
            stamp: column("QueryBeginTime").or_else(|| metrics.iter().position(is_stamp)),
            length: column("GpuTime"),
            faults: FAULTS.into_iter().filter_map(column).collect(),
        }
    }

    pub fn has_stamps(&self) -> bool {
        self.stamp.is_some()
    }
}

/// Describes a metric as a counter, if it is a quantity. Its type does not tell how values combine:
/// Intel's percentages are durations, its frequencies events, and a throughput may be plain bytes.
fn counter(metric: &zet_metric_properties_t) -> Option<Counter> {
    let is_quantity = metric.metricType <= ZET_METRIC_TYPE_RAW
        && !matches!(
            metric.metricType,
            ZET_METRIC_TYPE_TIMESTAMP | ZET_METRIC_TYPE_FLAG
        )
        && metric.resultType != ZET_VALUE_TYPE_STRING;
    if !is_quantity || BOOKKEEPING.contains(&text(&metric.component).as_str()) {
        return None;
    }
    let unit = match text(&metric.resultUnits).as_str() {
        "(null)" => String::new(),
        "percent" => "%".to_owned(),
        "GBpS" => "GB/s".to_owned(),
        unit => unit.to_owned(),
    };
    let name = text(&metric.name);
    let is_mean = metric.metricType == ZET_METRIC_TYPE_RATIO
        || unit == "%"
        || unit.ends_with("Hz")
        || unit.contains('/')
        || ["Rate", "_RATE", "Ratio", "_RATIO"]
            .iter()
            .any(|end| name.ends_with(end));
    let meaning = match (name.as_str(), unit.as_str()) {
        ("GPU_MEMORY_BYTE_READ" | "GtiReadThroughput", "bytes") => Some(Meaning::BytesRead),
        ("GPU_MEMORY_BYTE_WRITE" | "GtiWriteThroughput", "bytes") => Some(Meaning::BytesWritten),
        ("XVE_BUSY" | "GPU_BUSY" | "GpuBusy", "%") => Some(Meaning::Busy),
        _ => None,
    };
    Some(Counter {
        description: text(&metric.description),
        rule: if is_mean {
            Aggregation::Mean
        } else {
            Aggregation::Sum
        },
        name,
        unit,
        meaning,
    })
}

#[cfg(test)]
pub(crate) mod tests {
    use std::ffi::c_char;

    use super::*;

    pub fn metric(name: &str, kind: zet_metric_type_t, unit: &str) -> zet_metric_properties_t {
        let array = |text: &str| {
            std::array::from_fn(|index| text.as_bytes().get(index).map_or(0, |&c| c as c_char))
        };
        zet_metric_properties_t {
            name: array(name),
            metricType: kind,
            resultUnits: array(unit),
            ..Default::default()
        }
    }

    #[test]
    fn the_unit_decides_how_values_combine() {
        for (name, kind, unit, rule) in [
            (
                "GpuTime",
                ZET_METRIC_TYPE_DURATION,
                "ns",
                Some(Aggregation::Sum),
            ),
            (
                "XVE_ACTIVE",
                ZET_METRIC_TYPE_DURATION,
                "percent",
                Some(Aggregation::Mean),
            ),
            (
                "AvgGpuCoreFrequencyMHz",
                ZET_METRIC_TYPE_EVENT,
                "MHz",
                Some(Aggregation::Mean),
            ),
            (
                "GtiReadThroughput",
                ZET_METRIC_TYPE_THROUGHPUT,
                "bytes",
                Some(Aggregation::Sum),
            ),
            (
                "L3_READ_BW",
                ZET_METRIC_TYPE_THROUGHPUT,
                "GBpS",
                Some(Aggregation::Mean),
            ),
            (
                "EuAvgIpcRate",
                ZET_METRIC_TYPE_EVENT,
                "number",
                Some(Aggregation::Mean),
            ),
            ("QueryBeginTime", ZET_METRIC_TYPE_TIMESTAMP, "ns", None),
            ("ReportLost", ZET_METRIC_TYPE_FLAG, "(null)", None),
        ] {
            let found = counter(&metric(name, kind, unit));
            assert_eq!(found.map(|counter| counter.rule), rule, "{name}");
        }
    }
}
