//! Where all records of a process end up: in its call trees and, for a trace, in the journal.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use zescore_journal::file::{Checkpoint, CheckpointExtension, Heartbeat, JournalWriter};
use zescore_journal::profile::Profile;
use zescore_journal::write_ahead::{Chunk, Log};

use super::reserve::DiskReserve;
use super::storage::JournalStorage;
use crate::accounting::QueueTotals;
use crate::clock::{Alignment, Anchor};
use crate::config::Config;
use crate::counters::{CounterValue, Sample};
use crate::definitions::{Definition, DeviceId, LocationId, QueueId, RegionId, Role};
use crate::event::{Event, Span};

/// The receiver of all batches. It is written to all the time, so it is aligned to share no cache
/// line with what the program's threads read.
#[repr(align(128))]
pub(super) struct Sink {
    /// The journal, unless the process writes no experiment.
    store: Option<(JournalWriter, JournalStorage)>,
    trace: TraceState,
    max_depth: u32,
    /// The call trees. They are kept beside a trace too, in case that has to end early.
    profile: Profile,
    /// The notices about the profile that have been defined.
    notices: Vec<String>,
    state: Checkpoint,
    failure: Option<String>,
    in_flight: BTreeMap<QueueId, Vec<RegionId>>,
    peak_memory: BTreeMap<DeviceId, u64>,
    /// Whether anything has been recorded since the last checkpoint.
    changed: bool,
    /// Whether the last checkpoint is only in the write-ahead log.
    is_ahead_of_journal: bool,
    checkpoint_bytes: usize,
    /// When the last checkpoint or heartbeat was written, in nanoseconds.
    last_write: u64,
    log: Option<Arc<Log>>,
    /// The chunks of the write-ahead log that the next checkpoint makes needless.
    spent_chunks: Vec<Chunk>,
}

enum TraceState {
    Off,
    On(DiskReserve),
    /// The trace has ended before the process, for the reason in the text.
    Ended(String),
}

/// How soon a checkpoint has to be written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Urgency {
    /// The journal may wait, and so may a large profile.
    Routine,
    Now,
    /// Nothing is stored after this checkpoint.
    Last,
}

impl Sink {
    /// The journal is written this often, since all ranks of a job may share its file system. If
    /// nothing has changed it gets the time, so that a process that is killed shows how long it hung.
    const WRITE_INTERVAL: Duration = Duration::from_millis(500);
    /// Checkpoints in the log are this far apart for each byte of their size, up to the longest delay.
    const DELAY_FOR_A_BYTE: Duration = Duration::from_nanos(100);
    const LONGEST_DELAY: Duration = Duration::from_millis(300);

    pub fn new(
        store: Option<(JournalWriter, JournalStorage)>,
        log: Option<Arc<Log>>,
        config: &Config,
        time: Anchor,
    ) -> Self {
        Self {
            store,
            trace: match config.tracing {
                true => TraceState::On(DiskReserve::default()),
                false => TraceState::Off,
            },
            max_depth: config.max_depth,
            profile: Profile::default(),
            notices: Vec::new(),
            state: Checkpoint::first(time),
            failure: None,
            in_flight: BTreeMap::new(),
            peak_memory: BTreeMap::new(),
            changed: true,
            is_ahead_of_journal: false,
            checkpoint_bytes: 0,
            last_write: time.nanos,
            log,
            spent_chunks: Vec::new(),
        }
    }

    /// Whether the measurement goes on, in which case a change is about to be made.
    fn accepts(&mut self) -> bool {
        self.changed = !self.state.last && self.store.is_some();
        self.changed
    }

    /// The journal, as long as it takes the records of a trace.
    fn trace(&mut self) -> Option<&mut JournalWriter> {
        let (TraceState::On(reserve), Some((journal, storage))) =
            (&mut self.trace, &mut self.store)
        else {
            return None;
        };
        if let Some(bytes) = reserve.is_reached_by(journal, storage.destination()) {
            let cause = format!(
                "its trace ends early, to leave the last {} MiB of free space to the program; its profile is whole",
                bytes >> 20
            );
            storage.warn_once(&format!(
                "the disk of {:?} is nearly full, so the measurement goes on as a profile",
                storage.destination().unwrap_or(journal.file.path())
            ));
            self.trace = TraceState::Ended(cause);
            return None;
        }
        Some(journal)
    }

