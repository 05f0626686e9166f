//! Records as bytes. Postcard defines the format, and a fast path handles the commonest records.

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::damaged;
use super::fast_path::{Cursor, FastDecode, PackedBytes, Room, write_event, write_span};
use crate::clock::Timestamp;
use crate::event::{Event, EventKind, Operation, Span};

pub(super) fn encode<T: Serialize>(out: &mut Vec<u8>, value: &T) {
    postcard::serialize_with_flavor(value, Appending(out))
        .expect("stored types can be encoded, and a `Vec` takes any number of bytes");
}

pub(super) fn encode_events(out: &mut Vec<u8>, events: &[Event]) {
    const BATCH: usize = 32;
    let mut last = Timestamp(0);
    // Storing a whole word and stepping back is faster than pushing bytes.
    let mut buffer = [0; size_of::<Room>() * BATCH];
    for batch in events.chunks(BATCH) {
        let mut end = 0;
        for event in batch {
            let ticks = event.time.since(std::mem::replace(&mut last, event.time));
            if let Some(PackedBytes { bytes, length }) =
                PackedBytes::of_plain_event(ticks, &event.kind)
            {
                buffer[end..][..8].copy_from_slice(&bytes.to_le_bytes());
                end += length;
            } else if let Some(room) = buffer[end..].first_chunk_mut()
                && let Some(length) = write_event(room, ticks, &event.kind)
            {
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
    let (mut last, mut room) = (Timestamp(0), [0; size_of::<Room>()]);
    for span in spans {
        let gap = span.start.since(std::mem::replace(&mut last, span.end));
        let length = write_span(&mut room, [gap, span.ticks()], &span.operation);
        out.extend_from_slice(&room[..length]);
    }
}

pub(super) fn decode<T: DeserializeOwned>(
    mut payload: &[u8],
) -> impl Iterator<Item = io::Result<T>> {
    std::iter::from_fn(move || (!payload.is_empty()).then(|| take(&mut payload)))
}

/// Decodes the payload of a frame of a thread, or of the process's metrics.
pub fn decode_events(mut payload: &[u8]) -> impl Iterator<Item = io::Result<Event>> {
    let mut time = Timestamp(0);
    Inlined(
        #[inline(always)]
        move || {
            let taken = take_fast(&mut payload)?;
            Some(taken.map(|(ticks, kind): (u64, EventKind)| {
                time.0 = time.0.saturating_add(ticks);
                Event { time, kind }
            }))
        },
    )
}

/// Decodes the payload of a lane's frame that has no counters' values.
pub fn decode_spans(mut payload: &[u8]) -> impl Iterator<Item = io::Result<Span>> {
    let mut end = Timestamp(0);
    Inlined(
        #[inline(always)]
        move || {
            let taken = take_fast(&mut payload)?;
            Some(taken.map(|(gap, ticks, operation): (u64, u64, Operation)| {
                let start = Timestamp(end.0.saturating_add(gap));
                end.0 = start.0.saturating_add(ticks);
                Span {
                    start,
                    end,
                    operation,
                }
            }))
        },
    )
}

/// An iterator like [`std::iter::from_fn`] whose `next` is always inlined. A call would return each
/// record in memory.
struct Inlined<F>(F);

impl<T, F: FnMut() -> Option<T>> Iterator for Inlined<F> {
    type Item = T;

    #[inline(always)]
    fn next(&mut self) -> Option<T> {
        self.0()
    }
}

/// Takes the next record. What the fast path does not know, or finds wrong, is left to postcard.
#[inline(always)]
fn take_fast<T: FastDecode + DeserializeOwned>(payload: &mut &[u8]) -> Option<io::Result<T>> {
    if let Some(mut cursor) = Cursor::at_start_of(payload)
        && let Some(value) = T::read(&mut cursor)
    {
        *payload = &payload[cursor.length..];
        return Some(Ok(value));
    }
    (!payload.is_empty()).then(|| take(payload))
}

/// Takes the next record with postcard. After an error, nothing is left of the payload.
#[inline(never)]
fn take<T: DeserializeOwned>(payload: &mut &[u8]) -> io::Result<T> {
    let taken = postcard::take_from_bytes(std::mem::take(payload));
    let (value, rest) = taken.map_err(|_| damaged("a record is of an unknown kind"))?;
    *payload = rest;
    Ok(value)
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
    use crate::communication::{Communication, Message, RequestId};
    use crate::definitions::{CommunicatorId, GraphId, LocationId, RegionId};
    use crate::event::{Callsite, Detail, GraphNode, Note, Origin, Shape};

    /// Numbers of every encoded length, many of them near where the length changes.
    fn number() -> impl Strategy<Value = u32> {
        let edge = (0..5u32, 0..3u32).prop_map(|(bytes, by)| (1 << (7 * bytes)) + by - 1);
        prop_oneof![
            edge,
            (any::<u32>(), 0..32).prop_map(|(n, shift)| n >> shift)
        ]
    }

    fn callsite() -> impl Strategy<Value = Option<Callsite>> {
        prop::option::of(number().prop_map(Callsite))
    }

    fn operation() -> impl Strategy<Value = Operation> {
        let numbers = prop::array::uniform12(number());
        (numbers, callsite(), 0..6).prop_map(|(n, callsite, variant)| Operation {
            region: RegionId(n[0]),
            detail: match variant / 2 {
                0 => Detail::None,
                1 => Detail::Fill { bytes: n[1].into() },
                _ => Detail::Kernel(Shape {
                    groups: [n[1], n[2], n[3]],
                    group_size: [n[4], n[5], n[6]],
                    local_memory: n[7],
                }),
            },
            origin: Origin {
                thread: LocationId(n[8]),
                serial: n[9].into(),
                callsite,
            },
            node: (variant % 2 == 0).then_some(GraphNode {
                graph: GraphId(n[10]),
                index: n[11],
            }),
        })
    }

    fn communication() -> impl Strategy<Value = Communication> {
        (prop::array::uniform4(number()), any::<u64>(), 0..5).prop_map(|(n, bytes, variant)| {
            let request = std::num::NonZeroU32::new(n[3]).map(RequestId);
            let message = Message {
                communicator: CommunicatorId(n[0]),
                peer: n[1],
                tag: n[2],
                bytes: bytes >> (n[0] % 64),
                request,
            };
            match (variant, request) {
                (0, Some(request)) => Communication::SendCompleted(request),
                (1, Some(request)) => Communication::ReceivePosted(request),
                (2, _) => Communication::CollectiveBegin(request),
                (3, _) => Communication::Send(message),
                _ => Communication::Receive(message),
            }
        })
    }

    fn kind() -> impl Strategy<Value = EventKind> {
        prop_oneof![
            number().prop_map(|id| EventKind::Enter(RegionId(id), Note::None)),
            number().prop_map(|id| EventKind::Enter(RegionId(id), Note::Allocates(0))),
            (number(), any::<u64>(), callsite()).prop_map(|(id, serial, callsite)| {
                EventKind::Enter(
                    RegionId(id),
                    Note::Submits {
                        serial: serial >> (id % 64),
                        callsite,
                    },
                )
            }),
            Just(EventKind::Leave(Note::None)),
            Just(EventKind::Leave(Note::Frees(0))),
            Just(EventKind::Position(0)),
            communication().prop_map(EventKind::Communication),
        ]
    }

    proptest! {
        #![proptest_config(zescore_seeded::config(512))]

        #[test]
        fn spans_come_back(steps in prop::collection::vec((number(), number(), operation()), 0..30)) {
            let (mut end, mut spans, mut expected) = (Timestamp(0), Vec::new(), Vec::new());
            for (gap, ticks, operation) in steps {
                let start = Timestamp(end.0 + u64::from(gap));
                end = Timestamp(start.0 + u64::from(ticks));
                spans.push(Span { start, end, operation });
                expected.extend(postcard::to_stdvec(&(gap, ticks, operation)).unwrap());
            }
            let mut bytes = Vec::new();
            encode_spans(&mut bytes, spans.iter().copied());
            prop_assert_eq!(&bytes, &expected);
            let decoded: io::Result<Vec<_>> = decode_spans(&bytes).collect();
            prop_assert_eq!(decoded.unwrap(), spans);
        }

        #[test]
        fn the_fast_path_agrees_with_postcard(steps in prop::collection::vec((number(), kind()), 0..300)) {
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
