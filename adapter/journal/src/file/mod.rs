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
//! | `stream`              | Payload                                                         |
//! |-----------------------|-----------------------------------------------------------------|
//! | `DEFINITIONS`         | `Definition`s. The first one in the file is the process         |
//! | a thread, the metrics | (ticks since the last event, `EventKind`)                       |
//! | a lane                | (ticks since the last end, ticks to the end, `Operation`)       |
//! | a lane + `COUNTED`    | A lane's records, each followed by a list of `CounterValue`s    |
//! | a device's samples    | `StoredSample`s                                                 |
//! | `SLOT`                | The size of a slot: bytes behind this frame, for one more frame |
//! | `CHECKPOINT`          | A `Checkpoint`, and then any number of `CheckpointExtension`s   |
//! | `HEARTBEAT`           | A `Heartbeat`. It has one slot, and is overwritten there        |
//!
//! Times start from 0 in each frame, and whatever a frame refers to is defined before it. Frames
//! are only ever appended, except that checkpoints take turns in two slots: the file of a run
//! without a trace does not grow with time, and a torn checkpoint leaves the one before it. A small
//! checkpoint that is due together with other frames is appended with them, in a slot of its own.
//!
//! Postcard stores no names. Adding a variant at the end of an enum keeps old journals readable;
//! any other change to a stored type needs a new `VERSION`, and a reader for the old one.
//! `cli/tests/stored/` has an experiment of each version.

mod codec;
mod counted;
pub(crate) mod fast_path;
mod guarded;
mod reader;
mod writer;

use std::io;

use serde::{Deserialize, Serialize};

pub use codec::{decode_events, decode_spans};
pub use counted::{OwnedSample, decode_counted, decode_samples};
pub use guarded::GuardedFile;
pub(crate) use guarded::file_size_limit;
pub use reader::{FrameContent, FrameOffset, JournalReader, Payload};
pub use writer::JournalWriter;

use crate::accounting::QueueTotals;
use crate::clock::{Alignment, Anchor};
use crate::counters::CounterTotals;
use crate::definitions::{DeviceId, QueueId, RegionId};
use crate::profile::Profile;
use crate::region_totals::RegionTotals;

const MAGIC: &[u8; 8] = b"ZESCORE\n";
const VERSION: u32 = 1;
const FILE_HEADER: usize = 12;
const FRAME_HEADER: usize = 12;

const DEFINITIONS: u32 = u32::MAX;
const SLOT: u32 = u32::MAX - 1;
const CHECKPOINT: u32 = u32::MAX - 2;
const HEARTBEAT: u32 = u32::MAX - 3;
const COUNTED: u32 = 1 << 30;

/// Makes the error for a journal that cannot be read on from some point.
pub fn damaged(cause: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}

/// The state of a measurement at one moment. It replaces all earlier checkpoints.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    /// The number of this checkpoint among those of its process.
    pub serial: u64,
    pub time: Anchor,
    /// The process has ended its measurement in good order.
    pub last: bool,
    /// The journal's length when this was written, so that a cut is noticed.
    pub journal_length: u64,
    /// The totals of each queue, by its id.
    pub queues: Vec<QueueTotals>,
    /// The profile. It is empty where there is a trace, unless that has ended early.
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

    /// Appends the payload of the checkpoint's frame to `out`.
    pub fn encode(&self, out: &mut Vec<u8>) {
        codec::encode(out, self);
        let totals = Some(&self.profile.counters).filter(|it| !it.is_empty());
        let counters = totals.cloned().map(CheckpointExtension::Counters);
        let totals = Some(&self.profile.regions).filter(|it| !it.is_empty());
        let regions = totals.cloned().map(CheckpointExtension::Regions);
        let extensions = self.extensions.iter().chain(&counters).chain(&regions);
        extensions.for_each(|extension| codec::encode(out, extension));
    }

    pub fn decode(payload: &[u8]) -> Option<Self> {
        let (mut checkpoint, rest) = postcard::take_from_bytes::<Self>(payload).ok()?;
        for extension in codec::decode(rest).map_while(Result::ok) {
            match extension {
                CheckpointExtension::Counters(totals) => checkpoint.profile.counters = totals,
                CheckpointExtension::Regions(totals) => checkpoint.profile.regions = totals,
                extension => checkpoint.extensions.push(extension),
            }
        }
        Some(checkpoint)
    }
}

/// An optional part of a checkpoint's state. New kinds can be added without a new format version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum CheckpointExtension {
    /// The time of the checkpoint by the wall clock.
    Date(Alignment),
    /// What the oldest unfinished operations of a queue are.
    InFlight(QueueId, Vec<RegionId>),
    /// Why records are missing.
    Failure(String),
    /// The hardware counters' totals, which belong to the checkpoint's profile.
    Counters(CounterTotals),
    /// Why the trace has ended before the process. The checkpoint's profile is whole.
    TraceEnded(String),
    /// The totals by region, which belong to the checkpoint's profile.
    Regions(RegionTotals),
    /// The most bytes that the process has had allocated on a device.
    PeakMemory(DeviceId, u64),
}

/// A later time at which the last checkpoint still held.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Heartbeat {
    pub time: Anchor,
    pub date: Alignment,
}
