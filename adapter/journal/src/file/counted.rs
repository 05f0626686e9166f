//! The records that have counters' values: counted spans, and samples.

use std::io;

use serde::{Deserialize, Serialize};

use super::codec::{decode, encode};
use crate::clock::Timestamp;
use crate::counters::{CounterValue, Sample};
use crate::event::{Operation, Span};

/// A sample as it is encoded. `V` is a list of [`CounterValue`]s.
#[derive(Serialize, Deserialize)]
enum StoredSample<V> {
    Taken { gap: u64, ticks: u64, values: V },
    Dropped(Option<u64>),
}

pub(super) fn encode_counted<'a>(
    out: &mut Vec<u8>,
    spans: impl Iterator<Item = (Span, &'a [CounterValue])>,
) {
    let mut last = Timestamp(0);
    for (span, values) in spans {
        let gap = span.start.since(std::mem::replace(&mut last, span.end));
        encode(out, &(gap, span.ticks(), span.operation, values));
    }
}

pub(super) fn encode_samples<'a>(out: &mut Vec<u8>, samples: impl Iterator<Item = Sample<'a>>) {
    let mut last = Timestamp(0);
    for sample in samples {
        let stored = match sample {
            Sample::Taken { start, end, values } => StoredSample::Taken {
                gap: start.since(std::mem::replace(&mut last, end)),
                ticks: end.since(start),
                values,
            },
            Sample::Dropped(count) => StoredSample::Dropped(count),
        };
        encode(out, &stored);
    }
}

/// Decodes the payload of a lane's frame whose spans have counters' values.
pub fn decode_counted(
    payload: &[u8],
) -> impl Iterator<Item = io::Result<(Span, Vec<CounterValue>)>> {
    let mut last = Timestamp(0);
    decode::<(u64, u64, Operation, _)>(payload).map(move |stored| {
        let (gap, ticks, operation, values) = stored?;
        let (start, end) = advance(&mut last, gap, ticks);
        let span = Span {
            start,
            end,
            operation,
        };
        Ok((span, values))
    })
}

/// A [`Sample`] that owns its values.
pub enum OwnedSample {
    Taken(Timestamp, Timestamp, Vec<CounterValue>),
    Dropped(Option<u64>),
}

impl OwnedSample {
    pub fn as_sample(&self) -> Sample<'_> {
        match *self {
            Self::Taken(start, end, ref values) => Sample::Taken { start, end, values },
            Self::Dropped(count) => Sample::Dropped(count),
        }
    }
}

/// Decodes the payload of a frame of a device's samples.
pub fn decode_samples(payload: &[u8]) -> impl Iterator<Item = io::Result<OwnedSample>> {
    let mut last = Timestamp(0);
    decode(payload).map(move |stored| {
        Ok(match stored? {
            StoredSample::Taken { gap, ticks, values } => {
                let (start, end) = advance(&mut last, gap, ticks);
                OwnedSample::Taken(start, end, values)
            }
            StoredSample::Dropped(count) => OwnedSample::Dropped(count),
        })
    })
}

fn advance(last: &mut Timestamp, gap: u64, ticks: u64) -> (Timestamp, Timestamp) {
    let start = Timestamp(last.0.saturating_add(gap));
    last.0 = start.0.saturating_add(ticks);
    (start, *last)
}
