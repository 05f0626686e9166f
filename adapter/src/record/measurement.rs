//! One process's measurement, and the recorders that it hands out.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use hashbrown::HashMap;
use parking_lot::Mutex;
use zescore_experiment::Experiment;
use zescore_experiment::job::Job;
use zescore_journal::write_ahead::{Log, SubmissionCount};

use super::budget::{Budget, Grant};
use super::counters::Counters;
use super::defined::Defined;
use super::home::Home;
use super::identity::identity;
use super::queue::Timeline;
use super::ring::{Outlet, Ring, Seat};
use super::sink::{Sink, Urgency};
use super::{Completion, CompletionToken, FRESH_LOCATIONS, QueueRecorder, ThreadRecorder};
use crate::clock::{self, DeviceClock, HostClock, Start};
use crate::config::Config;
use crate::definitions::{
    Annotation, ContextId, Definition, GraphId, Location, LocationId, LocationKind, Queue, QueueId,
    Region, RegionId, Role,
};
use crate::event::{Event, EventKind};
use crate::launcher;

/// Locks are taken in the order of these fields.
pub struct Measurement {
    threads: Mutex<Threads>,
    queues: Mutex<Queues>,
    memory: Mutex<Memory>,
    counters: Mutex<Counters>,
    pub(super) defined: Mutex<Defined>,
    sink: Mutex<Sink>,
    clock: HostClock,
    tracing: bool,
    max_depth: u32,
    recording: AtomicBool,
    is_ending: AtomicBool,
    pub(super) is_incomplete: AtomicBool,
    /// There is one while a launcher on this node can recover from it.
    pub(super) log: Option<Arc<Log>>,
    budget: Budget,
    graphs: AtomicU32,
    listener: OnceLock<fn(CompletionToken, Completion)>,
    _journal_memory: [Grant; 2],
}

#[derive(Default)]
struct Threads {
    running: Vec<Arc<Outlet>>,
    master: Option<Seat>,
    others: usize,
    vacant: Vec<Seat>,
}

#[derive(Default)]
struct Queues {
    count: u32,
    vacant: Vec<Timeline>,
}

#[derive(Default)]
struct Memory {
    location: Option<LocationId>,
    last: clock::Timestamp,
    allocated: HashMap<Option<ContextId>, u64>,
}

impl Measurement {
    /// Starts this process's journal in `experiment`.
    pub fn begin(experiment: &Experiment, config: &Config, start: Start) -> io::Result<Arc<Self>> {
        Self::begin_in(Some(experiment), config, start)
    }

    /// Without an experiment nothing is stored, but [completions are reported](Self::on_completion).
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
        let opened = experiment.map(|experiment| Home::open(experiment, &identity, capacity));
        let (mut store, notice) = match opened.transpose()? {
            Some((journal, home, notice)) => {
                log::info!("recording to {:?}", journal.file.path());
                (Some((journal, home)), notice)
            }
            None => (None, None),
        };

        let log = store
            .as_mut()
            .and_then(|(journal, _)| launcher::share_log(journal));
        let mut sink = Sink::new(store, log.clone(), config, clock.calibration);
        sink.define(&Definition::Process(identity));
        let measurement = Self {
            threads: Mutex::default(),
            queues: Mutex::default(),
            memory: Mutex::default(),
            counters: Mutex::default(),
            defined: Mutex::default(),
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
        measurement.threads.lock().master = Some(measurement.seat("Master thread".to_owned()));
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

    /// Has `listener` told what becomes of the operations that have a token. It is called under
    /// the locks of the queue's source.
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

    /// Switches recording for all threads, and gives the state before.
    pub fn set_recording(&self, recording: bool) -> bool {
        self.recording.swap(recording, Relaxed)
    }

    pub fn graph(&self) -> GraphId {
        GraphId(self.graphs.fetch_add(1, Relaxed))
    }

    /// Makes a location for the calling thread.
    pub fn thread(self: &Arc<Self>) -> ThreadRecorder {
        // SAFETY: the call has no arguments and cannot fail.
        let is_master = unsafe { libc::syscall(libc::SYS_gettid) } == std::process::id().into();
        let mut threads = self.threads.lock();
        let mut seat = threads.master.take_if(|_| is_master);
        if threads.others >= FRESH_LOCATIONS {
            seat = seat.or_else(|| threads.vacant.pop());
        }
        let seat = seat.unwrap_or_else(|| {
            threads.others += 1;
            self.seat(format!("Pthread thread {}", threads.others))
        });
        let ring = Ring::new(seat, self.clock.timer, self.budget.grant());
        threads.running.push(ring.outlet.clone());
        ThreadRecorder::new(self.clone(), ring)
    }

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
        let id = QueueId(queues.count);
        let queue = describe(id);
        let alike = |old: &Timeline| {
            (old.queue.context, &old.queue.properties) == (queue.context, &queue.properties)
        };
        let vacancy = (id.index() >= FRESH_LOCATIONS).then(|| queues.vacant.iter().position(alike));
        let timeline = match vacancy.flatten() {
            Some(index) => queues.vacant.swap_remove(index),
            None => {
                queues.count += 1;
                self.define(Definition::Queue(queue.clone()));
                Timeline::new(id, queue, self)
            }
        };
        QueueRecorder::new(self.clone(), clock, timeline, in_order, self.budget.grant())
    }

