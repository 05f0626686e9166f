//! All that one process knows about its use of CUDA.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use zescore_adapter::accounting::Loss;
use zescore_adapter::clock::{DeviceClock, DeviceTicks, HostClock, TickCounter, monotonic_nanos};
use zescore_adapter::config::Classes;
use zescore_adapter::counters::Sampling;
use zescore_adapter::record::Measurement;
use zescore_cupti::{Context, Cupti, Driver, StreamId, Subscription};
use zescore_journal::write_ahead::SubmissionCount;
use zescore_runtime::{PerProcess, Session, Source};

use crate::buffers::Buffers;
use crate::counting::Counting;
use crate::desk::Desks;
use crate::ledger::Ledger;
use crate::places::Places;
use crate::plan::Plans;
use crate::regions::Regions;
use crate::rivals;
use crate::sampling::Samplers;

pub struct Tool {
    pub session: &'static Session,
    pub cupti: &'static Cupti,
    pub plans: Plans,
    pub regions: Regions,
    pub places: Arc<Places>,
    pub desks: Desks,
    pub submissions: SubmissionCount,
    pub buffers: Buffers,
    pub ledger: Mutex<Ledger>,
    pub counting: Option<Counting>,
    pub device_clock: Arc<DeviceClock>,
    samplers: Option<Samplers>,
    classes: Classes,
    subscription: &'static Subscription,
    /// Is held while we call CUPTI of our own accord.
    calling: Mutex<()>,
    /// Until CUPTI fails, or is left to another client.
    has_cupti: AtomicBool,
    is_exiting: AtomicBool,
    last_flush: AtomicU64,
}

static TOOL: PerProcess<Tool> = PerProcess::new();

impl Tool {
    /// At exit, work that is still in flight gets this long to finish.
    pub const GRACE: Duration = Duration::from_millis(100);
    const FLUSH_INTERVAL: Duration = Duration::from_millis(100);
    /// While there are launches, the rings are emptied this often.
    const BUSY_INTERVAL: Duration = Duration::from_millis(5);

