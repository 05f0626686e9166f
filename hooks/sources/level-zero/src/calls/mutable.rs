//! Updates of the commands in a closed list. A node keeps its identity through them.

use level_zero_sys::*;
use zescore_adapter::event::{Detail, Shape};

use super::argument::{Pointer, chain};
use super::hook::Hooks;
use super::kernels::{counts, launch};
use crate::state::LevelZeroState;
use crate::timing::{Command, CommandRecord, SharedCommandRecord};

pub fn hook(hooks: &mut Hooks) {
    hooks.on_success::<ze_command_list_get_next_command_id_exp_params_t>(|p, ze| {
        name_next(
            ze,
            *p.phCommandList,
            p.ppCommandId.value()?,
            p.pdesc.pointee()?,
        )
    });
    hooks.on_success::<ze_command_list_get_next_command_id_with_kernels_exp_params_t>(|p, ze| {
        name_next(
            ze,
            *p.phCommandList,
            p.ppCommandId.value()?,
            p.pdesc.pointee()?,
        )
    });

    hooks.on_success::<ze_command_list_update_mutable_commands_exp_params_t>(|p, ze| {
        let recording = recording(ze, *p.phCommandList)?;
        // SAFETY: the chain is the argument's, and the driver has accepted it.
        for update in unsafe { chain(p.pdesc.pointee()?.pNext) } {
            reshape(&mut recording.lock(), update);
        }
        Some(())
    });
    hooks.on_success::<ze_command_list_update_mutable_command_kernels_exp_params_t>(|p, ze| {
        let (ids, kernels) = (
            // SAFETY: the call passes that count for this array.
            unsafe { p.ppCommandId.items(*p.pnumKernels) },
            // SAFETY: the call passes that count for this array.
            unsafe { p.pphKernels.items(*p.pnumKernels) },
        );
        let recording = recording(ze, *p.phCommandList)?;
        for (&id, &kernel) in ids.iter().zip(kernels) {
            if let Some(command) = recording.lock().command_mut(id)
                && let Detail::Kernel(old) = command.detail
            {
                *command = Command {
                    id: command.id,
                    ..launch(ze, kernel, old.groups)?
                };
            }
        }
        Some(())
    });
    hooks.around::<ze_command_list_update_mutable_command_signal_event_exp_params_t, _>(
        |p, call| {
            let event = (!p.phSignalEvent.is_null()).then(|| call.ze.timer.event(*p.phSignalEvent));
            let event = event.map(|event| event.resolve_for_ordinary_use());
            event
                .iter()
                .for_each(|event| *p.phSignalEvent = event.handle);
            let recording = recording(call.ze, *p.phCommandList)?;
            recording.lock().read_last_run(&call.ze.timer.reader);
            Some((recording, event))
        },
        |p, call, (recording, event)| {
            if call.succeeded() {
                event.iter().for_each(|event| event.note_update());
                recording.lock().replace_signal(*p.pcommandId, event);
            }
        },
    );
    hooks.around::<ze_command_list_update_mutable_command_wait_events_exp_params_t, _>(
        |p, call| {
            let resolve = |&handle| {
                let event = call.ze.timer.events.get(handle);
                let event = event.map(|event| event.resolve_for_ordinary_use());
                event
                    .inspect(|it| it.note_recorded())
                    .map_or(handle, |it| it.handle)
            };
            // SAFETY: the call passes that count for this array.
            let waits = unsafe { p.pphWaitEvents.items(*p.pnumWaitEvents) };
            let mut resolved: Vec<_> = waits.iter().map(resolve).collect();
            (resolved != waits).then(|| {
                *p.pphWaitEvents = resolved.as_mut_ptr();
                resolved
            })
        },
        |_, _, _resolved| (),
    );
}

fn recording(ze: &LevelZeroState, list: ze_command_list_handle_t) -> Option<SharedCommandRecord> {
    ze.lists.get(list)?.recording()
}

fn name_next(
    ze: &LevelZeroState,
    list: ze_command_list_handle_t,
    id: u64,
    desc: &ze_mutable_command_id_exp_desc_t,
) -> Option<()> {
    // No flags at all stand for everything but the kernel.
    let signal_is_mutable =
        desc.flags == 0 || desc.flags & ZE_MUTABLE_COMMAND_EXP_FLAG_SIGNAL_EVENT != 0;
    recording(ze, list)?
        .lock()
        .name_next_command(id, signal_is_mutable);
    Some(())
}

fn reshape(recording: &mut CommandRecord, update: &ze_base_desc_t) -> Option<()> {
    let whole = std::ptr::from_ref(update);
    match update.stype {
        ZE_STRUCTURE_TYPE_MUTABLE_GROUP_COUNT_EXP_DESC => {
            // SAFETY: a structure is what its `stype` says, and the driver has read this one.
            let (id, groups) = unsafe {
                let update = whole.cast::<ze_mutable_group_count_exp_desc_t>().read();
                (update.commandId, update.pGroupCount.as_ref()?)
            };
            shape(recording, id)?.groups = counts(groups);
        }
        ZE_STRUCTURE_TYPE_MUTABLE_GROUP_SIZE_EXP_DESC => {
            // SAFETY: a structure is what its `stype` says, and the driver has read this one.
            let update = unsafe { whole.cast::<ze_mutable_group_size_exp_desc_t>().read() };
            shape(recording, update.commandId)?.group_size =
                [update.groupSizeX, update.groupSizeY, update.groupSizeZ];
        }
        _ => {}
    }
    Some(())
}

fn shape(recording: &mut CommandRecord, id: u64) -> Option<&mut Shape> {
    match &mut recording.command_mut(id)?.detail {
        Detail::Kernel(shape) => Some(shape),
        _ => None,
    }
}
