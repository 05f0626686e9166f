//! A command, and what running it does.

use crate::clock::Clock;
use crate::error;
use crate::event::Event;
use crate::ffi::{Address, Callback};
use crate::latch::Latch;
use crate::metrics::{Query, Totals};
use crate::program::Launch;
use crate::semaphore::Semaphore;
use crate::timestamp_query::TimestampQuery;
use std::sync::Arc;

#[derive(Clone)]
pub struct Command {
    pub action: Action,
    pub events: Events,
}

#[derive(Clone, Default)]
pub struct Events {
    pub waits: Vec<Arc<Event>>,
    pub signal: Option<Arc<Event>>,
}

#[derive(Clone)]
pub enum Action {
    Launch(Launch),
    /// Several launches, of which as many run as `count` says at that time.
    LaunchMany {
        launches: Vec<Launch>,
        count: Address,
    },
    Copy(Transfer),
    Fill {
        to: Address,
        pattern: Vec<u8>,
        size: usize,
    },
    Barrier,
    Signal,
    Wait,
    Reset(Arc<Event>),
    WriteTimestamp(Address),
    QueryTimestamps(TimestampQuery),
    Host(Callback),
    /// The semaphores to signal, each with its new value.
    SignalSemaphores(Vec<(Arc<Semaphore>, u64)>),
    AwaitSemaphores(Vec<Arc<Latch>>),
    BeginQuery(Arc<Query>),
    EndQuery(Arc<Query>),
}

/// A copy of a box of `[bytes in a row, rows, slices]`.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub to: Pitched,
    pub from: Pitched,
    pub extent: [usize; 3],
}

/// The corner of a box in memory, with the distances between its rows and between its slices.
#[derive(Clone, Copy)]
pub struct Pitched {
    pub start: Address,
    pub row: usize,
    pub slice: usize,
}

impl Pitched {
    pub fn at(self, [x, y, z]: [usize; 3]) -> Self {
        Self {
            start: self.start.add(x + y * self.row + z * self.slice),
            ..self
        }
    }

    /// The distance from the first byte of a box to just behind its last.
    pub fn span(self, extent: [usize; 3]) -> usize {
        match extent {
            [bytes @ (1..), rows @ (1..), slices @ (1..)] => {
                bytes + (rows - 1) * self.row + (slices - 1) * self.slice
            }
            _ => 0,
        }
    }
}

impl Transfer {
    pub fn linear(to: Address, from: Address, size: usize) -> Self {
        let line = |start| Pitched {
            start,
            row: 0,
            slice: 0,
        };
        Self {
            to: line(to),
            from: line(from),
            extent: [size, 1, 1],
        }
    }

    fn run(&self) {
        let [bytes, rows, slices] = self.extent;
        for z in 0..slices {
            for y in 0..rows {
                self.to
                    .at([0, y, z])
                    .start
                    .copy_from(self.from.at([0, y, z]).start, bytes);
            }
        }
    }
}

