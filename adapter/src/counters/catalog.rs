//! What devices can count. A vendor's code fills this in, and the rest of zescore goes by it.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Aggregation, Counter};
use crate::definitions::Properties;

/// The counters of all devices of one vendor.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Catalog {
    /// The list is empty where the machine has no device or no driver of this vendor. That is no
    /// [`Obstacle`], since the machine may have another vendor's.
    pub devices: Vec<DeviceCatalog>,
}

/// The counters of one device.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DeviceCatalog {
    pub name: String,
    pub uuid: String,
    /// What else decides on the device's counters, such as its chip.
    pub properties: Properties,
    /// Why the device's counters cannot be read. It may have groups to list all the same.
    pub obstacle: Option<Obstacle>,
    /// The device's groups. Where several would do, the earlier one is chosen.
    pub groups: Vec<CounterGroup>,
    /// The names of each preset's counters or groups. Those that the device lacks, or has only for
    /// the other [`Sampling`], are passed over, so one list can serve all generations.
    pub presets: BTreeMap<Preset, Vec<String>>,
}

/// Counters that are collected together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CounterGroup {
    pub name: String,
    pub description: String,
    pub sampling: Sampling,
    /// One pass collects at most one group of each domain. `None` goes with any other group: the
    /// vendor's library then arranges the passes itself.
    pub domain: Option<u32>,
    pub counters: Vec<Counter>,
    /// If there are sub-metrics, each counter exists only in these forms. Its bare name stands for
    /// the first, which alone keeps its [`Counter::meaning`].
    pub submetrics: Vec<Submetric>,
}

/// A form of a counter, as `dram__bytes_read.sum` is of `dram__bytes_read`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Submetric {
    /// What is appended to the counter's name, with its leading dot.
    pub suffix: String,
    /// The unit, in which `{}` stands for the counter's own unit, as in `{}/s`.
    pub unit: String,
    pub rule: Aggregation,
}

/// How often counters are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sampling {
    /// A value for each kernel.
    Kernel,
    /// A value for each interval.
    Time,
}

/// A set of counters that has the same name on every device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Preset {
    Overview,
    Memory,
    Compute,
    Tensor,
}

/// Why there are no counters. Both parts start in lower case, and end without a full stop.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub struct Obstacle {
    pub cause: String,
    pub remedy: String,
}

impl CounterGroup {
    /// The counter with this index, in the form with that index if the group has sub-metrics.
    pub fn form(&self, counter: usize, submetric: usize) -> Counter {
        let base = &self.counters[counter];
        let Some(form) = self.submetrics.get(submetric) else {
            return base.clone();
        };
        Counter {
            name: format!("{}{}", base.name, form.suffix),
            description: base.description.clone(),
            unit: form.unit.replace("{}", &base.unit),
            rule: form.rule,
            meaning: base.meaning.filter(|_| submetric == 0),
        }
    }

    /// The indices for [`Self::form`] of the counter with this name, in any case.
    pub fn find(&self, name: &str) -> Option<(usize, usize)> {
        self.counters.iter().zip(0..).find_map(|(counter, index)| {
            let (base, suffix) = name.split_at_checked(counter.name.len())?;
            let is_meant = |form: &Submetric| form.suffix.eq_ignore_ascii_case(suffix);
            match suffix {
                _ if !base.eq_ignore_ascii_case(&counter.name) => None,
                "" => Some((index, 0)),
                _ => Some((index, self.submetrics.iter().position(is_meant)?)),
            }
        })
    }
}

impl Sampling {
    /// The option of `zescore run` that asks for it.
    pub fn option(self) -> &'static str {
        match self {
            Self::Kernel => "--counters",
            Self::Time => "--sample-counters",
        }
    }

    /// The words that complete "measured ...", such as "for each kernel".
    pub fn manner(self) -> &'static str {
        match self {
            Self::Kernel => "for each kernel",
            Self::Time => "over time",
        }
    }

    pub fn other(self) -> Self {
        match self {
            Self::Kernel => Self::Time,
            Self::Time => Self::Kernel,
        }
    }
}

impl Preset {
    pub const ALL: [Self; 4] = [Self::Overview, Self::Memory, Self::Compute, Self::Tensor];

    pub fn name(self) -> &'static str {
        match self {
            Self::Overview => "overview",
            Self::Memory => "memory",
            Self::Compute => "compute",
            Self::Tensor => "tensor",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        let mut all = Self::ALL.into_iter();
        all.find(|preset| preset.name().eq_ignore_ascii_case(name))
    }
}

impl Obstacle {
    pub fn new(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            remedy: remedy.into(),
        }
    }
}

/// Writes the whole message for the user.
impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "no hardware counters: {}", self.cause)?;
        match self.remedy.as_str() {
            "" => Ok(()),
            remedy => write!(f, "; {remedy}"),
        }
    }
}
