//! Postcard's format for the commonest records, written out by hand. It is several times faster
//! than going through serde, and the tests of `codec` hold it against that.
//!
//! A number is seven bits to a byte, the lowest first; the eighth bit says that more follow. An
//! enum or an `Option` starts with the number of its variant.

use crate::communication::{Communication, Message, RequestId};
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

/// The most bytes that [`write_message`] writes.
pub(super) const LONGEST_MESSAGE: usize = 48;

/// Writes a record of a point-to-point message at the start of `out`, and gives its length.
#[inline]
pub(super) fn write_message(
    out: &mut [u8; LONGEST_MESSAGE],
    ticks: u64,
    kind: &EventKind,
) -> Option<usize> {
    let EventKind::Communication(record) = kind else {
        return None;
    };
    let (variant, message, request) = match *record {
        Communication::Send(message) => (0, Some(message), message.request),
        Communication::SendCompleted(request) => (1, None, Some(request)),
        Communication::ReceivePosted(request) => (2, None, Some(request)),
        Communication::Receive(message) => (3, Some(message), message.request),
        _ => return None,
    };
    let mut length = 0;
    let mut write = |mut number: u64| {
        while number >= 0x80 {
            out[length] = number as u8 | 0x80;
            (length, number) = (length + 1, number >> 7);
        }
        out[length] = number as u8;
        length += 1;
    };
    [ticks, COMMUNICATION.into(), variant]
        .into_iter()
        .for_each(&mut write);
    if let Some(Message {
        communicator,
        peer,
        tag,
        bytes,
        ..
    }) = message
    {
        let numbers = [
            communicator.0.into(),
            peer.into(),
            tag.into(),
            bytes,
            request.is_some().into(),
        ];
        numbers.into_iter().for_each(&mut write);
    }
    if let Some(RequestId(id)) = request {
        write(id.get().into());
    }
    Some(length)
}

/// The bytes that are yet to be read.
pub(super) struct Cursor<'a>(pub &'a [u8]);

/// A record that the fast path can read. `None` means that postcard has to.
pub(super) trait FastDecode: Sized {
    fn read(cursor: &mut Cursor) -> Option<Self>;
}

impl FastDecode for (u64, EventKind) {
    #[inline(always)]
    fn read(cursor: &mut Cursor) -> Option<Self> {
        let ticks = cursor.number()?;
        let kind = match cursor.byte()? {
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
            detail: match cursor.byte()? {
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

impl Cursor<'_> {
    #[inline(always)]
    fn note(&mut self) -> Option<Note> {
        match self.byte()? {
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
        match self.byte()? {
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
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }

    #[inline(always)]
    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }
}