    /// Whether a new queue would take over the locations of a closed one, if there is any.
    pub fn reuses_queues(&self) -> bool {
        self.queues.lock().count as usize >= FRESH_LOCATIONS
    }

    /// Notes that `change` more bytes are allocated in a context or, with none, on the host.
    pub fn memory(&self, context: Option<ContextId>, change: i64) {
        let mut memory = self.memory.lock();
        let allocated = memory.allocated.entry(context).or_default();
        *allocated = allocated.saturating_add_signed(change);
        let kind = EventKind::Memory(context, *allocated);
        if self.tracing {
            let location = *memory.location.get_or_insert_with(|| {
                self.location(Location {
                    name: "Per process metrics".to_owned(),
                    kind: LocationKind::Metrics,
                })
            });
            let time = self.clock.now().max(memory.last);
            memory.last = time;
            let event = Event { time, kind };
            self.sink.lock().events(location, &[event]);
        }
    }

    /// Writes out all host events and samples, and the device work that queues have passed on.
    pub fn flush(&self) {
        self.checkpoint(Urgency::Now);
    }

    /// Does the same, except that a large profile is written less often.
    pub fn flush_routinely(&self) {
        self.checkpoint(Urgency::Routine);
    }

    /// A count for operations that are submitted before their queue is known.
    pub fn submission_count(&self) -> SubmissionCount {
        SubmissionCount::of(self.log.clone(), None)
    }

    /// Whether an operation outlasts the process as soon as it is [finished](QueueRecorder::finish).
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

    /// Empties the threads' rings, so that a busy thread need not stop to do that itself.
    pub fn drain_rings(&self) {
        let outlets = self.threads.lock().running.clone();
        for outlet in outlets {
            outlet.drain(&self.sink);
        }
    }

    fn checkpoint(&self, urgency: Urgency) {
        self.drain_rings();
        self.drain_samples();
        self.sink
            .lock()
            .checkpoint(self.clock.timer.anchor(), urgency);
    }

    #[inline]
    pub(super) fn max_depth(&self) -> u32 {
        self.max_depth
    }

    pub(super) fn sink(&self) -> &Mutex<Sink> {
        &self.sink
    }

    pub(super) fn counters(&self) -> &Mutex<Counters> {
        &self.counters
    }

    pub(super) fn grant(&self) -> Grant {
        self.budget.grant()
    }

    /// The region that shows in a trace where a thread had to stop and write.
    pub(super) fn flush_region(&self) -> Option<RegionId> {
        let region = || self.region(Region::new("TRACE BUFFER FLUSH", Role::Overhead));
        self.tracing.then(|| region().id)
    }

    pub(super) fn thread_ended(&self, outlet: &Arc<Outlet>, seat: Seat) {
        let mut threads = self.threads.lock();
        threads.running.retain(|other| !Arc::ptr_eq(other, outlet));
        match seat.location {
            LocationId(0) => threads.master = Some(seat),
            _ => threads.vacant.push(seat),
        }
    }

    pub(super) fn queue_ended(&self, timeline: Timeline) {
        self.queues.lock().vacant.push(timeline);
    }

    fn seat(&self, name: String) -> Seat {
        let kind = LocationKind::Thread;
        Seat::new(self.location(Location { name, kind }))
    }
}
