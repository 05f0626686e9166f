//! Reads the timeline from the journals, in one pass and within the room that a page has.

use std::collections::BTreeMap;
use std::io;

use anyhow::{Context, Result};
use zescore_analysis::parallel::par_map;
use zescore_analysis::read::{
    ClockAlignment, Communicators, Flows, Process, Recording, TraceReader, TraceRecord, Visit,
};
use zescore_analysis::trace::{Nanos, ProcessClock, in_seconds, process_name};
use zescore_analysis::units::seconds;
use zescore_journal::counters::{Aggregation, CounterId, Sample};
use zescore_journal::definitions::{LocationId, LocationKind};
use zescore_journal::event::{Detail, Operation};

use super::blocks::{Block, BlockTrack, MOST_ROWS, fair_share};
use super::encoding::{ProcessData, TimelineData, TimelineEncoder};
use super::load;
use super::messages::{self, MessageEnd, MessageEnds};
use super::series::CounterSeries;
use super::string_table::StringTable;
use crate::selection::TimelineSelection;

const MOST_BLOCKS: u64 = 400_000;
/// The limit on locations leaves each of them room for some blocks in each of its rows.
const MOST_LOCATIONS: usize = 2_048;
const MOST_MESSAGES: usize = 100_000;
const MOST_POINTS: usize = 200_000;
const MOST_POINTS_OF_A_SERIES: usize = 16_000;

/// Reads the timeline of a process, within the window and the limits on its size.
struct TimelineReader<'a> {
    recording: &'a Recording,
    window: (Nanos, Nanos),
    /// The most blocks of one track.
    most_blocks: usize,
    /// The most points of one series.
    most_points: usize,
    /// The most sends of one process, and the most receives.
    most_messages: usize,
    communicators: Communicators,
}

/// The index of a process, and its locations that have anything to show.
type ChosenLocations = (usize, Vec<LocationId>);

#[derive(Default)]
struct ProcessTimeline {
    tracks: Vec<(LocationId, BlockTrack)>,
    series: BTreeMap<(LocationId, CounterId), CounterSeries>,
    messages: MessageEnds,
}

pub fn of(
    recording: &Recording,
    selection: &TimelineSelection,
    texts: &mut StringTable,
) -> Result<TimelineData> {
    let window = selection.window(recording)?;
    let (chosen, omitted) = choose(recording, &selection.sample(recording)?);
    let reader = TimelineReader::new(recording, window, &chosen);
    let read = |choice| reader.read(choice);
    let timelines = par_map("drawing the timeline", chosen.iter(), read);
    let timelines = timelines.context("cannot read the trace")?;
    let notices = notices(recording, &timelines, omitted);

    let messages = messages::pairs(timelines.iter().map(|it| &it.messages));
    let mut encoder = TimelineEncoder::new(recording, texts);
    let processes = chosen.iter().zip(timelines);
    let processes = processes
        .map(|(&(index, _), timeline)| encode_process(recording, index, timeline, &mut encoder));
    let processes = processes.collect();
    let messages = messages
        .into_iter()
        .filter_map(|it| encoder.message(it))
        .collect();
    let (labels, flows) = encoder.finish();
    Ok(TimelineData {
        start: window.0,
        end: window.1,
        processes,
        labels,
        flows,
        messages,
        is_part: selection.from.or(selection.to).is_some(),
        bands: load::of(recording, window).context("cannot read the trace")?,
        notices,
    })
}

