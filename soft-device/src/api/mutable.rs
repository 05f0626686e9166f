//! The calls of the mutable command list extension.

use super::WaitEvents;
use crate::error::{Error, Result, require};
use crate::event::Event;
use crate::ffi::{Chain, In, Out};
use crate::list::{List, ListKind};
use crate::program::{Argument, Kernel};
use crate::recorded::RecordedCommands;
use level_zero_sys::*;
use std::sync::{Arc, MutexGuard};

type IdDesc = In<ze_mutable_command_id_exp_desc_t>;

fn recorded(list: &List) -> Result<MutexGuard<'_, RecordedCommands>> {
    let regular = list.regular()?;
    require(
        regular.mutable,
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "the command list is not mutable",
    )?;
    Ok(regular.recorded.lock())
}

pub fn is_mutable(list: Arc<List>, out: Out<ze_bool_t>) -> Result {
    out.set(matches!(&list.kind, ListKind::Regular(regular) if regular.mutable).into())
}

pub fn next_id(list: Arc<List>, desc: IdDesc, id: Out<u64>) -> Result {
    id.set(recorded(&list)?.next_id(desc.get()?.flags, Vec::new())?)
}

pub fn next_id_with_kernels(
    list: Arc<List>,
    desc: IdDesc,
    count: u32,
    kernels: In<ze_kernel_handle_t>,
    id: Out<u64>,
) -> Result {
    id.set(recorded(&list)?.next_id(desc.get()?.flags, kernels.each(count)?)?)
}

pub fn update(list: Arc<List>, desc: In<ze_mutable_commands_exp_desc_t>) -> Result {
    let mut recorded = recorded(&list)?;
    Chain::of(&desc)
        .links()
        .try_for_each(|change| apply(&mut recorded, change))
}

fn apply(recorded: &mut RecordedCommands, change: Chain) -> Result {
    match change.stype() {
        ZE_STRUCTURE_TYPE_MUTABLE_KERNEL_ARGUMENT_EXP_DESC => {
            let desc = change.cast::<ze_mutable_kernel_argument_exp_desc_t>();
            let (new, value) = (desc.get()?, desc.field(|desc| desc.pArgValue)?);
            let launch =
                recorded.launch(new.commandId, ZE_MUTABLE_COMMAND_EXP_FLAG_KERNEL_ARGUMENTS)?;
            launch.set_argument(new.argIndex, Argument::read(value, new.argSize))
        }
        ZE_STRUCTURE_TYPE_MUTABLE_GROUP_COUNT_EXP_DESC => {
            let desc = change.cast::<ze_mutable_group_count_exp_desc_t>();
            let groups = desc.field::<_, In<_>>(|desc| desc.pGroupCount)?.get()?;
            let launch = recorded.launch(
                desc.get()?.commandId,
                ZE_MUTABLE_COMMAND_EXP_FLAG_GROUP_COUNT,
            )?;
            launch.groups = groups.into();
            Ok(())
        }
        ZE_STRUCTURE_TYPE_MUTABLE_GROUP_SIZE_EXP_DESC => {
            let new = change.cast::<ze_mutable_group_size_exp_desc_t>().get()?;
            let launch = recorded.launch(new.commandId, ZE_MUTABLE_COMMAND_EXP_FLAG_GROUP_SIZE)?;
            launch.set_group_size([new.groupSizeX, new.groupSizeY, new.groupSizeZ])
        }
        ZE_STRUCTURE_TYPE_MUTABLE_GLOBAL_OFFSET_EXP_DESC => {
            let new = change.cast::<ze_mutable_global_offset_exp_desc_t>().get()?;
            let launch =
                recorded.launch(new.commandId, ZE_MUTABLE_COMMAND_EXP_FLAG_GLOBAL_OFFSET)?;
            launch.offset = [new.offsetX, new.offsetY, new.offsetZ];
            Ok(())
        }
        other => Err(Error::unsupported(format!(
            "structure type {other:#x} is not a known update"
        ))),
    }
}

pub fn update_kernels(
    list: Arc<List>,
    count: u32,
    ids: In<u64>,
    kernels: In<ze_kernel_handle_t>,
) -> Result {
    let mut recorded = recorded(&list)?;
    let mut changes = ids
        .each::<u64>(count)?
        .into_iter()
        .zip(kernels.each::<Arc<Kernel>>(count)?);
    changes.try_for_each(|(id, kernel)| recorded.set_kernel(id, &kernel))
}

pub fn update_signal(list: Arc<List>, id: u64, event: Arc<Event>) -> Result {
    list.check_signal(Some(&event))?;
    recorded(&list)?.set_signal(id, event)
}

/// A null array removes every wait, and a null element removes one.
pub fn update_waits(list: Arc<List>, id: u64, count: u32, waits: WaitEvents) -> Result {
    let waits: Vec<Option<Arc<Event>>> = waits.each(if waits.is_null() { 0 } else { count })?;
    recorded(&list)?.set_waits(id, waits.into_iter().flatten().collect())
}