    pub fn define(&mut self, definition: &Definition) {
        if self.accepts()
            && let Some((journal, _)) = &mut self.store
        {
            journal.define(definition);
            let log = self
                .log
                .as_ref()
                .filter(|_| journal.error().is_none() && can_be_named_by_work(definition));
            if log.is_some_and(|log| !log.keep_frames(journal.unwritten())) {
                journal.flush();
            }
        }
    }

    pub fn events(&mut self, location: LocationId, events: &[Event]) {
        if self.accepts() {
            self.profile.add_events(location, events, self.max_depth);
            if let Some(journal) = self.trace() {
                journal.events(location, events);
            }
        }
    }

    pub fn spans(&mut self, location: LocationId, spans: impl Clone + Iterator<Item = Span>) {
        if self.accepts() {
            (spans.clone()).for_each(|span| self.profile.add_span(location, &span, &[]));
            if let Some(journal) = self.trace() {
                journal.spans(location, spans);
            }
        }
    }

    pub fn counted_spans<'a>(
        &mut self,
        location: LocationId,
        spans: impl Clone + Iterator<Item = (Span, &'a [CounterValue])>,
    ) {
        if self.accepts() {
            (spans.clone()).for_each(|(span, it)| self.profile.add_span(location, &span, it));
            if let Some(journal) = self.trace() {
                journal.counted_spans(location, spans);
            }
        }
    }

