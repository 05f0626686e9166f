//! Hardware counters, whoever makes the device.
//!
//! | To | A source uses |
//! |---|---|
//! | Learn what the user asks for | [`Config::counter_request`](crate::config::Config::counter_request) |
//! | Turn that list into counters | [`DeviceCatalog::select`], on a catalogue that it fills |
//! | Define them | [`Measurement::counter`](crate::record::Measurement::counter) |
//! | Record a kernel's values | [`QueueRecorder::finish_counted`](crate::record::QueueRecorder::finish_counted) |
//! | Record samples | [`Measurement::sampler`](crate::record::Measurement::sampler) |

mod catalog;
mod passes;
mod select;

pub use catalog::{Catalog, CounterGroup, DeviceCatalog, Obstacle, Preset, Sampling, Submetric};
pub use select::{SelectError, SelectedGroup, Selection};
pub use zescore_journal::counters::*;
