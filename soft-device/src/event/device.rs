//! What command lists do to an event: signals, waits and resets, when recorded and when submitted.

use super::Event;
use super::state::{CommandRef, CompletionCache, EventMode, EventState};
use crate::error::{Error, Result};
use crate::latch::Latch;
use crate::lock::Lock;
use crate::topology::Engine;
use level_zero_sys::*;
use std::sync::Arc;

/// The kind of list that an event is appended to.
#[derive(Clone, Copy)]
pub struct ListProperties {
    pub immediate: bool,
    pub in_order: bool,
}

/// How a command signals its event.
pub enum SignalMethod {
    /// The end of a kernel signals the event. A copy or fill on a compute engine is a kernel too.
    Kernel,
    HostFunction,
    /// A copy of no bytes on a compute engine has no kernel whose end could signal.
    Nothing,
    /// The barrier is left out, and its event points at the list's next write of its counter.
    SkippedBarrier(Arc<Latch>),
    /// A separate write behind the command signals the event.
    Write,
}

/// A command that is being submitted with an event to signal.
pub struct SignallingCommand<'a> {
    /// The latch that opens when the command is over.
    pub done: &'a Arc<Latch>,
    pub signal_method: SignalMethod,
    pub list: ListProperties,
    pub queue: u64,
    pub engine: Engine,
}

/// What a command does to its signal event's latches.
#[derive(Default)]
pub struct EventWrites {
    pub closes_at_start: Option<Arc<Latch>>,
    pub opens_at_end: Option<Arc<Latch>>,
}

