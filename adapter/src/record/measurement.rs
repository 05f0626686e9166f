//! The state that all recorders of a process share, from its start to its end.

use std::ffi::OsString;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use zescore_experiment::Experiment;
use zescore_experiment::job::Job;
use zescore_journal::write_ahead::{Log, SubmissionCount};

use super::budget::{Budget, Grant};
use super::identity::identity;
use super::memory_usage::MemoryUsage;
use super::queue_locations::QueueLocations;
use super::sample_buffer::SampleBuffer;
use super::sink::{Sink, Urgency};
use super::storage::JournalStorage;
use super::switch::Switch;
use super::tables::DefinitionTables;
use super::thread_locations::{ThreadLocation, ThreadLocations};
use super::{Completion, CompletionToken};
use crate::clock::{self, HostClock, Start};
use crate::config::Config;
use crate::definitions::{Annotation, Definition, GraphId, Region, RegionId, Role};
use crate::launcher;

/// One process's measurement.
pub struct Measurement {
    // Locks are taken in the order of these fields.
    pub(super) switch: Mutex<Switch>,
    pub(super) threads: Mutex<ThreadLocations>,
    pub(super) queues: Mutex<QueueLocations>,
    pub(super) memory: Mutex<MemoryUsage>,
    pub(super) sample_buffers: Mutex<Vec<Arc<Mutex<SampleBuffer>>>>,
    pub(super) tables: Mutex<DefinitionTables>,
    pub(super) sink: Mutex<Sink>,
    clock: HostClock,
    pub(super) tracing: bool,
    max_depth: u32,
    pub(super) recording: AtomicBool,
    is_ending: AtomicBool,
    pub(super) is_incomplete: AtomicBool,
    /// The write-ahead log, if a launcher on this node can recover work from it.
    pub(super) log: Option<Arc<Log>>,
    pub(super) budget: Budget,
    graphs: AtomicU32,
    listener: OnceLock<fn(CompletionToken, Completion)>,
    _journal_memory: [Grant; 2],
}

impl Measurement {
    /// Starts this process's journal in `experiment`.
    pub fn begin(experiment: &Experiment, config: &Config, start: Start) -> io::Result<Arc<Self>> {
        Self::begin_in(Some(experiment), config, start)
    }

    /// Starts a measurement that may have no experiment. Nothing is stored then, but
    /// [completions are reported](Self::on_completion).
    pub fn begin_in(
        experiment: Option<&Experiment>,
        config: &Config,
        start: Start,
    ) -> io::Result<Arc<Self>> {
        let clock = HostClock::new(config.timer, start);
        let identity = identity(config, &clock, start);
        let budget = Budget::new(config.total_memory);
        // The buffer is written out when one grant is used up, and may overshoot by one batch.
        let journal_memory = [budget.grant(), budget.grant()];
        let capacity = journal_memory[0].count::<u8>();
        let opened =
            experiment.map(|experiment| JournalStorage::open(experiment, &identity, capacity));
        let (mut store, notice) = match opened.transpose()? {
            Some((journal, storage, notice)) => {
                log::info!("recording to {:?}", journal.file.path());
                (Some((journal, storage)), notice)
            }
            None => (None, None),
        };

        let log = store
            .as_mut()
            .and_then(|(journal, _)| launcher::share_log(journal));
        let mut sink = Sink::new(store, log.clone(), config, clock.calibration);
        sink.define(&Definition::Process(identity));
        let measurement = Self {
            switch: Mutex::default(),
            threads: Mutex::default(),
            queues: Mutex::default(),
            memory: Mutex::default(),
            sample_buffers: Mutex::default(),
            tables: Mutex::default(),
            sink: Mutex::new(sink),
            clock,
            tracing: config.tracing,
            max_depth: config.max_depth,
            recording: AtomicBool::new(true),
            is_ending: AtomicBool::new(false),
            is_incomplete: AtomicBool::new(false),
            log,
            budget,
            graphs: AtomicU32::new(0),
            listener: OnceLock::new(),
            _journal_memory: journal_memory,
        };
        let master = ThreadLocation::new("Master thread".to_owned(), |it| measurement.location(it));
        measurement.threads.lock().master = Some(master);
        measurement.annotate(None, Annotation::DOMAIN, &clock::domain());
        if let Some(job) = Job::from_env().filter(Job::has_other_ranks) {
            measurement.annotate(None, Annotation::JOB, &job.to_string());
        }
        for notice in notice.into_iter().chain(config.counter_conflict()) {
            measurement.notice(&notice);
        }
        measurement.flush();
        Ok(Arc::new(measurement))
    }

