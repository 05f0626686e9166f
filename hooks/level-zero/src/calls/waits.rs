//! Calls that tell the program that work is done. We collect it before they return, so that no
//! operation is placed after the wait for it.

use std::sync::Arc;

use level_zero_sys::*;

use super::Arguments;
use super::hook::{Call, Hooks};
use crate::driver;
use crate::objects::Timestamps;
use crate::timing::{Milestone, Queue};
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
        fence_is_signalled(tool, *p.phFence)
    });
    hooks.on_success::<ze_fence_query_status_params_t>(|p, tool| {
        fence_is_signalled(tool, *p.phFence)
    });
    drains::<ze_command_queue_synchronize_params_t>(hooks, |p, tool| {
        tool.command_queues.get(*p.phCommandQueue)
    });
    drains::<ze_command_list_host_synchronize_params_t>(hooks, |p, tool| {
        tool.lists.get(*p.phCommandList)?.queue.clone()
    });
    hooks.around::<ze_device_synchronize_params_t, Vec<_>>(
        |p, call| {
            let queues = call.tool.queues().into_iter();
            let own = queues.filter(|queue| queue.engine.site.device.handle == *p.phDevice);
            Some(own.map(|queue| queue.progress.latest()).collect())
        },
        |_, call, ends| {
            if call.succeeded() {
                call.tool.queues().iter().for_each(|queue| queue.collect());
                ends.iter().for_each(Milestone::reach);
            }
        },
    );
}

/// For a call that waits for all that was submitted to a queue before the call began.
fn drains<A: Arguments>(hooks: &mut Hooks, queue: fn(&A, &Tool) -> Option<Arc<Queue>>) {
    hooks.around(
        move |p, call| queue(p, call.tool).map(|queue| (queue.progress.latest(), queue)),
        |_, call, (end, queue)| {
            if call.succeeded() {
                queue.collect_up_to(&end);
            }
        },
    );
}

fn fence_is_signalled(tool: &Tool, fence: ze_fence_handle_t) -> Option<()> {
    let (queue, end) = tool.fences.get(fence)?;
    queue.collect();
    end.map(|end| end.reach())
}

fn event_is_signalled(tool: &Tool, event: ze_event_handle_t) -> Option<()> {
    let event = tool.events.get(event)?;
    event.gauge.snatch(tool.clock());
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
