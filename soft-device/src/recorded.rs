//! The commands that a regular list holds, and the updates of them that a mutable list allows.

use crate::command::{Action, Command};
use crate::engine::RunningCommands;
use crate::error::{Error, Result, require};
use crate::event::Event;
use crate::program::{Kernel, Launch};
use level_zero_sys::*;
use std::sync::Arc;

/// Everything that can be updated.
pub const ALL_UPDATES: ze_mutable_command_exp_flags_t =
    DEFAULT_UPDATES | ZE_MUTABLE_COMMAND_EXP_FLAG_KERNEL_INSTRUCTION;
/// What an id without flags allows.
const DEFAULT_UPDATES: ze_mutable_command_exp_flags_t = ZE_MUTABLE_COMMAND_EXP_FLAG_KERNEL_ARGUMENTS
    | ZE_MUTABLE_COMMAND_EXP_FLAG_GROUP_COUNT
    | ZE_MUTABLE_COMMAND_EXP_FLAG_GROUP_SIZE
    | ZE_MUTABLE_COMMAND_EXP_FLAG_GLOBAL_OFFSET
    | ZE_MUTABLE_COMMAND_EXP_FLAG_SIGNAL_EVENT
    | ZE_MUTABLE_COMMAND_EXP_FLAG_WAIT_EVENTS;

#[derive(Clone, Default)]
pub struct RecordedCommands {
    pub commands: Vec<Arc<Command>>,
    pub mutations: Vec<Mutation>,
    pub closed: bool,
    pub unfinished: RunningCommands,
}

/// What a command id stands for. Ids count these from 1.
#[derive(Clone)]
pub struct Mutation {
    position: usize,
    allowed: ze_mutable_command_exp_flags_t,
    kernels: Vec<Arc<Kernel>>,
    /// How many waits the command was appended with, once an update has changed them.
    wait_slots: Option<usize>,
}

impl RecordedCommands {
    /// An id for whichever command is appended next.
    pub fn next_id(
        &mut self,
        flags: ze_mutable_command_exp_flags_t,
        kernels: Vec<Arc<Kernel>>,
    ) -> Result<u64> {
        require(
            !self.closed,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "the command list is closed",
        )?;
        let allowed = if flags == 0 { DEFAULT_UPDATES } else { flags };
        self.mutations.push(Mutation {
            position: self.commands.len(),
            allowed,
            kernels,
            wait_slots: None,
        });
        Ok(self.mutations.len() as u64)
    }

    pub fn launch(
        &mut self,
        id: u64,
        change: ze_mutable_command_exp_flags_t,
    ) -> Result<&mut Launch> {
        match &mut self.command(id, change)?.action {
            Action::Launch(launch) => Ok(launch),
            other => Err(Error::misuse(
                ZE_RESULT_ERROR_INVALID_ARGUMENT,
                format!(
                    "command id {id} is bound to a {}, not to a kernel launch",
                    other.kind()
                ),
            )),
        }
    }

    /// The launch keeps its shape, and takes the arguments that are set in the new kernel.
    pub fn set_kernel(&mut self, id: u64, kernel: &Arc<Kernel>) -> Result {
        let announced = self
            .mutation(id)?
            .kernels
            .iter()
            .any(|other| Arc::ptr_eq(other, kernel));
        require(
            announced,
            ZE_RESULT_ERROR_INVALID_KERNEL_HANDLE,
            "the kernel was not given with the command id",
        )?;
        let launch = self.launch(id, ZE_MUTABLE_COMMAND_EXP_FLAG_KERNEL_INSTRUCTION)?;
        let Launch {
            function,
            arguments,
            ..
        } = kernel.next.lock().clone();
        *launch = Launch {
            function,
            arguments,
            ..*launch
        };
        Ok(())
    }

    pub fn set_signal(&mut self, id: u64, event: Arc<Event>) -> Result {
        let signal = &mut self
            .command(id, ZE_MUTABLE_COMMAND_EXP_FLAG_SIGNAL_EVENT)?
            .events
            .signal;
        let kind = |event: &Event| {
            (
                event.timestamps,
                event.counter_flags.is_some(),
                event.signal_scope,
            )
        };
        if signal.as_deref().map(kind) != Some(kind(&event)) {
            let reason = "the new signal event must replace one of the same type, scope and flags";
            return Err(Error::misuse(ZE_RESULT_ERROR_INVALID_ARGUMENT, reason));
        }
        event.record_signal();
        *signal = Some(event);
        Ok(())
    }

    pub fn set_waits(&mut self, id: u64, events: Vec<Arc<Event>>) -> Result {
        let &Mutation {
            position,
            wait_slots,
            ..
        } = self.mutation(id)?;
        let slots = wait_slots.unwrap_or(self.commands[position].events.waits.len());
        require(
            events.len() <= slots,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "the command was appended with fewer waits",
        )?;
        events.iter().try_for_each(|event| event.check_wait())?;
        let command = self.command(id, ZE_MUTABLE_COMMAND_EXP_FLAG_WAIT_EVENTS)?;
        command.events.waits = events.iter().map(Event::record_wait).collect();
        self.mutations[id as usize - 1].wait_slots = Some(slots);
        Ok(())
    }

    fn mutation(&self, id: u64) -> Result<&Mutation> {
        let mutation = self.mutations.get((id as usize).wrapping_sub(1));
        let bound = mutation.filter(|mutation| mutation.position < self.commands.len());
        bound.ok_or_else(|| Error::invalid(format!("no command has id {id}")))
    }

    /// Opens the list for a change. Executions in flight and clones keep the command as it was.
    fn command(&mut self, id: u64, change: ze_mutable_command_exp_flags_t) -> Result<&mut Command> {
        let &Mutation {
            position, allowed, ..
        } = self.mutation(id)?;
        require(
            allowed & change != 0,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "the command id's flags exclude this update",
        )?;
        self.closed = false;
        Ok(Arc::make_mut(&mut self.commands[position]))
    }
}
