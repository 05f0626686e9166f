//! The unfinished work of one queue. It is polled, counted and handed to the core here.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use hashbrown::HashMap;
use zescore_adapter::accounting::Loss;
use zescore_adapter::cache::{LOOKAHEAD, prefetch, prefetch_shared};
use zescore_adapter::clock::{Bounds, DeviceClock, Timestamp};
use zescore_adapter::event::{Detail, GraphNode, Operation};
use zescore_adapter::record::{
    self, Completion, CompletionToken, Finished, QueueRecorder, Submission,
};

use super::device_waits::DeviceWaits;
use super::history::QueryReason;
use super::launch::{Disposition, Launch, PendingCommand, Submitted, SubmittedReplay};
use super::probe::TimestampProbe;
use super::reader::EventReader;
use super::ticks::{Outcome, Timing};
use super::timed_event::TimedEvent;
use crate::counters::PendingValues;
use crate::objects::Progress;

pub struct InFlight {
    pub recorder: QueueRecorder,
    reader: &'static EventReader,
    progress: Arc<Progress>,
    /// The wrap period of the device's clock, in ticks of the host's.
    period: u64,
    in_order: bool,
    entries: VecDeque<InFlightEntry>,
    /// For each unfinished run, how many of its nodes are in flight, and the run as a whole.
    runs: HashMap<record::ReplayId, (usize, Operation)>,
    /// When the program's waits returned, each with the last submission that it covered.
    waits: VecDeque<(u64, Timestamp)>,
    device_waits: DeviceWaits,
    /// When a copy of ordinary host memory last kept us from polling.
    last_blocked: Timestamp,
    /// The events of ours that have been read. A substitute may still answer for the program's event.
    pub used_events: VecDeque<Arc<TimedEvent>>,
    /// The used events that have just been reset, until they are handed back all at once.
    pub reset_events: Vec<Arc<TimedEvent>>,
}

struct InFlightEntry {
    watch: PendingCommand,
    work: Option<TimedOperation>,
    /// The outcome is kept here while the values of the counters are still to come.
    outcome: Option<Outcome>,
}

struct TimedOperation {
    operation: Operation,
    submitted: Timestamp,
    run: Option<record::ReplayId>,
    token: Option<CompletionToken>,
    counter_values: Option<Box<PendingValues>>,
}

/// How hard to look for finished work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SearchDepth {
    /// A call of the program's stops at the first few unfinished entries.
    Brief,
    /// The program has waited for this submission, so it and what it has waited for must be read.
    Awaited(u64),
    Thorough,
    /// What is not read now will be lost.
    LastChance,
}

impl InFlight {
    /// So many commands are timed on a device that has never told the time, in case it still does.
    pub const MOST_WITHOUT_CLOCK: usize = 1024;
    /// A search for finished work ends after so many entries that are not.
    const MOST_PENDING: usize = 64;

    pub fn new(
        recorder: QueueRecorder,
        reader: &'static EventReader,
        progress: Arc<Progress>,
        clock: &DeviceClock,
        in_order: bool,
    ) -> Self {
        Self {
            recorder,
            reader,
            progress,
            period: reader.clock.ticks(clock.period()),
            in_order,
            entries: VecDeque::new(),
            runs: HashMap::new(),
            waits: VecDeque::new(),
            device_waits: DeviceWaits::default(),
            last_blocked: Timestamp(0),
            used_events: VecDeque::new(),
            reset_events: Vec::new(),
        }
    }

    pub fn admit(&mut self, submitted: Submitted) {
        match submitted {
            Submitted::Launch(launch, submission) => _ = self.launch(launch, submission, None),
            Submitted::Run(run, submission) => self.run(run, submission),
            Submitted::Untimed(watch) => self.watch(watch, None),
            Submitted::Wait(wait) => self.device_waits.add(wait),
        }
    }

    fn run(&mut self, run: SubmittedReplay, submission: Submission) {
        if !run.in_order && run.nodes.len() > 1 {
            self.in_order = false;
            self.recorder.set_out_of_order();
        }
        let (id, graph, mut timed) = (self.recorder.begin_replay(), run.graph, 0);
        for (index, launch) in (0..).zip(run.nodes) {
            timed += usize::from(self.launch(
                launch,
                submission,
                Some((id, GraphNode { graph, index })),
            ));
        }
        let whole = Operation {
            region: run.region,
            detail: Detail::Replay(graph),
            origin: submission.origin,
            node: None,
        };
        if timed > 0 {
            self.runs.insert(id, (timed, whole));
        }
    }

