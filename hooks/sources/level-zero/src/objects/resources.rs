//! The events, memory and lists that we create. They are reused, and go just before their context.
//!
//! Dropping one makes it available again, so the device must have finished with it by then, or else
//! it must have been abandoned. The lock is never held across a driver call.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use hashbrown::{HashMap, HashSet};
use level_zero_sys::*;
use parking_lot::Mutex;

use super::progress::{Milestone, Milestones};
use crate::driver::{self, Failure, Result};
use crate::validation;

type KernelTimestamps = ze_kernel_timestamp_result_t;

const FEWEST_POOL_EVENTS: usize = 64;
const MOST_POOL_EVENTS: usize = 1024;
const CLOSED: Failure = Failure("a destroyed context", ZE_RESULT_ERROR_UNINITIALIZED);

/// What we have created for one device in one context.
pub struct Resources {
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    objects: Mutex<OwnObjects>,
    converts: OnceLock<bool>,
    is_closed: AtomicBool,
}

/// What is special about an event of ours.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct OwnKind {
    /// The program may ask for its timestamps in host time.
    pub is_mapped: bool,
    /// The driver may make it counter-based, so it must not be queried while it is pending.
    pub is_convertible: bool,
}

#[derive(Default)]
struct OwnObjects {
    pools: Vec<ze_event_pool_handle_t>,
    events: Vec<ze_event_handle_t>,
    /// The events that nothing uses, and whether each needs a reset.
    idle_events: HashMap<OwnKind, Vec<(ze_event_handle_t, bool)>>,
    idle_counter_based_events: Vec<ze_event_handle_t>,
    allocations: Vec<usize>,
    /// The allocations that nothing uses, by their number of slots.
    idle_allocations: HashMap<usize, Vec<usize>>,
    lists: HashSet<ze_command_list_handle_t>,
    /// What was dropped while the device could still write to it, and the work that might.
    abandoned: Vec<Reusable>,
    writers: Milestones,
}

enum Reusable {
    Event(OwnKind, ze_event_handle_t),
    Slots { count: usize, address: usize },
}

impl OwnObjects {
    fn put_back(&mut self, item: Reusable, is_abandoned: bool) {
        match item {
            _ if is_abandoned => self.abandoned.push(item),
            Reusable::Event(kind, handle) => {
                (self.idle_events.entry(kind).or_default()).push((handle, true));
            }
            Reusable::Slots { count, address } => {
                (self.idle_allocations.entry(count).or_default()).push(address);
            }
        }
    }

    /// Makes the abandoned items available, if the device has finished with them.
    fn reclaim(&mut self) -> &mut Self {
        if !self.abandoned.is_empty() && self.writers.are_finished() {
            for item in std::mem::take(&mut self.abandoned) {
                self.put_back(item, false);
            }
        }
        self
    }
}

impl Resources {
    pub fn new(context: ze_context_handle_t, device: ze_device_handle_t) -> Self {
        Self {
            context,
            device,
            objects: Mutex::default(),
            converts: OnceLock::new(),
            is_closed: AtomicBool::new(false),
        }
    }

    /// An event with timestamps.
    pub fn event(self: &Arc<Self>, kind: OwnKind) -> Result<OwnEvent> {
        self.check_open()?;
        let idle = self
            .objects
            .lock()
            .reclaim()
            .idle_events
            .entry(kind)
            .or_default()
            .pop();
        let Some((handle, needs_reset)) = idle else {
            self.add_events(kind)?;
            return self.event(kind);
        };
        if needs_reset {
            driver::reset_event(handle)?;
        }
        Ok(OwnEvent {
            handle,
            kind,
            resources: self.clone(),
            is_abandoned: AtomicBool::new(false),
        })
    }

    /// Keeps `events` from ever turning counter-based.
    ///
    /// Intel's driver converts an event when an in-order immediate list signals it. A query of such
    /// an event spins while it is pending, and the list skips some of its own signals. The driver
    /// never converts an event that a regular list has waited for, even if that list has not run.
    pub fn keep_ordinary(&self, events: &[ze_event_handle_t]) -> Result {
        let list = driver::create_list(self.context, self.device, 0)?;
        driver::append_wait(list, events).and(driver::destroy_list(list))
    }

