//! Recorded commands that are submitted together.

use crate::command::Command;
use crate::error::Result;
use crate::handles::Object;
use crate::program::Launch;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

#[derive(Clone)]
pub struct Batch {
    pub commands: Vec<Arc<Command>>,
    pub in_order: bool,
    /// The running commands of a regular list, which must not be submitted while it runs. A graph
    /// may be, and has `None`.
    pub unfinished: Option<RunningCommands>,
}

impl Batch {
    /// Fails if a command has become unfit to run since it was recorded.
    pub fn check(&self) -> Result {
        self.commands.iter().try_for_each(|command| {
            command
                .action
                .launches()
                .iter()
                .try_for_each(Launch::check)?;
            command
                .all_events()
                .try_for_each(|event| event.check_owner())
        })
    }
}

/// The number of a regular list's commands that have been submitted and are not over.
#[derive(Clone, Default)]
pub struct RunningCommands(Arc<AtomicUsize>);

impl RunningCommands {
    /// Adds an execution, and says whether an earlier one is still running.
    pub fn add(&self, commands: usize) -> bool {
        self.0.fetch_add(commands, SeqCst) > 0
    }

    pub fn finish_one(&self) {
        self.0.fetch_sub(1, SeqCst);
    }
}
