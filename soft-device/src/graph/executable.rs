//! An instance of a graph.

use super::Graph;
use crate::command::{Command, Events};
use crate::engine::Batch;
use crate::error::{Error, Result, require};
use crate::event::Event;
use crate::handles::{Named, Object};
use crate::list::List;
use level_zero_sys::*;
use std::collections::HashMap;
use std::sync::Arc;

pub struct Executable {
    pub source: ze_graph_handle_t,
    ordinal: u32,
    batch: Batch,
    /// Points at the last execution, which the next must follow.
    idle: Arc<Event>,
}

impl Object for Executable {
    type Handle = ze_executable_graph_handle_t;
}

impl Executable {
    pub fn new(graph: &Named<Graph>) -> Result<Self> {
        let capture = graph.capture.get().ok_or(Error::refusal(
            ZE_RESULT_ERROR_INVALID_GRAPH,
            "nothing was captured into the graph",
        ))?;
        let batch = capture.batch()?;
        let stand_ins = stand_ins(&batch);
        let commands = batch.commands.iter().map(|command| {
            let mut command = Command::clone(command);
            command.replace_events(|event| stand_ins.get(&Arc::as_ptr(event)).cloned());
            // Intel's driver records an instance in regular lists.
            let plain = command
                .events
                .signal
                .iter()
                .filter(|event| event.counter_flags.is_none());
            plain.for_each(|event| event.keep_plain());
            Arc::new(command)
        });
        Ok(Self {
            source: graph.handle,
            ordinal: capture.queue.engine.ordinal,
            batch: Batch {
                commands: commands.collect(),
                ..batch
            },
            idle: Arc::new(Event::counter_based(
                capture.queue.context.clone(),
                &Default::default(),
            )),
        })
    }

    pub fn append_to(&self, list: &List, mut events: Events) -> Result {
        let fits = list.ordinal == self.ordinal;
        require(
            fits,
            ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE,
            "the graph is for another queue group",
        )?;
        self.batch.check()?;
        events.waits.push(self.idle.clone());
        let done = list.replay(std::slice::from_ref(&self.batch), events)?;
        self.idle.submit_signal(&done, false);
        Ok(())
    }
}

/// An instance has its own copy of each internal event that it signals,
/// and leaves the program's alone.
fn stand_ins(batch: &Batch) -> HashMap<*const Event, Arc<Event>> {
    let signals = batch
        .commands
        .iter()
        .filter_map(|command| command.events.signal.as_ref());
    let internal = signals.filter(|event| event.is_graph_internal());
    internal
        .map(|event| (Arc::as_ptr(event), Arc::new(event.stand_in())))
        .collect()
}
