//! Command lists: an immediate one submits what is appended, a regular one records it.

use crate::command::{Action, Command, Events};
use crate::context::Context;
use crate::cpu_copy;
use crate::driver::driver;
use crate::engine::{Batch, Queue};
use crate::error::{Error, Result, require};
use crate::event::{CapturedSignal, Event, ListProperties};
use crate::graph::{Capture, Executable};
use crate::handles::{Object, WithHandle};
use crate::host_copies;
use crate::host_copies::HOST_COPIES;
use crate::latch::Latch;
use crate::lock::Lock;
use crate::notice;
use crate::recorded::RecordedCommands;
use crate::topology::{Device, Engine};
use level_zero_sys::*;
use std::sync::{Arc, Weak};

/// The longest fill pattern that a copy engine takes.
pub const COPY_ENGINE_PATTERN: usize = 16;

pub struct List {
    pub context: WithHandle<Context>,
    pub device: &'static Device,
    pub ordinal: u32,
    pub kind: ListKind,
}

pub enum ListKind {
    Immediate(Immediate),
    Regular(Regular),
}

pub struct Immediate {
    pub queue: Arc<Queue>,
    /// The last graph capture that the list took part in.
    capture: Lock<Weak<Capture>>,
}

pub struct Regular {
    pub flags: ze_command_list_flags_t,
    pub mutable: bool,
    pub recorded: Lock<RecordedCommands>,
}

impl Object for List {
    type Handle = ze_command_list_handle_t;

    fn check_owner(&self) -> Result {
        self.context.liveness.check("the command list's context")
    }
}

impl List {
    pub fn immediate(&self) -> Result<&Immediate> {
        match &self.kind {
            ListKind::Immediate(immediate) => Ok(immediate),
            ListKind::Regular(_) => Err(Error::invalid("the command list is not immediate")),
        }
    }

    pub fn regular(&self) -> Result<&Regular> {
        match &self.kind {
            ListKind::Regular(regular) => Ok(regular),
            ListKind::Immediate(_) => Err(Error::refusal(
                ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE,
                "the command list is immediate",
            )),
        }
    }

    pub fn in_order(&self) -> bool {
        match &self.kind {
            ListKind::Immediate(immediate) => immediate.queue.in_order(),
            ListKind::Regular(regular) => regular.flags & ZE_COMMAND_LIST_FLAG_IN_ORDER != 0,
        }
    }

    pub fn append(&self, action: Action, events: Events) -> Result {
        self.check_action(&action)?;
        self.check_signal(events.signal.as_deref())?;
        driver().faults.device_status()?;
        if action.is_operation() {
            driver().faults.append()?;
        }
        if let Action::Reset(event) = &action {
            let live = self.immediate().is_ok_and(|list| list.capture().is_none());
            event.record_reset(live);
        }
        let command = Command { action, events };
        match &self.kind {
            ListKind::Immediate(immediate) => immediate.submit(command),
            ListKind::Regular(regular) => regular.record(command),
        }
    }

    /// Runs recorded commands on an immediate list. The latch opens when they are over.
    pub fn replay(&self, batches: &[Batch], events: Events) -> Result<Arc<Latch>> {
        let queue = self.immediate()?.live_queue()?;
        self.check_signal(events.signal.as_deref())?;
        events.check_waits()?;
        driver().faults.device_status()?;
        let done = queue.replay(batches, events, None);
        queue.wait_if_synchronous(&done).map(|()| done)
    }

    /// Runs an instance of a graph on an immediate list, after the instance's last execution.
    pub fn append_graph(&self, graph: &Executable, mut events: Events) -> Result {
        require(
            self.ordinal == graph.ordinal,
            ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE,
            "the graph is for another queue group",
        )?;
        graph.batch.check()?;
        events.waits.extend(graph.last.lock().clone());
        let done = self.replay(std::slice::from_ref(&graph.batch), events)?;
        *graph.last.lock() = Some(Arc::new(Event::following(self.context.clone(), done)));
        Ok(())
    }

    /// The commands of a regular list, to be run on `queue`.
    pub fn batch_for(&self, queue: &Queue) -> Result<Batch> {
        let recorded = self.regular()?.recorded.lock();
        require(
            recorded.closed,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "the command list is not closed",
        )?;
        let fits = self.ordinal == queue.engine.ordinal;
        require(
            fits,
            ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE,
            "the command list is for another queue group",
        )?;
        let batch = Batch {
            commands: recorded.commands.clone(),
            in_order: self.in_order(),
            unfinished: Some(recorded.unfinished.clone()),
        };
        batch.check().map(|()| batch)
    }

