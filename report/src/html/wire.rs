//! The timeline as the page holds it: in columns, with times as differences in nanoseconds.

use std::collections::HashMap;

use serde::Serialize;
use zescore_analysis::category::Category;
use zescore_analysis::read::{FlowEnd, Recording};
use zescore_analysis::trace::Nanos;
use zescore_analysis::units::bytes;
use zescore_journal::definitions::{Location, RegionId};
use zescore_journal::event::{Detail, Shape};

use super::series;
use super::texts::Texts;
use super::track::{self, Block};

#[derive(Serialize)]
pub struct Timeline {
    pub start: Nanos,
    pub end: Nanos,
    pub groups: Vec<Group>,
    pub labels: Vec<Label>,
    /// Each from one block to another. Blocks are numbered through all rows of all groups.
    pub arrows: Vec<[usize; 2]>,
    pub bands: Vec<Band>,
    /// Whether and how the timeline is less than the trace.
    pub notices: Vec<String>,
}

#[derive(Serialize)]
pub struct Band {
    /// The first and the last.
    pub ranks: [usize; 2],
    /// In percent.
    pub load: Vec<u8>,
}

#[derive(Serialize)]
pub struct Group {
    pub name: usize,
    pub tracks: Vec<Track>,
    pub series: Vec<Series>,
}

#[derive(Serialize)]
pub struct Track {
    name: usize,
    is_queue: bool,
    grain: Nanos,
    rows: Vec<Row>,
}

#[derive(Default, Serialize)]
struct Row {
    /// From the end of the block before.
    gaps: Vec<Nanos>,
    lengths: Vec<Nanos>,
    labels: Vec<usize>,
    /// These two are empty in a track without a grain.
    counts: Vec<u64>,
    busy: Vec<Nanos>,
}

/// The name, the kind and the detail of a block.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
pub struct Label(usize, Category, usize);

#[derive(Default, Serialize)]
pub struct Series {
    name: usize,
    unit: usize,
    samples: u64,
    gaps: Vec<Nanos>,
    lengths: Vec<Nanos>,
    means: Vec<f32>,
    /// Empty if each point is one sample.
    peaks: Vec<f32>,
}

/// Tracks have to be given in the order of the page.
pub struct Encoder<'a> {
    recording: &'a Recording,
    pub texts: &'a mut Texts,
    labels: Vec<Label>,
    label_indices: HashMap<Label, usize>,
    names: HashMap<RegionId, usize>,
    blocks: usize,
    sources: HashMap<u64, usize>,
    destinations: Vec<(u64, usize)>,
}

impl<'a> Encoder<'a> {
    pub fn new(recording: &'a Recording, texts: &'a mut Texts) -> Self {
        Self {
            recording,
            texts,
            labels: Vec::new(),
            label_indices: HashMap::new(),
            names: HashMap::new(),
            blocks: 0,
            sources: HashMap::new(),
            destinations: Vec::new(),
        }
    }

    pub fn track(&mut self, location: &Location, track: track::Track) -> Track {
        let is_merged = track.grain > 0;
        let rows = track.rows.into_iter().map(|row| self.row(&row, is_merged));
        Track {
            rows: rows.collect(),
            name: self.texts.index(&location.name),
            is_queue: location.kind.queue().is_some(),
            grain: track.grain,
        }
    }

    pub fn series(&mut self, name: &str, unit: &str, series: &series::Series) -> Series {
        let mut encoded = Series {
            name: self.texts.index(name),
            unit: self.texts.index(unit),
            samples: series.samples_per_point,
            ..Series::default()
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

    /// The labels, and the arrows of which both ends are on the page.
    pub fn finish(self) -> (Vec<Label>, Vec<[usize; 2]>) {
        let arrow = |(id, to): &(u64, usize)| Some([*self.sources.get(id)?, *to]);
        (
            self.labels,
            self.destinations.iter().filter_map(arrow).collect(),
        )
    }

    fn row(&mut self, blocks: &[Block], is_merged: bool) -> Row {
        let (mut row, mut end) = (Row::default(), 0);
        for block in blocks {
            row.gaps.push(block.start.saturating_sub(end));
            row.lengths.push(block.end - block.start);
            row.labels.push(self.label(block));
            row.counts.extend(is_merged.then_some(block.count));
            row.busy.extend(is_merged.then_some(block.busy));
            match block.arrow {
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
        let label = Label(name, Category::of(region.role), detail);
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
