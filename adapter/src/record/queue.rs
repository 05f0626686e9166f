//! Device work: from raw counter values, through the clock map and the reorder window, to lanes.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use hashbrown::HashMap;
use zescore_journal::write_ahead::{Entry, QueueLog, SubmissionCount};

use super::budget::Grant;
use super::shelf::{Shelf, Slot};
use super::{Completion, CompletionToken, Measurement};
use crate::accounting::{Loss, QueueTotals};
use crate::clock::{Bounds, DeviceClock, DeviceTicks, Timestamp, Turn};
use crate::counters::CounterValue;
use crate::definitions::{Location, LocationId, LocationKind, Queue, QueueId, RegionId};
use crate::event::{Detail, Operation, Span};
use crate::window::{Lane, Released, ReorderWindow};

/// An operation that the device has finished.
#[derive(Clone, Copy, Debug)]
pub struct Finished {
    pub operation: Operation,
    /// Its start and end on the device's counter.
    pub ticks: (DeviceTicks, DeviceTicks),
    pub bounds: Bounds,
    pub replay: Option<ReplayId>,
}

/// One replay of a graph on a queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ReplayId(u64);

/// What goes with an operation on its way to a lane.
#[derive(Clone, Copy, Default)]
struct Cargo {
    slot: Option<Slot>,
    token: Option<CompletionToken>,
    entry: Option<Entry>,
}

enum Arrival {
    Operation(Finished, Cargo),
    /// No more nodes of this run will come. It is recorded as the given operation.
    EndOfRun(ReplayId, Operation),
}

/// A window, and the locations of its lanes.
pub(super) struct Track {
    window: ReorderWindow<Cargo>,
    name: String,
    kind: LocationKind,
    lanes: Vec<LocationId>,
}

impl Track {
    fn location(&mut self, Lane(lane): Lane, measurement: &Measurement) -> LocationId {
        if lane as usize == self.lanes.len() {
            let name = match lane {
                0 => self.name.clone(),
                _ => format!("{} lane {lane}", self.name),
            };
            let kind = self.kind;
            self.lanes
                .push(measurement.location(Location { name, kind }));
        }
        self.lanes[lane as usize]
    }
}

/// The part of a queue that outlives it, so that another queue can take over its locations.
pub(super) struct Timeline {
    id: QueueId,
    pub queue: Queue,
    work: Track,
    replays: Track,
    totals: QueueTotals,
}

impl Timeline {
    pub fn new(id: QueueId, queue: Queue, measurement: &Measurement) -> Self {
        let track = |name, kind| Track {
            window: ReorderWindow::new(0),
            name,
            kind,
            lanes: Vec::new(),
        };
        let mut work = track(queue.name.clone(), LocationKind::Lane(id));
        work.location(Lane(0), measurement);
        Self {
            id,
            work,
            replays: track(format!("{} replays", queue.name), LocationKind::Replays(id)),
            queue,
            totals: QueueTotals::default(),
        }
    }
}

/// Every operation is first [submitted](Self::submit), and then either
/// [filtered](Self::filter), [finished](Self::finish) or [lost](Self::lose). If the counts do not
/// add up when the queue is last [drained](Self::drain), the reader reports an internal error.
pub struct QueueRecorder {
    measurement: Arc<Measurement>,
    clock: Arc<DeviceClock>,
    timeline: Timeline,
    in_order: bool,
    /// Waits here for a clock sample from after its end.
    arrivals: VecDeque<Arrival>,
    capacity: usize,
    /// The latest end of an operation so far.
    turn: Timestamp,
    runs: u64,
    /// The start and end of each open run, so far.
    extents: HashMap<ReplayId, (Timestamp, Timestamp)>,
    released: Vec<(LocationId, Span, Cargo)>,
    /// So many spans of operations have been passed to the sink.
    passed_on: u64,
    log: Option<QueueLog>,
    /// Making room in the log has failed since work was last passed on.
    is_log_full: bool,
    submissions: SubmissionCount,
    shelf: Shelf,
    /// What the journal says is in flight.
    in_flight: Vec<RegionId>,
    _memory: Grant,
}