impl Event {
    /// Fails unless such a list may signal the event.
    pub fn check_signalling_list(&self, list: ListProperties) -> Result {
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

    /// Fails unless a list may wait for the event.
    pub fn check_wait(&self) -> Result {
        if self.state.lock().points_nowhere() {
            return Err(Error::invalid(
                "the counter-based event points at no command to wait for",
            ));
        }
        Ok(())
    }

    /// Notes that a regular list will signal the event when it is executed.
    pub fn record_signal(&self) {
        let mut state = self.state.lock();
        state.keep_plain();
        if state.mode == EventMode::Plain {
            state.counter = None;
        } else if !std::mem::replace(&mut state.awaits_execution, true) {
            state.point_at(CommandRef::of(Arc::default()));
        }
    }

    /// Notes that a regular list will wait for the event, and gives the event that it waits for.
    pub fn record_wait(self: &Arc<Self>) -> Arc<Self> {
        let mut state = self.state.lock();
        if self.timestamps || !state.is_counter_based() {
            state.keep_plain();
        }
        match state.is_counter_based() {
            true => self.snapshot(&state),
            false => self.clone(),
        }
    }

    /// Gives the event that a regular list's timestamp query reads.
    pub fn record_query(self: &Arc<Self>) -> Arc<Self> {
        self.snapshot(&self.state.lock())
    }

    /// Notes that a reset of the event has been appended, whether or not it will ever run.
    pub fn record_reset(&self, immediate: bool) {
        let mut state = self.state.lock();
        state.keep_plain();
        state.counter = None;
        state.engine = None;
        state.cache = match immediate {
            true => CompletionCache::Off,
            false => CompletionCache::OffForGood,
        };
    }

    /// Whether the event will be counter-based once such a list has signalled it.
    pub fn is_counter_based_on(&self, list: ListProperties) -> bool {
        match self.state.lock().mode {
            EventMode::Convertible | EventMode::Converted => list.immediate && list.in_order,
            EventMode::Plain => false,
            EventMode::CounterBased => true,
        }
    }

    /// Whether the event points at a command of this immediate list.
    pub fn points_into(&self, queue: u64) -> bool {
        let state = self.state.lock();
        let counter = state.counter.as_ref();
        counter.is_some_and(|counter| counter.list == Some(queue))
    }

    /// What a timestamp query on the device waits for before it reads the event.
    pub fn query_dependency(&self) -> Option<Arc<Latch>> {
        let state = self.state.lock();
        state.command().map(|_| state.storage(self.timestamps))
    }

    pub fn submit_signal(&self, command: &SignallingCommand) -> EventWrites {
        let ListProperties {
            immediate,
            in_order,
        } = command.list;
        let state = &mut *self.state.lock();
        if immediate {
            state.engine = Some(command.engine);
        }
        if !(immediate && in_order) {
            state.keep_plain();
        } else if state.mode == EventMode::Convertible {
            state.mode = EventMode::Converted;
        }
        match state.is_counter_based() {
            true => self.signal_counter(state, command),
            false => signal_flag(state, command),
        }
    }

    /// Notes that the command which opens `done` resets the event.
    pub fn submit_reset(&self, engine: Engine, done: &Arc<Latch>) {
        let resets = &mut self.state.lock().resets;
        resets.retain(|(other, _)| *other != engine);
        resets.push((engine, done.clone()));
    }

    /// Gives the event's last reset on an engine. Lists on one engine share its ring, where nothing
    /// overtakes a reset. SYCL relies on that.
    pub fn last_reset(&self, engine: Engine) -> Option<Arc<Latch>> {
        let state = self.state.lock();
        state
            .resets
            .iter()
            .find(|(other, _)| *other == engine)
            .map(|(_, done)| done.clone())
    }

    pub fn device_reset(&self) {
        self.state.lock().flag.close();
    }

    fn signal_counter(&self, state: &mut EventState, command: &SignallingCommand) -> EventWrites {
        let unexecuted = state
            .counter
            .take()
            .filter(|_| std::mem::take(&mut state.awaits_execution));
        state.point_at(command.counter());
        // A kernel writes either the counter or the flag, and timestamps have left the pool. A host
        // function writes to the place that the event had before the append.
        let writes_flag = match command.signal_method {
            SignalMethod::HostFunction => true,
            SignalMethod::Write => !self.timestamps,
            SignalMethod::Kernel | SignalMethod::Nothing | SignalMethod::SkippedBarrier(_) => false,
        };
        let flag = (writes_flag && state.mode == EventMode::Converted).then(|| state.flag.clone());
        EventWrites {
            closes_at_start: None,
            opens_at_end: unexecuted.map(|unexecuted| unexecuted.done).or(flag),
        }
    }

    /// Gives a snapshot of the event for a regular list, which holds addresses and so does not
    /// follow an event that moves on. Only the counter of another regular list is looked up anew at
    /// each execution.
    fn snapshot(self: &Arc<Self>, state: &EventState) -> Arc<Self> {
        if state
            .command()
            .is_some_and(|command| command.list.is_none())
        {
            return self.clone();
        }
        let mut copy = EventState::new(state.mode, state.flag.clone());
        copy.counter = state.command().cloned();
        Arc::new(Self {
            context: self.context.clone(),
            pool: self.pool.clone(),
            state: Lock::new(copy),
            ..**self
        })
    }
}

/// Signals a plain event. An in-order list waits for each kernel's flag, and so clears it first.
fn signal_flag(state: &mut EventState, command: &SignallingCommand) -> EventWrites {
    let chained = command.list.in_order && matches!(command.signal_method, SignalMethod::Kernel);
    if command.list.immediate {
        state.counter = None;
        if chained {
            state.point_at(command.counter());
        }
    }
    EventWrites {
        closes_at_start: chained.then(|| state.flag.clone()),
        opens_at_end: (!matches!(command.signal_method, SignalMethod::Nothing))
            .then(|| state.flag.clone()),
    }
}

impl SignallingCommand<'_> {
    fn counter(&self) -> CommandRef {
        let (over, never) = (|| self.done.clone(), Arc::<Latch>::default);
        let (done, times) = match &self.signal_method {
            SignalMethod::Kernel | SignalMethod::Write => (over(), over()),
            SignalMethod::HostFunction => (over(), never()),
            SignalMethod::Nothing => (never(), never()),
            SignalMethod::SkippedBarrier(next_write) => (next_write.clone(), never()),
        };
        CommandRef {
            done,
            times,
            list: self.list.immediate.then_some(self.queue),
            by_kernel: matches!(self.signal_method, SignalMethod::Kernel),
        }
    }
}
