//! Calls that tell the program that work is done, and so tell us too.

use std::sync::Arc;

use level_zero_sys::*;

use super::Arguments;
use super::hook::{Call, Hooks};
use crate::objects::Milestone;
use crate::state::LevelZeroState;
use crate::timing::{HostQuery, Question, Queue};

pub fn hook(hooks: &mut Hooks) {
    use Question::{CachedTimestamps, Status, Timestamps, Wait};

    asks::<ze_event_host_synchronize_params_t>(hooks, Wait, |p| p.phEvent);
    asks::<ze_event_query_status_params_t>(hooks, Status, |p| p.phEvent);
    asks::<ze_event_query_kernel_timestamp_params_t>(hooks, Timestamps, |p| p.phEvent);
    asks::<ze_event_query_timestamps_exp_params_t>(hooks, CachedTimestamps, |p| p.phEvent);
    asks::<ze_event_query_kernel_timestamps_ext_params_t>(hooks, Timestamps, |p| p.phEvent);

    awaits::<ze_fence_host_synchronize_params_t, _>(hooks, |p, ze| {
        Some([ze.fences.get(*p.phFence)??])
    });
    awaits::<ze_fence_query_status_params_t, _>(hooks, |p, ze| {
        Some([ze.fences.get(*p.phFence)??])
    });
    awaits::<ze_command_queue_synchronize_params_t, _>(hooks, |p, ze| {
        ze.command_queues
            .with(*p.phCommandQueue, |queue| [queue.progress.latest()])
    });
    awaits::<ze_command_list_host_synchronize_params_t, _>(hooks, |p, ze| {
        let latest = |queue: &Arc<Queue>| [queue.progress.latest()];
        ze.lists
            .with(*p.phCommandList, |list| list.queue.as_ref().map(latest))?
    });
    awaits::<ze_device_synchronize_params_t, Vec<_>>(hooks, |p, ze| {
        let queues = ze.queues().into_iter();
        let own = queues.filter(|queue| {
            let (device, is_copy_only) = (
                &queue.engine.device_context.device,
                queue.engine.is_copy_only(),
            );
            // The copy engines of a card belong to one of its tiles, so Intel's driver leaves them out.
            device.handle == *p.phDevice && !(device.has_tiles && is_copy_only)
        });
        Some(own.map(|queue| queue.progress.latest()).collect())
    });
}

/// Hooks a call that asks about the event in the argument `event`.
fn asks<A: Arguments>(
    hooks: &mut Hooks,
    question: Question,
    event: fn(&mut A) -> &mut ze_event_handle_t,
) {
    let before = move |p: &mut A, call: &mut Call| {
        let query = HostQuery::begin(call.ze.timer.resolve(event(p))?, question);
        *event(p) = query.handle;
        Some(query)
    };
    hooks.around(before, |_, call, query| {
        let awaited = query.end(&call.ze.timer.reader, call.succeeded());
        if call.succeeded() {
            call.ze.collect_after_wait(awaited.as_slice());
        }
    });
}

/// Hooks a call that waits for the submissions which `ends` gives when the call begins.
fn awaits<A: Arguments, Ends: AsRef<[Milestone]> + 'static>(
    hooks: &mut Hooks,
    ends: fn(&A, &LevelZeroState) -> Option<Ends>,
) {
    hooks.around(
        move |p, call| ends(p, call.ze),
        |_, call, ends| {
            if call.succeeded() {
                let now = call.ze.clock().now();
                ends.as_ref().iter().for_each(|end| end.note_awaited(now));
                call.ze.collect_after_wait(ends.as_ref());
            }
        },
    );
}
