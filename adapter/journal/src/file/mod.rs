//! The journal: one process's measurement in one file, usable up to wherever it breaks off.
//!
//! ```text
//! file    "ZESCORE\n"   version: u32   frame*
//! frame   crc: u32   length: u32   stream: u32   payload: [u8; length]
//! ```
//!
//! Numbers are little-endian, and `crc` is the CRC-32 of the rest of the frame. A payload is a
//! sequence of values in the postcard format, whose type depends on `stream`:
//!
//! | `stream`              | Payload                                                        |
//! |-----------------------|----------------------------------------------------------------|
//! | `DEFINITIONS`         | `Definition`s. The first one in the file is the process        |
//! | a thread, the metrics | (ticks since the last event, `EventKind`)                      |
//! | a lane                | (ticks since the last end, ticks to the end, `Operation`)      |
//! | a lane + `COUNTED`    | The same, each followed by its list of counters' `Value`s      |
//! | a device's samples    | `StoredSample`s                                                |
//! | `ROOM`                | A number of bytes. They follow the frame, and may hold the next |
//! | `CHECKPOINT`          | A `Checkpoint`, and then any number of `CheckpointExtension`s               |
//! | `HEARTBEAT`           | A `Heartbeat`. It has one room, and is overwritten there       |
//!
//! Times start from 0 in each frame, and whatever a frame refers to is defined before it. Frames
//! are only ever appended, except that checkpoints take turns in two rooms: the file of a run
//! without a trace does not grow with time, and a torn checkpoint leaves the one before it.
//!
//! Postcard stores no names. Adding a variant at the end of an enum keeps old journals readable;
//! any other change to a stored type needs a new [`VERSION`], and a reader for the old one.
//! `cli/tests/stored/` has an experiment of each version.

mod codec;
mod counted;
mod guarded;
mod reader;
mod short_cut;
mod writer;

use serde::{Deserialize, Serialize};

pub use codec::{decode_events, decode_spans};
pub use counted::{OwnedSample, decode_counted, decode_samples};
pub use guarded::{GuardedFile, file_size_limit};
pub use reader::{FrameContent, FrameOffset, JournalReader, Payload, damaged};
pub use writer::JournalWriter;

use crate::accounting::QueueTotals;
use crate::clock::{Alignment, Anchor};
use crate::counters::CounterTotals;
use crate::definitions::{QueueId, RegionId};
use crate::profile::Profile;

const MAGIC: &[u8; 8] = b"ZESCORE\n";
const VERSION: u32 = 1;
const FILE_HEADER: usize = 12;
const FRAME_HEADER: usize = 12;

const DEFINITIONS: u32 = u32::MAX;
const ROOM: u32 = u32::MAX - 1;
const CHECKPOINT: u32 = u32::MAX - 2;
const HEARTBEAT: u32 = u32::MAX - 3;
const COUNTED: u32 = 1 << 30;

/// The state of a measurement at one moment. It replaces all earlier checkpoints.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    /// Counts the checkpoints.
    pub serial: u64,
    pub time: Anchor,
    /// The process has ended its measurement in good order.
    pub last: bool,
    /// The journal's length when this was written, so that a cut is noticed.
    pub journal_length: u64,
    /// By queue.
    pub queues: Vec<QueueTotals>,
    /// Empty where there is a trace, unless that has ended early.
    pub profile: Profile,
    #[serde(skip)]
    pub extensions: Vec<CheckpointExtension>,
}

impl Checkpoint {
    pub fn first(time: Anchor) -> Self {
        Self {
            serial: 0,
            time,
            last: false,
            journal_length: 0,
            queues: Vec::new(),
            profile: Profile::default(),
            extensions: Vec::new(),
        }
    }
}

/// More of a checkpoint's state. Any of these may be missing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum CheckpointExtension {
    /// By the wall clock.
    Date(Alignment),
    /// What the oldest unfinished operations of a queue are.
    InFlight(QueueId, Vec<RegionId>),
    /// Why records are missing.
    Failure(String),
    /// They belong to the checkpoint's profile.
    Counters(CounterTotals),
    /// Why the trace has ended before the process. The checkpoint's profile is whole.
    TraceEnded(String),
}

/// Says that the last checkpoint still held at a later time.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Heartbeat {
    pub time: Anchor,
    pub date: Alignment,
}
