//! The unfinished work of one queue. It is polled, counted and handed to the core here.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use hashbrown::HashMap;
use zescore_adapter::accounting::Loss;
use zescore_adapter::clock::{Bounds, DeviceClock, Timestamp};
use zescore_adapter::event::{Detail, GraphNode, Operation};
use zescore_adapter::record::{
    self, Completion, CompletionToken, Finished, QueueRecorder, Submission,
};

use super::history::Occasion;
use super::launch::{Launch, Run, Submitted, Verdict, Watch};
use super::probe::Probe;
use super::reader::Reader;
use super::ticks::{Outcome, Timing};
use super::timed_event::TimedEvent;
use crate::counters::PendingValues;
use crate::objects::Progress;

pub struct InFlight {
    pub recorder: QueueRecorder,
    reader: &'static Reader,
    progress: Arc<Progress>,
    clock: Arc<DeviceClock>,
    in_order: bool,
    entries: VecDeque<Entry>,
    /// For each unfinished run, how many of its nodes are in flight, and the run as a whole.
    runs: HashMap<record::ReplayId, (usize, Operation)>,
    /// When the program's waits returned, each with the last submission that it covered.
    waits: VecDeque<(u64, Timestamp)>,
    /// Since the last timed operation, something was submitted that takes time.
    is_delayed: bool,
    /// When a copy of ordinary host memory last kept us from polling.
    hindered: Timestamp,
    /// The events of ours that have been read. A substitute may still answer for the program's event.
    pub used_events: VecDeque<Arc<TimedEvent>>,
}

struct Entry {
    watch: Watch,
    work: Option<Work>,
    /// The outcome is kept here while the values of the counters are still to come.
    outcome: Option<Outcome>,
}

struct Work {
    operation: Operation,
    submitted: Timestamp,
    waits: bool,
    run: Option<record::ReplayId>,
    token: Option<CompletionToken>,
    counter_values: Option<Box<PendingValues>>,
}

