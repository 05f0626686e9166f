//! Takes a journal apart into frames.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::codec::decode;
use super::{
    CHECKPOINT, COUNTED, Checkpoint, DEFINITIONS, FILE_HEADER, FRAME_HEADER, HEARTBEAT, Heartbeat,
    MAGIC, SLOT, VERSION, damaged,
};
use crate::definitions::{Definition, LocationId};

/// Where a frame lies in its journal.
#[derive(Clone, Copy, Debug)]
pub struct FrameOffset(u64);

/// The records of a frame.
#[derive(Clone, Copy)]
pub struct Payload<'a> {
    pub bytes: &'a [u8],
    /// Whether the records are spans with counters' values.
    pub is_counted: bool,
}

/// What a frame of a journal holds.
pub enum FrameContent<'a> {
    Definitions(Vec<Definition>),
    Records(LocationId, FrameOffset, Payload<'a>),
    /// A checkpoint, or `None` for a slot that is empty or torn.
    Checkpoint(Option<Box<Checkpoint>>),
    Heartbeat(Heartbeat),
}

/// Reads a journal frame by frame.
pub struct JournalReader {
    file: File,
    length: u64,
    /// Where the next frame starts.
    position: u64,
    frame: Vec<u8>,
}

impl JournalReader {
    /// Opens a journal. Fails with [`ErrorKind::Unsupported`] for one of a later version.
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let mut header = [0; FILE_HEADER];
        file.read_exact_at(&mut header, 0)
            .map_err(|_| damaged("it is cut off"))?;
        if !header.starts_with(MAGIC) {
            return Err(damaged("it does not start like a journal"));
        }
        match word(&header, 8) {
            VERSION => Ok(Self {
                length: file.metadata()?.len(),
                file,
                position: FILE_HEADER as u64,
                frame: Vec::new(),
            }),
            version => Err(io::Error::new(
                ErrorKind::Unsupported,
                format!("it has format version {version}, and this zescore reads {VERSION}"),
            )),
        }
    }

    /// How many bytes have been found intact.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Gives the next frame's content, `None` at the end, or an error where the journal is damaged.
    pub fn next_item(&mut self) -> io::Result<Option<FrameContent<'_>>> {
        // Past the end, as after a slot that is cut off, there is a frame that fails to load.
        if self.position == self.length {
            return Ok(None);
        }
        let frame = FrameOffset(self.position);
        let stream = self.load(frame)?;
        self.position += self.frame.len() as u64;
        Ok(Some(match stream {
            DEFINITIONS => {
                FrameContent::Definitions(decode(self.payload()).collect::<Result<_, _>>()?)
            }
            SLOT => {
                let size: u64 = decode(self.payload()).next().unwrap_or(Ok(0))?;
                let slot = FrameOffset(self.position);
                self.position = self.position.saturating_add(size);
                match self.load(slot) {
                    Ok(CHECKPOINT) => {
                        FrameContent::Checkpoint(Checkpoint::decode(self.payload()).map(Box::new))
                    }
                    Ok(HEARTBEAT) => postcard::from_bytes(self.payload())
                        .map_or(FrameContent::Checkpoint(None), FrameContent::Heartbeat),
                    _ => FrameContent::Checkpoint(None),
                }
            }
            _ => FrameContent::Records(
                LocationId(stream & !COUNTED),
                frame,
                self.records_of(stream),
            ),
        }))
    }

    /// The payload of a frame that [`Self::next_item`] has given before.
    pub fn records(&mut self, frame: FrameOffset) -> io::Result<Payload<'_>> {
        let stream = self.load(frame)?;
        Ok(self.records_of(stream))
    }

    fn records_of(&self, stream: u32) -> Payload<'_> {
        Payload {
            bytes: self.payload(),
            is_counted: stream & COUNTED != 0,
        }
    }

    fn payload(&self) -> &[u8] {
        &self.frame[FRAME_HEADER..]
    }

    /// Reads and checks a frame, and gives its stream.
    fn load(&mut self, FrameOffset(offset): FrameOffset) -> io::Result<u32> {
        let mut header = [0; FRAME_HEADER];
        let left = self.length.saturating_sub(offset);
        if left >= FRAME_HEADER as u64 {
            self.file.read_exact_at(&mut header, offset)?;
        }
        let length = FRAME_HEADER + word(&header, 4) as usize;
        if left < length as u64 {
            return Err(damaged("it is cut off"));
        }
        self.frame.resize(length, 0);
        self.file.read_exact_at(&mut self.frame, offset)?;
        if crc32fast::hash(&self.frame[4..]) != word(&header, 0) {
            return Err(damaged("a checksum is wrong"));
        }
        Ok(word(&header, 8))
    }
}

fn word(bytes: &[u8; 12], at: usize) -> u32 {
    u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]])
}
