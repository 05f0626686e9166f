//! Reads the timeline from the journals, in one pass and within the room that a page has.

use std::collections::BTreeMap;
use std::io;

use anyhow::{Context, Result};
use zescore_analysis::parallel::par_map;
use zescore_analysis::read::{
    ClockAlignment, Flows, Process, Recording, TraceReader, TraceRecord, Visit,
};
use zescore_analysis::trace::{Axis, Nanos, in_seconds, process_name};
use zescore_analysis::units::seconds;
use zescore_journal::counters::{Aggregation, CounterId, Sample};
use zescore_journal::definitions::{LocationId, LocationKind};
use zescore_journal::event::{Detail, Span};

use super::excerpt::Excerpt;
use super::load;
use super::series::Series;
use super::texts::Texts;
use super::track::{Block, MOST_ROWS, Track, fair_share};
use super::wire::{Encoder, Group, Timeline};

const MOST_BLOCKS: u64 = 400_000;
/// Each has room for some blocks in each of its rows.
const MOST_LOCATIONS: usize = 2_048;
const MOST_POINTS: usize = 200_000;
const MOST_POINTS_OF_A_SERIES: usize = 16_000;

struct Plan<'a> {
    recording: &'a Recording,
    window: (Nanos, Nanos),
    /// Of one track, and of one series.
    most_blocks: usize,
    most_points: usize,
}

/// The index of a process, and its locations that have anything to show.
type Choice = (usize, Vec<LocationId>);

#[derive(Default)]
struct Drawn {
    tracks: Vec<(LocationId, Track)>,
    series: BTreeMap<(LocationId, CounterId), Series>,
}

pub fn of(recording: &Recording, excerpt: &Excerpt, texts: &mut Texts) -> Result<Timeline> {
    let window = excerpt.window(recording)?;
    let (chosen, omitted) = choose(recording, &excerpt.processes(recording)?);
    let plan = Plan::new(recording, window, &chosen);
    let read = |choice| plan.read(choice);
    let drawn = par_map("drawing the timeline", chosen.iter(), read);
    let drawn = drawn.context("cannot read the trace")?;
    let notices = notices(recording, &drawn, omitted);

    let mut encoder = Encoder::new(recording, texts);
    let groups = chosen.iter().zip(drawn);
    let groups = groups.map(|(&(index, _), drawn)| group(recording, index, drawn, &mut encoder));
    let groups = groups.collect();
    let (labels, arrows) = encoder.finish();
    Ok(Timeline {
        start: window.0,
        end: window.1,
        groups,
        labels,
        arrows,
        bands: load::of(recording, window).context("cannot read the trace")?,
        notices,
    })
}

/// Also gives for how many locations there is no room.
fn choose(recording: &Recording, processes: &[usize]) -> (Vec<Choice>, usize) {
    let (mut chosen, mut room, mut omitted) = (Vec::new(), MOST_LOCATIONS, 0);
    for &index in processes {
        let process = &recording.processes[index];
        let has_any = |&id: &LocationId| visits(process, id) > 0 || counters(process, id) > 0;
        let all = (0..process.locations.len() as u32).map(LocationId);
        let mut locations: Vec<_> = all.filter(has_any).collect();
        // Threads come first, and then each queue with its lanes.
        locations.sort_by_key(|id| process.locations[id.index()].kind.queue());
        omitted += locations.len().saturating_sub(room);
        if room > 0 {
            locations.truncate(room);
            room -= locations.len();
            chosen.push((index, locations));
        }
    }
    (chosen, omitted)
}

fn visits(process: &Process, location: LocationId) -> u64 {
    let nodes = process.profile.trees[location.index()].nodes().iter();
    nodes.fold(0, |sum, node| node.values.visits.saturating_add(sum))
}

/// How many a location samples.
fn counters(process: &Process, location: LocationId) -> usize {
    let sampled = process.profile.counters.samples.get(&location);
    sampled.map_or(0, |sampled| sampled.counters.len())
}

impl<'a> Plan<'a> {
    fn new(recording: &'a Recording, window: (Nanos, Nanos), chosen: &[Choice]) -> Self {
        let all = chosen.iter().flat_map(|(index, locations)| {
            let process = &recording.processes[*index];
            locations.iter().map(move |&id| (process, id))
        });
        let wants = all.clone().map(|(process, id)| visits(process, id));
        let series: usize = all.map(|(process, id)| counters(process, id)).sum();
        Self {
            recording,
            window,
            most_blocks: fair_share(wants.collect(), MOST_BLOCKS) as usize,
            most_points: (MOST_POINTS / series.max(1)).clamp(2, MOST_POINTS_OF_A_SERIES),
        }
    }

    fn shows(&self, (start, end): (Nanos, Nanos)) -> bool {
        start <= self.window.1 && end >= self.window.0
    }