    pub fn check_signal(&self, event: Option<&Event>) -> Result {
        let Some(event) = event else { return Ok(()) };
        if !Arc::ptr_eq(&event.context.object, &self.context.object) {
            notice::tolerated("the signal event belongs to another context than the command list");
        }
        let immediate = matches!(self.kind, ListKind::Immediate(_));
        event.check_signalling_list(ListProperties {
            immediate,
            in_order: self.in_order(),
        })
    }

    fn check_action(&self, action: &Action) -> Result {
        let copy_only = self.ordinal == Engine::COPY;
        match action {
            Action::Launch(_)
            | Action::LaunchMany { .. }
            | Action::QueryTimestamps(_)
            | Action::BeginQuery(_)
            | Action::EndQuery(_)
                if copy_only =>
            {
                let reason = "a copy-only list can run neither a kernel nor a query";
                Err(Error::misuse(
                    ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE,
                    reason,
                ))
            }
            Action::Fill { pattern, .. } if copy_only && pattern.len() > COPY_ENGINE_PATTERN => {
                Err(Error::refusal(
                    ZE_RESULT_ERROR_INVALID_SIZE,
                    "the pattern is too long for a copy engine",
                ))
            }
            Action::Reset(event) if event.counter_flags.is_some() => {
                Err(Error::invalid("a counter-based event cannot be reset"))
            }
            _ => Ok(()),
        }
    }
}

impl Immediate {
    pub fn new(queue: Arc<Queue>) -> Self {
        Self {
            queue,
            capture: Lock::default(),
        }
    }

    /// The graph capture that takes the list's commands now.
    pub fn capture(&self) -> Option<Arc<Capture>> {
        self.capture
            .lock()
            .upgrade()
            .filter(|capture| capture.is_active())
    }

    pub fn join(&self, capture: &Arc<Capture>) -> Result {
        let asynchronous = self.queue.mode != ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS;
        require(
            asynchronous,
            ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE,
            "a synchronous list cannot capture",
        )?;
        require(
            self.capture().is_none(),
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "the list is capturing already",
        )?;
        *self.capture.lock() = Arc::downgrade(capture);
        Ok(())
    }

    /// The queue, for what cannot be captured.
    pub fn live_queue(&self) -> Result<&Arc<Queue>> {
        require(
            self.capture().is_none(),
            ZE_RESULT_ERROR_GRAPH_CAPTURE_UNSUPPORTED,
            "the list is capturing a graph",
        )?;
        Ok(&self.queue)
    }

    /// Captures a command if the list is capturing or forks now, and otherwise hands it back.
    fn capture_or_return(&self, command: Command) -> Result<Option<Command>> {
        let mut capture = self.capture();
        let waits = command.events.waits.iter();
        let captured_signals: Vec<CapturedSignal> =
            waits.filter_map(|event| event.captured_signal()).collect();
        for theirs in captured_signals.iter().filter_map(Capture::of) {
            let same = Arc::ptr_eq(capture.get_or_insert_with(|| theirs.clone()), &theirs);
            require(
                same,
                ZE_RESULT_ERROR_GRAPH_CAPTURE_MERGE_ATTEMPT,
                "the event was captured into another graph",
            )?;
        }
        let Some(capture) = capture else {
            let mut signal = command.events.signal.iter();
            let internal =
                signal.any(|event| event.is_graph_internal() && event.captured_signal().is_some());
            require(
                !internal,
                ZE_RESULT_ERROR_GRAPH_INTERNAL_EVENT,
                "the event is internal to a graph",
            )?;
            return Ok(Some(command));
        };
        let forks = self.capture().is_none();
        if forks {
            self.join(&capture)?;
        }
        capture.record(self.queue.number, forks, &captured_signals, command);
        Ok(None)
    }

    fn submit(&self, command: Command) -> Result {
        let Some(command) = self.capture_or_return(command)? else {
            return Ok(());
        };
        command.events.check_waits()?;
        let done = if cpu_copy::applies(&command, &self.queue) {
            cpu_copy::run(command, &self.queue)
        } else if host_copies::applies(command.action.addresses()) {
            HOST_COPIES.pass_lock()?;
            let done = self.queue.submit(command, false);
            HOST_COPIES.add(self.queue.engine, done.clone());
            done
        } else {
            self.queue.submit(command, false)
        };
        self.queue.wait_if_synchronous(&done)
    }
}

impl Regular {
    fn record(&self, mut command: Command) -> Result {
        let mut recorded = self.recorded.lock();
        if recorded.closed {
            return Err(Error::misuse(
                ZE_RESULT_ERROR_INVALID_ARGUMENT,
                "the command list is closed",
            ));
        }
        command.events.check_waits()?;
        command.record_events(|_| true);
        recorded.commands.push(Arc::new(command));
        Ok(())
    }
}
