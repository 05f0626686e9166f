//! Appends and dispatches. The hooks know what the commands are, so they report them.

use level_zero_sys::*;
use zescore_adapter::record::CompletionToken;
use zescore_callbacks::{Dispatch, Operation};
use zescore_client::{CommandList, ListKind};

use crate::calls::hook::Call;
use crate::timing::{Command, SharedRecording, Target, When};
use crate::tool::Tool;

/// What a call hands recordings to.
#[derive(Clone, Copy)]
pub enum Runner {
    CommandQueue(ze_command_queue_handle_t),
    ImmediateList(ze_command_list_handle_t),
}

impl Call {
    /// Gives the command its id and, if it runs at once and somebody follows that, a token.
    #[cold]
    pub fn report_append(
        &mut self,
        target: &Target,
        command: &mut Command,
    ) -> Option<CompletionToken> {
        let (tool, report) = (self.tool, self.report.as_mut()?);
        let (list, runs_now) = (target.list.handle, matches!(target.when, When::Now(_)));
        if runs_now && !tool.measurement().is_recording() {
            return None;
        }
        let operation = describe(tool, command)?;
        let queue = tool.inventory.immediate_lists.get(list);
        let kind = match runs_now {
            true => ListKind::IMMEDIATE,
            false => ListKind::RECORDING,
        };
        let list = CommandList(list.into());
        report.appends(&operation, list, kind, queue.as_ref());
        report.dispatches(Dispatch {
            operation,
            queue: queue.filter(|_| runs_now)?,
            list,
        })
    }

    /// Gives a token or none for each node, or nothing at all. `list` is null for a graph.
    pub fn report_run(
        &mut self,
        runner: Runner,
        list: ze_command_list_handle_t,
        recording: &SharedRecording,
    ) -> Vec<Option<CompletionToken>> {
        let (tool, Some(report)) = (self.tool, &mut self.report) else {
            return Vec::new();
        };
        let queue = match runner {
            Runner::CommandQueue(queue) => tool.inventory.command_queues.get(queue),
            Runner::ImmediateList(list) => tool.inventory.immediate_lists.get(list),
        };
        let Some(queue) = queue.filter(|_| tool.measurement().is_recording()) else {
            return Vec::new();
        };
        let mut recording = recording.lock();
        let operations = recording.commands().map(|it| describe(tool, it?));
        let operations: Vec<_> = operations.collect();
        drop(recording);
        let dispatch = |operation: Option<_>| {
            report.dispatches(Dispatch {
                operation: operation?,
                queue: queue.clone(),
                list: CommandList(list.into()),
            })
        };
        operations.into_iter().map(dispatch).collect()
    }
}

/// `None` if it is filtered. One that was appended before anybody subscribed gets its id now.
fn describe(tool: &Tool, command: &mut Command) -> Option<Operation> {
    let region = command.region?;
    let (name, role) = tool.inventory.labels.get_or_make(region.index(), || {
        Operation::label(&tool.measurement().definition_of(region))
    });
    if command.id == 0 {
        command.id = Operation::fresh_id();
    }
    Some(Operation {
        id: command.id,
        name,
        role,
        detail: command.detail,
        kernel: tool.inventory.kernels.get(command.kernel),
    })
}