impl QueueRecorder {
    /// Finished work is held no longer than this for the sake of earlier work that is still in
    /// flight, so that it is on disk should the process be killed.
    const LONGEST_HOLD: Duration = Duration::from_millis(500);
    const SEARCHED_IN_FLIGHT: usize = 1024;
    const NAMED_IN_FLIGHT: usize = 16;

    pub(super) fn new(
        measurement: Arc<Measurement>,
        clock: Arc<DeviceClock>,
        mut timeline: Timeline,
        in_order: bool,
        memory: Grant,
    ) -> Self {
        let capacity = memory.count::<(Arrival, [(LocationId, Span); 2])>();
        timeline.work.window.resize(capacity);
        timeline.replays.window.resize(capacity);
        let log = measurement.log.clone();
        Self {
            passed_on: timeline.totals.accounting.recorded,
            submissions: SubmissionCount::of(log.clone(), Some(timeline.id)),
            log: log.map(|log| QueueLog::new(log, timeline.id)),
            is_log_full: false,
            measurement,
            clock,
            timeline,
            in_order,
            arrivals: VecDeque::new(),
            capacity,
            turn: Timestamp(0),
            runs: 0,
            extents: HashMap::new(),
            released: Vec::new(),
            shelf: Shelf::default(),
            in_flight: Vec::new(),
            _memory: memory,
        }
    }

    /// Withdraws the promise that operations run one by one.
    pub fn set_out_of_order(&mut self) {
        self.in_order = false;
    }

    /// A source whose submitting thread cannot use this recorder counts here at once, and has the
    /// operation [admitted](Self::submit_counted) later.
    pub fn submission_count(&self) -> SubmissionCount {
        self.submissions.clone()
    }

    pub fn submit(&mut self) {
        self.submissions.add(1);
        self.submit_counted();
    }

    /// Submits an operation that is in a [`SubmissionCount`] already.
    pub fn submit_counted(&mut self) {
        self.timeline.totals.accounting.submitted += 1;
    }

    /// Takes a submission back that has turned out to be no operation of this queue's.
    pub fn withdraw(&mut self) {
        self.submissions.add(-1);
        let submitted = &mut self.timeline.totals.accounting.submitted;
        *submitted = submitted.saturating_sub(1);
    }

    pub fn filter(&mut self) {
        let filtered = &mut self.timeline.totals.accounting.filtered;
        *filtered += 1;
        self.log.iter().for_each(|log| log.set_filtered(*filtered));
    }

    pub fn lose(&mut self, loss: Loss) {
        self.timeline.totals.accounting.lose(loss, 1);
    }

    pub fn finish(&mut self, finished: Finished) {
        self.finish_counted(finished, &[]);
    }

    /// The same for a kernel with its counters' values. With none, as after a query that has
    /// failed, the launch counts in no counter's sum or mean.
    pub fn finish_counted(&mut self, finished: Finished, values: &[CounterValue]) {
        let cargo = Cargo {
            slot: self.shelf.put(values),
            token: None,
            entry: self.write_ahead(&finished),
        };
        self.arrivals.push_back(Arrival::Operation(finished, cargo));
    }

    /// Logs the operation with the times that the clock map gives so far.
    fn write_ahead(&mut self, work: &Finished) -> Option<Entry> {
        let turn = self.turn();
        let log = self.log.as_mut()?;
        let placed = self.clock.map().place(work.ticks, work.bounds, turn)?;
        let span = Span {
            start: placed.start,
            end: placed.end,
            operation: work.operation,
        };
        log.append(&span).or_else(|| {
            (!self.is_log_full).then(|| self.measurement.flush())?;
            let entry = log.append(&span);
            self.is_log_full = entry.is_none();
            entry
        })
    }

