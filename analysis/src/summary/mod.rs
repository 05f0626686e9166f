//! A measurement in tables, as `summary.json` stores them.

mod call_tree;
mod calls;
mod counters;
mod devices;
mod filter_proposal;
mod host_time;
mod kernels;
mod model;
mod remarks;
mod rows;
mod tally;
mod trace_size;
mod unmatched_rules;

pub use counters::taken_and_dropped;
pub use model::*;
pub use rows::*;
pub use tally::NOTHING_MEASURED;
