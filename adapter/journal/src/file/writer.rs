//! Appends to a journal.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use super::codec::{encode, encode_events, encode_spans};
use super::counted::{encode_counted, encode_samples};
use super::guarded::GuardedFile;
use super::{
    CHECKPOINT, COUNTED, Checkpoint, DEFINITIONS, FRAME_HEADER, HEARTBEAT, Heartbeat, MAGIC, SLOT,
    VERSION,
};
use crate::counters::{CounterValue, Sample};
use crate::definitions::{Definition, LocationId};
use crate::event::{Event, Span};

/// Buffers frames, and appends them to a journal.
pub struct JournalWriter {
    pub file: GuardedFile,
    /// Whole frames that belong at offset `written`.
    buffer: Vec<u8>,
    capacity: usize,
    written: u64,
    /// The offset and size of each slot, the next one to be used first.
    slots: [(u64, usize); 2],
    /// The offset of the slot for heartbeats.
    heartbeats: Option<u64>,
    /// The first failure. Nothing is appended after it, so that the journal has no gap.
    error: Option<io::Error>,
}

impl JournalWriter {
    const SMALLEST_SLOT: usize = 1024;
    const HEARTBEAT_SLOT: usize = 64;
    /// The bytes that are left free in each slot, so that a checkpoint can still report a full disk.
    const RESERVE: usize = 256;

    /// Makes a new journal at the first free one of the numbered `path`s. It buffers about
    /// `capacity` bytes.
    pub fn create(path: impl Fn(u32) -> PathBuf, mode: u32, capacity: usize) -> io::Result<Self> {
        let mut attempt = 0;
        let file = loop {
            match GuardedFile::create(path(attempt), mode) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => attempt += 1,
                file => break file?,
            }
        };
        let mut writer = Self::at(file, 0, capacity);
        // A thread of the program's may add a definition, and should not have to allocate for it.
        writer.buffer.reserve(capacity.min(1 << 20));
        writer
            .buffer
            .extend(MAGIC.iter().chain(&VERSION.to_le_bytes()));
        Ok(writer)
    }

    /// Goes on with the journal of a process that has died, behind its last whole frame.
    pub fn resume(file: File, length: u64) -> io::Result<Self> {
        file.set_len(length)?;
        Ok(Self::at(
            GuardedFile::new(file, PathBuf::new())?,
            length,
            usize::MAX,
        ))
    }

    fn at(file: GuardedFile, written: u64, capacity: usize) -> Self {
        Self {
            file,
            buffer: Vec::new(),
            capacity,
            written,
            slots: [(0, 0); 2],
            heartbeats: None,
            error: None,
        }
    }

    /// Ends a journal that was [resumed](Self::resume).
    pub fn close(self) -> io::Result<()> {
        self.file.close();
        self.error.map_or(Ok(()), Err)
    }

    pub fn error(&self) -> Option<&io::Error> {
        self.error.as_ref()
    }

    /// The journal's length once everything is written.
    pub fn length(&self) -> u64 {
        self.written + self.buffer.len() as u64
    }

    /// The frames that are still in the buffer, and the offset at which they belong.
    pub fn unwritten(&self) -> (&[u8], u64) {
        (&self.buffer, self.written)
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
        spans: impl Iterator<Item = (Span, &'a [CounterValue])>,
    ) {
        self.append(location.0 | COUNTED, |out| encode_counted(out, spans));
    }

    pub fn samples<'a>(&mut self, location: LocationId, samples: impl Iterator<Item = Sample<'a>>) {
        self.append(location.0, |out| encode_samples(out, samples));
    }

    pub fn heartbeat(&mut self, heartbeat: &Heartbeat) {
        let mut frame = Vec::new();
        push_frame(&mut frame, HEARTBEAT, |out| encode(out, heartbeat));
        if let Some(offset) = self
            .heartbeats
            .filter(|&it| it + Self::HEARTBEAT_SLOT as u64 <= self.written)
        {
            let result = self.file.write_at(&frame, offset);
            self.error = self.error.take().or(result.err());
        }
    }

    /// Appends a slot, and gives its offset. It is written out and not left as a hole, so that a
    /// full disk cannot keep us from using it.
    fn add_slot(&mut self, size: usize) -> u64 {
        push_frame(&mut self.buffer, SLOT, |out| encode(out, &(size as u64)));
        let offset = self.length();
        self.buffer.resize(self.buffer.len() + size, 0);
        offset
    }

    /// Writes out what is buffered, and then `checkpoint`. Gives the checkpoint's size.
    pub fn checkpoint(&mut self, checkpoint: &Checkpoint) -> usize {
        if self.heartbeats.is_none() {
            self.heartbeats = Some(self.add_slot(Self::HEARTBEAT_SLOT));
        }
        let mut frame = Vec::new();
        push_frame(&mut frame, CHECKPOINT, |out| checkpoint.encode(out));
        // Where there is something to append, one write does for both. The slots are still kept
        // large enough, for the last checkpoint and for a full disk.
        let is_small = frame.len() <= self.buffer.len().max(Self::SMALLEST_SLOT);
        let has_slot = self.slots[0].1 >= frame.len() + Self::RESERVE;
        if !self.buffer.is_empty() && is_small && has_slot && !checkpoint.last {
            let start = self.add_slot(frame.len()) - self.written;
            self.buffer[start as usize..].copy_from_slice(&frame);
            self.flush();
            if self.error.is_none() {
                return frame.len();
            }
        }
        if self.error.is_none() && self.slots[0].1 < frame.len() + Self::RESERVE {
            let size = (frame.len() + Self::RESERVE)
                .next_power_of_two()
                .max(Self::SMALLEST_SLOT);
            self.slots[0] = (self.add_slot(size), size);
        }
        self.flush();
        let (offset, size) = self.slots[0];
        if frame.len() <= size && offset + size as u64 <= self.written {
            let result = self.file.write_at(&frame, offset);
            self.error = self.error.take().or(result.err());
        }
        self.slots.swap(0, 1);
        frame.len()
    }

    pub fn flush(&mut self) {
        if self.error.is_none() && !self.buffer.is_empty() {
            match self.file.write_at(&self.buffer, self.written) {
                Ok(()) => self.written += self.buffer.len() as u64,
                Err(error) => self.error = Some(error),
            }
        }
        self.buffer.clear();
        // A large slot may have grown the buffer.
        self.buffer.shrink_to(self.capacity.saturating_mul(2));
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
