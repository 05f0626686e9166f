//! Appends to a journal.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::mem::ManuallyDrop;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{CHECKPOINT, Checkpoint, DEFINITIONS, FRAME_HEADER, MAGIC, ROOM, VERSION};
use crate::clock::Timestamp;
use crate::definitions::{Definition, LocationId};
use crate::event::{Event, Span};
use crate::experiment::JOURNAL_EXTENSION;

pub(crate) struct Writer {
    file: GuardedFile,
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

    /// Makes a new journal in `folder`, buffering about `capacity` bytes.
    pub fn create(folder: &Path, name: &str, capacity: usize) -> io::Result<Self> {
        // A process id comes back, and stays the same over an `exec`.
        let path = |attempt: u32| folder.join(format!("{name}.{attempt}.{JOURNAL_EXTENSION}"));
        let mut attempt = 0;
        let file = loop {
            match File::create_new(path(attempt)) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => attempt += 1,
                file => break GuardedFile::new(file?, path(attempt))?,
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

    pub fn path(&self) -> &Path {
        &self.file.path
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
        push_frame(&mut frame, CHECKPOINT, [checkpoint]);
        if self.rooms[0].1 < frame.len() {
            let size = frame.len().next_power_of_two().max(Self::SMALLEST_ROOM);
            push_frame(&mut self.buffer, ROOM, [size as u64]);
            self.rooms[0] = (self.length(), size);
            // Written out, not left as a hole, so that a full disk cannot stop a checkpoint.
            self.buffer.resize(self.buffer.len() + size, 0);
        }
        self.flush();
        let (offset, size) = self.rooms[0];
        if offset + size as u64 <= self.written {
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
    let start = out.len();
    out.extend([0; FRAME_HEADER]);
    for value in values {
        postcard::serialize_with_flavor(&value, Appending(out))
            .expect("stored types can be encoded, and a `Vec` takes any number of bytes");
    }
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

/// A file in a process that is not ours: the program may close the descriptor, and get the same
/// number for a file of its own. The descriptor is therefore checked before use and never closed.
struct GuardedFile {
    file: ManuallyDrop<File>,
    path: PathBuf,
    inode: (u64, u64),
}

impl GuardedFile {
    fn new(file: File, path: PathBuf) -> io::Result<Self> {
        // A program with a closed standard stream would otherwise print into the journal.
        let file = match file.as_raw_fd() {
            0..=2 => file.try_clone()?,
            _ => file,
        };
        Ok(Self {
            inode: inode(&file)?,
            file: ManuallyDrop::new(file),
            path,
        })
    }

    fn write_at(&mut self, bytes: &[u8], offset: u64) -> io::Result<()> {
        if inode(&self.file).ok() != Some(self.inode) {
            let file = File::options().write(true).open(&self.path)?;
            *self = Self::new(file, self.path.clone())?;
        }
        // Past the limit, the kernel would end the program with SIGXFSZ.
        if offset + bytes.len() as u64 > file_size_limit() {
            return Err(io::Error::from_raw_os_error(libc::EFBIG));
        }
        self.file.write_all_at(bytes, offset)
    }
}

fn inode(file: &File) -> io::Result<(u64, u64)> {
    file.metadata().map(|meta| (meta.dev(), meta.ino()))
}

fn file_size_limit() -> u64 {
    let mut limit = libc::rlimit {
        rlim_cur: libc::RLIM_INFINITY,
        rlim_max: libc::RLIM_INFINITY,
    };
    // SAFETY: `limit` is valid for writing.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    limit.rlim_cur
}
