//! All that one process knows about its use of CUDA.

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
use zescore_runtime::device::{Allocations, sample_energy};
use zescore_runtime::{Collector, PerProcess, Session};

use crate::buffers::Buffers;
use crate::client::{CuptiClient, GRACE};
use crate::contexts::Contexts;
use crate::energy;
use crate::handling::CallHandlings;
use crate::kernel_counters::KernelCounters;
use crate::matcher::Matcher;
use crate::regions::CudaRegions;
use crate::sampling::Samplers;
use crate::threads::Threads;

pub struct CudaState {
    pub session: &'static Session,
    pub client: CuptiClient,
    pub handlings: CallHandlings,
    pub regions: CudaRegions,
    pub allocations: Allocations,
    pub threads: Threads,
    pub submissions: SubmissionCount,
    pub buffers: Buffers,
    pub matcher: Mutex<Matcher>,
    pub kernel_counters: Option<KernelCounters>,
    samplers: Option<Samplers>,
    classes: Classes,
    pub subscription: &'static Subscription,
    /// This is held while we call CUPTI of our own accord.
    calling: Mutex<()>,
    /// A subscriber of the callback API has been told of a call.
    pub has_reported: AtomicBool,
    is_exiting: AtomicBool,
    last_flush: AtomicU64,
}

pub const ANOTHER_CLIENT: &str =
    "another tool in the process uses CUPTI, such as Score-P or PyTorch's profiler";

static STATE: PerProcess<CudaState> = PerProcess::new();

impl CudaState {
    const FLUSH_INTERVAL: Duration = Duration::from_millis(100);
    /// While there are launches, the rings are emptied this often.
    const BUSY_INTERVAL: Duration = Duration::from_millis(5);

