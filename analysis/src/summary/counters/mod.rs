//! The part of a report that is about hardware counters. As in `model`, fields are JSON keys.

pub mod tally;

use serde::{Deserialize, Serialize};
use zescore_journal::counters::Aggregation;

pub use tally::{notices, of_kernels, of_samples};

/// A kernel over all processes.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct KernelCounters {
    pub name: String,
    /// Of launches.
    pub count: u64,
    /// The launches that have values.
    pub measured: u64,
    #[serde(flatten)]
    pub readings: Readings,
}

/// A device, whichever processes have sampled it.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct DeviceSamples {
    pub host: String,
    pub device: String,
    pub uuid: String,
    pub taken: u64,
    pub dropped: u64,
    /// How often the device dropped samples without telling how many.
    pub gaps: u64,
    /// What the taken samples cover.
    pub seconds: f64,
    #[serde(flatten)]
    pub readings: Readings,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Readings {
    /// The achieved bandwidth of the device's memory: the sum of those of the next two that are known.
    pub bytes_per_second: Option<f64>,
    pub read_bytes_per_second: Option<f64>,
    pub written_bytes_per_second: Option<f64>,
    pub counters: Vec<Reading>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub name: String,
    pub unit: String,
    pub rule: Aggregation,
    /// The sum, or the mean by time.
    pub value: serde_json::Number,
    /// The launches or samples that have a value of this counter.
    pub count: u64,
    /// Their time.
    pub seconds: f64,
}
