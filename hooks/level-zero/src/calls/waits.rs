//! Calls that tell the program that work is done. We collect it before they return, so that no
//! operation is placed after the wait for it.

use level_zero_sys::*;

use super::hook::{Call, Hooks};
use crate::driver;
use crate::objects::Timestamps;
use crate::tool::Tool;

pub fn hook(hooks: &mut Hooks) {
    hooks.on_success::<ze_event_host_synchronize_params_t>(|p, tool| {
        event_is_signalled(tool, *p.phEvent)
    });
    hooks.around(avoid_blocking, |p, call, ()| {
        if call.succeeded() {
            event_is_signalled(call.tool, *p.phEvent);
        }
    });
    hooks.on_success::<ze_fence_host_synchronize_params_t>(|p, tool| {
        tool.fences.get(*p.phFence).map(|queue| queue.collect())
    });
    hooks.on_success::<ze_fence_query_status_params_t>(|p, tool| {
        tool.fences.get(*p.phFence).map(|queue| queue.collect())
    });
    hooks.on_success::<ze_command_queue_synchronize_params_t>(|p, tool| {
        tool.command_queues
            .get(*p.phCommandQueue)
            .map(|queue| queue.collect())
    });
    hooks.on_success::<ze_command_list_host_synchronize_params_t>(|p, tool| {
        tool.lists
            .get(*p.phCommandList)?
            .queue
            .as_ref()
            .map(|queue| queue.collect())
    });
    hooks.on_success::<ze_device_synchronize_params_t>(|_, tool| {
        tool.queues().iter().for_each(|queue| queue.collect());
        Some(())
    });
}

fn event_is_signalled(tool: &Tool, event: ze_event_handle_t) -> Option<()> {
    let event = tool.events.get(event)?;
    event.gauge.is_unread(tool.clock());
    event.queue().map(|queue| queue.collect())
}

/// On an in-order list, the timestamps that we add to an event can make Intel's status query spin
/// for seconds. So for a pending one, the query is about another event that is just as pending.
fn avoid_blocking(p: &mut ze_event_query_status_params_t<'static>, call: &mut Call) -> Option<()> {
    let event = call.tool.events.get(*p.phEvent)?;
    if event.kind.timestamps == Timestamps::Added
        && let Some(queue) = event.queue().filter(|queue| queue.engine.in_order)
        && matches!(driver::is_signalled(event.handle), Ok(false))
        && let Ok(pending) = queue.engine.site.stock.pending_event()
    {
        *p.phEvent = pending;
    }
    Some(())
}