    pub fn samples<'a>(
        &mut self,
        location: LocationId,
        samples: impl Clone + Iterator<Item = Sample<'a>>,
    ) {
        if self.accepts() {
            (samples.clone()).for_each(|it| self.profile.counters.add_sample(location, it));
            if let Some(journal) = self.trace() {
                journal.samples(location, samples);
            }
        }
    }

    pub fn totals(&mut self, queue: QueueId, totals: &QueueTotals) {
        if self.state.queues.get(queue.index()) != Some(totals) && self.accepts() {
            let queues = &mut self.state.queues;
            queues.resize_with(queues.len().max(queue.index() + 1), Default::default);
            queues[queue.index()].clone_from(totals);
        }
    }

    pub fn in_flight(&mut self, queue: QueueId, regions: &[RegionId]) {
        if self.accepts() {
            match regions {
                [] => self.in_flight.remove(&queue),
                _ => self.in_flight.insert(queue, regions.to_vec()),
            };
        }
    }

    pub fn peak_memory(&mut self, device: DeviceId, bytes: u64) {
        if self.accepts() {
            self.peak_memory.insert(device, bytes);
        }
    }

    /// Takes chunks of the write-ahead log whose operations have all been passed to this sink.
    pub fn retire(&mut self, chunks: impl Iterator<Item = Chunk>) {
        self.spent_chunks.extend(chunks);
    }

    /// Brings the journal up to date, or at least the write-ahead log.
    pub fn checkpoint(&mut self, time: Anchor, urgency: Urgency) {
        let since = |nanos: u64| Duration::from_nanos(time.nanos.saturating_sub(nanos));
        let has_news = self.changed || self.is_ahead_of_journal || urgency == Urgency::Last;
        let is_urgent = has_news && urgency != Urgency::Routine;
        let delay = Self::DELAY_FOR_A_BYTE * self.checkpoint_bytes as u32;
        let is_log_due = self.changed
            && self.log.is_some()
            && since(self.state.time.nanos) >= delay.min(Self::LONGEST_DELAY);
        let must_write = is_urgent
            || since(self.last_write) >= Self::WRITE_INTERVAL
            || (is_log_due && !self.keep_in_log(time));
        if must_write && !self.state.last {
            self.write(time, has_news, urgency == Urgency::Last);
        }
        if let Some(log) = self.log.as_ref().filter(|_| !self.changed) {
            log.free(self.spent_chunks.drain(..));
        }
    }

    /// Puts all that the journal lacks into the write-ahead log, unless it does not fit.
    fn keep_in_log(&mut self, time: Anchor) -> bool {
        let mut bytes = Vec::new();
        self.with_checkpoint(time, false, |_, checkpoint| checkpoint.encode(&mut bytes));
        (self.checkpoint_bytes, self.is_ahead_of_journal) = (bytes.len(), true);
        let (Some(log), Some((journal, _))) = (&self.log, &self.store) else {
            return false;
        };
        journal.error().is_none()
            && log.keep_frames(journal.unwritten())
            && log.keep_checkpoint(&bytes)
    }

    fn write(&mut self, time: Anchor, has_news: bool, last: bool) {
        let Some((journal, storage)) = &mut self.store else {
            return;
        };
        self.last_write = time.nanos;
        if last {
            // The last checkpoint has to tell of any failure.
            journal.flush();
        }
        let failure = storage.failure(journal, last);
        if !has_news && failure == self.failure {
            let date = Alignment::of_wall_clock();
            return journal.heartbeat(&Heartbeat { time, date });
        }
        let (mut bytes, was_intact) = (0, journal.error().is_none());
        self.failure = failure;
        self.with_checkpoint(time, last, |journal, it| bytes = journal.checkpoint(it));
        (self.checkpoint_bytes, self.is_ahead_of_journal) = (bytes, false);

        if was_intact && self.store.iter().any(|it| it.0.error().is_some()) {
            // The user and the journal are told of the failure at once.
            self.write(time, true, last);
        } else if last {
            self.log.iter().for_each(|log| log.end());
        }
    }

    /// Makes the next checkpoint, and lends it to `store`.
    fn with_checkpoint(
        &mut self,
        time: Anchor,
        last: bool,
        store: impl FnOnce(&mut JournalWriter, &Checkpoint),
    ) {
        let Some((journal, _)) = &mut self.store else {
            return;
        };
        for notice in self.profile.notices() {
            if !self.notices.contains(&notice) {
                journal.define(&Definition::Notice(notice.clone()));
                self.notices.push(notice);
            }
        }
        self.changed = false;

        let state = &mut self.state;
        (state.serial, state.time, state.last) = (state.serial + 1, time, last);
        // After a failure, a length that the journal never reaches marks it as cut off.
        state.journal_length = journal.error().map_or(journal.length(), |_| u64::MAX);
        let failure = self.failure.clone().map(CheckpointExtension::Failure);
        let in_flight = self.in_flight.iter();
        let in_flight = in_flight
            .map(|(&queue, regions)| CheckpointExtension::InFlight(queue, regions.clone()));
        let peaks = self.peak_memory.iter();
        let peaks = peaks.map(|(&device, &bytes)| CheckpointExtension::PeakMemory(device, bytes));
        state.extensions = failure
            .into_iter()
            .chain([CheckpointExtension::Date(Alignment::of_wall_clock())])
            .chain(in_flight)
            .chain(peaks)
            .collect();
        if let TraceState::Ended(cause) = &self.trace {
            state
                .extensions
                .push(CheckpointExtension::TraceEnded(cause.clone()));
        }
        // A trace tells all that the profile does.
        let has_profile = !matches!(self.trace, TraceState::On(_));
        let mut swap = |state: &mut Checkpoint| {
            has_profile.then(|| std::mem::swap(&mut state.profile, &mut self.profile))
        };
        swap(state);
        store(journal, state);
        swap(state);
    }

    /// The file name of the journal, if there is one.
    pub fn journal_name(&self) -> Option<OsString> {
        Some(self.store.as_ref()?.0.file.path().file_name()?.to_owned())
    }

    pub fn deliver(&mut self) {
        if let Some((journal, storage)) = &mut self.store {
            storage.deliver(journal);
        }
    }
}

/// Whether an entry of the write-ahead log can refer to `definition`, which then has to be in the
/// journal or the log before that entry is written.
fn can_be_named_by_work(definition: &Definition) -> bool {
    use Role::*;
    match definition {
        Definition::Region(region) => {
            matches!(region.role, Kernel | Copy | Fill | Barrier | Command)
        }
        Definition::Location(_) => true,
        _ => false,
    }
}
