//! Records as bytes. Postcard defines the format; the commonest events take a short cut to the same.

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::damaged;
use crate::clock::Timestamp;
use crate::definitions::RegionId;
use crate::event::{Event, EventKind, Note, Span};

const ENTER: u8 = 0;
const LEAVE: u8 = 1;
const NO_NOTE: u8 = 0;

pub(super) fn encode<T: Serialize>(out: &mut Vec<u8>, value: &T) {
    postcard::serialize_with_flavor(value, Appending(out))
        .expect("stored types can be encoded, and a `Vec` takes any number of bytes");
}

pub(super) fn encode_events(out: &mut Vec<u8>, events: &[Event]) {
    const BATCH: usize = 128;
    let mut last = Timestamp(0);
    // Storing a whole word and stepping back is faster than pushing bytes.
    let mut buffer = [0; 8 * BATCH];
    for batch in events.chunks(BATCH) {
        let mut end = 0;
        for event in batch {
            let ticks = event.time.since(std::mem::replace(&mut last, event.time));
            if let Some(Short { bytes, length }) = Short::of_plain_event(ticks, &event.kind) {
                buffer[end..][..8].copy_from_slice(&bytes.to_le_bytes());
                end += length;
            } else {
                out.extend_from_slice(&buffer[..std::mem::take(&mut end)]);
                encode(out, &(ticks, &event.kind));
            }
        }
        out.extend_from_slice(&buffer[..end]);
    }
}

pub(super) fn encode_spans(out: &mut Vec<u8>, spans: impl Iterator<Item = Span>) {
    let mut last = Timestamp(0);
    for span in spans {
        let gap = span.start.since(std::mem::replace(&mut last, span.end));
        encode(out, &(gap, span.ticks(), span.operation));
    }
}

pub(super) fn decode<T: DeserializeOwned>(
    mut payload: &[u8],
) -> impl Iterator<Item = io::Result<T>> {
    std::iter::from_fn(move || (!payload.is_empty()).then(|| take(&mut payload)))
}

pub(crate) fn decode_events(mut payload: &[u8]) -> impl Iterator<Item = io::Result<Event>> {
    let mut time = Timestamp(0);
    std::iter::from_fn(move || {
        let taken = match take_plain_event(&mut payload) {
            Some(event) => Ok(event),
            None if payload.is_empty() => return None,
            None => take(&mut payload),
        };
        Some(taken.map(|(ticks, kind)| {
            time.0 = time.0.saturating_add(ticks);
            Event { time, kind }
        }))
    })
}

pub(crate) fn decode_spans(payload: &[u8]) -> impl Iterator<Item = io::Result<Span>> {
    let mut end = Timestamp(0);
    decode(payload).map(move |value| {
        let (gap, ticks, operation) = value?;
        let start = Timestamp(end.0.saturating_add(gap));
        end.0 = start.0.saturating_add(ticks);
        Ok(Span {
            start,
            end,
            operation,
        })
    })
}

/// After an error, nothing is left of the payload.
fn take<T: DeserializeOwned>(payload: &mut &[u8]) -> io::Result<T> {
    let taken = postcard::take_from_bytes(std::mem::take(payload));
    let (value, rest) = taken.map_err(|_| damaged("a record is of an unknown kind"))?;
    *payload = rest;
    Ok(value)
}

#[inline]
fn take_plain_event(payload: &mut &[u8]) -> Option<(u64, EventKind)> {
    let (ticks, rest) = Short::take(payload)?;
    let (kind, rest) = match rest {
        [LEAVE, rest @ ..] => (EventKind::Leave(Note::None), rest),
        [ENTER, rest @ ..] => {
            let (id, rest) = Short::take(rest)?;
            (EventKind::Enter(RegionId(id), Note::None), rest)
        }
        _ => return None,
    };
    *payload = rest.strip_prefix(&[NO_NOTE])?;
    Some((ticks.into(), kind))
}