    /// Says whether the operation is in flight now.
    fn launch(
        &mut self,
        launch: Launch,
        submission: Submission,
        part_of: Option<(record::ReplayId, GraphNode)>,
    ) -> bool {
        self.recorder.submit_counted();
        let disposition = match launch.disposition {
            Disposition::Timed(..) if self.is_full_without_clock() => {
                Disposition::Lost(Loss::NoClock)
            }
            disposition => disposition,
        };
        let is_timed = matches!(disposition, Disposition::Timed(..));
        let mut work = None;
        match disposition {
            Disposition::Filtered => {
                self.recorder
                    .report_completion(launch.token, Completion::Filtered);
                self.recorder.filter();
            }
            Disposition::Lost(loss) => self.lose(launch.token, loss),
            Disposition::Timed(region, detail) => {
                work = Some(TimedOperation {
                    operation: Operation {
                        region,
                        detail,
                        origin: submission.origin,
                        node: part_of.map(|(_, node)| node),
                    },
                    submitted: submission.time,
                    run: part_of.map(|(run, _)| run),
                    token: launch.token,
                    counter_values: launch.counter_values,
                });
            }
        }
        launch
            .watch
            .into_iter()
            .for_each(|it| self.watch(it, work.take()));
        is_timed
    }

    fn watch(&mut self, watch: PendingCommand, work: Option<TimedOperation>) {
        if self.is_full_without_clock() {
            _ = watch.probe.give_up(Loss::NoClock);
            return;
        }
        let outcome = None;
        self.entries.push_back(InFlightEntry {
            watch,
            work,
            outcome,
        });
    }

    /// Whether timing more commands would only use up events.
    pub fn is_full_without_clock(&self) -> bool {
        self.lacks_clock() && self.entries.len() >= Self::MOST_WITHOUT_CLOCK
    }

    fn lacks_clock(&self) -> bool {
        self.progress.lacks_clock.load(Relaxed)
    }

    /// Hands the finished operations to the recorder.
    pub fn collect(&mut self, effort: SearchDepth) {
        self.progress.take_waits(&mut self.waits);
        if self.lacks_clock() {
            return self.waits.clear();
        }
        let (most_pending, reason_to_query) = match (effort, self.in_order) {
            (SearchDepth::Brief, true) => (1, QueryReason::Poll),
            (SearchDepth::Brief, false) => (16, QueryReason::Poll),
            // Even in order, a borrowed event may be unreadable for a long time.
            (SearchDepth::Thorough, true) | (SearchDepth::Awaited(_), _) => {
                (Self::MOST_PENDING, QueryReason::Poll)
            }
            (SearchDepth::Thorough, false) => (usize::MAX, QueryReason::Poll),
            (SearchDepth::LastChance, _) => (usize::MAX, QueryReason::LastChance),
        };
        self.device_waits.update(self.oldest(), &self.reader.clock);
        self.try_last_if_blocked();
        let last = match effort {
            SearchDepth::Awaited(number) => number,
            _ => u64::MAX,
        };
        let mut pending = 0;
        while pending < most_pending
            && let Some(entry) = self.entries.get_mut(pending)
            && entry.watch.at.number <= last
        {
            match entry.poll(self.reader, reason_to_query) {
                None => pending += 1,
                Some(outcome) => self.complete(pending, outcome),
            }
            self.prefetch_beyond(pending);
        }
        if pending == most_pending && last != u64::MAX {
            self.collect_backwards(pending, last);
        }
        self.waits.drain(..self.first_wait_for(self.oldest()));
    }

    /// Fetches an entry, and the event of a nearer one that has been fetched before.
    fn prefetch_beyond(&self, index: usize) {
        if let Some(far) = self.entries.get(index + 2 * LOOKAHEAD) {
            prefetch(far, size_of::<InFlightEntry>());
        }
        if let Some(near) = self.entries.get(index + LOOKAHEAD)
            && let TimestampProbe::Event(reading) = &near.watch.probe
        {
            prefetch_shared(&reading.event);
        }
    }

    /// The first submission that is in flight, or else the largest number.
    fn oldest(&self) -> u64 {
        let oldest = self.entries.front();
        oldest.map_or(u64::MAX, |entry| entry.watch.at.number)
    }

    /// The submission `last` has overtaken many entries, of which the first `searched` are unfinished.
    fn collect_backwards(&mut self, searched: usize, last: u64) {
        let end = self
            .entries
            .partition_point(|it| it.watch.at.number <= last);
        let mut pending = 0;
        for index in (searched..end).rev() {
            match self.entries[index].poll(self.reader, QueryReason::Poll) {
                None if pending == Self::MOST_PENDING => break,
                None => pending += 1,
                Some(outcome) => self.complete(index, outcome),
            }
        }
    }

    /// While a copy of ordinary host memory keeps us from polling, only the last entry can end that.
    fn try_last_if_blocked(&mut self) {
        if let (Some(first), Some(last)) = (self.entries.front(), self.entries.back())
            && self
                .reader
                .host_copies
                .ask(&first.watch.at, || ())
                .is_none()
        {
            self.last_blocked = self.reader.clock.now();
            let PendingCommand { at, probe, .. } = &last.watch;
            probe.poll(at, self.reader, QueryReason::Poll);
        }
    }

    fn first_wait_for(&self, submission: u64) -> usize {
        self.waits.partition_point(|&(last, _)| last < submission)
    }

