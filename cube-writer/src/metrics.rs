//! The metrics. Their names are Score-P's, as are the ids of the first six.

use std::borrow::Cow;
use std::collections::BTreeSet;

use zescore_analysis::read::Recording;
use zescore_journal::counters::Aggregation;
use zescore_journal::definitions::{MetricId, Region, Role};
use zescore_journal::event::Direction::*;
use zescore_journal::event::Number;

use crate::base::{BaseProfile, MetricDefinition, StoredMatrix};
use crate::quantity::{CounterStatistic, Quantity};

pub struct CubeMetric<'a> {
    pub definition: MetricDefinition,
    /// The base's values.
    pub stored: Option<&'a StoredMatrix>,
    /// What our values are.
    pub quantity: Option<Quantity>,
    /// The texts of a metric that the base does not define.
    pub texts: Option<MetricTexts<'a>>,
}

pub struct MetricTexts<'a> {
    pub title: &'a str,
    pub unit: &'a str,
    pub description: Cow<'a, str>,
    /// Whether the metric only serves formulas and plain readers, so that Cube's browser leaves it
    /// out.
    pub is_hidden: bool,
}

impl<'a> MetricTexts<'a> {
    pub fn new(title: &'a str, unit: &'a str, description: &'a str) -> Self {
        Self {
            title,
            unit,
            description: description.into(),
            is_hidden: false,
        }
    }
}

/// The metrics that every profile has, each with its name, title, quantity and description.
#[rustfmt::skip]
const BUILT_IN: [(&str, &str, Quantity, &str); 9] = [
    ("visits", "Visits", Quantity::Visits,
        "Number of visits"),
    ("time", "Time", Quantity::Time,
        "Time on a host thread or a device stream"),
    ("min_time", "Minimum Inclusive Time", Quantity::MinTime,
        "Time of the shortest visit"),
    ("max_time", "Maximum Inclusive Time", Quantity::MaxTime,
        "Time of the longest visit"),
    ("bytes_put", "bytes_put", Quantity::Copied([DeviceToHost, HostToHost]),
        "Bytes copied to host memory"),
    ("bytes_get", "bytes_get", Quantity::Copied([HostToDevice, DeviceToDevice]),
        "Bytes copied to device memory"),
    ("bytes_filled", "bytes_filled", Quantity::Bytes(Role::Fill),
        "Bytes filled with a pattern"),
    ("allocation_size", "ALLOCATION_SIZE", Quantity::Bytes(Role::AllocateCall),
        "Bytes asked for"),
    ("deallocation_size", "DEALLOCATION_SIZE", Quantity::Bytes(Role::FreeCall),
        "Bytes given back"),
];

/// The metrics that a profile with MPI calls has too.
#[rustfmt::skip]
const OF_MPI: [(&str, &str, Quantity, &str); 2] = [
    ("bytes_sent", "bytes_sent", Quantity::Reported(MetricId::TRANSFERRED[0]),
        "Bytes sent in messages and collective operations"),
    ("bytes_received", "bytes_received", Quantity::Reported(MetricId::TRANSFERRED[1]),
        "Bytes received in messages and collective operations"),
];

/// The base's metrics, and then those of the recording's that it lacks.
pub fn all<'a>(base: &'a BaseProfile, recording: Option<&'a Recording>) -> Vec<CubeMetric<'a>> {
    let theirs = base.outline.metrics.iter().zip(&base.matrices);
    let theirs = theirs.map(|(definition, stored)| CubeMetric {
        definition: definition.clone(),
        stored: stored.as_ref(),
        quantity: None,
        texts: None,
    });
    let mut metrics: Vec<_> = theirs.collect();
    let Some(recording) = recording else {
        return metrics;
    };

    let is_mpi = |region: &Region| matches!(region.role, Role::Communication(_));
    let uses_mpi = recording.regions.iter().any(is_mpi);
    let of_mpi = OF_MPI.into_iter().filter(|_| uses_mpi);
    for (name, title, quantity, description) in BUILT_IN.into_iter().chain(of_mpi) {
        let (data_type, unit) = match quantity {
            Quantity::Visits => ("UINT64", "occ"),
            Quantity::Time => ("DOUBLE", "sec"),
            Quantity::MinTime => ("MINDOUBLE", "sec"),
            Quantity::MaxTime => ("MAXDOUBLE", "sec"),
            _ => ("UINT64", "bytes"),
        };
        let is_alike = |CubeMetric { definition, .. }: &&mut CubeMetric| {
            (&*definition.name, &*definition.data_type) == (name, data_type)
                && definition.is_inclusive == (quantity == Quantity::Time)
                && !definition.is_derived
        };
        let texts = MetricTexts::new(title, unit, description);
        match metrics.iter_mut().find(is_alike) {
            Some(metric) => metric.quantity = Some(quantity),
            None => add(&mut metrics, name, data_type, quantity, texts),
        }
    }
    for (id, metric) in (0..).map(MetricId).zip(&recording.metrics) {
        let data_type = match metric.zero {
            Number::Signed(_) => "INT64",
            Number::Unsigned(_) => "UINT64",
            Number::Real(_) => "DOUBLE",
        };
        let texts = MetricTexts::new(&metric.name, &metric.unit, "Reported by the program");
        let quantity = Quantity::Reported(id);
        add(&mut metrics, &metric.name, data_type, quantity, texts);
    }
    add_counters(&mut metrics, recording);
    metrics
}