/// Up to eight bytes, the first one lowest.
struct Short {
    bytes: u64,
    length: usize,
}

impl Short {
    #[inline]
    fn of_plain_event(ticks: u64, kind: &EventKind) -> Option<Self> {
        let byte = |byte: u8| Self {
            bytes: byte.into(),
            length: 1,
        };
        let kind = match *kind {
            EventKind::Enter(RegionId(id), Note::None) => byte(ENTER).then(Self::of(id.into())?),
            EventKind::Leave(Note::None) => byte(LEAVE),
            _ => return None,
        };
        Some(Self::of(ticks)?.then(kind).then(byte(NO_NOTE)))
    }

    #[inline]
    fn then(self, next: Self) -> Self {
        Self {
            bytes: self.bytes | next.bytes << (8 * self.length),
            length: self.length + next.length,
        }
    }

    /// A number in at most three bytes of seven bits, each but the last with its eighth bit set.
    #[inline]
    fn of(number: u64) -> Option<Self> {
        let (two, three) = (u64::from(number >= 1 << 7), u64::from(number >= 1 << 14));
        let digits = number & 0x7f | (number & 0x7f << 7) << 1 | (number & 0x7f << 14) << 2;
        (number < 1 << 21).then_some(Self {
            bytes: digits | two << 7 | three << 15,
            length: (1 + two + three) as usize,
        })
    }

    #[inline]
    fn take(bytes: &[u8]) -> Option<(u32, &[u8])> {
        let digit = |byte: u8, place: u32| u32::from(byte & 0x7f) << (7 * place);
        match *bytes {
            [a @ ..0x80, ref rest @ ..] => Some((a.into(), rest)),
            [a, b @ ..0x80, ref rest @ ..] => Some((digit(a, 0) | digit(b, 1), rest)),
            [a, b, c @ ..0x80, ref rest @ ..] => {
                Some((digit(a, 0) | digit(b, 1) | digit(c, 2), rest))
            }
            _ => None,
        }
    }
}

/// Lets postcard write to the end of a borrowed `Vec`.
struct Appending<'a>(&'a mut Vec<u8>);

impl postcard::ser_flavors::Flavor for Appending<'_> {
    type Output = ();

    #[inline]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Of every length, and mostly near where the length changes.
    fn number() -> impl Strategy<Value = u32> {
        let edge = (0..5u32, 0..3u32).prop_map(|(bytes, by)| (1 << (7 * bytes)) + by - 1);
        prop_oneof![
            edge,
            (any::<u32>(), 0..32).prop_map(|(n, shift)| n >> shift)
        ]
    }

    fn kind() -> impl Strategy<Value = EventKind> {
        prop_oneof![
            number().prop_map(|id| EventKind::Enter(RegionId(id), Note::None)),
            number().prop_map(|id| EventKind::Enter(RegionId(id), Note::Allocates(0))),
            Just(EventKind::Leave(Note::None)),
            Just(EventKind::Leave(Note::Frees(0))),
            Just(EventKind::Position(0)),
        ]
    }

    proptest! {
        #![proptest_config(crate::seeded(512))]

        #[test]
        fn the_short_cut_is_postcard(steps in prop::collection::vec((number(), kind()), 0..300)) {
            let (mut time, mut events, mut expected) = (Timestamp(0), Vec::new(), Vec::new());
            for (ticks, kind) in steps {
                time.0 += u64::from(ticks);
                events.push(Event { time, kind });
                expected.extend(postcard::to_stdvec(&(u64::from(ticks), kind)).unwrap());
            }
            let mut bytes = Vec::new();
            encode_events(&mut bytes, &events);
            prop_assert_eq!(&bytes, &expected);
            let decoded: io::Result<Vec<_>> = decode_events(&bytes).collect();
            prop_assert_eq!(decoded.unwrap(), events);
        }
    }
}
