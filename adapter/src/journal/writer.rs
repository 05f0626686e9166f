//! Appends to a journal.

use std::io::{self, ErrorKind};
use std::path::Path;

use super::codec::{encode, encode_events, encode_spans};
use super::counted::{encode_counted, encode_samples};
use super::file::GuardedFile;
use super::{CHECKPOINT, COUNTED, Checkpoint, DEFINITIONS, FRAME_HEADER, MAGIC, ROOM, VERSION};
use crate::counters::{Sample, Value};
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
        self.append(DEFINITIONS, |out| encode(out, definition));
    }

    pub fn events(&mut self, location: LocationId, events: &[Event]) {
        self.append(location.0, |out| encode_events(out, events));
    }

    pub fn spans(&mut self, location: LocationId, spans: impl Iterator<Item = Span>) {
        self.append(location.0, |out| encode_spans(out, spans));
    }

    pub fn counted_spans<'a>(
        &mut self,
        location: LocationId,
        spans: impl Iterator<Item = (Span, &'a [Value])>,
    ) {
        self.append(location.0 | COUNTED, |out| encode_counted(out, spans));
    }

    pub fn samples<'a>(&mut self, location: LocationId, samples: impl Iterator<Item = Sample<'a>>) {
        self.append(location.0, |out| encode_samples(out, samples));
    }

    /// Writes out what is buffered, and then `checkpoint`.
    pub fn checkpoint(&mut self, checkpoint: &Checkpoint) {
        let mut frame = Vec::new();
        push_frame(&mut frame, CHECKPOINT, |out| {
            encode(out, checkpoint);
            checkpoint
                .remarks
                .iter()
                .for_each(|remark| encode(out, remark));
        });
        if self.error.is_none() && self.rooms[0].1 < frame.len() + Self::RESERVE {
            let size = (frame.len() + Self::RESERVE)
                .next_power_of_two()
                .max(Self::SMALLEST_ROOM);
            push_frame(&mut self.buffer, ROOM, |out| encode(out, &(size as u64)));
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

    fn append(&mut self, stream: u32, push_payload: impl FnOnce(&mut Vec<u8>)) {
        push_frame(&mut self.buffer, stream, push_payload);
        if self.buffer.len() >= self.capacity {
            self.flush();
        }
    }
}

fn push_frame(out: &mut Vec<u8>, stream: u32, push_payload: impl FnOnce(&mut Vec<u8>)) {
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
