//! The capture of a graph.
//!
//! It begins on one immediate list, the primary. Any other that waits for a captured event forks
//! from it, and must be joined again by a wait for its last work.

use super::Graph;
use crate::command::Command;
use crate::context::Liveness;
use crate::driver::driver;
use crate::engine::{Batch, Queue};
use crate::error::{Error, Result, require};
use crate::event::CapturedSignal;
use crate::lock::Lock;
use level_zero_sys::*;
use std::collections::HashMap;
use std::sync::Arc;

pub struct Capture {
    pub graph: ze_graph_handle_t,
    pub primary: ze_command_list_handle_t,
    /// The queue of the primary list.
    pub queue: Arc<Queue>,
    capturing: Arc<Liveness>,
    state: Lock<CaptureState>,
}

#[derive(Default)]
struct CaptureState {
    /// Each command with the number of its list's queue.
    commands: Vec<(u64, Arc<Command>)>,
    /// For each fork that has not been joined, the position that a wait must reach to join it.
    unjoined: HashMap<u64, usize>,
    forked: bool,
}

impl Capture {
    pub fn new(
        graph: ze_graph_handle_t,
        primary: ze_command_list_handle_t,
        queue: Arc<Queue>,
    ) -> Arc<Self> {
        Arc::new(Self {
            graph,
            primary,
            queue,
            capturing: Arc::default(),
            state: Lock::default(),
        })
    }

    /// Finds the capture that holds a captured signal, as long as that capture goes on.
    pub fn of(captured_signal: &CapturedSignal) -> Option<Arc<Self>> {
        let graph = driver().handles.get::<Graph>(captured_signal.graph).ok()?;
        graph
            .capture
            .get()
            .filter(|_| !captured_signal.capturing.has_ended())
            .cloned()
    }

    pub fn is_active(&self) -> bool {
        !self.capturing.has_ended()
    }

    pub fn end(&self) {
        self.capturing.end();
    }

    /// Fails if the capture has ended with a fork that was not joined.
    pub fn check_joined(&self, code: ze_result_t) -> Result {
        let state = self.state.lock();
        require(
            self.is_active() || state.unjoined.is_empty(),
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
        if self.is_active() {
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

    /// Adds a command that waits for `awaited`. `forks` says whether its list joins the capture
    /// with it.
    pub fn record(&self, queue: u64, forks: bool, awaited: &[CapturedSignal], command: Command) {
        let state = &mut *self.state.lock();
        let position = state.commands.len();
        for captured_signal in awaited {
            let (signaller, _) = state.commands[captured_signal.position];
            if signaller != queue
                && state
                    .unjoined
                    .get(&signaller)
                    .is_some_and(|&last| captured_signal.position >= last)
            {
                state.unjoined.remove(&signaller);
            }
        }
        state.forked |= forks;
        if queue != self.queue.number && (forks || command.action.is_operation()) {
            state.unjoined.insert(queue, position);
        }
        if let Some(event) = &command.events.signal {
            event.set_captured_signal(CapturedSignal {
                graph: self.graph,
                position,
                capturing: self.capturing.clone(),
            });
        }
        state.commands.push((queue, Arc::new(command)));
    }
}