    /// Gives the state, or `None` in a forked child, which cannot use the CUDA that it has
    /// inherited.
    #[inline]
    pub fn get() -> Option<&'static Self> {
        STATE.get()
    }

    /// Makes the state that [`Self::get`] gives.
    pub fn create(
        session: &'static Session,
        classes: Classes,
        driver: Driver,
        cupti: &'static Cupti,
        subscription: &'static Subscription,
    ) -> &'static Self {
        STATE.get_or_init(|| Self::new(session, classes, driver, cupti, subscription))
    }

    fn new(
        session: &'static Session,
        classes: Classes,
        driver: Driver,
        cupti: &'static Cupti,
        subscription: &'static Subscription,
    ) -> Self {
        let measurement = &session.measurement;
        let contexts = Arc::new(Contexts::new(measurement.clone(), driver));
        let device_clock = Arc::new(clock_of_records(*measurement.clock()));
        let no_call = session.on_thread(|thread| thread.enter_submitting(None, false));
        let request = |wanted| {
            let request = session.config.counter_request();
            request
                .filter(|&(_, sampling)| sampling == wanted)
                .map(|(list, _)| list)
        };
        Self {
            session,
            handlings: CallHandlings::new(),
            regions: CudaRegions::new(session, classes),
            threads: Threads::default(),
            submissions: measurement.submission_count(),
            buffers: Buffers::default(),
            matcher: Mutex::new(Matcher::new(
                measurement.clone(),
                contexts.clone(),
                device_clock.clone(),
                no_call,
            )),
            allocations: Allocations::default(),
            kernel_counters: request(Sampling::Kernel).map(KernelCounters::new),
            client: CuptiClient {
                session,
                cupti,
                contexts,
                device_clock,
                is_released: AtomicBool::new(false),
            },
            samplers: request(Sampling::Time).map(Samplers::new),
            classes,
            subscription,
            calling: Mutex::default(),
            has_reported: AtomicBool::new(false),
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

    pub fn open_context(&self, context: Context) {
        let contexts = &self.client.contexts;
        sample_energy(
            self.session,
            contexts.get(context.id, context.device()),
            || {
                let uuid = contexts.driver.describe(context.device()).uuid;
                (uuid.clone(), energy::meter(uuid))
            },
        );
        if let Some(samplers) = self
            .samplers
            .as_ref()
            .filter(|_| !self.is_exiting.load(Relaxed))
        {
            samplers.start(&self.client, context);
        }
    }

    pub fn close_context(&self, context: Context) {
        if let Some(kernel_counters) = &self.kernel_counters {
            kernel_counters.close_context(&self.client, context);
        }
        self.allocations
            .free_all(self.measurement(), Some(context.id));
        self.close_streams(|id| id.context == context.id);
    }

    pub fn close_streams(&self, has_ended: impl Fn(StreamId) -> bool) {
        self.threads.forget_handles();
        self.matcher.lock().end_streams(has_ended);
    }

    /// Follows a call that may have waited. Once the poller has stopped, the program's own waits
    /// are the last safe times to flush. Before that, work which the program `has_waited` for is
    /// recorded at once, since the process may die next.
    #[inline]
    pub fn after_wait(&self, has_waited: bool) {
        if self.is_exiting.load(Relaxed) {
            self.with_cupti(|| self.client.cupti.flush());
        } else if has_waited && self.measurement().has_write_ahead_log() {
            self.fetch();
        }
    }

    /// Leaves CUPTI to another client, for good.
    pub fn cede_cupti(&self) {
        self.with_cupti(|| {
            self.client.release();
            self.wait_and_stop_counters();
            self.subscription.cancel();
            self.client.cupti.stop_recording(self.classes);
            self.collect(Some(Loss::Ceded));
            self.client.notice(format!(
                "CUDA was measured only for a while, since {}",
                ANOTHER_CLIENT
            ));
        });
        // The other client takes over even if a thread of ours was too long in CUPTI.
        if self.client.has_cupti() {
            self.give_up(ANOTHER_CLIENT);
            self.subscription.cancel();
        }
    }

    pub fn give_up(&self, reason: &str) {
        self.client.release();
        self.client.notice(format!(
            "CUDA was measured only until CUPTI gave up: {reason}"
        ));
        self.measurement()
            .declare_incomplete("its use of CUDA was measured only in part");
    }

    /// Runs `work` if CUPTI is still ours, unless another thread of ours is stuck in it.
    fn with_cupti(&self, work: impl FnOnce()) {
        let calling = self.calling.try_lock_for(10 * GRACE);
        if calling.is_some() && self.client.has_cupti() {
            work();
        }
    }

    /// Waits a little for work in flight, and gives the hardware's counters back.
    fn wait_and_stop_counters(&self) {
        let begun = Instant::now();
        self.client.cupti.flush();
        while !self.buffers.are_all_back() && begun.elapsed() < GRACE {
            std::thread::sleep(Duration::from_micros(500));
            self.client.cupti.flush();
        }
        self.kernel_counters.iter().for_each(KernelCounters::stop);
        self.samplers
            .iter()
            .for_each(|samplers| samplers.stop(&self.client));
    }

    /// Collects all that has finished so far, of all threads alike, so that it can be put in order.
    fn fetch(&self) {
        self.with_cupti(|| {
            self.client.cupti.flush();
            self.buffers.peek(self.client.cupti, &self.regions);
            self.samplers
                .iter()
                .for_each(|samplers| samplers.read(&self.client));
        });
        // Matching takes about as long as a busy thread takes to fill its ring.
        self.measurement().drain_rings();
        self.collect(None);
    }

    fn collect(&self, cutoff: Option<Loss>) {
        let mut matcher = self.matcher.lock();
        // The records are taken before the launches, so that no record is ahead of its launch.
        self.buffers.drain_into(&mut matcher.input, self.clock());
        self.threads.drain_into(&mut matcher.input);
        matcher.process(&self.regions, cutoff);
    }
}

impl Collector for CudaState {
    fn poll(&self) -> Duration {
        let now = monotonic_nanos();
        if Duration::from_nanos(now - self.last_flush.load(Relaxed)) >= Self::FLUSH_INTERVAL {
            self.last_flush.store(now, Relaxed);
            self.fetch();
            if let Some(samplers) = self.samplers.as_ref().filter(|_| self.client.has_cupti()) {
                samplers.take_over(&self.client);
            }
        }
        if !self.threads.drain_into(&mut self.matcher.lock().input) {
            return Duration::MAX;
        }
        self.measurement().drain_rings();
        Self::BUSY_INTERVAL
    }

    fn store(&self) {
        self.fetch();
        self.matcher.lock().store();
    }

    fn wind_down(&self) {
        self.with_cupti(|| {
            self.wait_and_stop_counters();
            self.client.cupti.force_flush();
            self.matcher.lock().input.dropped += self.client.cupti.dropped_records();
        });
        self.is_exiting.store(true, Relaxed);
        self.collect(Some(Loss::Unfinished));
    }

    fn end(&self) {
        self.collect(Some(Loss::Unfinished));
    }
}

/// Makes the clock of all records. CUPTI maps each device's counter to the clock that we give it,
/// so they share one.
fn clock_of_records(host: HostClock) -> DeviceClock {
    let counter = TickCounter {
        ticks_per_second: 1e9,
        valid_bits: u64::BITS,
    };
    let query = || Some(monotonic_nanos()).map(|now| (now, DeviceTicks(now)));
    DeviceClock::new(host, counter, Box::new(query))
}
