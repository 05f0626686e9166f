//! `zeCommandList*`, but for the appends of single commands.

use super::{SignalEvent, WaitEvents, events, publish, queue};
use crate::context::Context;
use crate::driver::device_handle;
use crate::engine::{QUEUES, Queue};
use crate::error::{Result, require};
use crate::ffi::{Chain, Destroyed, In, Out};
use crate::handles::WithHandle;
use crate::list::{Immediate, List, ListKind, Regular};
use crate::lock::Lock;
use crate::recorded::RecordedCommands;
use crate::topology::{Device, Engine};
use level_zero_sys::*;
use std::sync::Arc;
use std::time::Duration;

pub fn create(
    context: WithHandle<Context>,
    device: &'static Device,
    desc: In<ze_command_list_desc_t>,
    out: Out<ze_command_list_handle_t>,
) -> Result {
    let ze_command_list_desc_t {
        commandQueueGroupOrdinal: ordinal,
        flags,
        ..
    } = desc.get()?;
    let exists = (ordinal as usize) < Engine::GROUPS.len();
    require(
        exists,
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "no queue group has that ordinal",
    )?;
    let mutable = Chain::of(&desc)
        .links()
        .any(|link| link.stype() == ZE_STRUCTURE_TYPE_MUTABLE_COMMAND_LIST_EXP_DESC);
    let kind = ListKind::Regular(Regular {
        flags,
        mutable,
        recorded: Lock::default(),
    });
    publish(
        List {
            context,
            device,
            ordinal,
            kind,
        },
        out,
    )
}

pub fn create_immediate(
    context: WithHandle<Context>,
    device: &'static Device,
    desc: In<ze_command_queue_desc_t>,
    out: Out<ze_command_list_handle_t>,
) -> Result {
    let desc = desc.get()?;
    let queue = QUEUES.create(context.clone(), device, &desc)?;
    let kind = ListKind::Immediate(Immediate::new(queue));
    publish(
        List {
            context,
            device,
            ordinal: desc.ordinal,
            kind,
        },
        out,
    )
}

pub fn clone(list: Arc<List>, out: Out<ze_command_list_handle_t>) -> Result {
    let regular = list.regular()?;
    let recorded = RecordedCommands {
        unfinished: Default::default(),
        ..regular.recorded.lock().clone()
    };
    let cloneable = recorded.closed && regular.flags & ZE_COMMAND_LIST_FLAG_EXP_CLONEABLE != 0;
    require(
        cloneable,
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "the command list is open or not cloneable",
    )?;
    let kind = ListKind::Regular(Regular {
        recorded: Lock::new(recorded),
        ..*regular
    });
    publish(
        List {
            context: list.context.clone(),
            kind,
            ..*list
        },
        out,
    )
}

pub fn close(list: Arc<List>) -> Result {
    if let ListKind::Regular(regular) = &list.kind {
        regular.recorded.lock().closed = true;
    }
    Ok(())
}

pub fn reset(list: Arc<List>) -> Result {
    if let ListKind::Regular(regular) = &list.kind {
        *regular.recorded.lock() = RecordedCommands::default();
    }
    Ok(())
}

/// Destroys a list. Like Intel's driver, it waits for the work of an immediate one.
pub fn destroy(list: Destroyed<List>) -> Result {
    if let ListKind::Immediate(immediate) = &list.0.kind {
        _ = immediate.queue.synchronize(Duration::MAX);
    }
    super::destroy_at_any_time(list)
}

pub fn synchronize(list: Arc<List>, timeout: Duration) -> Result {
    queue::synchronize(list.immediate()?.live_queue()?.clone(), timeout)
}

pub fn append_lists(
    list: Arc<List>,
    count: u32,
    lists: In<ze_command_list_handle_t>,
    signal: SignalEvent,
    wait_count: u32,
    waits: WaitEvents,
) -> Result {
    let batches = queue::batches(count, lists, &list.immediate()?.queue)?;
    list.replay(&batches, events(signal, wait_count, waits)?)
        .map(drop)
}

pub fn append_lists_with_parameters(
    list: Arc<List>,
    count: u32,
    lists: In<ze_command_list_handle_t>,
    _: Chain,
    signal: SignalEvent,
    wait_count: u32,
    waits: WaitEvents,
) -> Result {
    append_lists(list, count, lists, signal, wait_count, waits)
}

pub fn device(list: Arc<List>, out: Out<ze_device_handle_t>) -> Result {
    out.set(device_handle(list.device.index))
}

pub fn context(list: Arc<List>, out: Out<ze_context_handle_t>) -> Result {
    out.set(list.context.handle)
}

pub fn ordinal(list: Arc<List>, out: Out<u32>) -> Result {
    out.set(list.ordinal)
}

pub fn is_immediate(list: Arc<List>, out: Out<ze_bool_t>) -> Result {
    out.set(matches!(list.kind, ListKind::Immediate(_)).into())
}

pub fn flags(list: Arc<List>, out: Out<ze_command_list_flags_t>) -> Result {
    out.set(match &list.kind {
        ListKind::Regular(regular) => regular.flags,
        ListKind::Immediate(_) => 0,
    })
}

pub fn queue_index(list: Arc<List>, out: Out<u32>) -> Result {
    queue::index(queue_of(&list)?, out)
}

pub fn queue_flags(list: Arc<List>, out: Out<ze_command_queue_flags_t>) -> Result {
    queue::flags(queue_of(&list)?, out)
}

pub fn queue_mode(list: Arc<List>, out: Out<ze_command_queue_mode_t>) -> Result {
    queue::mode(queue_of(&list)?, out)
}

pub fn queue_priority(list: Arc<List>, out: Out<ze_command_queue_priority_t>) -> Result {
    queue::priority(queue_of(&list)?, out)
}

fn queue_of(list: &List) -> Result<Arc<Queue>> {
    Ok(list.immediate()?.queue.clone())
}