impl Action {
    /// The command's kind in the log.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Launch(_) | Self::LaunchMany { .. } => "kernel",
            Self::Copy(_) => "copy",
            Self::Fill { .. } => "fill",
            Self::Barrier => "barrier",
            Self::Signal => "signal",
            Self::Wait => "wait",
            Self::Reset(_) => "reset",
            Self::WriteTimestamp(_) => "timestamp",
            Self::QueryTimestamps(_) => "query",
            Self::Host(_) => "host",
            Self::SignalSemaphores(_) | Self::AwaitSemaphores(_) => "semaphore",
            Self::BeginQuery(_) | Self::EndQuery(_) => "metric",
        }
    }

    pub fn name(&self) -> &str {
        self.launches()
            .first()
            .map_or("", |launch| &launch.function.name)
    }

    pub fn launches(&self) -> &[Launch] {
        match self {
            Self::Launch(launch) => std::slice::from_ref(launch),
            Self::LaunchMany { launches, .. } => launches,
            _ => &[],
        }
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Copy(transfer) => transfer.extent.iter().product(),
            Self::Fill { size, .. } => *size,
            _ => 0,
        }
    }

    /// What running the operation now adds to the hardware counters, apart from time.
    pub fn cost(&self) -> Totals {
        let (bytes, launches) = (self.bytes() as u64, self.launches());
        let launched = match self {
            Self::Copy(transfer) => {
                return Totals::reading(transfer.from.start, bytes)
                    + Totals::writing(transfer.to.start, bytes);
            }
            Self::Fill { to, .. } => return Totals::writing(*to, bytes),
            Self::LaunchMany { count, .. } => count.read::<u32>() as usize,
            _ => launches.len(),
        };
        let costs = launches.iter().take(launched).map(Launch::cost);
        costs.fold(Totals::default(), |sum, cost| sum + cost)
    }

    /// Whether the action is a kernel, a copy or a fill.
    pub fn is_operation(&self) -> bool {
        matches!(
            self,
            Self::Launch(_) | Self::LaunchMany { .. } | Self::Copy(_) | Self::Fill { .. }
        )
    }

    /// Whether the action takes no time: it only orders other commands, or writes a result to watch
    /// for.
    pub fn is_instant(&self) -> bool {
        !self.is_operation() && !matches!(self, Self::Host(_))
    }

    /// The addresses that the device reads or writes, other than through a kernel's arguments.
    pub fn addresses(&self) -> impl Iterator<Item = Address> {
        let addresses = match self {
            Self::Copy(transfer) => [Some(transfer.to.start), Some(transfer.from.start)],
            Self::WriteTimestamp(to) => [Some(*to), None],
            Self::QueryTimestamps(query) => [Some(query.to), query.offsets],
            _ => [None; 2],
        };
        addresses.into_iter().flatten()
    }

    /// The events whose timestamps the action reads.
    pub fn queried(&self) -> &[Arc<Event>] {
        match self {
            Self::QueryTimestamps(query) => &query.events,
            _ => &[],
        }
    }

    /// Does the work, as of the true time `start`. For a timestamp query, `queried` holds each
    /// event's storage as of the submission.
    pub fn run(&self, clock: &Clock, start: u64, queried: &[Arc<Latch>]) -> Result<(), String> {
        match self {
            Self::Launch(launch) => launch.run()?,
            Self::LaunchMany { launches, count } => {
                launches
                    .iter()
                    .take(count.read::<u32>() as usize)
                    .try_for_each(Launch::run)?;
            }
            Self::Copy(transfer) => transfer.run(),
            Self::Fill { to, pattern, size } => to.fill(pattern, *size),
            Self::Barrier | Self::Signal | Self::Wait | Self::AwaitSemaphores(_) => {}
            Self::Reset(event) => event.device_reset(),
            Self::WriteTimestamp(to) => to.write(clock.global_ticks(start)),
            Self::QueryTimestamps(query) => query.run(queried).map_err(|error| error.reason)?,
            Self::Host(callback) => callback.call(),
            Self::BeginQuery(query) => query.begin()?,
            Self::EndQuery(query) => query.end()?,
            Self::SignalSemaphores(signals) => {
                signals
                    .iter()
                    .for_each(|(semaphore, value)| semaphore.signal(*value));
            }
        }
        Ok(())
    }
}

impl Events {
    /// Fails unless a list may wait for each of the events.
    pub fn check_waits(&self) -> error::Result {
        self.waits.iter().try_for_each(|event| event.check_wait())
    }
}

impl Command {
    /// Does to the chosen events what the command's append to a regular list does.
    pub fn record_events(&mut self, chosen: impl Fn(&Event) -> bool) {
        if let Action::QueryTimestamps(query) = &mut self.action {
            for event in query.events.iter_mut().filter(|event| chosen(event)) {
                *event = event.record_query();
            }
        }
        for event in self.events.waits.iter_mut().filter(|event| chosen(event)) {
            *event = event.record_wait();
        }
        if let Some(event) = self.events.signal.as_ref().filter(|event| chosen(event)) {
            event.record_signal();
        }
    }

    /// Swaps each waited, signalled or queried event for which `replacement` has another.
    pub fn replace_events(&mut self, replacement: impl Fn(&Arc<Event>) -> Option<Arc<Event>>) {
        let queried = match &mut self.action {
            Action::QueryTimestamps(query) => &mut query.events[..],
            _ => &mut [],
        };
        for event in self
            .events
            .waits
            .iter_mut()
            .chain(&mut self.events.signal)
            .chain(queried)
        {
            if let Some(other) = replacement(event) {
                *event = other;
            }
        }
    }

    /// Every event that the command names.
    pub fn all_events(&self) -> impl Iterator<Item = &Arc<Event>> {
        let reset = match &self.action {
            Action::Reset(event) => Some(event),
            _ => None,
        };
        self.events
            .waits
            .iter()
            .chain(&self.events.signal)
            .chain(reset)
            .chain(self.action.queried())
    }
}
