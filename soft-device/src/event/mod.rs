//! Events and their pools.
//!
//! A plain event is a flag in its pool's memory, which stays set until it is reset. A
//! counter-based event instead points at the last command that was submitted to signal it. A plain
//! event turns counter-based when an in-order immediate list signals it, unless an earlier use has
//! ruled that out. `device` has what command lists do to an event, and `host` what the host does.

mod device;
mod host;
mod pool;
mod state;

pub use device::{EventWrites, ListProperties, SignalMethod, SignallingCommand};
pub use pool::EventPool;
pub use state::CapturedSignal;

use crate::context::Context;
use crate::driver::driver;
use crate::error::Result;
use crate::latch::{Latch, Signal};

use crate::handles::{Object, WithHandle};
use crate::lock::Lock;
use crate::timing::{CLEARED, SIGNALLED, garbage, uniform};
use level_zero_sys::*;
use state::{CommandRef, EventMode, EventState};
use std::sync::Arc;

pub struct Event {
    pub context: WithHandle<Context>,
    pub pool: Option<WithHandle<EventPool>>,
    pub signal_scope: ze_event_scope_flags_t,
    pub wait_scope: ze_event_scope_flags_t,
    pub timestamps: bool,
    pub mapped: bool,
    /// The flags of an event that was created counter-based.
    pub counter_flags: Option<ze_event_counter_based_flags_t>,
    state: Lock<EventState>,
}

impl Object for Event {
    type Handle = ze_event_handle_t;

    fn check_owner(&self) -> Result {
        self.context.liveness.check("the event's context")?;
        match &self.pool {
            Some(pool) if self.counter_flags.is_none() => pool.liveness.check("the event's pool"),
            _ => Ok(()),
        }
    }
}

impl Event {
    pub fn in_pool(pool: WithHandle<EventPool>, desc: &ze_event_desc_t) -> Self {
        let state = if pool.counter_flags.is_some() {
            EventState::counter_based()
        } else {
            let flag = pool.slots.lock().entry(desc.index).or_default().clone();
            let shared = pool.flags & ZE_EVENT_POOL_FLAG_IPC != 0;
            if !pool.imported {
                flag.close();
            }
            match shared || !driver().settings.implicit_counters {
                true => EventState::new(EventMode::Plain, flag),
                false => EventState::new(EventMode::Convertible, flag),
            }
        };
        let timestamps =
            ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP | ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP;
        Self {
            context: pool.context.clone(),
            signal_scope: desc.signal,
            wait_scope: desc.wait,
            timestamps: pool.flags & timestamps != 0,
            mapped: pool.flags & ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP != 0,
            counter_flags: pool.counter_flags,
            state: Lock::new(state),
            pool: Some(pool),
        }
    }

    pub fn counter_based(
        context: WithHandle<Context>,
        desc: &ze_event_counter_based_desc_t,
    ) -> Self {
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
            state: Lock::new(EventState::counter_based()),
        }
    }

    /// Makes an event of the driver's own, which is signalled when `done` opens.
    pub fn following(context: WithHandle<Context>, done: Arc<Latch>) -> Self {
        let event = Self::counter_based(context, &Default::default());
        event.state.lock().point_at(CommandRef::of(done));
        event
    }

    /// Makes a new event like this one, which must be counter-based.
    pub fn private_copy(&self) -> Self {
        Self {
            context: self.context.clone(),
            pool: None,
            state: Lock::new(EventState::counter_based()),
            ..*self
        }
    }

    /// Whether a graph that captures the event's signal keeps it to itself.
    pub fn is_graph_internal(&self) -> bool {
        self.counter_flags
            .is_some_and(|flags| flags & ZE_EVENT_COUNTER_BASED_FLAG_GRAPH_EXTERNAL == 0)
    }

    /// The command that signals the event in a graph which is being captured.
    pub fn captured_signal(&self) -> Option<CapturedSignal> {
        let captured_signal = self.state.lock().captured_signal.clone();
        captured_signal.filter(|captured_signal| !captured_signal.capturing.has_ended())
    }

    pub fn set_captured_signal(&self, captured_signal: CapturedSignal) {
        self.state.lock().captured_signal = Some(captured_signal);
    }

    pub fn is_counter_based(&self) -> bool {
        self.state.lock().is_counter_based()
    }

    /// Where the event's timestamps are kept now. A wait on the device looks there too.
    pub fn storage(&self) -> Arc<Latch> {
        self.state.lock().storage(self.timestamps)
    }

    /// The event's timestamp fields after `signal`.
    pub fn timestamp(&self, signal: Option<Signal>) -> ze_kernel_timestamp_result_t {
        match signal {
            None => uniform(CLEARED),
            Some(Signal::Host) => uniform(SIGNALLED),
            Some(Signal::Device(timing)) if self.timestamps => timing.whole(),
            Some(Signal::Device(timing)) => {
                let (start, end) = garbage(timing.start);
                timing.clock.timestamps(start, end)
            }
        }
    }
}