    /// Has the driver take the status of ordinary `events` from their own memory, which stays as it is.
    ///
    /// Intel's driver caches a status, and ties an event to the counter of the in-order list that was
    /// last recorded with it. An appended reset ends both, even if its list never runs.
    pub fn clear_status(self: &Arc<Self>, events: &[ze_event_handle_t]) {
        if let Ok(list) = self.list(0) {
            let reset = |&event| driver::append_reset(list.handle, event);
            let _ = events.iter().try_for_each(reset);
        }
    }

    fn add_events(&self, kind: OwnKind) -> Result {
        let count = self.objects.lock().events.len();
        let flags = match kind.is_mapped {
            true => ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP,
            false => ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP,
        };
        let events = self.create_events(
            (flags, false),
            count.clamp(FEWEST_POOL_EVENTS, MOST_POOL_EVENTS),
        )?;
        if !kind.is_convertible {
            self.keep_ordinary(&events)?;
        }
        let idle = events.into_iter().rev().map(|event| (event, false));
        self.objects
            .lock()
            .idle_events
            .entry(kind)
            .or_default()
            .extend(idle);
        Ok(())
    }

    fn create_events(
        &self,
        kind: (ze_event_pool_flags_t, bool),
        count: usize,
    ) -> Result<Vec<ze_event_handle_t>> {
        let pool = driver::create_pool(self.context, Some(self.device), kind, count as u32)?;
        self.objects.lock().pools.push(pool);
        let create = |index| {
            driver::create_event(pool, index).inspect(|&it| self.objects.lock().events.push(it))
        };
        (0..count as u32).map(create).collect()
    }

    /// Whether an ordinary event turns counter-based when `list`, an in-order immediate one,
    /// signals it. The first call tries that: such an event looks signalled after every reset.
    pub fn converts_events(&self, list: ze_command_list_handle_t) -> bool {
        let converts = || {
            let event = self.create_events((0, false), 1)?[0];
            driver::append_barrier(list, event, &[])?;
            // The signal itself can come just after one of the resets, but not after both.
            let survives = || driver::reset_event(event).and(driver::wait_for_event(event, 0));
            Ok::<_, Failure>(survives()? && survives()?)
        };
        *self.converts.get_or_init(|| converts().unwrap_or(true))
    }

    /// Has `list`, an in-order immediate one, wait for its last command.
    ///
    /// Intel's drivers forget that wait behind a copy, a fill or an indirect launch whose event is
    /// converted and has timestamps. Only an appended signal always brings it, and that stalls other
    /// lists unless its event is counter-based.
    pub fn restore_order(&self, list: ze_command_list_handle_t) -> Result {
        let idle = self.objects.lock().idle_counter_based_events.pop();
        let event = match idle {
            Some(event) => event,
            None => self.create_events((0, true), 1)?[0],
        };
        let appended = driver::append_signal(list, event);
        // A counter-based event cannot be reset, so for that checker each serves only once.
        if !validation::checks_events() {
            self.objects.lock().idle_counter_based_events.push(event);
        }
        appended
    }

    /// Host memory for the timestamps of `count` events.
    ///
    /// It starts an allocation, because that is where drivers 25.05 to 25.48 write the results of a
    /// query, whatever address they are given.
    pub fn slots(self: &Arc<Self>, count: usize) -> Result<Slots> {
        self.check_open()?;
        let count = count.next_power_of_two().max(16);
        let mut objects = self.objects.lock();
        let idle = objects
            .reclaim()
            .idle_allocations
            .entry(count)
            .or_default()
            .pop();
        drop(objects);
        let address = match idle {
            Some(address) => address,
            None => driver::allocate_host(self.context, count * Slots::BYTES_EACH)
                .inspect(|&address| self.objects.lock().allocations.push(address))?,
        };
        Ok(Slots {
            address,
            count,
            resources: self.clone(),
            is_abandoned: AtomicBool::new(false),
        })
    }

    /// An empty regular list.
    pub fn list(self: &Arc<Self>, ordinal: u32) -> Result<OwnList> {
        self.check_open()?;
        let handle = driver::create_list(self.context, self.device, ordinal)?;
        self.objects.lock().lists.insert(handle);
        let resources = self.clone();
        Ok(OwnList { handle, resources })
    }