    /// Has the completion [told](Measurement::on_completion) of the operation that was just finished.
    pub fn set_completion_token(&mut self, token: CompletionToken) {
        if let Some(Arrival::Operation(_, cargo)) = self.arrivals.back_mut() {
            cargo.token = Some(token);
        }
    }

    /// Passes on the completion of an operation that was filtered or lost, if it has a token.
    pub fn report_completion(&self, token: Option<CompletionToken>, completion: Completion) {
        self.measurement.report_completion(token, completion);
    }

    pub fn begin_replay(&mut self) -> ReplayId {
        self.runs += 1;
        ReplayId(self.runs)
    }

    /// Records `whole` over the span of the run's finished nodes.
    pub fn end_replay(&mut self, run: ReplayId, whole: Operation) {
        self.arrivals.push_back(Arrival::EndOfRun(run, whole));
    }

    /// Notes what is in flight, the oldest first, so that it can be named after a crash.
    pub fn note_in_flight(&mut self, regions: impl Iterator<Item = RegionId>) {
        let mut distinct = Vec::new();
        for region in regions.take(Self::SEARCHED_IN_FLIGHT) {
            if distinct.len() < Self::NAMED_IN_FLIGHT && !distinct.contains(&region) {
                distinct.push(region);
            }
        }
        if distinct != self.in_flight {
            self.in_flight = distinct;
            let mut sink = self.measurement.sink().lock();
            sink.in_flight(self.timeline.id, &self.in_flight);
        }
    }

    /// Whether [`Self::advance`] has to be called before more work is finished.
    pub fn is_full(&self) -> bool {
        self.arrivals.len() >= self.capacity
    }

    /// Whether all finished work has been passed on.
    pub fn is_idle(&self) -> bool {
        self.arrivals.is_empty() && self.timeline.work.window.is_empty()
    }

    /// Passes on the finished work that can be put in its place.
    ///
    /// Nothing that is still in flight was submitted before `in_flight_since`.
    pub fn advance(&mut self, in_flight_since: Timestamp) {
        if self.measurement.is_ending() {
            return;
        }
        let host = *self.measurement.clock();
        let overdue = Timestamp(host.now().0.saturating_sub(host.ticks(Self::LONGEST_HOLD)));
        if !self.arrivals.is_empty() {
            let until = if self.is_full() {
                self.clock.sample_if_due();
                Timestamp::MAX
            } else {
                self.clock.known_until().max(overdue)
            };
            self.place(until);
        }
        let watermark = if self.in_order {
            Timestamp::MAX
        } else {
            let waiting = self.arrivals.iter().filter_map(Arrival::bounds);
            let waiting = waiting.map(|bounds| bounds.submitted);
            waiting.fold(in_flight_since, Timestamp::min).max(overdue)
        };
        self.release(watermark);
    }

    /// Passes on all finished work. The clock should have a recent sample.
    pub fn drain(&mut self) {
        self.place(Timestamp::MAX);
        self.release(Timestamp::MAX);
    }

    /// Drains the queue, and offers its locations to a later one.
    pub fn close(mut self) {
        self.log.iter_mut().for_each(QueueLog::close);
        self.drain();
        self.note_in_flight(std::iter::empty());
        self.timeline.work.window.resize(0);
        self.measurement.queue_ended(self.timeline);
    }

    /// Maps the arrivals that were seen by `until` to host time, and puts them into the window.
    fn place(&mut self, until: Timestamp) {
        let seen = |arrival: &Arrival| arrival.bounds().map(|bounds| bounds.seen);
        let due = |arrival: &&Arrival| seen(arrival).is_none_or(|seen| seen <= until);
        let count = self.arrivals.iter().take_while(due).count();
        let latest = self.arrivals.range(..count).filter_map(seen).max();

        let clock = self.clock.clone();
        let map = clock.map_until(latest.unwrap_or_default());
        let mut arrivals = std::mem::take(&mut self.arrivals);
        for arrival in arrivals.drain(..count) {
            match arrival {
                Arrival::Operation(work, cargo) => {
                    match map.place(work.ticks, work.bounds, self.turn()) {
                        Some(placed) => {
                            self.timeline.totals.accounting.adjusted += u64::from(placed.adjusted);
                            self.insert(placed.start, placed.end, &work, cargo);
                        }
                        None => {
                            self.shelf.vacate(cargo.slot);
                            self.report_completion(cargo.token, Completion::Lost(Loss::NoClock));
                            self.lose(Loss::NoClock);
                        }
                    }
                }
                Arrival::EndOfRun(run, whole) => self.insert_run(run, whole),
            }
        }
        self.arrivals = arrivals;
    }

