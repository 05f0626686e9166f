//! Device work: from raw device ticks, through the clock map and the reorder window, to lanes.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use hashbrown::HashMap;
use zescore_journal::write_ahead::{EntryPosition, QueueLog, SubmissionCount};

use super::budget::Grant;
use super::queue_locations::{Attachment, QueueLanes};
use super::value_slab::ValueSlab;
use super::{Completion, CompletionToken, Measurement};
use crate::accounting::Loss;
use crate::clock::{Bounds, DeviceClock, DeviceTicks, Placement, PreviousEnd, Timestamp};
use crate::counters::CounterValue;
use crate::definitions::{Definition, LocationId, Queue, QueueId, RegionId};
use crate::event::{Detail, Operation, Span};
use crate::window::Released;

/// An operation that the device has finished.
#[derive(Clone, Copy, Debug)]
pub struct Finished {
    pub operation: Operation,
    /// The operation's start and end on the device's tick counter.
    pub ticks: (DeviceTicks, DeviceTicks),
    pub bounds: Bounds,
    /// The replay of a graph that the operation is part of.
    pub replay: Option<ReplayId>,
}

/// One replay of a graph on a queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ReplayId(u64);

/// Finished work that has not been mapped to host time yet.
enum Arrival {
    Operation(Finished, Attachment),
    /// No more nodes of this replay will come. It is recorded as the given operation.
    EndOfReplay(ReplayId, Operation),
}

/// Records the device work of one queue.
///
/// Every operation is first [submitted](Self::submit), and then either
/// [filtered](Self::filter), [finished](Self::finish) or [lost](Self::lose). If the counts do not
/// add up when the queue is last [drained](Self::drain), the reader reports an internal error.
pub struct QueueRecorder {
    measurement: Arc<Measurement>,
    clock: Arc<DeviceClock>,
    lanes: QueueLanes,
    in_order: bool,
    /// Finished work waits here for a clock sample from after its end.
    arrivals: VecDeque<Arrival>,
    capacity: usize,
    /// The latest end of an operation so far.
    previous_end: Timestamp,
    /// The number of replays that have begun.
    replays: u64,
    /// The start and end of each open replay, so far.
    extents: HashMap<ReplayId, (Timestamp, Timestamp)>,
    released: Vec<(Span, Attachment)>,
    /// The location and the index of each released span. These are sorted in place of the spans.
    places: Vec<(LocationId, u32)>,
    /// The number of operations' spans that have been passed to the sink.
    passed_on: u64,
    log: Option<QueueLog>,
    /// Making room in the log has failed since work was last passed on.
    is_log_full: bool,
    submissions: SubmissionCount,
    values: ValueSlab,
    /// What the journal says is in flight.
    in_flight: Vec<RegionId>,
    _memory: Grant,
}

impl Measurement {
    /// Makes the first location of a queue, which `describe` may name after its id.
    ///
    /// `in_order` promises that operations run one by one, and are finished in that order.
    pub fn queue(
        self: &Arc<Self>,
        describe: impl FnOnce(QueueId) -> Queue,
        clock: Arc<DeviceClock>,
        in_order: bool,
    ) -> QueueRecorder {
        let mut queues = self.queues.lock();
        let queue = describe(queues.next_id());
        let lanes = queues.reuse(&queue).unwrap_or_else(|| {
            self.define(Definition::Queue(queue.clone()));
            queues.add(queue, |it| self.location(it))
        });
        QueueRecorder::new(self.clone(), clock, lanes, in_order, self.budget.grant())
    }
}

impl QueueRecorder {
    /// Finished work is held no longer than this for the sake of earlier work that is still in
    /// flight, so that it is on disk should the process be killed.
    const LONGEST_HOLD: Duration = Duration::from_millis(400);
    const SEARCHED_IN_FLIGHT: usize = 1024;
    const NAMED_IN_FLIGHT: usize = 16;

    fn new(
        measurement: Arc<Measurement>,
        clock: Arc<DeviceClock>,
        mut lanes: QueueLanes,
        in_order: bool,
        memory: Grant,
    ) -> Self {
        let capacity = memory.count::<(Arrival, [(LocationId, Span); 2])>();
        lanes.work.window.resize(capacity);
        lanes.replays.window.resize(capacity);
        let log = measurement.log.clone();
        Self {
            passed_on: lanes.totals.accounting.recorded,
            submissions: SubmissionCount::of(log.clone(), Some(lanes.id)),
            log: log.map(|log| QueueLog::new(log, lanes.id)),
            is_log_full: false,
            measurement,
            clock,
            lanes,
            in_order,
            arrivals: VecDeque::new(),
            capacity,
            previous_end: Timestamp(0),
            replays: 0,
            extents: HashMap::new(),
            released: Vec::new(),
            places: Vec::new(),
            values: ValueSlab::default(),
            in_flight: Vec::new(),
            _memory: memory,
        }
    }