    /// Counts all that is in flight as lost. Makes no driver call.
    pub fn give_up(&mut self, loss: Loss) {
        while let Some(entry) = self.entries.front() {
            let is_blocked = self
                .reader
                .host_copies
                .ask(&entry.watch.at, || ())
                .is_none();
            let loss = if is_blocked { Loss::HostCopy } else { loss };
            let outcome = entry
                .outcome
                .unwrap_or_else(|| entry.watch.probe.give_up(loss));
            entry
                .counter_values()
                .inspect(|counter_values| counter_values.give_up());
            self.complete(0, outcome);
        }
    }

    fn complete(&mut self, index: usize, outcome: Outcome) {
        if self.recorder.is_full() {
            self.advance();
        }
        let entry = match index {
            0 => self.entries.pop_front(),
            _ => self.entries.remove(index),
        };
        let Some(InFlightEntry { watch, work, .. }) = entry else {
            return;
        };
        if let Some(work) = work {
            match outcome.and_then(|timing| self.bounds(&work, watch.at.number, timing)) {
                Ok((timing, bounds)) => self.finish(&work, timing, bounds),
                Err(loss) => self.lose(work.token, loss),
            }
            work.run.into_iter().for_each(|run| self.count_down(run));
        }
        if let TimestampProbe::Event(reading) | TimestampProbe::Marked(_, reading) = &watch.probe
            && reading.event.is_for_general_use()
        {
            self.used_events.push_back(reading.event.clone());
        }
    }

    /// The counter wraps, so times can be placed only if we know the end to within a wrap period.
    fn bounds(
        &self,
        work: &TimedOperation,
        number: u64,
        timing: Timing,
    ) -> Result<(Timing, Bounds), Loss> {
        let period = self.period;
        // A wait of the program's counts only if it has to, since Intel's drivers end some too early.
        let is_late = timing.seen.since(work.submitted) > period / 2;
        let awaited = self
            .waits
            .get(self.first_wait_for(number))
            .filter(|_| is_late);
        let seen = awaited.map_or(timing.seen, |&(_, time)| time.min(timing.seen));
        let is_prompt = timing.is_prompt && self.last_blocked.since(work.submitted) < period / 2;
        if !is_prompt && seen.since(work.submitted) > period / 8 * 7 {
            return Err(Loss::ReadLate);
        }
        let bounds = Bounds {
            submitted: work.submitted,
            seen,
            released: self.device_waits.released,
        };
        Ok((timing, bounds))
    }

    fn finish(&mut self, work: &TimedOperation, timing: Timing, bounds: Bounds) {
        let finished = Finished {
            operation: work.operation,
            ticks: timing.ticks,
            bounds,
            replay: work.run,
        };
        match &work.counter_values {
            None => self.recorder.finish(finished),
            Some(counter_values) => self
                .recorder
                .finish_counted(finished, &counter_values.values()),
        }
        work.token
            .into_iter()
            .for_each(|it| self.recorder.set_completion_token(it));
    }

    fn lose(&mut self, token: Option<CompletionToken>, loss: Loss) {
        // Without a clock, that is why work is lost, whatever else has happened to it.
        let loss = if self.lacks_clock() {
            Loss::NoClock
        } else {
            loss
        };
        log::debug!("An operation is lost: {}.", loss.reason());
        self.recorder
            .report_completion(token, Completion::Lost(loss));
        self.recorder.lose(loss);
    }

    fn count_down(&mut self, run: record::ReplayId) {
        if let Some((left, whole)) = self.runs.get_mut(&run) {
            *left -= 1;
            if *left == 0 {
                self.recorder.end_replay(run, *whole);
                self.runs.remove(&run);
            }
        }
    }

    /// Passes on the finished work that can be put in its place.
    pub fn advance(&mut self) {
        let oldest = self.work().next().map(|work| work.submitted);
        let now = || self.reader.clock.now();
        self.recorder.advance(oldest.unwrap_or_else(now));
    }

    /// Names the unfinished operations in the journal, for the case that the process is killed.
    pub fn note_unfinished(&mut self) {
        let work = self.entries.iter().filter_map(|entry| entry.work.as_ref());
        let regions = work.map(|work| work.operation.region);
        self.recorder.note_in_flight(regions);
    }

    fn work(&self) -> impl Iterator<Item = &TimedOperation> {
        self.entries.iter().filter_map(|entry| entry.work.as_ref())
    }

    /// Whether an operation is unfinished that could still be timed.
    pub fn has_work(&self) -> bool {
        !self.lacks_clock() && self.work().next().is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }
}

impl InFlightEntry {
    fn counter_values(&self) -> Option<&PendingValues> {
        self.work.as_ref()?.counter_values.as_deref()
    }

    fn poll(&mut self, reader: &EventReader, reason_to_query: QueryReason) -> Option<Outcome> {
        let PendingCommand { at, probe, .. } = &self.watch;
        if self.outcome.is_none() {
            self.outcome = probe.poll(at, reader, reason_to_query);
        }
        let outcome = self.outcome?;
        match self
            .work
            .as_mut()
            .and_then(|work| work.counter_values.as_mut())
        {
            Some(counter_values) => reader
                .host_copies
                .ask(at, || counter_values.poll())?
                .then_some(outcome),
            None => Some(outcome),
        }
    }
}