    fn read(&self, (index, locations): &Choice) -> io::Result<Drawn> {
        let process = &self.recording.processes[*index];
        let axis = Axis::of(process, self.recording.clock);
        let (arrows, mut journal) = (Flows::of(process)?, TraceReader::of(process));
        let mut drawn = Drawn::default();
        for &id in locations {
            if let LocationKind::Samples(_) = process.locations[id.index()].kind {
                journal.for_each_sample(id, |sample| {
                    self.add_sample(&mut drawn, id, axis, sample);
                    io::Result::Ok(())
                })?;
                continue;
            }
            let mut track = Track::new(self.most_blocks);
            journal.for_each_with_visit(id, |record, visit: Option<&mut Visit>| {
                let (depth, (start, end), region, detail, arrow) = match (record, visit) {
                    (TraceRecord::Leave(end, region, _), Some(visit)) => {
                        let arrow = arrows.end_of_call(id, visit.note);
                        (visit.depth, (visit.start, end), region, Detail::None, arrow)
                    }
                    (
                        TraceRecord::Span(Span {
                            start,
                            end,
                            operation,
                        }),
                        _,
                    ) => {
                        let arrow = arrows.end_of_operation(&operation);
                        (0, (start, end), operation.region, operation.detail, arrow)
                    }
                    _ => return Ok(()),
                };
                let times = (axis.nanos(start), axis.nanos(end));
                if self.shows(times) {
                    track.add(depth, Block::new(times, region, detail, arrow));
                }
                io::Result::Ok(())
            })?;
            drawn.tracks.push((id, track));
        }
        Ok(drawn)
    }

    /// A sum becomes a rate, since samples differ in length.
    fn add_sample(&self, drawn: &mut Drawn, location: LocationId, axis: Axis, sample: Sample) {
        let Sample::Taken { start, end, values } = sample else {
            return;
        };
        let times = (axis.nanos(start), axis.nanos(end));
        for value in values.iter().filter(|_| self.shows(times)) {
            let per = match self.recording.counter(value.counter).rule {
                Aggregation::Sum => in_seconds(times.1.saturating_sub(times.0)),
                Aggregation::Mean => 1.0,
            };
            let series = drawn.series.entry((location, value.counter));
            let series = series.or_insert_with(|| Series::new(self.most_points));
            series.add(times, value.number.as_f64() / per);
        }
    }
}

fn group(recording: &Recording, index: usize, drawn: Drawn, encoder: &mut Encoder) -> Group {
    let process = &recording.processes[index];
    let place = |id: LocationId| &process.locations[id.index()];
    let tracks = drawn.tracks.into_iter().filter(|(_, t)| !t.rows.is_empty());
    let tracks = tracks.map(|(id, track)| encoder.track(place(id), track));
    let tracks = tracks.collect();
    let is_one_device = process.profile.counters.samples.len() == 1;
    let series = drawn.series.iter().map(|(&(location, id), series)| {
        let counter = recording.counter(id);
        let title = match place(location).kind {
            LocationKind::Samples(context) if !is_one_device => {
                format!(
                    "{} ({})",
                    counter.name,
                    recording.device_name(process, context)
                )
            }
            _ => counter.name.clone(),
        };
        let per = if counter.rule == Aggregation::Sum {
            "/s"
        } else {
            ""
        };
        encoder.series(&title, &format!("{}{per}", counter.unit), series)
    });
    Group {
        series: series.collect(),
        name: encoder.texts.index(&process_name(recording, index)),
        tracks,
    }
}

/// All ways in which the timeline is less than the trace, or less certain than it looks.
fn notices(recording: &Recording, drawn: &[Drawn], omitted: usize) -> Vec<String> {
    let tracks = drawn.iter().flat_map(|drawn| &drawn.tracks);
    let tracks = tracks.map(|(_, track)| track);
    let blocks = tracks.clone().flat_map(|track| track.rows.iter().flatten());
    let visits: u64 = blocks.clone().map(|block| block.count).sum();
    let grain = tracks.clone().map(|track| track.grain).max().unwrap_or(0);
    let too_deep: u64 = tracks.map(|track| track.too_deep).sum();
    let series = drawn.iter().flat_map(|drawn| drawn.series.values());
    let samples = series.map(|series| series.samples_per_point).max();
    let (shown, all) = (drawn.len(), recording.processes.len());
    let notices = [
        (grain > 0).then(|| {
            format!(
                "Aggregated: {visits} calls and operations are drawn as {} blocks. Neighbours under {} may be merged: \
                 such a block is paler the emptier it is, and has no arrows. The tables and the findings are exact. \
                 For every event of a shorter time, add --from SECONDS --to SECONDS.",
                blocks.count(),
                seconds(in_seconds(grain)),
            )
        }),
        samples.filter(|&samples| samples > 1).map(|samples| {
            format!("Aggregated: a counter shows the mean and the peak of up to {samples} samples at a time.")
        }),
        (shown < all).then(|| {
            format!(
                "The threads and queues are those of {shown} of {all} processes, and the device load above them \
                 is aggregated from all. To choose others, add --ranks LIST."
            )
        }),
        (omitted > 0).then(|| format!("There is no room for {omitted} more threads and queues.")),
        (too_deep > 0).then(|| format!("{too_deep} visits below depth {MOST_ROWS} are not drawn.")),
        (recording.clocks == ClockAlignment::WallTime)
            .then(|| "The hosts are aligned only as well as their wall clocks agree.".to_owned()),
    ];
    notices.into_iter().flatten().collect()
}
