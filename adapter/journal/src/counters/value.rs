//! What a counter has measured.

use serde::{Deserialize, Serialize};

use crate::clock::Timestamp;
use crate::definitions::{CounterId, Number};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CounterValue {
    pub counter: CounterId,
    /// One that is not finite, such as a ratio of 0 to 0, is in the trace but in no tally.
    pub number: Number,
}

/// An entry of a [`LocationKind::Samples`](crate::definitions::LocationKind::Samples).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sample<'a> {
    /// It starts no earlier than the one before it ends.
    Taken {
        start: Timestamp,
        end: Timestamp,
        values: &'a [CounterValue],
    },
    /// So many samples are missing here, if the device tells how many.
    Dropped(Option<u64>),
}
