//! All that one process knows about its use of Level Zero.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Once, OnceLock};
use std::time::{Duration, Instant};

use level_zero_sys::*;
use parking_lot::Mutex;
use zescore_adapter::accounting::Loss;
use zescore_adapter::clock::{DeviceClock, HostClock};
use zescore_adapter::config::Classes;
use zescore_adapter::definitions::{self, Properties, QueueId};
use zescore_adapter::record::Measurement;
use zescore_runtime::device::sample_energy;
use zescore_runtime::{Collector, PerProcess, Session};

use crate::counters::{self, Counters};
use crate::driver::sysman;
use crate::driver::{self, Failure};
use crate::objects::{
    Context, Device, DeviceContext, Engine, Image, Kernel, Milestone, ObservedObjects, Pool,
    Registry,
};
use crate::regions::LevelZeroRegions;
use crate::timing::{DeviceTiming, List, Queue, SearchDepth, SharedCommandRecord};
use crate::{main_thread, validation};

const ENCLOSED: &str = "commands that signal an IPC event with timestamps were timed by barriers \
    around them, so their spans may begin earlier and end later than they did";

pub struct LevelZeroState {
    pub session: &'static Session,
    pub regions: LevelZeroRegions,
    pub timer: DeviceTiming,
    pub observed_objects: ObservedObjects,
    pub counters: Option<&'static Counters>,
    pub contexts: Registry<ze_context_handle_t, Arc<Context>>,
    pub command_queues: Registry<ze_command_queue_handle_t, Arc<Queue>>,
    /// The fences, each with the end of the last execution that it was passed to.
    pub fences: Registry<ze_fence_handle_t, Option<Milestone>>,
    pub lists: Registry<ze_command_list_handle_t, Arc<List>>,
    pub pools: Registry<ze_event_pool_handle_t, Arc<Pool>>,
    pub kernels: Registry<ze_kernel_handle_t, Arc<Kernel>>,
    pub images: Registry<ze_image_handle_t, Image>,
    pub graphs: Registry<ze_graph_handle_t, SharedCommandRecord>,
    pub executables: Registry<ze_executable_graph_handle_t, SharedCommandRecord>,
    /// How an init call failed, if one did.
    pub failed_init: OnceLock<ze_result_t>,
    /// The program has looked up a function that refuses events with timestamps.
    pub needs_plain_events: AtomicBool,
    classes: Classes,
    devices: Mutex<Vec<Arc<Device>>>,
    /// The command queues and immediate lists, until they are closed. A change copies the list
    /// while it is in use, so that a wait can walk it without an allocation.
    queues: Mutex<Arc<Vec<Arc<Queue>>>>,
    collector_added: Once,
}

impl LevelZeroState {
    /// At exit, work that is still in flight gets this long to finish.
    const GRACE: Duration = Duration::from_millis(100);

