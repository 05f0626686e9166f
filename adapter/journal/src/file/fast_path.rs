//! Postcard's format for the commonest records, written out by hand. It is several times faster
//! than going through serde, and the tests of `codec` hold it against that.
//!
//! A number is seven bits to a byte, the lowest first; the eighth bit says that more follow. An
//! enum or an `Option` starts with the number of its variant.

use crate::communication::{Communication, Message};
use crate::definitions::{GraphId, LocationId, RegionId};
use crate::event::{Callsite, Detail, EventKind, GraphNode, Note, Operation, Origin, Shape};

const ENTER: u8 = 0;
const LEAVE: u8 = 1;
const COMMUNICATION: u8 = 6;
const NO_NOTE: u8 = 0;
const SUBMITS: u8 = 1;
const NO_DETAIL: u8 = 0;
const KERNEL: u8 = 1;

/// Up to eight bytes, the first one lowest.
pub(super) struct PackedBytes {
    pub bytes: u64,
    pub length: usize,
}

impl PackedBytes {
    #[inline]
    pub fn of_plain_event(ticks: u64, kind: &EventKind) -> Option<Self> {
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

    /// Encodes a number of at most two bytes. Events that are further apart need no fast path.
    #[inline]
    fn of(number: u64) -> Option<Self> {
        let is_long = u64::from(number >= 1 << 7);
        (number < 1 << 14).then_some(Self {
            // Adding the upper digit to itself moves it up by one bit.
            bytes: number.wrapping_add(number & !0x7f) | is_long << 7,
            length: 1 + is_long as usize,
        })
    }
}

/// Room for any span, and for any event that [`write_event`] knows.
pub(crate) type Room = [u8; 128];

/// Writes a submitting call's Enter or a record of a point-to-point message at the start of `out`,
/// and gives its length.
#[inline(always)]
pub(super) fn write_event(out: &mut Room, ticks: u64, kind: &EventKind) -> Option<usize> {
    let mut out = Numbers { out, length: 0 };
    out.add(ticks);
    match kind {
        &EventKind::Enter(RegionId(id), Note::Submits { serial, callsite }) => {
            out.add(ENTER).add(id).add(SUBMITS).add(serial);
            out.optional(callsite.map(|it| it.0));
        }
        EventKind::Communication(record) => {
            out.add(COMMUNICATION);
            match record {
                Communication::Send(message) => out.add(0u8).message(message),
                Communication::SendCompleted(request) => out.add(1u8).add(request.0.get()),
                Communication::ReceivePosted(request) => out.add(2u8).add(request.0.get()),
                Communication::Receive(message) => out.add(3u8).message(message),
                _ => return None,
            };
        }
        _ => return None,
    }
    Some(out.length)
}

/// Writes the two `times` of a span and its operation at the start of `out`, and gives the length.
#[inline]
pub(crate) fn write_span(out: &mut Room, times: [u64; 2], operation: &Operation) -> usize {
    let Detail::Kernel(shape) = &operation.detail else {
        let written = postcard::to_slice(&(times, operation), out);
        return written.expect("every span fits").len();
    };
    let (mut out, origin) = (Numbers { out, length: 0 }, &operation.origin);
    out.add(times[0])
        .add(times[1])
        .add(operation.region.0)
        .add(KERNEL);
    for [x, y, z] in [shape.groups, shape.group_size] {
        out.add(x).add(y).add(z);
    }
    out.add(shape.local_memory)
        .add(origin.thread.0)
        .add(origin.serial);
    out.optional(origin.callsite.map(|it| it.0));
    out.optional(operation.node.map(|it| it.graph.0));
    if let Some(node) = operation.node {
        out.add(node.index);
    }
    out.length
}

/// The bytes of a record that have been written so far.
struct Numbers<'a> {
    out: &'a mut Room,
    length: usize,
}

