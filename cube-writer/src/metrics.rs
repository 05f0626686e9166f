//! The metrics. Their names are Score-P's, as are the ids of the first six.

use std::borrow::Cow;

use zescore_analysis::read::Recording;
use zescore_journal::call_tree::VisitTotals;
use zescore_journal::definitions::{CounterId, MetricId, Role};
use zescore_journal::event::Direction::{self, *};
use zescore_journal::event::Number;

use crate::base::{Base, Definition, Stored};
use crate::call_paths::CallPaths;
use crate::counters::{self, Aspect};

pub struct Metric<'a> {
    pub definition: Definition,
    /// The base's values.
    pub stored: Option<&'a Stored>,
    /// What our values are.
    pub quantity: Option<Quantity>,
    /// Set for a metric that the base does not define.
    pub legend: Option<Legend<'a>>,
}

pub struct Legend<'a> {
    pub title: &'a str,
    pub unit: &'a str,
    pub description: Cow<'a, str>,
    /// It serves formulas and plain readers, and Cube's browser leaves it out.
    pub is_hidden: bool,
}

impl<'a> Legend<'a> {
    pub fn new(title: &'a str, unit: &'a str, description: &'a str) -> Self {
        Self {
            title,
            unit,
            description: description.into(),
            is_hidden: false,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quantity {
    Visits,
    Time,
    MinTime,
    MaxTime,
    /// Bytes of the copies in these directions.
    Copied([Direction; 2]),
    /// Bytes of the regions with this role.
    Bytes(Role),
    /// The sum of what the program reported.
    Reported(MetricId),
    /// Of a hardware counter.
    Counted(CounterId, Aspect),
}

/// The name, the title, the quantity and the description.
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

/// The base's metrics, and then those of the recording's that it lacks.
pub fn all<'a>(base: &'a Base, recording: Option<&'a Recording>) -> Vec<Metric<'a>> {
    let theirs = base.outline.metrics.iter().zip(&base.matrices);
    let theirs = theirs.map(|(definition, stored)| Metric {
        definition: definition.clone(),
        stored: stored.as_ref(),
        quantity: None,
        legend: None,
    });
    let mut metrics: Vec<_> = theirs.collect();
    let Some(recording) = recording else {
        return metrics;
    };

    for (name, title, quantity, description) in BUILT_IN {
        let (data_type, unit) = match quantity {
            Quantity::Visits => ("UINT64", "occ"),
            Quantity::Time => ("DOUBLE", "sec"),
            Quantity::MinTime => ("MINDOUBLE", "sec"),
            Quantity::MaxTime => ("MAXDOUBLE", "sec"),
            _ => ("UINT64", "bytes"),
        };
        let is_alike = |Metric { definition, .. }: &&mut Metric| {
            (&*definition.name, &*definition.data_type) == (name, data_type)
                && definition.is_inclusive == (quantity == Quantity::Time)
                && !definition.is_derived
        };
        let legend = Legend::new(title, unit, description);
        match metrics.iter_mut().find(is_alike) {
            Some(metric) => metric.quantity = Some(quantity),
            None => add(&mut metrics, name, data_type, quantity, legend),
        }
    }
    for (id, metric) in (0..).map(MetricId).zip(&recording.metrics) {
        let data_type = match metric.zero {
            Number::Signed(_) => "INT64",
            Number::Unsigned(_) => "UINT64",
            Number::Real(_) => "DOUBLE",
        };
        let legend = Legend::new(&metric.name, &metric.unit, "Reported by the program");
        let quantity = Quantity::Reported(id);
        add(&mut metrics, &metric.name, data_type, quantity, legend);
    }
    counters::add_all(&mut metrics, recording);
    metrics
}

/// Adds a metric under a name that is unique, and that Cube's formulas can refer to.
pub fn add<'a>(
    metrics: &mut Vec<Metric<'a>>,
    name: &str,
    data_type: &str,
    quantity: Quantity,
    legend: Legend<'a>,
) {
    let is_illegal = |c: char| !c.is_ascii_alphanumeric() && !":=".contains(c);
    let mut name = name.replace(is_illegal, "_");
    let known = metrics.iter().map(|metric| &metric.definition);
    while name.is_empty() || known.clone().any(|known| known.name == name) {
        name.insert_str(0, "zescore_");
    }
    let definition = Definition {
        id: known.map(|known| known.id + 1).max().unwrap_or(0),
        name,
        data_type: data_type.to_owned(),
        is_inclusive: quantity == Quantity::Time,
        ..Definition::default()
    };
    metrics.push(Metric {
        definition,
        stored: None,
        quantity: Some(quantity),
        legend: Some(legend),
    });
}

impl Quantity {
    pub fn is_time(self) -> bool {
        matches!(self, Self::Time | Self::MinTime | Self::MaxTime)
    }

    /// Whether Cube aggregates it by minimum or maximum.
    pub fn is_extreme(self) -> bool {
        matches!(
            self,
            Self::MinTime | Self::MaxTime | Self::Counted(_, Aspect::Mean)
        )
    }

    /// The columns in which a call path has an amount. Times are timer ticks, and what was
    /// reported or counted is the bits of its type.
    pub fn amounts(self, paths: &CallPaths, node: usize) -> impl Iterator<Item = (usize, u64)> {
        let node = &paths.nodes[node];
        let direction = node.label.as_ref().and_then(|label| label.direction);
        let role = node.label.as_ref().map(|label| paths.region(label).role);
        let amount = move |column, values: &VisitTotals| match self {
            Self::Visits => values.visits,
            Self::Time => values.time,
            Self::MinTime => values.min_time,
            Self::MaxTime => values.max_time,
            Self::Copied(ways) if direction.is_some_and(|way| ways.contains(&way)) => values.bytes,
            Self::Bytes(wanted) if role == Some(wanted) => values.bytes,
            Self::Copied(_) | Self::Bytes(_) => 0,
            Self::Reported(metric) => bits(node.reported.get(&(column, metric)).copied()),
            Self::Counted(id, aspect) => {
                bits(node.counted.get(&(column, id)).map(|t| aspect.of(t)))
            }
        };
        let cells = node.cells.iter();
        let amounts = cells.map(move |(column, values)| (*column, amount(*column, values)));
        amounts.filter(|&(_, amount)| amount != 0)
    }
}

fn bits(number: Option<Number>) -> u64 {
    match number {
        Some(Number::Unsigned(bits) | Number::Real(bits)) => bits,
        Some(Number::Signed(sum)) => sum.cast_unsigned(),
        None => 0,
    }
}
