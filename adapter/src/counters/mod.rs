//! Hardware counters, whoever makes the device.
//!
//! | To | A source uses |
//! |---|---|
//! | Learn what the user asks for | [`Config::counter_request`](crate::config::Config::counter_request) |
//! | Turn that list into counters | [`DeviceCatalog::select`], on a catalogue that it fills |
//! | Define them | [`Measurement::counter`](crate::record::Measurement::counter) |
//! | Record a kernel's values | [`QueueRecorder::finish_counted`](crate::record::QueueRecorder::finish_counted) |
//! | Record samples | [`claim_sampling`], then [`Measurement::sampler`](crate::record::Measurement::sampler) |
//!
//! They come back one by one from a [`Journal`](crate::read::Journal), and summed as [`Tallies`].
//!
//! The types of this file are stored in journals: see the `journal` module before changing one.

mod catalog;
mod claim;
mod passes;
mod select;
mod tally;

use serde::{Deserialize, Serialize};

pub use catalog::{Catalog, DeviceCatalog, Group, Obstacle, Preset, Sampling, Submetric};
pub use claim::{SamplingClaim, claim_sampling};
pub use select::{Chosen, SelectError, Selection};
pub use tally::{Sampled, Tallies, Tally};

use crate::clock::Timestamp;
pub use crate::definitions::CounterId;
pub use crate::event::Number;

/// A quantity that a device measures.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Counter {
    pub name: String,
    pub description: String,
    /// Such as `bytes`, `ns`, `cycles` or `%`. It may be empty.
    pub unit: String,
    pub rule: Rule,
    pub meaning: Option<Meaning>,
}

/// How the values of several stretches of time combine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    /// Each value is what has happened in its own stretch, and no running total.
    Sum,
    /// They are averaged by time: percentages, rates and frequencies.
    Mean,
}

/// What a counter stands for on any device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Meaning {
    /// A [`Rule::Sum`] of the bytes read from the device's memory.
    BytesRead,
    /// A [`Rule::Sum`] of the bytes written to the device's memory.
    BytesWritten,
    /// A [`Rule::Mean`] of the percentage of time in which the device had work.
    Busy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Value {
    pub counter: CounterId,
    /// One that is not finite, such as a ratio of 0 to 0, is in the trace but in no [`Tally`].
    pub number: Number,
}

/// An entry of a [`LocationKind::Samples`](crate::definitions::LocationKind::Samples).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sample<'a> {
    /// It starts no earlier than the one before it ends.
    Taken {
        start: Timestamp,
        end: Timestamp,
        values: &'a [Value],
    },
    /// So many samples are missing here, if the device tells how many.
    Dropped(Option<u64>),
}
