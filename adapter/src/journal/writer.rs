//! Appends to a journal.

use std::io::{self, ErrorKind};
use std::path::Path;

use serde::Serialize;

use super::file::GuardedFile;
use super::{CHECKPOINT, Checkpoint, DEFINITIONS, FRAME_HEADER, MAGIC, ROOM, VERSION};
use crate::clock::Timestamp;
use crate::definitions::{Definition, LocationId};
use crate::event::{Event, Span};
use crate::experiment::JOURNAL_EXTENSION;

pub(crate) struct Writer {
    pub file: GuardedFile,
    /// Whole frames that belong at offset `written`.
    buffer: Vec<u8>,
    capacity: usize,
    written: u64,
    /// The offset and size of each room, the next one to be used first.
    rooms: [(u64, usize); 2],
    /// The first failure. Nothing is appended after it, so that the journal has no gap.
    error: Option<io::Error>,
}

impl Writer {
    const SMALLEST_ROOM: usize = 1024;
    /// Is left free in each room, so that a full disk does not keep us from saying so.
    const RESERVE: usize = 256;

    /// Makes a new journal in `folder`, buffering about `capacity` bytes.
    pub fn create(folder: &Path, name: &str, capacity: usize) -> io::Result<Self> {
        // A process id comes back, and stays the same over an `exec`.
        let path = |attempt: u32| folder.join(format!("{name}.{attempt}.{JOURNAL_EXTENSION}"));
        let mut attempt = 0;
        let file = loop {
            match GuardedFile::create(path(attempt)) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => attempt += 1,
                file => break file?,
            }
        };
        Ok(Self {
            file,
            buffer: [&MAGIC[..], &VERSION.to_le_bytes()].concat(),
            capacity,
            written: 0,
            rooms: [(0, 0); 2],
            error: None,
        })
    }

    pub fn error(&self) -> Option<&io::Error> {
        self.error.as_ref()
    }

    /// The journal's length once everything is written.
    pub fn length(&self) -> u64 {
        self.written + self.buffer.len() as u64
    }

    pub fn define(&mut self, definition: &Definition) {
        self.append(DEFINITIONS, [definition]);
    }

    pub fn events(&mut self, location: LocationId, events: impl Iterator<Item = Event>) {
        let mut last = Timestamp(0);
        let encode = |event: Event| {
            let ticks = event.time.since(std::mem::replace(&mut last, event.time));
            (ticks, event.kind)
        };
        self.append(location.0, events.map(encode));
    }

    pub fn spans(&mut self, location: LocationId, spans: impl Iterator<Item = Span>) {
        let mut last = Timestamp(0);
        let encode = |span: Span| {
            let gap = span.start.since(std::mem::replace(&mut last, span.end));
            (gap, span.ticks(), span.operation)
        };
        self.append(location.0, spans.map(encode));
    }

    /// Writes out what is buffered, and then `checkpoint`.
    pub fn checkpoint(&mut self, checkpoint: &Checkpoint) {
        let mut frame = Vec::new();
        push_frame_with(&mut frame, CHECKPOINT, |out| {
            push_values(out, [checkpoint]);
            push_values(out, &checkpoint.remarks);
        });
        if self.error.is_none() && self.rooms[0].1 < frame.len() + Self::RESERVE {
            let size = (frame.len() + Self::RESERVE)
                .next_power_of_two()
                .max(Self::SMALLEST_ROOM);
            push_frame(&mut self.buffer, ROOM, [size as u64]);
            self.rooms[0] = (self.length(), size);
            // Written out, not left as a hole, so that a full disk cannot stop a checkpoint.
            self.buffer.resize(self.buffer.len() + size, 0);
        }
        self.flush();
        let (offset, size) = self.rooms[0];
        if frame.len() <= size && offset + size as u64 <= self.written {
            let result = self.file.write_at(&frame, offset);
            self.error = self.error.take().or(result.err());
        }
        self.rooms.swap(0, 1);
    }

    pub fn flush(&mut self) {
        if self.error.is_none() && !self.buffer.is_empty() {
            match self.file.write_at(&self.buffer, self.written) {
                Ok(()) => self.written += self.buffer.len() as u64,
                Err(error) => self.error = Some(error),
            }
        }
        self.buffer.clear();
    }

    fn append<T: Serialize>(&mut self, stream: u32, values: impl IntoIterator<Item = T>) {
        push_frame(&mut self.buffer, stream, values);
        if self.buffer.len() >= self.capacity {
            self.flush();
        }
    }
}

fn push_frame<T: Serialize>(out: &mut Vec<u8>, stream: u32, values: impl IntoIterator<Item = T>) {
    push_frame_with(out, stream, |out| push_values(out, values));
}

fn push_values<T: Serialize>(out: &mut Vec<u8>, values: impl IntoIterator<Item = T>) {
    for value in values {
        postcard::serialize_with_flavor(&value, Appending(out))
            .expect("stored types can be encoded, and a `Vec` takes any number of bytes");
    }
}

fn push_frame_with(out: &mut Vec<u8>, stream: u32, push_payload: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.extend([0; FRAME_HEADER]);
    push_payload(out);
    let frame = &mut out[start..];
    let length = (frame.len() - FRAME_HEADER) as u32;
    frame[4..8].copy_from_slice(&length.to_le_bytes());
    frame[8..12].copy_from_slice(&stream.to_le_bytes());
    let crc = crc32fast::hash(&frame[4..]);
    frame[..4].copy_from_slice(&crc.to_le_bytes());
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