    /// Withdraws the promise that operations run one by one.
    pub fn set_out_of_order(&mut self) {
        self.in_order = false;
    }

    /// Gives the count in which a submitting thread that cannot use this recorder counts at once.
    /// Its source calls [`Self::submit_counted`] for the operation later.
    pub fn submission_count(&self) -> SubmissionCount {
        self.submissions.clone()
    }

    /// Counts an operation that the program has submitted.
    pub fn submit(&mut self) {
        self.submissions.add(1);
        self.submit_counted();
    }

    /// Submits an operation that is in a [`SubmissionCount`] already.
    pub fn submit_counted(&mut self) {
        self.lanes.totals.accounting.submitted += 1;
    }

    /// Takes a submission back that has turned out to be no operation of this queue.
    pub fn withdraw(&mut self) {
        self.submissions.add(-1);
        let submitted = &mut self.lanes.totals.accounting.submitted;
        *submitted = submitted.saturating_sub(1);
    }

    /// Counts a submitted operation that the user has asked not to record.
    pub fn filter(&mut self) {
        let filtered = &mut self.lanes.totals.accounting.filtered;
        *filtered += 1;
        self.log.iter().for_each(|log| log.set_filtered(*filtered));
    }

    /// Counts a submitted operation whose times will never be known.
    pub fn lose(&mut self, loss: Loss) {
        self.lanes.totals.accounting.lose(loss, 1);
    }

    /// Records a submitted operation that the device has finished.
    pub fn finish(&mut self, finished: Finished) {
        self.finish_counted(finished, &[]);
    }

    /// [Finishes](Self::finish) a kernel with its counters' values. With none, as after a query that
    /// has failed, the launch counts in no counter's sum or mean.
    pub fn finish_counted(&mut self, finished: Finished, values: &[CounterValue]) {
        let attachment = Attachment {
            slot: self.values.put(values),
            token: None,
            entry: self.write_ahead(&finished),
        };
        self.arrivals
            .push_back(Arrival::Operation(finished, attachment));
    }