impl Numbers<'_> {
    #[inline(always)]
    fn add(&mut self, number: impl Into<u64>) -> &mut Self {
        let mut number = number.into();
        while number >= 0x80 {
            self.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.push(number as u8);
        self
    }

    /// Every record fits, so the remainder only spares the check of the index.
    #[inline(always)]
    fn push(&mut self, byte: u8) {
        self.out[self.length % size_of::<Room>()] = byte;
        self.length += 1;
    }

    #[inline(always)]
    fn optional(&mut self, number: Option<u32>) -> &mut Self {
        match number {
            Some(number) => self.add(true).add(number),
            None => self.add(false),
        }
    }

    #[inline(always)]
    fn message(&mut self, message: &Message) -> &mut Self {
        self.add(message.communicator.0)
            .add(message.peer)
            .add(message.tag)
            .add(message.bytes);
        self.optional(message.request.map(|it| it.0.get()))
    }
}

/// Reads one record from bytes that are known to be enough for it, and so checks no index.
pub(super) struct Cursor<'a> {
    bytes: &'a Room,
    /// So many bytes have been read.
    pub length: usize,
}

/// A record that the fast path can read. `None` means that postcard has to.
pub(super) trait FastDecode: Sized {
    fn read(cursor: &mut Cursor) -> Option<Self>;
}

impl FastDecode for (u64, EventKind) {
    #[inline(always)]
    fn read(cursor: &mut Cursor) -> Option<Self> {
        let ticks = cursor.number()?;
        let kind = match cursor.byte() {
            ENTER => EventKind::Enter(RegionId(cursor.word()?), cursor.note()?),
            LEAVE => EventKind::Leave(cursor.note()?),
            _ => return None,
        };
        Some((ticks, kind))
    }
}

impl FastDecode for (u64, u64, Operation) {
    #[inline(always)]
    fn read(cursor: &mut Cursor) -> Option<Self> {
        let (gap, ticks) = (cursor.number()?, cursor.number()?);
        let operation = Operation {
            region: RegionId(cursor.word()?),
            detail: match cursor.byte() {
                NO_DETAIL => Detail::None,
                KERNEL => Detail::Kernel(Shape {
                    groups: [cursor.word()?, cursor.word()?, cursor.word()?],
                    group_size: [cursor.word()?, cursor.word()?, cursor.word()?],
                    local_memory: cursor.word()?,
                }),
                _ => return None,
            },
            origin: Origin {
                thread: LocationId(cursor.word()?),
                serial: cursor.number()?,
                callsite: cursor.optional_word()?.map(Callsite),
            },
            node: match cursor.optional_word()?.map(GraphId) {
                Some(graph) => Some(GraphNode {
                    graph,
                    index: cursor.word()?,
                }),
                None => None,
            },
        };
        Some((gap, ticks, operation))
    }
}

impl<'a> Cursor<'a> {
    /// Gives `None` near the end of a payload.
    #[inline(always)]
    pub fn at_start_of(payload: &'a [u8]) -> Option<Self> {
        let bytes = payload.first_chunk()?;
        Some(Self { bytes, length: 0 })
    }

    #[inline(always)]
    fn note(&mut self) -> Option<Note> {
        match self.byte() {
            NO_NOTE => Some(Note::None),
            SUBMITS => Some(Note::Submits {
                serial: self.number()?,
                callsite: self.optional_word()?.map(Callsite),
            }),
            _ => None,
        }
    }

    #[inline(always)]
    fn optional_word(&mut self) -> Option<Option<u32>> {
        match self.byte() {
            0 => Some(None),
            1 => self.word().map(Some),
            _ => None,
        }
    }

    #[inline(always)]
    fn word(&mut self) -> Option<u32> {
        self.number()?.try_into().ok()
    }

    /// Reads a number of at most five bytes.
    #[inline(always)]
    fn number(&mut self) -> Option<u64> {
        let mut number = 0;
        for shift in [0, 7, 14, 21, 28] {
            let byte = self.byte();
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }

    #[inline(always)]
    fn byte(&mut self) -> u8 {
        self.length += 1;
        self.bytes[(self.length - 1) % size_of::<Room>()]
    }
}
