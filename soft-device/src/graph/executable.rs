//! An instance of a graph.

use super::Graph;
use crate::command::Command;
use crate::engine::Batch;
use crate::error::{Error, Result};
use crate::event::Event;
use crate::handles::{Object, WithHandle};

use crate::lock::Lock;
use level_zero_sys::*;
use std::collections::HashMap;
use std::sync::Arc;

pub struct Executable {
    pub source: ze_graph_handle_t,
    pub ordinal: u32,
    pub batch: Batch,
    /// An event that points at the last execution, which the next must follow.
    pub last: Lock<Option<Arc<Event>>>,
}

impl Object for Executable {
    type Handle = ze_executable_graph_handle_t;
}

impl Executable {
    pub fn new(graph: &WithHandle<Graph>) -> Result<Self> {
        let capture = graph.capture.get().ok_or(Error::refusal(
            ZE_RESULT_ERROR_INVALID_GRAPH,
            "nothing was captured into the graph",
        ))?;
        let batch = capture.batch()?;
        let private_copies = private_copies(&batch);
        let commands = batch.commands.iter().map(|command| {
            let mut command = Command::clone(command);
            command.replace_events(|event| private_copies.get(&Arc::as_ptr(event)).cloned());
            // Intel's driver records an instance in regular lists.
            command.record_events(|event| event.counter_flags.is_none());
            Arc::new(command)
        });
        Ok(Self {
            source: graph.handle,
            ordinal: capture.queue.engine.ordinal,
            batch: Batch {
                commands: commands.collect(),
                ..batch
            },
            last: Lock::default(),
        })
    }
}

/// Makes an instance's own copy of each internal event that it signals, so that it leaves the
/// program's alone.
fn private_copies(batch: &Batch) -> HashMap<*const Event, Arc<Event>> {
    let signals = batch
        .commands
        .iter()
        .filter_map(|command| command.events.signal.as_ref());
    let internal = signals.filter(|event| event.is_graph_internal());
    internal
        .map(|event| (Arc::as_ptr(event), Arc::new(event.private_copy())))
        .collect()
}
