//! Queues, fences and lists, as they come and go.

use std::sync::Arc;

use level_zero_sys::*;

use super::argument::Pointer;
use super::hook::Hooks;
use crate::objects::{DeviceContext, Engine};
use crate::state::LevelZeroState;
use crate::timing::{CommandRecord, List, Queue};

pub fn hook(hooks: &mut Hooks) {
    hooks.on_success::<ze_command_queue_create_params_t>(|p, ze| {
        // A queue takes its lists in turn. Whether their commands overlap is up to each list.
        let device_context = ze.device_context(*p.phContext, *p.phDevice);
        let queue = open_queue(
            ze,
            device_context,
            p.pdesc.pointee()?,
            true,
            "command queue",
        );
        ze.command_queues.insert(p.pphCommandQueue.value()?, queue);
        Some(())
    });
    hooks.around::<ze_command_queue_destroy_params_t, _>(
        |p, call| call.ze.command_queues.remove(*p.phCommandQueue),
        |_, _, queue| queue.mark_destroyed(),
    );

    hooks.on_success::<ze_fence_create_params_t>(|p, ze| {
        ze.fences.insert(p.pphFence.value()?, None);
        Some(())
    });
    hooks.before::<ze_fence_destroy_params_t>(|p, ze| ze.fences.remove(*p.phFence).map(drop));

    hooks.on_success::<ze_command_list_create_immediate_params_t>(|p, ze| {
        let (handle, desc) = (p.pphCommandList.value()?, p.paltdesc.pointee()?);
        let in_order = desc.flags & ZE_COMMAND_QUEUE_FLAG_IN_ORDER != 0;
        let kind = if in_order {
            "in-order immediate list"
        } else {
            "out-of-order immediate list"
        };
        let queue = open_queue(
            ze,
            ze.device_context(*p.phContext, *p.phDevice),
            desc,
            in_order,
            kind,
        );
        ze.lists
            .insert(handle, Arc::new(List::immediate(handle, queue)));
        Some(())
    });
    hooks.on_success::<ze_command_list_create_params_t>(|p, ze| {
        let (handle, desc) = (p.pphCommandList.value()?, p.pdesc.pointee()?);
        let engine = Engine {
            device_context: ze.device_context(*p.phContext, *p.phDevice),
            ordinal: desc.commandQueueGroupOrdinal,
            in_order: desc.flags & ZE_COMMAND_LIST_FLAG_IN_ORDER != 0,
        };
        let recording = CommandRecord::new(ze.measurement().graph());
        ze.lists.insert(
            handle,
            Arc::new(List::regular(handle, engine, recording.share())),
        );
        Some(())
    });
    hooks.on_success::<ze_command_list_create_clone_exp_params_t>(|p, ze| {
        let (handle, original) = (
            p.pphClonedCommandList.value()?,
            ze.lists.get(*p.phCommandList)?,
        );
        let recording = original
            .recording()?
            .lock()
            .duplicate(ze.measurement().graph());
        let clone = List::regular(handle, original.engine.clone(), recording.share());
        ze.lists.insert(handle, Arc::new(clone));
        Some(())
    });
    hooks.around::<ze_command_list_reset_params_t, _>(
        |p, call| {
            let list = call.ze.lists.get(*p.phCommandList)?;
            read_last_run(call.ze, &list);
            list.queue.is_none().then_some(list)
        },
        |_, call, list| {
            if call.succeeded() {
                list.record_into(CommandRecord::new(call.ze.measurement().graph()).share());
            }
        },
    );
    // The list is dropped only afterwards, so that our events in it outlive it.
    hooks.around::<ze_command_list_destroy_params_t, _>(
        |p, call| {
            let list = call.ze.lists.remove(*p.phCommandList);
            list.inspect(|list| match &list.queue {
                Some(queue) => call.ze.timer.finish_list(list.handle, queue),
                None => read_last_run(call.ze, list),
            })
        },
        |_, _, list| list.queue.iter().for_each(|queue| queue.mark_destroyed()),
    );
}

fn read_last_run(ze: &LevelZeroState, list: &List) {
    match (&list.queue, list.recording()) {
        (Some(queue), _) => queue.try_to_collect(),
        (None, Some(recording)) => recording.lock().read_last_run(&ze.timer.reader),
        (None, None) => {}
    }
}

fn open_queue(
    ze: &'static LevelZeroState,
    device_context: Arc<DeviceContext>,
    desc: &ze_command_queue_desc_t,
    in_order: bool,
    kind: &str,
) -> Arc<Queue> {
    let engine = Engine {
        device_context,
        ordinal: desc.ordinal,
        in_order,
    };
    let properties = [
        ("Kind", kind.to_owned()),
        (
            "Engine",
            if engine.is_copy_only() {
                "copy"
            } else {
                "compute"
            }
            .to_owned(),
        ),
        ("Ordinal", desc.ordinal.to_string()),
        ("Index", desc.index.to_string()),
    ];
    let properties = properties.map(|(name, value)| (name.to_owned(), value));
    ze.open_queue(
        (engine, desc.index),
        properties.into(),
        desc.mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS,
    )
}
