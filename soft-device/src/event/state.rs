//! What the driver remembers about an event, and what the event therefore stands for.

use crate::context::Liveness;
use crate::latch::Latch;
use crate::topology::Engine;
use level_zero_sys::ze_graph_handle_t;
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq)]
pub enum EventMode {
    /// The event is plain until an in-order immediate list signals it.
    Convertible,
    /// An in-order immediate list has made the event counter-based.
    Converted,
    /// The event is plain for good.
    Plain,
    /// The event was created counter-based.
    CounterBased,
}

/// What the host remembers of the event's completion, so that it need not look again.
#[derive(Clone, Copy, PartialEq)]
pub enum CompletionCache {
    Empty,
    Complete,
    /// An immediate list resets the event, so nothing is remembered until the cache is cleared.
    Off,
    /// A regular list resets the event, which may happen at any time.
    OffForGood,
}

/// The command that an event points at.
#[derive(Clone)]
pub struct CommandRef {
    /// The latch that opens when the list's counter says that the command is over.
    pub done: Arc<Latch>,
    /// The latch that opens when the command has written its timestamps, for which it has storage
    /// of its own.
    pub times: Arc<Latch>,
    /// The number of the immediate list that the command was appended to.
    pub list: Option<u64>,
    pub by_kernel: bool,
}

impl CommandRef {
    pub fn of(done: Arc<Latch>) -> Self {
        Self {
            times: done.clone(),
            done,
            list: None,
            by_kernel: false,
        }
    }
}

/// The captured command that last signalled an event.
#[derive(Clone)]
pub struct CapturedSignal {
    pub graph: ze_graph_handle_t,
    /// The command's position in the graph.
    pub position: usize,
    /// Whether the capture goes on. After its end, the graph's handle may come to name another.
    pub capturing: Arc<Liveness>,
}

pub struct EventState {
    pub mode: EventMode,
    /// The event's flag in its pool.
    pub flag: Arc<Latch>,
    /// The command that the event points at. A plain event has one only while it stands for a
    /// kernel of an in-order immediate list.
    pub counter: Option<CommandRef>,
    /// Whether `counter` stands for a command of a regular list that has not been executed yet.
    pub awaits_execution: bool,
    pub cache: CompletionCache,
    /// The engine of the last immediate list that signalled the event, since its last reset.
    pub engine: Option<Engine>,
    /// The last reset that was submitted to each engine.
    pub resets: Vec<(Engine, Arc<Latch>)>,
    pub captured_signal: Option<CapturedSignal>,
}

impl EventState {
    pub fn new(mode: EventMode, flag: Arc<Latch>) -> Self {
        Self {
            mode,
            flag,
            counter: None,
            awaits_execution: false,
            cache: CompletionCache::Empty,
            engine: None,
            resets: Vec::new(),
            captured_signal: None,
        }
    }

    pub fn counter_based() -> Self {
        Self::new(EventMode::CounterBased, Arc::default())
    }

    pub fn is_counter_based(&self) -> bool {
        matches!(self.mode, EventMode::Converted | EventMode::CounterBased)
    }

    /// The command that the event points at, if it is counter-based.
    pub fn command(&self) -> Option<&CommandRef> {
        self.counter.as_ref().filter(|_| self.is_counter_based())
    }

    /// Whether the event is counter-based and has no command: it is new, or the host has reset it.
    pub fn points_nowhere(&self) -> bool {
        self.is_counter_based() && self.counter.is_none()
    }

    /// What the host looks at. A counter-based event that points at no command is complete.
    pub fn status(&self) -> Arc<Latch> {
        match &self.counter {
            Some(counter) => counter.done.clone(),
            None if self.is_counter_based() => Latch::opened(),
            None => self.flag.clone(),
        }
    }

    /// What the device looks at, and where the timestamps are if the event has any.
    pub fn storage(&self, timestamps: bool) -> Arc<Latch> {
        match self.command() {
            Some(counter) if timestamps => counter.times.clone(),
            Some(counter) => counter.done.clone(),
            None => self.flag.clone(),
        }
    }

    pub fn point_at(&mut self, counter: CommandRef) {
        self.counter = Some(counter);
        self.clear_cache();
    }

    /// Rules a conversion out, or undoes it. The flag knows nothing of what happened in between.
    pub fn keep_plain(&mut self) {
        if matches!(self.mode, EventMode::Convertible | EventMode::Converted) {
            self.mode = EventMode::Plain;
            self.counter = None;
        }
    }

    pub fn cache_completion(&mut self) {
        if self.cache == CompletionCache::Empty {
            self.cache = CompletionCache::Complete;
        }
        if !self.is_counter_based() {
            self.counter = None;
        }
    }

    pub fn clear_cache(&mut self) {
        if self.cache != CompletionCache::OffForGood {
            self.cache = CompletionCache::Empty;
        }
    }
}
