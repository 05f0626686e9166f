//! A measurement in tables, as `summary.json` stores them.

mod call_tree;
mod counters;
mod filter_proposal;
mod model;
mod remarks;
mod tally;
mod trace_size;
mod unmatched_rules;

pub use counters::taken_and_dropped;
pub use model::*;
pub use tally::NOTHING_MEASURED;