    #[inline]
    pub fn get() -> Option<&'static Self> {
        static STATE: PerProcess<LevelZeroState> = PerProcess::new();
        let ze = STATE.get_or_make(|| Session::get().map(Self::new))?;
        ze.collector_added
            .call_once(|| ze.session.add_collector(ze));
        Some(ze)
    }

    fn new(session: &'static Session) -> Self {
        // SAFETY: only the calls that create and destroy such handles change these.
        let (command_queues, lists, kernels) =
            unsafe { (Registry::hinted(), Registry::hinted(), Registry::hinted()) };
        let classes = zescore_level_zero_setup::classes().unwrap_or_default();
        let counters = Counters::new(session);
        Self {
            session,
            regions: LevelZeroRegions::new(session, classes),
            classes,
            timer: DeviceTiming::new(session.measurement.clone(), counters),
            observed_objects: ObservedObjects::default(),
            counters,
            contexts: Registry::default(),
            command_queues,
            fences: Registry::default(),
            lists,
            pools: Registry::default(),
            kernels,
            images: Registry::default(),
            graphs: Registry::default(),
            executables: Registry::default(),
            failed_init: OnceLock::new(),
            needs_plain_events: AtomicBool::new(false),
            devices: Mutex::default(),
            queues: Mutex::default(),
            collector_added: Once::new(),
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

    pub fn device(&self, handle: ze_device_handle_t) -> Arc<Device> {
        let mut devices = self.devices.lock();
        let known = devices
            .iter()
            .find(|device| device.handle == handle)
            .cloned();
        known.unwrap_or_else(|| {
            let device = Arc::new(Device::define(handle, self.measurement()));
            devices.push(device.clone());
            device
        })
    }

    /// Gives a context, which is made if need be: a driver's default context has no creation that
    /// we could see.
    pub fn context(&self, handle: ze_context_handle_t) -> Arc<Context> {
        self.contexts
            .get_or_make(handle, || Arc::new(Context::new(handle)))
    }

    pub fn device_context(
        &self,
        context: ze_context_handle_t,
        device: ze_device_handle_t,
    ) -> Arc<DeviceContext> {
        self.context(context)
            .device_context(self.device(device), self.measurement())
    }

    pub fn open_queue(
        &'static self,
        (engine, index): (Engine, u32),
        properties: Properties,
        synchronous: bool,
    ) -> Arc<Queue> {
        let measurement = self.measurement();
        if measurement.reuses_queues() {
            self.retain_queues(|queue| !queue.try_to_close());
        }
        let device_context = &engine.device_context;
        let device = &device_context.device;
        let meter = || {
            (
                device.uuid.clone(),
                sysman::meter(device.handle, device.tile),
            )
        };
        sample_energy(self.session, device_context.id, meter);
        let context_of_tile = |tile| self.device_context(device_context.context, tile);
        self.counters
            .inspect(|it| it.add_device(device_context, context_of_tile));
        let describe = |id: QueueId| definitions::Queue {
            name: format!("ZE[{}:{}]", device_context.device.id.0, id.0),
            context: device_context.id,
            properties,
        };
        let recorder = measurement.queue(
            describe,
            device_context.device.clock().clone(),
            engine.in_order,
        );
        let queue = Arc::new(Queue::new(
            (engine, index),
            recorder,
            &self.timer.reader,
            synchronous,
        ));
        Arc::make_mut(&mut self.queues.lock()).push(queue.clone());
        queue
    }

    pub fn queues(&self) -> Vec<Arc<Queue>> {
        self.queues.lock().to_vec()
    }

    /// Forgets the queues for which `keep` gives false. It runs without the lock on all queues.
    fn retain_queues(&self, keep: impl Fn(&Queue) -> bool) {
        let mut closed = self.queues();
        closed.retain(|queue| !keep(queue));
        if !closed.is_empty() {
            Arc::make_mut(&mut self.queues.lock())
                .retain(|queue| !closed.iter().any(|gone| Arc::ptr_eq(gone, queue)));
        }
    }

    /// Collects the work that a wait has covered: up to the `awaited` submissions, and what those
    /// have waited for. If they are not known, that may be anything.
    pub fn collect_after_wait(&self, awaited: &[Milestone]) {
        let follows_others = |at: &Milestone| at.progress.follows_others.load(Relaxed);
        let takes_all = awaited.is_empty()
            || awaited.iter().any(follows_others)
            // The queries for counters are few, so they are reused as soon as possible.
            || self.counters.is_some()
            // The poller may be unable to read the events later.
            || !Session::is_polling()
            || validation::forbids_threads()
            || self.timer.reader.host_copies.exist();
        let queues = self.queues.lock().clone();
        for queue in queues.iter() {
            match awaited
                .iter()
                .find(|at| Arc::ptr_eq(&at.progress, &queue.progress))
            {
                Some(at) => queue.collect_after_wait(SearchDepth::Awaited(at.number)),
                None if takes_all => queue.collect_after_wait(SearchDepth::Brief),
                None => {}
            }
        }
    }

    /// Ends all use of a context that is about to be destroyed, and with it our events.
    pub fn close(&self, context: &Context) {
        let mut queues = self.queues();
        queues.retain(|queue| queue.engine.device_context.context == context.handle);
        for queue in &queues {
            queue.search(SearchDepth::LastChance);
        }
        for device_context in context.device_contexts() {
            let clock = device_context.device.started_clock();
            clock.inspect(|clock| clock.sample());
        }
        for queue in &queues {
            queue.give_up(Loss::Destroyed);
            queue.mark_destroyed();
        }
        self.counters
            .inspect(|counters| counters.close(context.handle));
        for device_context in context.device_contexts() {
            device_context.resources.close();
            self.measurement()
                .context_ended(device_context.device.id, device_context.id);
        }
    }

    fn note_failures(&self) {
        let notice = |message: String| self.measurement().notice(&message);
        if let Some(result) = self.failed_init.get()
            && self.devices.lock().is_empty()
        {
            let cause = counters::explain_failed_init().unwrap_or_else(|| {
                format!("Level Zero found no usable driver (error {result:#x})")
            });
            notice(format!("no device was measured: {cause}"));
        }
        if self.timer.reader.has_enclosing_times() {
            notice(ENCLOSED.to_owned());
        }
        if let Some(Failure(call, result)) = driver::first_refusal() {
            notice(format!(
                "the driver refused a call that zescore added: {call} (error {result:#x})"
            ));
        }
    }

    fn clocks(&self) -> Vec<Arc<DeviceClock>> {
        let devices = self.devices.lock();
        devices
            .iter()
            .filter_map(|device| device.started_clock().cloned())
            .collect()
    }
}

impl Collector for LevelZeroState {
    fn poll(&self) -> Duration {
        self.retain_queues(Queue::poll);
        let clocks = self.clocks();
        clocks.iter().for_each(|clock| clock.sample_while_idle());
        // Work is placed in the right wrap period only if it is found soon after its end.
        let periods = clocks.iter().map(|clock| clock.period() / 8);
        periods
            .chain(self.counters.map(Counters::poll))
            .min()
            .unwrap_or(Duration::MAX)
            .max(Duration::from_micros(100))
    }

    fn store(&self) {
        let queues = self.queues();
        queues
            .iter()
            .for_each(|queue| _ = queue.search(SearchDepth::Thorough));
        self.clocks().iter().for_each(|clock| clock.sample());
        queues.iter().for_each(|queue| queue.drain());
        self.counters.map(Counters::poll);
    }

    fn wind_down(&self) {
        let (queues, begun) = (self.queues(), Instant::now());
        let mut unfinished = queues.clone();
        loop {
            unfinished.retain(|queue| queue.search(SearchDepth::LastChance));
            if unfinished.is_empty() || begun.elapsed() >= Self::GRACE {
                break;
            }
            std::thread::sleep(Duration::from_micros(200));
        }
        self.counters.inspect(|counters| counters.wind_down());
        self.clocks().iter().for_each(|clock| clock.sample());
        // Otherwise the program may now destroy events where we cannot see it.
        if !main_thread::stays_traced() {
            queues
                .iter()
                .for_each(|queue| queue.give_up(Loss::Unfinished));
        }
        self.note_failures();
    }

    fn end(&self) {
        self.queues()
            .iter()
            .for_each(|queue| queue.give_up(Loss::Unfinished));
        self.counters.inspect(|counters| counters.end());
        self.note_failures();
    }
}