/// Adds the metrics of kernels' hardware counters.
///
/// Cube must not add up means, and pycubexr cannot open a profile that has a derived metric. So a
/// mean `X` is a metric of which Cube takes the maximum, and the hidden `X_integral` and
/// `X_seconds`, whose quotient is the mean of whatever has been aggregated.
fn add_counters<'a>(metrics: &mut Vec<CubeMetric<'a>>, recording: &'a Recording) {
    const OF_A_MEAN: &str = "the mean by time; of several call paths or streams, the highest";
    let tallies = recording.processes.iter().map(|p| &p.profile.counters);
    let of_kernels = tallies.flat_map(|tallies| tallies.kernels.values());
    let ids: BTreeSet<_> = of_kernels.flat_map(|kernel| kernel.keys()).collect();
    let (zeros, ticks_per_second) = (recording.counter_zeros(), recording.clock.ticks_per_second);

    for &id in ids {
        let counter = recording.counter(id);
        let texts = MetricTexts::new(&counter.name, &counter.unit, &counter.description);
        let mut store = |suffix: &str, statistic, texts| {
            let data_type = match statistic {
                CounterStatistic::Sum(Number::Unsigned(_)) => "UINT64",
                CounterStatistic::Mean => "MAXDOUBLE",
                _ => "DOUBLE",
            };
            let (name, quantity) = (
                counter.name.clone() + suffix,
                Quantity::Counted(id, statistic),
            );
            add(metrics, &name, data_type, quantity, texts);
        };
        if counter.rule == Aggregation::Sum {
            store("", CounterStatistic::Sum(zeros[id.index()]), texts);
            continue;
        }
        let hidden = |unit, description| MetricTexts {
            is_hidden: true,
            ..MetricTexts::new(&counter.name, unit, description)
        };
        let description = format!("{} ({OF_A_MEAN})", counter.description).into();
        store(
            "",
            CounterStatistic::Mean,
            MetricTexts {
                description,
                ..texts
            },
        );
        let texts = hidden("sec", "Time of the launches that have a value");
        store(
            "_seconds",
            CounterStatistic::Seconds { ticks_per_second },
            texts,
        );
        let texts = hidden("", "Sum of each launch's value times its seconds");
        store(
            "_integral",
            CounterStatistic::Integral { ticks_per_second },
            texts,
        );
    }
}

/// Adds a metric under a name that is unique, and that Cube's formulas can refer to.
fn add<'a>(
    metrics: &mut Vec<CubeMetric<'a>>,
    name: &str,
    data_type: &str,
    quantity: Quantity,
    texts: MetricTexts<'a>,
) {
    let is_illegal = |c: char| !c.is_ascii_alphanumeric() && !":=".contains(c);
    let mut name = name.replace(is_illegal, "_");
    let known = metrics.iter().map(|metric| &metric.definition);
    while name.is_empty() || known.clone().any(|known| known.name == name) {
        name.insert_str(0, "zescore_");
    }
    let definition = MetricDefinition {
        id: known.map(|known| known.id + 1).max().unwrap_or(0),
        name,
        data_type: data_type.to_owned(),
        is_inclusive: quantity == Quantity::Time,
        ..MetricDefinition::default()
    };
    metrics.push(CubeMetric {
        definition,
        stored: None,
        quantity: Some(quantity),
        texts: Some(texts),
    });
}