    /// Destroys everything. What is still handed out does nothing from now on.
    pub fn close(&self) {
        self.is_closed.store(true, Relaxed);
        let all = std::mem::take(&mut *self.objects.lock());
        if !all.writers.are_finished() {
            log::debug!(
                "Our objects outlive their context, because the device may still write to them."
            );
        } else {
            let lists = all.lists.into_iter().map(driver::destroy_list);
            let events = all.events.into_iter().map(driver::destroy_event);
            let pools = all.pools.into_iter().map(driver::destroy_pool);
            // SAFETY: the allocation is ours, and the device has finished with it.
            let free = |address| unsafe { driver::free(self.context, address) };
            let memory = all.allocations.into_iter().map(free);
            lists
                .chain(events)
                .chain(pools)
                .chain(memory)
                .for_each(drop);
        }
    }

    fn note_writers<'a>(&self, writers: impl IntoIterator<Item = &'a Milestone>) {
        let all = &mut self.objects.lock().writers;
        writers.into_iter().for_each(|it| all.add(it));
    }

    fn check_open(&self) -> Result {
        match self.is_closed.load(Relaxed) {
            true => Err(CLOSED),
            false => Ok(()),
        }
    }
}

/// An event of ours. It has timestamps.
pub struct OwnEvent {
    pub handle: ze_event_handle_t,
    pub kind: OwnKind,
    resources: Arc<Resources>,
    is_abandoned: AtomicBool,
}

impl OwnEvent {
    /// Gives the event's timestamps, or `None` while it is not signalled.
    pub fn timestamps(&self) -> Result<Option<KernelTimestamps>> {
        self.resources.check_open()?;
        driver::timestamps(self.handle)
    }

    pub fn reset(&self) -> Result {
        self.resources.check_open()?;
        driver::reset_event(self.handle)
    }

    /// [Clears](Resources::clear_status) what the driver keeps of the status of `events`.
    pub fn clear_status(events: &[&Self]) {
        for events in events.chunk_by(|a, b| Arc::ptr_eq(&a.resources, &b.resources)) {
            let handles: Vec<_> = events.iter().map(|event| event.handle).collect();
            events[0].resources.clear_status(&handles);
        }
    }

    /// Keeps the event from being reused or destroyed until the `writers` have finished.
    pub fn abandon<'a>(&self, writers: impl IntoIterator<Item = &'a Milestone>) {
        self.is_abandoned.store(true, Relaxed);
        self.resources.note_writers(writers);
    }
}

impl Drop for OwnEvent {
    fn drop(&mut self) {
        let item = Reusable::Event(self.kind, self.handle);
        (self.resources.objects.lock()).put_back(item, *self.is_abandoned.get_mut());
    }
}

/// Host memory into which the device copies timestamps.
pub struct Slots {
    address: usize,
    count: usize,
    resources: Arc<Resources>,
    is_abandoned: AtomicBool,
}

impl Slots {
    pub const BYTES_EACH: usize = size_of::<KernelTimestamps>();

    pub fn address(&self, index: usize) -> usize {
        assert!(index < self.count);
        self.address + index * Self::BYTES_EACH
    }

    pub fn read(&self, index: usize) -> Result<KernelTimestamps> {
        self.resources.check_open()?;
        // SAFETY: the slot is within an allocation that stays until the context is destroyed. By
        // then the context's queues have been collected, so that no thread of ours is reading.
        Ok(unsafe { (self.address(index) as *const KernelTimestamps).read_volatile() })
    }

    /// Keeps the memory from being reused or freed until the `writers` have finished.
    pub fn abandon<'a>(&self, writers: impl IntoIterator<Item = &'a Milestone>) {
        self.is_abandoned.store(true, Relaxed);
        self.resources.note_writers(writers);
    }
}

impl Drop for Slots {
    fn drop(&mut self) {
        let (count, address) = (self.count, self.address);
        let item = Reusable::Slots { count, address };
        (self.resources.objects.lock()).put_back(item, *self.is_abandoned.get_mut());
    }
}

/// A regular list of ours.
pub struct OwnList {
    pub handle: ze_command_list_handle_t,
    resources: Arc<Resources>,
}

impl Drop for OwnList {
    fn drop(&mut self) {
        let exists = self.resources.objects.lock().lists.remove(&self.handle);
        if exists {
            let _ = driver::destroy_list(self.handle);
        }
    }
}