    /// `None` in a forked child, which cannot use the CUDA that it has inherited.
    #[inline]
    pub fn get() -> Option<&'static Self> {
        TOOL.get()
    }

    /// The error says why CUDA cannot be measured.
    pub fn start(session: &'static Session, classes: Classes) -> Result<(), String> {
        if rivals::has_come() {
            return Err(rivals::CAUSE.to_owned());
        }
        let driver = Driver::open().ok_or("the driver is not called libcuda.so.1")?;
        let cupti = Cupti::open(Some(&driver)).map_err(|missing| missing.to_string())?;
        let subscription = Subscription::new::<Self>(cupti).map_err(|failure| {
            match failure.is_for_another_client() {
                true => rivals::CAUSE.to_owned(),
                false => failure.to_string(),
            }
        })?;
        let make = || Some(Self::new(session, classes, driver, cupti, subscription));
        let tool = TOOL
            .get_or_make(make)
            .ok_or("zescore met an internal error")?;
        if let Err(failure) = cupti.start_recording::<Buffers>(classes) {
            tool.has_cupti.store(false, Relaxed);
            cupti.stop_recording(classes);
            subscription.cancel();
            return Err(failure.to_string());
        }
        subscription.enable(|function| tool.needs(function));
        session.add_source(tool);
        Ok(())
    }

    fn new(
        session: &'static Session,
        classes: Classes,
        driver: Driver,
        cupti: &'static Cupti,
        subscription: &'static Subscription,
    ) -> Self {
        let measurement = &session.measurement;
        let places = Arc::new(Places::new(measurement.clone(), driver));
        let device_clock = Arc::new(clock_of_records(*measurement.clock()));
        let nobody = session.on_thread(|thread| thread.enter_submitting(None, &[], false));
        let request = |wanted| {
            let request = session.config.counter_request();
            request
                .filter(|&(_, sampling)| sampling == wanted)
                .map(|(list, _)| list)
        };
        Self {
            session,
            cupti,
            plans: Plans::new(),
            regions: Regions::new(session, classes),
            desks: Desks::default(),
            submissions: measurement.submission_count(),
            buffers: Buffers::default(),
            ledger: Mutex::new(Ledger::new(
                measurement.clone(),
                places.clone(),
                device_clock.clone(),
                nobody,
            )),
            places,
            counting: request(Sampling::Kernel).map(Counting::new),
            device_clock,
            samplers: request(Sampling::Time).map(Samplers::new),
            classes,
            subscription,
            calling: Mutex::default(),
            has_cupti: AtomicBool::new(true),
            is_exiting: AtomicBool::new(false),
            last_flush: AtomicU64::new(0),
        }
    }

    pub fn measurement(&self) -> &Arc<Measurement> {
        &self.session.measurement
    }

    pub fn clock(&self) -> &HostClock {
        self.measurement().clock()
    }

    /// Whether any of `classes` is switched on.
    pub fn records(&self, classes: Classes) -> bool {
        self.classes.intersects(classes)
    }

    pub fn has_cupti(&self) -> bool {
        self.has_cupti.load(Relaxed)
    }

    pub fn notice(&self, message: impl Display) {
        self.measurement().notice(&message.to_string());
    }

    pub fn open_context(&self, context: Context) {
        self.places.context(context.id, context.device());
        if let Some(samplers) = self
            .samplers
            .as_ref()
            .filter(|_| !self.is_exiting.load(Relaxed))
        {
            samplers.start(self, context);
        }
    }

    pub fn close_context(&self, context: Context) {
        if let Some(counting) = &self.counting {
            counting.close_context(self, context);
        }
        self.places.free_all_of(context.id);
        self.close_streams(|id| id.context == context.id);
    }

    pub fn close_streams(&self, has_ended: impl Fn(StreamId) -> bool) {
        self.desks.forget_handles();
        self.ledger.lock().end_streams(has_ended);
    }

    /// Once the poller has stopped, the program's own waits are the last safe times to flush. Before
    /// that, work which the program `has_waited` for is booked at once, since the process may die next.
    #[inline]
    pub fn after_wait(&self, has_waited: bool) {
        if self.is_exiting.load(Relaxed) {
            self.with_cupti(|| self.cupti.flush());
        } else if has_waited && self.measurement().has_write_ahead_log() {
            self.fetch();
        }
    }

    /// Leaves CUPTI to another client, for good.
    pub fn stand_back(&self) {
        self.with_cupti(|| {
            self.has_cupti.store(false, Relaxed);
            self.finish_up();
            self.subscription.cancel();
            self.cupti.stop_recording(self.classes);
            self.collect(Some(Loss::Ceded));
            self.notice(format!(
                "CUDA was measured only for a while, since {}",
                rivals::CAUSE
            ));
        });
        // The other client takes over even if a thread of ours was too long in CUPTI.
        if self.has_cupti() {
            self.give_up(rivals::CAUSE);
            self.subscription.cancel();
        }
    }

    pub fn give_up(&self, reason: &str) {
        self.has_cupti.store(false, Relaxed);
        self.notice(format!(
            "CUDA was measured only until CUPTI gave up: {reason}"
        ));
        self.measurement()
            .declare_incomplete("its use of CUDA was measured only in part");
    }

    /// It gives up on a thread that is stuck in CUPTI.
    fn with_cupti(&self, work: impl FnOnce()) {
        let calling = self.calling.try_lock_for(10 * Self::GRACE);
        if calling.is_some() && self.has_cupti() {
            work();
        }
    }

    /// Waits a little for work in flight, and gives the hardware's counters back.
    fn finish_up(&self) {
        let begun = Instant::now();
        self.cupti.flush();
        while !self.buffers.are_all_back() && begun.elapsed() < Self::GRACE {
            std::thread::sleep(Duration::from_micros(500));
            self.cupti.flush();
        }
        self.counting.iter().for_each(Counting::stop);
        self.samplers
            .iter()
            .for_each(|samplers| samplers.stop(self));
    }

    /// Books all that has finished so far, of all threads alike, so that it can be put in order.
    fn fetch(&self) {
        self.with_cupti(|| {
            self.cupti.flush();
            self.buffers.peek(self.cupti, &self.regions);
            self.samplers
                .iter()
                .for_each(|samplers| samplers.read(self));
        });
        // Booking takes about as long as a busy thread takes to fill its ring.
        self.measurement().drain_rings();
        self.collect(None);
    }

    fn collect(&self, cutoff: Option<Loss>) {
        let mut ledger = self.ledger.lock();
        // In this order, so that no record is ahead of its launch.
        self.buffers.hand_over(&mut ledger.delivery, self.clock());
        self.desks.hand_over(&mut ledger.delivery);
        ledger.book(&self.regions, cutoff);
    }
}

impl Source for Tool {
    fn poll(&self) -> Duration {
        let now = monotonic_nanos();
        if Duration::from_nanos(now - self.last_flush.load(Relaxed)) >= Self::FLUSH_INTERVAL {
            self.last_flush.store(now, Relaxed);
            self.fetch();
        }
        if !self.desks.hand_over(&mut self.ledger.lock().delivery) {
            return Duration::MAX;
        }
        self.measurement().drain_rings();
        Self::BUSY_INTERVAL
    }

    fn store(&self) {
        self.fetch();
        self.ledger.lock().store();
    }

    fn wind_down(&self) {
        self.with_cupti(|| {
            self.finish_up();
            self.cupti.force_flush();
            self.ledger.lock().delivery.dropped += self.cupti.dropped_records();
        });
        self.is_exiting.store(true, Relaxed);
        self.collect(Some(Loss::Unfinished));
    }

    fn end(&self) {
        self.collect(Some(Loss::Unfinished));
    }
}

/// CUPTI maps each device's counter to the clock that we give it, so its records all share that.
fn clock_of_records(host: HostClock) -> DeviceClock {
    let counter = TickCounter {
        ticks_per_second: 1e9,
        valid_bits: u64::BITS,
    };
    let query = || Some(monotonic_nanos()).map(|now| (now, DeviceTicks(now)));
    DeviceClock::new(host, counter, Box::new(query))
}