    pub fn clock(&self) -> &HostClock {
        &self.clock
    }

    /// Sets the `listener` that is told what becomes of the operations that have a token. It is
    /// called under the locks of the queue's source.
    pub fn on_completion(&self, listener: fn(CompletionToken, Completion)) {
        self.listener.get_or_init(|| listener);
    }

    #[inline]
    pub(super) fn report_completion(&self, token: Option<CompletionToken>, completion: Completion) {
        if let Some(token) = token
            && let Some(listener) = self.listener.get()
        {
            listener(token, completion);
        }
    }

    /// While this is false, threads record only a [`Role::Pause`], and the ends of what is open.
    #[inline]
    pub fn is_recording(&self) -> bool {
        self.recording.load(Relaxed)
    }

    /// Gives a new graph its id.
    pub fn graph(&self) -> GraphId {
        GraphId(self.graphs.fetch_add(1, Relaxed))
    }

    /// Whether a new queue would take over the locations of a closed one, if there is any.
    pub fn reuses_queues(&self) -> bool {
        self.queues.lock().are_reused()
    }

    /// Writes out all host events and samples, and the device work that queues have passed on.
    pub fn flush(&self) {
        self.checkpoint(Urgency::Now);
    }

    /// [Flushes](Self::flush) into the write-ahead log, and every so often into the journal.
    pub fn flush_routinely(&self) {
        self.checkpoint(Urgency::Routine);
    }

    /// A count for operations that are submitted before their queue is known.
    pub fn submission_count(&self) -> SubmissionCount {
        SubmissionCount::of(self.log.clone(), None)
    }

    /// Whether an operation outlasts the process once it is [finished](super::QueueRecorder::finish).
    pub fn has_write_ahead_log(&self) -> bool {
        self.log.is_some()
    }

    /// Announces the [end](Self::end). From now on a queue passes work and counts on only when it is
    /// drained, so a thread that goes on submitting cannot leave it with operations in flight after
    /// its source has accounted for it.
    pub fn begin_shutdown(&self) {
        self.is_ending.store(true, Relaxed);
    }

    pub(super) fn is_ending(&self) -> bool {
        self.is_ending.load(Relaxed)
    }

    /// Flushes for the last time, and marks the journal as complete.
    pub fn end(&self) {
        self.checkpoint(Urgency::Last);
    }

    /// After the end, brings the journal into the experiment if it is not there: because it was
    /// kept on the node, or because the directory has been removed. That can take long.
    pub fn deliver(&self) {
        self.sink.lock().deliver();
    }

    /// The file name of the journal, if the process writes one.
    pub fn journal_name(&self) -> Option<OsString> {
        self.sink.lock().journal_name()
    }

    /// Empties the threads' rings, so that a busy thread need not stop to do that itself.
    pub fn drain_rings(&self) {
        let readers = self.threads.lock().running.clone();
        for reader in readers {
            reader.drain(&self.sink);
        }
    }

    fn checkpoint(&self, urgency: Urgency) {
        self.drain_rings();
        for buffer in &*self.sample_buffers.lock() {
            buffer.lock().drain(&self.sink);
        }
        self.sink
            .lock()
            .checkpoint(self.clock.timer.anchor(), urgency);
    }

    #[inline]
    pub(super) fn max_depth(&self) -> u32 {
        self.max_depth
    }

    /// The region that shows in a trace where a thread had to stop and write.
    pub(super) fn flush_region(&self) -> Option<RegionId> {
        let region = || self.region(Region::new("TRACE BUFFER FLUSH", Role::Overhead));
        self.tracing.then(|| region().id)
    }
}