/// How hard to look for finished work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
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
    const PATIENCE: usize = 64;

    pub fn new(
        recorder: QueueRecorder,
        reader: &'static Reader,
        (progress, clock): (Arc<Progress>, Arc<DeviceClock>),
        in_order: bool,
    ) -> Self {
        Self {
            recorder,
            reader,
            progress,
            clock,
            in_order,
            entries: VecDeque::new(),
            runs: HashMap::new(),
            waits: VecDeque::new(),
            is_delayed: false,
            hindered: Timestamp(0),
            used_events: VecDeque::new(),
        }
    }

    pub fn admit(&mut self, submitted: Submitted) {
        match submitted {
            Submitted::Launch(launch, submission) => _ = self.launch(launch, submission, None),
            Submitted::Run(run, submission) => self.run(run, submission),
            Submitted::Watch(watch) => self.watch(watch, None),
            Submitted::Wait => self.is_delayed = true,
        }
    }

    fn run(&mut self, run: Run, submission: Submission) {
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
        let verdict = match launch.verdict {
            Verdict::Timed(..) if self.is_hopeless() => Verdict::Lost(Loss::NoClock),
            verdict => verdict,
        };
        let is_timed = matches!(verdict, Verdict::Timed(..));
        let was_delayed = std::mem::replace(&mut self.is_delayed, !is_timed);
        let mut work = None;
        match verdict {
            Verdict::Filtered => {
                self.recorder
                    .report_completion(launch.token, Completion::Filtered);
                self.recorder.filter();
            }
            Verdict::Lost(loss) => self.lose(launch.token, loss),
            Verdict::Timed(region, detail) => {
                // Out of order, any earlier command may be a barrier.
                let follows_others = !self.in_order && !self.entries.is_empty();
                work = Some(Work {
                    operation: Operation {
                        region,
                        detail,
                        origin: submission.origin,
                        node: part_of.map(|(_, node)| node),
                    },
                    submitted: submission.time,
                    waits: launch.waits || was_delayed || follows_others,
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

    fn watch(&mut self, watch: Watch, work: Option<Work>) {
        if self.is_hopeless() {
            _ = watch.probe.give_up(Loss::NoClock);
            return;
        }
        let outcome = None;
        self.entries.push_back(Entry {
            watch,
            work,
            outcome,
        });
    }

    /// Whether timing more commands would only use up events.
    pub fn is_hopeless(&self) -> bool {
        self.lacks_clock() && self.entries.len() >= Self::MOST_WITHOUT_CLOCK
    }

    fn lacks_clock(&self) -> bool {
        self.progress.lacks_clock.load(Relaxed)
    }

    /// Hands the finished operations to the recorder.
    pub fn collect(&mut self, effort: Effort) {
        self.progress.take_waits(&mut self.waits);
        if self.lacks_clock() {
            return self.waits.clear();
        }
        let (patience, occasion) = match (effort, self.in_order) {
            (Effort::Brief, true) => (1, Occasion::Poll),
            (Effort::Brief, false) => (16, Occasion::Poll),
            // Even in order, a borrowed event may be unreadable for a long time.
            (Effort::Thorough, true) | (Effort::Awaited(_), _) => (Self::PATIENCE, Occasion::Poll),
            (Effort::Thorough, false) => (usize::MAX, Occasion::Poll),
            (Effort::LastChance, _) => (usize::MAX, Occasion::LastChance),
        };
        self.try_last_if_hindered();
        let last = match effort {
            Effort::Awaited(number) => number,
            _ => u64::MAX,
        };
        let mut pending = 0;
        while pending < patience
            && let Some(entry) = self.entries.get_mut(pending)
            && entry.watch.at.number <= last
        {
            match entry.poll(self.reader, occasion) {
                None => pending += 1,
                Some(outcome) => self.land(pending, outcome),
            }
        }
        if pending == patience && last != u64::MAX {
            self.collect_backwards(pending, last);
        }
        let oldest = self.entries.front().map(|entry| entry.watch.at.number);
        let spent = self.first_wait_for(oldest.unwrap_or(u64::MAX));
        self.waits.drain(..spent);
    }

    /// The submission `last` has overtaken many entries, of which the first `searched` are unfinished.
    fn collect_backwards(&mut self, searched: usize, last: u64) {
        let end = self
            .entries
            .partition_point(|it| it.watch.at.number <= last);
        let mut pending = 0;
        for index in (searched..end).rev() {
            match self.entries[index].poll(self.reader, Occasion::Poll) {
                None if pending == Self::PATIENCE => break,
                None => pending += 1,
                Some(outcome) => self.land(index, outcome),
            }
        }
    }

    /// While a copy of ordinary host memory keeps us from polling, only the last entry can end that.
    fn try_last_if_hindered(&mut self) {
        if let (Some(first), Some(last)) = (self.entries.front(), self.entries.back())
            && self
                .reader
                .host_copies
                .ask(&first.watch.at, || ())
                .is_none()
        {
            self.hindered = self.reader.clock.now();
            let Watch { at, probe, .. } = &last.watch;
            probe.poll(at, self.reader, Occasion::Poll);
        }
    }

    fn first_wait_for(&self, submission: u64) -> usize {
        self.waits.partition_point(|&(last, _)| last < submission)
    }

    /// Counts all that is in flight as lost. Makes no driver call.
    pub fn give_up(&mut self, loss: Loss) {
        while let Some(entry) = self.entries.front() {
            let is_hindered = self
                .reader
                .host_copies
                .ask(&entry.watch.at, || ())
                .is_none();
            let loss = if is_hindered { Loss::HostCopy } else { loss };
            let outcome = entry
                .outcome
                .unwrap_or_else(|| entry.watch.probe.give_up(loss));
            entry
                .counter_values()
                .inspect(|counter_values| counter_values.give_up());
            self.land(0, outcome);
        }
    }

    fn land(&mut self, index: usize, outcome: Outcome) {
        if self.recorder.is_full() {
            self.advance();
        }
        let Some(Entry { watch, work, .. }) = self.entries.remove(index) else {
            return;
        };
        if let Some(work) = work {
            match outcome.and_then(|timing| self.bounds(&work, watch.at.number, timing)) {
                Ok((timing, bounds)) => self.finish(&work, timing, bounds),
                Err(loss) => self.lose(work.token, loss),
            }
            work.run.into_iter().for_each(|run| self.count_down(run));
        }
        if let Probe::Event(reading) | Probe::Marked(_, reading) = &watch.probe
            && reading.event.is_for_general_use()
        {
            self.used_events.push_back(reading.event.clone());
        }
    }

    /// The counter wraps, so times can be placed only if we know the end to within a wrap period.
    fn bounds(&self, work: &Work, number: u64, timing: Timing) -> Result<(Timing, Bounds), Loss> {
        let period = self.reader.clock.ticks(self.clock.period());
        // A wait of the program's counts only if it has to, since Intel's drivers end some too early.
        let is_late = timing.seen.since(work.submitted) > period / 2;
        let awaited = self
            .waits
            .get(self.first_wait_for(number))
            .filter(|_| is_late);
        let seen = awaited.map_or(timing.seen, |&(_, time)| time.min(timing.seen));
        let is_prompt = timing.is_prompt && self.hindered.since(work.submitted) < period / 2;
        if !is_prompt && seen.since(work.submitted) > period / 8 * 7 {
            return Err(Loss::ReadLate);
        }
        let bounds = Bounds {
            submitted: work.submitted,
            seen,
            waits: work.waits,
        };
        Ok((timing, bounds))
    }

    fn finish(&mut self, work: &Work, timing: Timing, bounds: Bounds) {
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

    fn work(&self) -> impl Iterator<Item = &Work> {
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

impl Entry {
    fn counter_values(&self) -> Option<&PendingValues> {
        self.work.as_ref()?.counter_values.as_deref()
    }

    fn poll(&mut self, reader: &Reader, occasion: Occasion) -> Option<Outcome> {
        let Watch { at, probe, .. } = &self.watch;
        if self.outcome.is_none() {
            self.outcome = probe.poll(at, reader, occasion);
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
