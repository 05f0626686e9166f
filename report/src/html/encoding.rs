//! The timeline as the page holds it: in columns, with times as differences in nanoseconds.

use std::collections::HashMap;

use serde::Serialize;
use zescore_analysis::category::Category;
use zescore_analysis::read::{FlowEnd, Recording};
use zescore_analysis::trace::Nanos;
use zescore_analysis::units::bytes;
use zescore_journal::definitions::{LocationId, RegionId};
use zescore_journal::event::{Detail, Shape};

use super::blocks::{Block, BlockTrack};
use super::messages::MessageEnd;
use super::series::CounterSeries;
use super::string_table::StringTable;

#[derive(Serialize)]
pub struct TimelineData {
    pub start: Nanos,
    pub end: Nanos,
    pub processes: Vec<ProcessData>,
    pub labels: Vec<BlockLabel>,
    /// The flows, each from one block to another. Blocks are numbered through all rows of all
    /// processes.
    pub flows: Vec<[usize; 2]>,
    /// The track and the time of each message's send, the same of its receive, and its bytes. Tracks
    /// are numbered through all processes.
    pub messages: Vec<MessageData>,
    /// Whether the user has chosen the time.
    pub is_part: bool,
    pub bands: Vec<LoadBand>,
    /// Whether and how the timeline is less than the trace.
    pub notices: Vec<String>,
}

type MessageData = (usize, Nanos, usize, Nanos, u64);

#[derive(Serialize)]
pub struct LoadBand {
    /// The first and the last rank of the band.
    pub ranks: [usize; 2],
    /// The load in each bin of time, in percent.
    pub load: Vec<u8>,
}

#[derive(Serialize)]
pub struct ProcessData {
    pub name: usize,
    pub tracks: Vec<TrackData>,
    pub series: Vec<SeriesData>,
}

#[derive(Serialize)]
pub struct TrackData {
    name: usize,
    is_queue: bool,
    resolution: Nanos,
    rows: Vec<RowData>,
}

#[derive(Default, Serialize)]
struct RowData {
    /// The time from the end of the block before to each block's start.
    gaps: Vec<Nanos>,
    lengths: Vec<Nanos>,
    labels: Vec<usize>,
    /// The number of visits in each block. It is empty in a track that has merged nothing.
    counts: Vec<u64>,
    /// The time of each block's visits. It is empty in a track that has merged nothing.
    busy: Vec<Nanos>,
}

/// The name, the category and the detail of a block, and whether it was left open.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
pub struct BlockLabel(usize, Category, usize, bool);

#[derive(Default, Serialize)]
pub struct SeriesData {
    name: usize,
    unit: usize,
    samples: u64,
    gaps: Vec<Nanos>,
    lengths: Vec<Nanos>,
    means: Vec<f32>,
    /// The highest sample of each point. It is empty if each point is one sample.
    peaks: Vec<f32>,
}

/// Encodes tracks and series. Tracks have to be given in the order of the page.
pub struct TimelineEncoder<'a> {
    recording: &'a Recording,
    pub texts: &'a mut StringTable,
    labels: Vec<BlockLabel>,
    label_indices: HashMap<BlockLabel, usize>,
    names: HashMap<RegionId, usize>,
    blocks: usize,
    /// The number of each track, by its process and its location.
    tracks: HashMap<(usize, LocationId), usize>,
    sources: HashMap<u64, usize>,
    destinations: Vec<(u64, usize)>,
}

impl<'a> TimelineEncoder<'a> {
    pub fn new(recording: &'a Recording, texts: &'a mut StringTable) -> Self {
        Self {
            recording,
            texts,
            labels: Vec::new(),
            label_indices: HashMap::new(),
            names: HashMap::new(),
            blocks: 0,
            tracks: HashMap::new(),
            sources: HashMap::new(),
            destinations: Vec::new(),
        }
    }

    pub fn track(&mut self, process: usize, id: LocationId, track: BlockTrack) -> TrackData {
        let location = &self.recording.processes[process].locations[id.index()];
        self.tracks.insert((process, id), self.tracks.len());
        let is_merged = track.resolution > 0;
        let rows = track.rows.into_iter().map(|row| self.row(&row, is_merged));
        TrackData {
            rows: rows.collect(),
            name: self.texts.index(&location.name),
            is_queue: location.kind.queue().is_some(),
            resolution: track.resolution,
        }
    }

    pub fn series(&mut self, name: &str, unit: &str, series: &CounterSeries) -> SeriesData {
        let mut encoded = SeriesData {
            name: self.texts.index(name),
            unit: self.texts.index(unit),
            samples: series.samples_per_point,
            ..SeriesData::default()
        };
        let mut end = 0;
        for point in &series.points {
            encoded.gaps.push(point.start.saturating_sub(end));
            encoded.lengths.push(point.end - point.start);
            encoded.means.push(point.mean() as f32);
            encoded
                .peaks
                .extend((encoded.samples > 1).then_some(point.max as f32));
            end = point.end;
        }
        encoded
    }

    pub fn message(&self, [send, receive]: [MessageEnd; 2]) -> Option<MessageData> {
        let track = |end: MessageEnd| self.tracks.get(&(end.process, end.thread)).copied();
        Some((
            track(send)?,
            send.time,
            track(receive)?,
            receive.time,
            send.bytes,
        ))
    }

    /// Gives the labels, and the flows of which both ends are on the page.
    pub fn finish(self) -> (Vec<BlockLabel>, Vec<[usize; 2]>) {
        let flow = |(id, to): &(u64, usize)| Some([*self.sources.get(id)?, *to]);
        (
            self.labels,
            self.destinations.iter().filter_map(flow).collect(),
        )
    }

    fn row(&mut self, blocks: &[Block], is_merged: bool) -> RowData {
        let (mut row, mut end) = (RowData::default(), 0);
        for block in blocks {
            row.gaps.push(block.start.saturating_sub(end));
            row.lengths.push(block.end - block.start);
            row.labels.push(self.label(block));
            row.counts.extend(is_merged.then_some(block.count));
            row.busy.extend(is_merged.then_some(block.busy));
            match block.flow {
                FlowEnd::Source(id) => _ = self.sources.insert(id, self.blocks),
                FlowEnd::Destination(id) => self.destinations.push((id, self.blocks)),
                FlowEnd::Replay(_) | FlowEnd::None => {}
            }
            end = block.end;
            self.blocks += 1;
        }
        row
    }

    fn label(&mut self, block: &Block) -> usize {
        let region = self.recording.region(block.region);
        let name = self.names.entry(block.region);
        let name = *name.or_insert_with(|| self.texts.index(&region.name));
        let detail = self.texts.index(&described(block.detail));
        let label = BlockLabel(name, Category::of(region.role), detail, block.is_open);
        *self.label_indices.entry(label).or_insert_with(|| {
            self.labels.push(label);
            self.labels.len() - 1
        })
    }
}

fn described(detail: Detail) -> String {
    let sizes = |[x, y, z]: [u32; 3]| format!("{x}×{y}×{z}");
    match detail {
        Detail::None
        | Detail::Kernel(Shape {
            groups: [0, ..], ..
        }) => String::new(),
        Detail::Kernel(shape) => {
            format!(
                "{} groups of {}",
                sizes(shape.groups),
                sizes(shape.group_size)
            )
        }
        Detail::Copy { bytes: count, .. } | Detail::Fill { bytes: count } => bytes(count),
        Detail::Replay(graph) => format!("graph {}", graph.0),
    }
}
