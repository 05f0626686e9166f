//! Hardware counters and their values.

mod tally;
mod value;

pub use tally::{Sampled, Tallies, Tally};
pub use value::{Sample, Value};

pub use crate::definitions::{Counter, CounterId, Meaning, Number, Rule};