    fn turn(&self) -> Turn {
        match self.in_order {
            true => Turn::Strict(self.turn),
            false => Turn::Loose(self.turn),
        }
    }

    fn insert(&mut self, start: Timestamp, end: Timestamp, work: &Finished, cargo: Cargo) {
        self.turn = self.turn.max(end);
        if let Some(run) = work.replay {
            let extent = self.extents.entry(run).or_insert((start, end));
            *extent = (extent.0.min(start), extent.1.max(end));
        }
        let span = Span {
            start,
            end,
            operation: work.operation,
        };
        if let Some(released) = self.timeline.work.window.insert(span, cargo) {
            self.accept(released);
        }
    }

    fn insert_run(&mut self, run: ReplayId, operation: Operation) {
        if let Some((start, end)) = self.extents.remove(&run) {
            let replays = &mut self.timeline.replays;
            let span = Span {
                start,
                end,
                operation,
            };
            let lane = replays.window.assign(span, Cargo::default()).lane;
            let location = replays.location(lane, &self.measurement);
            self.released.push((location, span, Cargo::default()));
        }
    }

    fn accept(&mut self, released: Released<Cargo>) {
        let Timeline { work, totals, .. } = &mut self.timeline;
        totals.record(&released.span);
        totals.accounting.late += u64::from(released.late);
        let location = work.location(released.lane, &self.measurement);
        let Released { span, cargo, .. } = released;
        let (lane, start, end) = (released.lane.0, span.start, span.end);
        self.report_completion(cargo.token, Completion::Recorded { lane, start, end });
        self.released.push((location, span, cargo));
    }

    fn release(&mut self, watermark: Timestamp) {
        while let Some(released) = self.timeline.work.window.release(watermark) {
            self.accept(released);
        }
        // Sorting allocates, and most queues have one lane.
        if !self.released.is_sorted_by_key(|(location, ..)| *location) {
            self.released.sort_by_key(|(location, ..)| *location);
        }
        let is_work = |span: &Span| !matches!(span.operation.detail, Detail::Replay(_));
        for (.., cargo) in self.released.iter().filter(|(_, span, _)| is_work(span)) {
            if let (Some(log), Some(entry)) = (&mut self.log, cargo.entry) {
                log.set_ordinal(entry, self.passed_on);
            }
            self.passed_on += 1;
        }
        let mut sink = self.measurement.sink().lock();
        for lane in self.released.chunk_by(|a, b| a.0 == b.0) {
            if self.shelf.is_empty() {
                sink.spans(lane[0].0, lane.iter().map(|(_, span, _)| *span));
            } else {
                let counted =
                    |(_, span, cargo): &(_, Span, Cargo)| (*span, self.shelf.get(cargo.slot));
                sink.counted_spans(lane[0].0, lane.iter().map(counted));
                self.shelf
                    .vacate(lane.iter().filter_map(|(.., cargo)| cargo.slot));
            }
        }
        sink.totals(self.timeline.id, &self.timeline.totals);
        self.log
            .iter_mut()
            .for_each(|it| sink.retire(it.take_spent()));
        self.is_log_full = false;
        self.released.clear();
    }
}

impl Arrival {
    fn bounds(&self) -> Option<Bounds> {
        match self {
            Self::Operation(finished, _) => Some(finished.bounds),
            Self::EndOfRun(..) => None,
        }
    }
}
