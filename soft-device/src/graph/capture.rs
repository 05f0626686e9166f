//! The recording of a graph.
//!
//! It begins on one immediate list, the primary. Any other that waits for a captured event forks
//! from it, and must be joined again by a wait for its last work.

use crate::command::Command;
use crate::engine::{Batch, Queue};
use crate::error::{Error, Result, require};
use crate::handles::Named;
use crate::list::{Immediate, List};
use crate::lock::Lock;
use level_zero_sys::*;
use std::collections::HashMap;
use std::sync::Arc;

pub struct Capture {
    pub graph: ze_graph_handle_t,
    pub primary: ze_command_list_handle_t,
    /// The queue of the primary list.
    pub queue: Arc<Queue>,
    state: Lock<State>,
}

#[derive(Default)]
struct State {
    ended: bool,
    /// Each command with the number of its list's queue.
    commands: Vec<(u64, Arc<Command>)>,
    /// For each fork that has not been joined, the position that a wait must reach to join it.
    unjoined: HashMap<u64, usize>,
    forked: bool,
}

/// Says that an event was last signalled by a captured command.
#[derive(Clone)]
pub struct Mark {
    capture: std::sync::Weak<Capture>,
    position: usize,
}

impl Mark {
    /// The capture, as long as it lasts.
    pub fn capture(&self) -> Option<Arc<Capture>> {
        self.capture.upgrade().filter(|capture| capture.is_active())
    }
}

/// Captures a command if its list is capturing or forks now, and otherwise hands it back.
pub fn intercept(list: &Immediate, command: Command) -> Result<Option<Command>> {
    let mut capture = list.capture();
    let marks: Vec<Mark> = command
        .events
        .waits
        .iter()
        .filter_map(|event| event.mark())
        .collect();
    for theirs in marks.iter().filter_map(Mark::capture) {
        let same = Arc::ptr_eq(capture.get_or_insert_with(|| theirs.clone()), &theirs);
        require(
            same,
            ZE_RESULT_ERROR_GRAPH_CAPTURE_MERGE_ATTEMPT,
            "the event was captured into another graph",
        )?;
    }
    let Some(capture) = capture else {
        let internal = command
            .events
            .signal
            .as_ref()
            .is_some_and(|event| event.is_graph_internal() && event.mark().is_some());
        require(
            !internal,
            ZE_RESULT_ERROR_GRAPH_INTERNAL_EVENT,
            "the event is internal to a graph",
        )?;
        return Ok(Some(command));
    };
    let forks = list.capture().is_none();
    if forks {
        list.join(&capture)?;
    }
    capture.record(list.queue.number, forks, &marks, command);
    Ok(None)
}

impl Capture {
    pub fn begin(graph: ze_graph_handle_t, list: &Named<List>) -> Result<Arc<Self>> {
        let immediate = list.immediate()?;
        let queue = immediate.queue.clone();
        let capture = Arc::new(Self {
            graph,
            primary: list.handle,
            queue,
            state: Lock::default(),
        });
        immediate.join(&capture)?;
        Ok(capture)
    }

    pub fn is_active(&self) -> bool {
        !self.state.lock().ended
    }

    pub fn end(&self) {
        self.state.lock().ended = true;
    }

    /// Fails if the capture has ended with a fork that was not joined.
    pub fn check_joined(&self, code: ze_result_t) -> Result {
        let state = self.state.lock();
        require(
            !state.ended || state.unjoined.is_empty(),
            code,
            "a fork of the graph was not joined",
        )
    }

    pub fn is_empty(&self) -> bool {
        self.state.lock().commands.is_empty()
    }

    /// The captured commands. Forks run one command at a time, in the order of their capture.
    pub fn batch(&self) -> Result<Batch> {
        self.check_joined(ZE_RESULT_ERROR_INVALID_GRAPH)?;
        let state = self.state.lock();
        if !state.ended {
            return Err(Error::refusal(
                ZE_RESULT_ERROR_INVALID_GRAPH,
                "the graph is still being captured",
            ));
        }
        let commands = state
            .commands
            .iter()
            .map(|(_, command)| command.clone())
            .collect();
        Ok(Batch {
            commands,
            in_order: state.forked || self.queue.in_order(),
            unfinished: None,
        })
    }

    fn record(self: &Arc<Self>, lane: u64, forks: bool, awaited: &[Mark], command: Command) {
        let state = &mut *self.state.lock();
        let position = state.commands.len();
        for mark in awaited {
            let (signaller, _) = state.commands[mark.position];
            if signaller != lane
                && state
                    .unjoined
                    .get(&signaller)
                    .is_some_and(|&last| mark.position >= last)
            {
                state.unjoined.remove(&signaller);
            }
        }
        state.forked |= forks;
        if lane != self.queue.number && (forks || command.action.is_operation()) {
            state.unjoined.insert(lane, position);
        }
        if let Some(event) = &command.events.signal {
            event.set_mark(Mark {
                capture: Arc::downgrade(self),
                position,
            });
        }
        state.commands.push((lane, Arc::new(command)));
    }
}
