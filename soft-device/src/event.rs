//! Events and their pools.
//!
//! A plain event is a flag in its pool's memory, which stays set until it is reset. A
//! counter-based event instead points at the last command that was submitted to signal it. A plain
//! event that an in-order immediate list signals is both, until another kind of list signals it.

use crate::context::{Context, Life};
use crate::counts::Tally;
use crate::driver::driver;
use crate::engine::{Engine, Latch, Signal};
use crate::error::{Error, Result};
use crate::graph::Mark;
use crate::handles::{Named, Object};
use crate::lock::Lock;
use crate::timing::{rubbish, uniform};
use level_zero_sys::*;
use std::collections::HashMap;
use std::sync::Arc;

/// What Intel's driver leaves in the timestamp fields after a reset, and after a host signal.
const CLEARED: u64 = 1;
const SIGNALLED: u64 = 2;

pub struct Pool {
    pub context: Named<Context>,
    pub flags: ze_event_pool_flags_t,
    /// The kinds of list that may signal, if the events are counter-based.
    pub counter_flags: Option<ze_event_counter_based_flags_t>,
    pub count: u32,
    /// The flags of the plain events, by index. A pool opened through IPC shares them.
    pub slots: Arc<Lock<HashMap<u32, Arc<Latch>>>>,
    pub imported: bool,
    pub life: Life,
}

impl Object for Pool {
    type Handle = ze_event_pool_handle_t;

    fn check_owner(&self) -> Result {
        self.context.life.check("the event pool's context")
    }
}

pub struct Event {
    pub context: Named<Context>,
    pub pool: Option<Named<Pool>>,
    pub signal_scope: ze_event_scope_flags_t,
    pub wait_scope: ze_event_scope_flags_t,
    pub timestamps: bool,
    pub mapped: bool,
    /// Set if the event was created counter-based.
    pub counter_flags: Option<ze_event_counter_based_flags_t>,
    flag: Arc<Latch>,
    state: Lock<State>,
}

#[derive(Default)]
struct State {
    /// The command that a counter-based event points at.
    counter: Option<Arc<Latch>>,
    /// `counter` stands for a command of a regular list that has not been executed yet.
    promised: bool,
    /// Once anything else has signalled or reset a plain event on the device, it stays plain.
    stays_plain: bool,
    /// The last reset that was submitted to each engine.
    resets: Vec<(Engine, Arc<Latch>)>,
    mark: Option<Mark>,
}

/// The kind of list that an event is appended to.
#[derive(Clone, Copy)]
pub struct Signaller {
    pub immediate: bool,
    pub in_order: bool,
}

impl Object for Event {
    type Handle = ze_event_handle_t;

    fn check_owner(&self) -> Result {
        self.context.life.check("the event's context")?;
        match &self.pool {
            Some(pool) if self.counter_flags.is_none() => pool.life.check("the event's pool"),
            _ => Ok(()),
        }
    }
}

impl Event {
    pub fn in_pool(pool: Named<Pool>, desc: &ze_event_desc_t) -> Self {
        let flag = match pool.counter_flags {
            Some(_) => Latch::opened(),
            None => pool.slots.lock().entry(desc.index).or_default().clone(),
        };
        if pool.counter_flags.is_none() && !pool.imported {
            flag.close();
        }
        let timestamps =
            ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP | ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP;
        let stays_plain =
            pool.flags & ZE_EVENT_POOL_FLAG_IPC != 0 || !driver().settings.implicit_counters;
        Self {
            context: pool.context.clone(),
            signal_scope: desc.signal,
            wait_scope: desc.wait,
            timestamps: pool.flags & timestamps != 0,
            mapped: pool.flags & ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP != 0,
            counter_flags: pool.counter_flags,
            flag,
            state: Lock::new(State {
                stays_plain,
                ..State::default()
            }),
            pool: Some(pool),
        }
    }

    pub fn counter_based(context: Named<Context>, desc: &ze_event_counter_based_desc_t) -> Self {
        let timestamps = ZE_EVENT_COUNTER_BASED_FLAG_DEVICE_TIMESTAMP
            | ZE_EVENT_COUNTER_BASED_FLAG_HOST_TIMESTAMP;
        Self {
            context,
            pool: None,
            signal_scope: desc.signal,
            wait_scope: desc.wait,
            timestamps: desc.flags & timestamps != 0,
            mapped: desc.flags & ZE_EVENT_COUNTER_BASED_FLAG_HOST_TIMESTAMP != 0,
            counter_flags: Some(desc.flags),
            flag: Latch::opened(),
            state: Lock::default(),
        }
    }

    /// A new event like this one, which must be counter-based.
    pub fn stand_in(&self) -> Self {
        Self {
            context: self.context.clone(),
            pool: None,
            flag: Latch::opened(),
            state: Lock::default(),
            ..*self
        }
    }

