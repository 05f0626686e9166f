//! Queues, fences and lists, as they come and go.

use std::sync::Arc;

use level_zero_sys::*;

use super::argument::Pointer;
use super::hook::Hooks;
use crate::objects::{Engine, Site};
use crate::timing::{List, Queue, Recording};
use crate::tool::Tool;

pub fn hook(hooks: &mut Hooks) {
    hooks.on_success::<ze_command_queue_create_params_t>(|p, tool| {
        // A queue takes its lists in turn. Whether their commands overlap is up to each list.
        let site = tool.site(*p.phContext, *p.phDevice);
        let queue = open_queue(tool, site, p.pdesc.pointee()?, true, "command queue");
        tool.command_queues
            .insert(p.pphCommandQueue.value()?, queue);
        Some(())
    });
    hooks.around::<ze_command_queue_destroy_params_t, _>(
        |p, call| call.tool.command_queues.remove(*p.phCommandQueue),
        |_, _, queue| queue.mark_destroyed(),
    );

    hooks.on_success::<ze_fence_create_params_t>(|p, tool| {
        tool.fences.insert(p.pphFence.value()?, None);
        Some(())
    });
    hooks.before::<ze_fence_destroy_params_t>(|p, tool| tool.fences.remove(*p.phFence).map(drop));

    hooks.on_success::<ze_command_list_create_immediate_params_t>(|p, tool| {
        let (handle, desc) = (p.pphCommandList.value()?, p.paltdesc.pointee()?);
        let in_order = desc.flags & ZE_COMMAND_QUEUE_FLAG_IN_ORDER != 0;
        let kind = if in_order {
            "in-order immediate list"
        } else {
            "out-of-order immediate list"
        };
        let queue = open_queue(
            tool,
            tool.site(*p.phContext, *p.phDevice),
            desc,
            in_order,
            kind,
        );
        tool.lists
            .insert(handle, Arc::new(List::immediate(handle, queue)));
        Some(())
    });
    hooks.on_success::<ze_command_list_create_params_t>(|p, tool| {
        let (handle, desc) = (p.pphCommandList.value()?, p.pdesc.pointee()?);
        let engine = Engine {
            site: tool.site(*p.phContext, *p.phDevice),
            ordinal: desc.commandQueueGroupOrdinal,
            in_order: desc.flags & ZE_COMMAND_LIST_FLAG_IN_ORDER != 0,
        };
        let recording = Recording::new(tool.measurement().graph());
        tool.lists.insert(
            handle,
            Arc::new(List::regular(handle, engine, recording.share())),
        );
        Some(())
    });
    hooks.on_success::<ze_command_list_create_clone_exp_params_t>(|p, tool| {
        let (handle, original) = (
            p.pphClonedCommandList.value()?,
            tool.lists.get(*p.phCommandList)?,
        );
        let recording = original
            .recording()?
            .lock()
            .duplicate(tool.measurement().graph());
        let clone = List::regular(handle, original.engine.clone(), recording.share());
        tool.lists.insert(handle, Arc::new(clone));
        Some(())
    });
    hooks.around::<ze_command_list_reset_params_t, _>(
        |p, call| {
            let list = call.tool.lists.get(*p.phCommandList)?;
            read_last_run(call.tool, &list);
            list.queue.is_none().then_some(list)
        },
        |_, call, list| {
            if call.succeeded() {
                list.record_into(Recording::new(call.tool.measurement().graph()).share());
            }
        },
    );
    // The list is dropped only afterwards, so that our events in it outlive it.
    hooks.around::<ze_command_list_destroy_params_t, _>(
        |p, call| {
            let list = call.tool.lists.remove(*p.phCommandList);
            list.inspect(|list| match &list.queue {
                Some(queue) => call.tool.timer.finish_list(list.handle, queue),
                None => read_last_run(call.tool, list),
            })
        },
        |_, _, list| list.queue.iter().for_each(|queue| queue.mark_destroyed()),
    );
}

fn read_last_run(tool: &Tool, list: &List) {
    match (&list.queue, list.recording()) {
        (Some(queue), _) => queue.try_to_collect(),
        (None, Some(recording)) => recording.lock().read_last_run(&tool.timer.reader),
        (None, None) => {}
    }
}

fn open_queue(
    tool: &'static Tool,
    site: Arc<Site>,
    desc: &ze_command_queue_desc_t,
    in_order: bool,
    kind: &str,
) -> Arc<Queue> {
    let engine = Engine {
        site,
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
    tool.open_queue(
        (engine, desc.index),
        properties.into(),
        desc.mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS,
    )
}
