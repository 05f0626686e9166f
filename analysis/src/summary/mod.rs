//! A measurement in tables, as `summary.json` stores them.

pub mod counters;
mod model;
pub mod paths;
mod proposal;
mod remarks;
mod tally;
mod trace_size;

pub use model::*;
pub use tally::NOTHING_MEASURED;