/// Chooses the locations to show, and counts those for which there is no room.
fn choose(recording: &Recording, processes: &[usize]) -> (Vec<ChosenLocations>, usize) {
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

/// Gives the number of counters that a location samples.
fn counters(process: &Process, location: LocationId) -> usize {
    let sampled = process.profile.counters.samples.get(&location);
    sampled.map_or(0, |sampled| sampled.counters.len())
}

impl<'a> TimelineReader<'a> {
    fn new(recording: &'a Recording, window: (Nanos, Nanos), chosen: &[ChosenLocations]) -> Self {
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
            most_messages: MOST_MESSAGES / chosen.len().max(1),
            communicators: Communicators::of(recording),
        }
    }

    fn shows(&self, (start, end): (Nanos, Nanos)) -> bool {
        start <= self.window.1 && end >= self.window.0
    }

    fn read(&self, (index, locations): &ChosenLocations) -> io::Result<ProcessTimeline> {
        let process = &self.recording.processes[*index];
        let clock = ProcessClock::of(process, self.recording.clock);
        let (flows, mut reader) = (Flows::of(process)?, TraceReader::of(process));
        let mut timeline = ProcessTimeline::default();
        for &id in locations {
            if let LocationKind::Samples(_) = process.locations[id.index()].kind {
                reader.for_each_sample(id, |sample| {
                    self.add_sample(&mut timeline, id, clock, sample);
                    io::Result::Ok(())
                })?;
                continue;
            }
            let mut track = BlockTrack::new(self.most_blocks);
            reader.for_each_with_visit(id, |record, visit: Option<&mut Visit>| {
                let (depth, (start, end), region, detail, flow) = match (record, visit) {
                    (TraceRecord::Leave(end, region, _), Some(visit)) => {
                        let flow = flows.end_of_call(id, visit.note);
                        (visit.depth, (visit.start, end), region, Detail::None, flow)
                    }
                    (TraceRecord::Span(span), _) => {
                        let Operation { region, detail, .. } = span.operation;
                        let flow = flows.end_of_operation(&span.operation);
                        (0, (span.start, span.end), region, detail, flow)
                    }
                    // The messages that a pause has left out would put the others out of step.
                    (TraceRecord::Communication(time, record), _) if process.pauses.is_empty() => {
                        let time = clock.nanos(time);
                        let end = MessageEnd {
                            process: *index,
                            thread: id,
                            time,
                            bytes: 0,
                        };
                        let is_shown = self.shows((time, time));
                        timeline.messages.add(
                            &self.communicators,
                            process,
                            record,
                            end,
                            is_shown,
                            self.most_messages,
                        );
                        return Ok(());
                    }
                    _ => return Ok(()),
                };
                let is_open =
                    end == process.end && process.interruption.open.contains(&(id, region));
                let times = (clock.nanos(start), clock.nanos(end));
                if self.shows(times) {
                    let mut block = Block::new(times, region, detail, flow);
                    block.is_open = is_open;
                    track.add(depth, block);
                }
                io::Result::Ok(())
            })?;
            timeline.tracks.push((id, track));
        }
        Ok(timeline)
    }

    /// Adds a sample to its series. A sum becomes a rate, since samples differ in length.
    fn add_sample(
        &self,
        timeline: &mut ProcessTimeline,
        location: LocationId,
        clock: ProcessClock,
        sample: Sample,
    ) {
        let Sample::Taken { start, end, values } = sample else {
            return;
        };
        let times = (clock.nanos(start), clock.nanos(end));
        for value in values.iter().filter(|_| self.shows(times)) {
            let per = match self.recording.counter(value.counter).rule {
                Aggregation::Sum => in_seconds(times.1.saturating_sub(times.0)),
                Aggregation::Mean => 1.0,
            };
            let series = timeline.series.entry((location, value.counter));
            let series = series.or_insert_with(|| CounterSeries::new(self.most_points));
            series.add(times, value.number.as_f64() / per);
        }
    }
}

fn encode_process(
    recording: &Recording,
    index: usize,
    timeline: ProcessTimeline,
    encoder: &mut TimelineEncoder,
) -> ProcessData {
    let process = &recording.processes[index];
    let location_of = |id: LocationId| &process.locations[id.index()];
    let tracks = timeline
        .tracks
        .into_iter()
        .filter(|(_, t)| !t.rows.is_empty());
    let tracks = tracks.map(|(id, track)| encoder.track(index, id, track));
    let tracks = tracks.collect();
    let is_one_device = process.profile.counters.samples.len() == 1;
    let series = timeline.series.iter().map(|(&(location, id), series)| {
        let counter = recording.counter(id);
        let title = match location_of(location).kind {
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
    ProcessData {
        series: series.collect(),
        name: encoder.texts.index(&process_name(recording, index)),
        tracks,
    }
}

/// Says in which ways the timeline is less than the trace, or less certain than it looks.
fn notices(recording: &Recording, timelines: &[ProcessTimeline], omitted: usize) -> Vec<String> {
    let tracks = timelines.iter().flat_map(|timeline| &timeline.tracks);
    let tracks = tracks.map(|(_, track)| track);
    let blocks = tracks.clone().flat_map(|track| track.rows.iter().flatten());
    let visits: u64 = blocks.clone().map(|block| block.count).sum();
    let resolution = tracks
        .clone()
        .map(|track| track.resolution)
        .max()
        .unwrap_or(0);
    let too_deep: u64 = tracks.map(|track| track.too_deep).sum();
    let series = timelines
        .iter()
        .flat_map(|timeline| timeline.series.values());
    let samples = series.map(|series| series.samples_per_point).max();
    let (shown, all) = (timelines.len(), recording.processes.len());
    let notices = [
        (resolution > 0).then(|| {
            format!(
                "Aggregated: {visits} calls and operations are drawn as {} blocks. Neighbours under {} may be merged: \
                 such a block is paler the emptier it is, and has no arrows. The tables and the findings are exact. \
                 For every event of a shorter time, add --from SECONDS --to SECONDS.",
                blocks.count(),
                seconds(in_seconds(resolution)),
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
        timelines.iter().any(|it| it.messages.is_cut).then(|| {
            "Only the first messages are drawn. For those of a later time, add --from SECONDS.".to_owned()
        }),
        (too_deep > 0).then(|| format!("{too_deep} visits below depth {MOST_ROWS} are not drawn.")),
        (recording.clocks == ClockAlignment::WallTime)
            .then(|| "The hosts are aligned only as well as their wall clocks agree.".to_owned()),
    ];
    notices.into_iter().flatten().collect()
}
