//! Where all records of a process end up: in its call trees and, for a trace, in the journal.

use std::collections::BTreeMap;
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
    /// A large profile may wait.
    Routine,
    Now,
    /// Nothing is stored after this checkpoint.
    Last,
}

impl Sink {
    /// The journal's time is this old at most, so that a process that hangs and is killed shows how
    /// long it hung.
    const HEARTBEAT: Duration = Duration::from_millis(500);
    /// Routine checkpoints are this far apart for each byte of their size, up to the longest delay.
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
        if let Some(bytes) = reserve.is_reached_by(journal) {
            let cause = format!(
                "its trace ends early, to leave the last {} MiB of free space to the program; its profile is whole",
                bytes >> 20
            );
            storage.warn_once(&format!(
                "the disk of {:?} is nearly full, so the measurement goes on as a profile",
                journal.file.path()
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
            if self.log.is_some() && can_be_named_by_work(definition) {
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

    /// Brings the journal up to date.
    pub fn checkpoint(&mut self, time: Anchor, urgency: Urgency) {
        let since = |nanos: u64| Duration::from_nanos(time.nanos.saturating_sub(nanos));
        let delay = Self::DELAY_FOR_A_BYTE * self.checkpoint_bytes as u32;
        let is_due = match urgency {
            Urgency::Routine => {
                self.changed && since(self.state.time.nanos) >= delay.min(Self::LONGEST_DELAY)
            }
            Urgency::Now => self.changed,
            Urgency::Last => true,
        };
        let needs_heartbeat = !self.changed && since(self.last_write) >= Self::HEARTBEAT;
        if !self.state.last && (is_due || needs_heartbeat) {
            self.store(time, is_due, urgency == Urgency::Last);
        }
        if let Some(log) = self.log.as_ref().filter(|_| !self.changed) {
            log.free(self.spent_chunks.drain(..));
        }
    }

    fn store(&mut self, time: Anchor, is_due: bool, last: bool) {
        let Some((journal, storage)) = &mut self.store else {
            return;
        };
        for notice in self.profile.notices() {
            if !self.notices.contains(&notice) {
                journal.define(&Definition::Notice(notice.clone()));
                self.notices.push(notice);
            }
        }
        journal.flush();
        let (failure, date) = (storage.failure(journal, last), Alignment::of_wall_clock());
        self.last_write = time.nanos;
        if !is_due && failure == self.failure {
            return journal.heartbeat(&Heartbeat { time, date });
        }
        (self.failure, self.changed) = (failure, false);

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
            .chain([CheckpointExtension::Date(date)])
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
        self.checkpoint_bytes = journal.checkpoint(state);
        swap(state);
        if last {
            // The user is told of a failure in the last write too.
            storage.failure(journal, last);
            self.log.iter().for_each(|log| log.end());
        }
    }

    pub fn deliver(&mut self) {
        if let Some((journal, storage)) = &mut self.store {
            storage.deliver(journal);
        }
    }
}

/// Whether an entry of the write-ahead log can refer to `definition`, which then has to be in the
/// journal before that entry is written.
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
