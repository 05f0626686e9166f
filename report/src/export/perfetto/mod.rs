//! Perfetto's own format: track events in protocol buffers, deflated in pieces.

mod messages;

use std::collections::HashMap;
use std::io::{self, Write};

use flate2::Compression;
use flate2::write::ZlibEncoder;
use prost::Message;
use zescore_journal::event::Number;

use super::error::ExportError;
use super::format::{EventTime, ExportFormat, Result, Slice, TrackId, Value};
use messages::*;

/// Perfetto reads a compressed packet of at most 512 KiB.
const PIECE_BYTES: usize = 256 << 10;
/// The ids of the tracks of processes and of counters begin here, above those of threads.
const PROCESSES: u64 = 1 << 32;
const COUNTERS: u64 = 2 << 32;

pub struct PerfettoWriter<'a> {
    out: &'a mut dyn Write,
    /// The packets that have not been compressed yet.
    piece: Vec<u8>,
    flows: u64,
    /// The track of each counter, by its process and its name.
    counters: HashMap<(usize, String), u64>,
}

impl<'a> PerfettoWriter<'a> {
    pub fn new(out: &'a mut dyn Write) -> Self {
        Self {
            out,
            piece: Vec::new(),
            flows: 0,
            counters: HashMap::new(),
        }
    }

    fn packet(&mut self, packet: Packet) -> Result {
        self.piece.extend(encoded(Packet {
            sequence: 1,
            ..packet
        }));
        match self.piece.len() < PIECE_BYTES {
            true => Ok(()),
            false => self.compress().map_err(ExportError::Output),
        }
    }

    fn compress(&mut self) -> io::Result<()> {
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(&std::mem::take(&mut self.piece))?;
        self.out.write_all(&encoded(Packet {
            compressed: encoder.finish()?,
            ..Packet::default()
        }))
    }

    fn track(&mut self, track: TrackDescriptor) -> Result {
        self.packet(Packet {
            track: Some(track),
            ..Packet::default()
        })
    }

    fn event(&mut self, track: u64, EventTime(time): EventTime, event: TrackEvent) -> Result {
        self.packet(Packet {
            timestamp: Some(time),
            event: Some(TrackEvent { track, ..event }),
            ..Packet::default()
        })
    }

    /// Writes one end of the latest flow. Perfetto's newer flows are chains, and could not lead
    /// from one call to each node of a graph.
    fn flow(&mut self, phase: char, (track, time): (TrackId, EventTime)) -> Result {
        let legacy = LegacyEvent {
            phase: phase.into(),
            id: self.flows,
            binds_to_enclosing: true,
        };
        let event = TrackEvent {
            legacy: Some(legacy),
            name: "submits".to_owned(),
            category: "submission".to_owned(),
            ..TrackEvent::default()
        };
        self.event(track.track as u64, time, event)
    }
}

impl ExportFormat for PerfettoWriter<'_> {
    fn name_process(&mut self, process: TrackId, name: &str) -> Result {
        let (pid, name) = (process.process as u64, name.to_owned());
        self.track(TrackDescriptor {
            uuid: PROCESSES + pid,
            process: Some(ProcessDescriptor { pid, name }),
            ..TrackDescriptor::default()
        })
    }

    fn name_track(&mut self, track: TrackId, name: &str) -> Result {
        let (pid, tid, name) = (track.process as u64, track.track as u64, name.to_owned());
        self.track(TrackDescriptor {
            uuid: tid,
            thread: Some(ThreadDescriptor { pid, tid, name }),
            ..TrackDescriptor::default()
        })
    }

    fn slice(&mut self, slice: Slice) -> Result {
        let track = slice.track.track as u64;
        let begin = TrackEvent {
            kind: TrackEvent::BEGIN,
            name: slice.name.to_owned(),
            category: slice.category.to_owned(),
            annotations: slice.arguments.into_iter().map(annotation).collect(),
            ..TrackEvent::default()
        };
        self.event(track, slice.start, begin)?;
        if let Some(source) = slice.source {
            self.flows += 1;
            self.flow('s', source)?;
            self.flow('f', (slice.track, slice.start))?;
        }
        self.event(
            track,
            slice.end,
            TrackEvent {
                kind: TrackEvent::END,
                ..TrackEvent::default()
            },
        )
    }

    fn counter(
        &mut self,
        track: TrackId,
        name_and_series: [&str; 2],
        time: EventTime,
        value: Number,
    ) -> Result {
        let (name, next) = (
            name_and_series.join(" "),
            COUNTERS + self.counters.len() as u64,
        );
        let uuid = *self
            .counters
            .entry((track.process, name.clone()))
            .or_insert(next);
        if uuid == next {
            let parent = PROCESSES + track.process as u64;
            self.track(TrackDescriptor {
                uuid,
                name,
                parent,
                counter: Some(()),
                ..TrackDescriptor::default()
            })?;
        }
        self.event(
            uuid,
            time,
            TrackEvent {
                kind: TrackEvent::COUNTER,
                value: Some(value.as_f64()),
                ..TrackEvent::default()
            },
        )
    }

    fn end(&mut self, _facts: [(&str, serde_json::Value); 3]) -> Result {
        (self.compress().and_then(|()| self.out.flush())).map_err(ExportError::Output)
    }
}

fn encoded(packet: Packet) -> Vec<u8> {
    Trace {
        packets: vec![packet],
    }
    .encode_to_vec()
}

fn annotation((name, value): (&str, Value)) -> DebugAnnotation {
    let mut it = DebugAnnotation {
        name: name.to_owned(),
        ..DebugAnnotation::default()
    };
    let size = |size: u32| annotation(("", Value::Number(Number::Unsigned(size.into()))));
    match value {
        Value::Number(Number::Unsigned(number)) => it.unsigned = Some(number),
        Value::Number(Number::Signed(number)) => it.signed = Some(number),
        Value::Number(real) => it.real = Some(real.as_f64()),
        Value::Text(text) => it.text = Some(text.to_owned()),
        Value::Sizes(sizes) => it.items = sizes.map(size).into(),
        Value::Object(members) => it.members = members.into_iter().map(annotation).collect(),
    }
    it
}
