//! A measurement in tables, as `summary.json` stores them.

mod counters;
mod model;
mod paths;
mod proposal;
mod remarks;
mod tally;
mod trace_size;
mod unmatched_rules;

pub use counters::taken_and_dropped;
pub use model::*;
pub use tally::NOTHING_MEASURED;
