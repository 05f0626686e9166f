//! Hardware counters and their values.

mod totals;
mod value;

pub use totals::{CounterTotal, CounterTotals, SampleTotals};
pub use value::{CounterValue, Sample};

pub use crate::definitions::{Aggregation, Counter, CounterId, Meaning, Number};
