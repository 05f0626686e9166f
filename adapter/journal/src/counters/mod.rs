//! Hardware counters and their values.

mod tally;
mod value;

pub use tally::{CounterTotal, CounterTotals, SampleTotals};
pub use value::{CounterValue, Sample};

pub use crate::definitions::{Aggregation, Counter, CounterId, Meaning, Number};