    /// Logs the operation with the times that the clock map gives so far.
    fn write_ahead(&mut self, work: &Finished) -> Option<EntryPosition> {
        let previous_end = self.previous_end();
        let log = self.log.as_mut()?;
        let placed = self
            .clock
            .map()
            .place(work.ticks, work.bounds, previous_end)?;
        let span = Span {
            start: placed.start?,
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

    /// Has the completion of the operation that was just finished
    /// [reported](Measurement::on_completion) under `token`.
    pub fn set_completion_token(&mut self, token: CompletionToken) {
        if let Some(Arrival::Operation(_, attachment)) = self.arrivals.back_mut() {
            attachment.token = Some(token);
        }
    }

    /// Passes on the completion of an operation that was filtered or lost, if it has a token.
    pub fn report_completion(&self, token: Option<CompletionToken>, completion: Completion) {
        self.measurement.report_completion(token, completion);
    }

    /// Gives the id that the nodes of one replay of a graph are [finished](Self::finish) with.
    pub fn begin_replay(&mut self) -> ReplayId {
        self.replays += 1;
        ReplayId(self.replays)
    }

    /// Records `whole` over the span of the replay's finished nodes.
    pub fn end_replay(&mut self, replay: ReplayId, whole: Operation) {
        self.arrivals.push_back(Arrival::EndOfReplay(replay, whole));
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
            let mut sink = self.measurement.sink.lock();
            sink.in_flight(self.lanes.id, &self.in_flight);
        }
    }

    /// Whether [`Self::advance`] has to be called before more work is finished.
    pub fn is_full(&self) -> bool {
        self.arrivals.len() >= self.capacity
    }

    /// Whether all finished work has been passed on.
    pub fn is_idle(&self) -> bool {
        self.arrivals.is_empty() && self.lanes.work.window.is_empty()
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
        self.lanes.work.window.resize(0);
        self.measurement.queues.lock().vacant.push(self.lanes);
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
                Arrival::Operation(work, attachment) => {
                    let placed = map.place(work.ticks, work.bounds, self.previous_end());
                    if let Err(loss) = self.insert(placed, &work, attachment) {
                        self.values.vacate(attachment.slot);
                        self.report_completion(attachment.token, Completion::Lost(loss));
                        self.lose(loss);
                    }
                }
                Arrival::EndOfReplay(replay, whole) => self.insert_replay(replay, whole),
            }
        }
        self.arrivals = arrivals;
    }

    fn previous_end(&self) -> PreviousEnd {
        match self.in_order {
            true => PreviousEnd::InOrder(self.previous_end),
            false => PreviousEnd::OutOfOrder(self.previous_end),
        }
    }

    fn insert(
        &mut self,
        placed: Option<Placement>,
        work: &Finished,
        attachment: Attachment,
    ) -> Result<(), Loss> {
        let Placement {
            start,
            end,
            adjusted,
        } = placed.ok_or(Loss::NoClock)?;
        self.previous_end = self.previous_end.max(end);
        let start = start.ok_or(Loss::UnknownPeriod)?;
        self.lanes.totals.accounting.adjusted += u64::from(adjusted);
        if let Some(replay) = work.replay {
            let extent = self.extents.entry(replay).or_insert((start, end));
            *extent = (extent.0.min(start), extent.1.max(end));
        }
        let span = Span {
            start,
            end,
            operation: work.operation,
        };
        if let Some(released) = self.lanes.work.window.insert(span, attachment) {
            self.accept(released);
        }
        Ok(())
    }

    fn insert_replay(&mut self, replay: ReplayId, operation: Operation) {
        if let Some((start, end)) = self.extents.remove(&replay) {
            let replays = &mut self.lanes.replays;
            let span = Span {
                start,
                end,
                operation,
            };
            let lane = replays.window.assign(span, Attachment::default()).lane;
            let location = replays.location(lane, |it| self.measurement.location(it));
            self.pass_on(location, span, Attachment::default());
        }
    }

    #[inline(always)]
    fn accept(&mut self, released: Released<Attachment>) {
        let QueueLanes { work, totals, .. } = &mut self.lanes;
        totals.record(&released.span);
        totals.accounting.late += u64::from(released.late);
        let location = work.location(released.lane, |it| self.measurement.location(it));
        let Released {
            span, attachment, ..
        } = released;
        let (lane, start, end) = (released.lane.0, span.start, span.end);
        self.report_completion(attachment.token, Completion::Recorded { lane, start, end });
        self.pass_on(location, span, attachment);
    }

    #[inline(always)]
    fn pass_on(&mut self, location: LocationId, span: Span, attachment: Attachment) {
        self.places.push((location, self.released.len() as u32));
        self.released.push((span, attachment));
    }

    fn release(&mut self, watermark: Timestamp) {
        while let Some(released) = self.lanes.work.window.release(watermark) {
            self.accept(released);
        }
        self.places.sort_unstable();
        let mut sink = self.measurement.sink.lock();
        for lane in self.places.chunk_by(|a, b| a.0 == b.0) {
            let spans = lane
                .iter()
                .map(|&(_, index)| &self.released[index as usize]);
            let is_work = |span: &Span| !matches!(span.operation.detail, Detail::Replay(_));
            for (_, attachment) in spans.clone().filter(|(span, _)| is_work(span)) {
                if let (Some(log), Some(entry)) = (&mut self.log, attachment.entry) {
                    log.set_ordinal(entry, self.passed_on);
                }
                self.passed_on += 1;
            }
            if self.values.is_empty() {
                sink.spans(lane[0].0, spans.map(|(span, _)| *span));
            } else {
                let counted = |(span, attachment): &(Span, Attachment)| {
                    (*span, self.values.get(attachment.slot))
                };
                sink.counted_spans(lane[0].0, spans.clone().map(counted));
                self.values
                    .vacate(spans.filter_map(|(_, attachment)| attachment.slot));
            }
        }
        sink.totals(self.lanes.id, &self.lanes.totals);
        self.log
            .iter_mut()
            .for_each(|it| sink.retire(it.take_spent()));
        self.is_log_full = false;
        self.released.clear();
        self.places.clear();
    }
}

impl Arrival {
    fn bounds(&self) -> Option<Bounds> {
        match self {
            Self::Operation(finished, _) => Some(finished.bounds),
            Self::EndOfReplay(..) => None,
        }
    }
}
