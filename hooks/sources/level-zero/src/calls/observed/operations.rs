//! Appends and dispatches. The hooks know what the commands are, so they report them.

use level_zero_sys::*;
use zescore_adapter::record::CompletionToken;
use zescore_callbacks::{Dispatch, Operation};
use zescore_client::{CommandList, ListKind};

use crate::calls::hook::Call;
use crate::state::LevelZeroState;
use crate::timing::{Command, SharedCommandRecord, Target, When};

/// What a call hands recordings to.
#[derive(Clone, Copy)]
pub enum Runner {
    CommandQueue(ze_command_queue_handle_t),
    ImmediateList(ze_command_list_handle_t),
}

impl Call {
    /// Reports an append. Gives the command its id and, if it runs at once and somebody follows
    /// that, a token.
    #[cold]
    pub fn report_append(
        &mut self,
        target: &Target,
        command: &mut Command,
    ) -> Option<CompletionToken> {
        let (ze, report) = (self.ze, self.report.as_mut()?);
        let (list, runs_now) = (target.list.handle, matches!(target.when, When::Now(_)));
        if runs_now && !ze.measurement().is_recording() {
            return None;
        }
        let operation = describe(ze, command)?;
        let queue = ze.observed_objects.immediate_lists.get(list);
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

    /// Reports a run of a recording. Gives an optional token for each node, or an empty list if
    /// nothing is reported. `list` is null for a graph.
    pub fn report_run(
        &mut self,
        runner: Runner,
        list: ze_command_list_handle_t,
        recording: &SharedCommandRecord,
    ) -> Vec<Option<CompletionToken>> {
        let (ze, Some(report)) = (self.ze, &mut self.report) else {
            return Vec::new();
        };
        let queue = match runner {
            Runner::CommandQueue(queue) => ze.observed_objects.command_queues.get(queue),
            Runner::ImmediateList(list) => ze.observed_objects.immediate_lists.get(list),
        };
        let Some(queue) = queue.filter(|_| ze.measurement().is_recording()) else {
            return Vec::new();
        };
        let mut recording = recording.lock();
        let operations = recording.commands().map(|it| describe(ze, it?));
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

/// Describes a command to subscribers, unless it is filtered. One that was appended before anybody
/// subscribed gets its id now.
fn describe(ze: &LevelZeroState, command: &mut Command) -> Option<Operation> {
    let region = command.region?;
    let (name, role) = ze.observed_objects.labels.get_or_make(region.index(), || {
        Operation::label(&ze.measurement().definition_of(region))
    });
    if command.id == 0 {
        command.id = Operation::fresh_id();
    }
    Some(Operation {
        id: command.id,
        name,
        role,
        detail: command.detail,
        kernel: ze.observed_objects.kernels.get(command.kernel),
    })
}