    /// Whether a graph that captures the event's signal keeps it to itself.
    pub fn is_graph_internal(&self) -> bool {
        self.counter_flags
            .is_some_and(|flags| flags & ZE_EVENT_COUNTER_BASED_FLAG_GRAPH_EXTERNAL == 0)
    }

    /// The command that signals the event in a graph which is being captured.
    pub fn mark(&self) -> Option<Mark> {
        let mark = self.state.lock().mark.clone();
        mark.filter(|mark| mark.capture().is_some())
    }

    pub fn set_mark(&self, mark: Mark) {
        self.state.lock().mark = Some(mark);
    }

    /// What a wait that begins now waits for.
    pub fn latch(&self) -> Arc<Latch> {
        self.state
            .lock()
            .counter
            .as_ref()
            .unwrap_or(&self.flag)
            .clone()
    }

    pub fn is_counter_based(&self) -> bool {
        self.counter_flags.is_some() || self.state.lock().counter.is_some()
    }

    pub fn host_signal(&self) -> Result {
        if self.is_counter_based() {
            return Err(Error::unsupported(
                "the host cannot signal a counter-based event",
            ));
        }
        self.flag.open_from_host();
        Ok(())
    }

    pub fn host_reset(&self) -> Result {
        if self.counter_flags.is_some() {
            return Err(Error::unsupported("a counter-based event cannot be reset"));
        }
        // One that has turned counter-based stays so. With no command to point at, it is complete.
        if let Some(counter) = &mut self.state.lock().counter {
            *counter = Latch::opened();
        }
        self.flag.close();
        Ok(())
    }

    /// How the event was signalled. Blocks for a while on a pending counter-based timestamp event.
    pub fn query(&self, entry_point: &'static str) -> Result<Signal> {
        let latch = self.latch();
        let mut patience = std::time::Duration::ZERO;
        if self.timestamps && !latch.is_open() && self.is_counter_based() {
            driver().count(Tally::Blocked, entry_point);
            patience = driver().settings.query_block;
        }
        latch.wait(patience)
    }

    /// The event's timestamp fields after `signal`.
    pub fn timestamp(&self, signal: Option<Signal>) -> ze_kernel_timestamp_result_t {
        match signal {
            None => uniform(CLEARED),
            Some(Signal::Host) => uniform(SIGNALLED),
            Some(Signal::Device(timing)) if self.timestamps => timing.whole(),
            Some(Signal::Device(timing)) => {
                let (start, end) = rubbish(timing.start);
                timing.clock.timestamps(start, end)
            }
        }
    }

    /// Fails unless such a list may signal the event.
    pub fn check_signaller(&self, list: Signaller) -> Result {
        let Some(flags) = self.counter_flags else {
            return Ok(());
        };
        let needed = match list.immediate {
            true => ZE_EVENT_COUNTER_BASED_FLAG_IMMEDIATE,
            false => ZE_EVENT_COUNTER_BASED_FLAG_NON_IMMEDIATE,
        };
        if !list.in_order {
            Err(Error::invalid(
                "only an in-order list can signal a counter-based event",
            ))
        } else if flags & needed == 0 {
            Err(Error::invalid(
                "the counter-based event's flags exclude this kind of list",
            ))
        } else {
            Ok(())
        }
    }

    /// Notes that a regular list will signal the event when it is executed.
    pub fn promise(&self) {
        if self.counter_flags.is_none() {
            return self.keep_plain();
        }
        let mut state = self.state.lock();
        if !std::mem::replace(&mut state.promised, true) {
            state.counter = Some(Arc::default());
        }
    }

    pub fn keep_plain(&self) {
        let mut state = self.state.lock();
        state.stays_plain = true;
        state.counter = None;
    }

    /// Notes that the command which opens `done` signals the event. Returns what else it must open.
    pub fn submit_signal(&self, done: &Arc<Latch>, may_convert: bool) -> Option<Arc<Latch>> {
        let mut state = self.state.lock();
        if self.counter_flags.is_some() {
            let earlier = state.counter.replace(done.clone());
            return earlier.filter(|_| std::mem::take(&mut state.promised));
        }
        state.stays_plain |= !may_convert;
        state.counter = (!state.stays_plain).then(|| done.clone());
        Some(self.flag.clone())
    }

    /// Notes that the command which opens `done` resets the event.
    pub fn submit_reset(&self, engine: Engine, done: &Arc<Latch>) {
        let resets = &mut self.state.lock().resets;
        resets.retain(|(other, _)| *other != engine);
        resets.push((engine, done.clone()));
    }

    /// Lists on one engine share its ring, where nothing overtakes a reset. SYCL relies on that.
    pub fn last_reset(&self, engine: Engine) -> Option<Arc<Latch>> {
        let state = self.state.lock();
        state
            .resets
            .iter()
            .find(|(other, _)| *other == engine)
            .map(|(_, done)| done.clone())
    }

    pub fn device_reset(&self) {
        self.flag.close();
    }
}
