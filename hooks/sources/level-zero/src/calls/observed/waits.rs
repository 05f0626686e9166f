//! Calls in which the host waits for the device.

use std::sync::Arc;

use level_zero_sys::*;
use zescore_callbacks::{Object, Wait};
use zescore_client::WaitKind;

use crate::calls::Arguments;
use crate::calls::hook::Hooks;
use crate::objects::ObservedObjects;

pub fn observe(hooks: &mut Hooks) {
    waits::<ze_event_host_synchronize_params_t>(hooks, WaitKind::EVENT, |p, _| {
        ((*p.phEvent).into(), *p.ptimeout, None)
    });
    waits::<ze_fence_host_synchronize_params_t>(hooks, WaitKind::FENCE, |p, _| {
        ((*p.phFence).into(), *p.ptimeout, None)
    });
    waits::<ze_command_queue_synchronize_params_t>(hooks, WaitKind::COMMAND_QUEUE, |p, all| {
        let queue = *p.phCommandQueue;
        (queue.into(), *p.ptimeout, all.command_queues.get(queue))
    });
    waits::<ze_command_list_host_synchronize_params_t>(hooks, WaitKind::COMMAND_LIST, |p, all| {
        let list = *p.phCommandList;
        (list.into(), *p.ptimeout, all.immediate_lists.get(list))
    });
    waits::<ze_device_synchronize_params_t>(hooks, WaitKind::DEVICE, |p, all| {
        ((*p.phDevice).into(), u64::MAX, all.devices.get(*p.phDevice))
    });
}

/// The handle, the timeout, and the object if subscribers hear of its kind.
type Awaited = (usize, u64, Option<Arc<Object>>);

fn waits<A: Arguments>(
    hooks: &mut Hooks,
    kind: WaitKind,
    awaited: fn(&A, &ObservedObjects) -> Awaited,
) {
    hooks.around(
        move |p: &mut A, call| {
            let (handle, timeout, object) = awaited(p, &call.ze.observed_objects);
            let wait = Wait {
                kind,
                handle,
                timeout,
            };
            call.report.as_mut().map(|it| it.waits(wait, object))
        },
        |_, _, ()| (),
    );
}
