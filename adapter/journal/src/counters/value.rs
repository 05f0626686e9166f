//! What a counter has measured.

use serde::{Deserialize, Serialize};

use crate::clock::Timestamp;
use crate::definitions::{CounterId, Number};

/// One counter's value for a kernel or a sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CounterValue {
    pub counter: CounterId,
    /// A number that is not finite, such as a ratio of 0 to 0, is in the trace but in no total.
    pub number: Number,
}

/// An entry of a [`LocationKind::Samples`](crate::definitions::LocationKind::Samples).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sample<'a> {
    /// A sample starts no earlier than the one before it ends.
    Taken {
        start: Timestamp,
        end: Timestamp,
        values: &'a [CounterValue],
    },
    /// Samples are missing here. The variant holds their number if the device tells it.
    Dropped(Option<u64>),
}
