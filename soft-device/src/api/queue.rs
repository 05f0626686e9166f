//! `zeCommandQueue*` and `zeFence*`.

use super::publish;
use crate::command::Events;
use crate::context::Context;
use crate::driver::driver;
use crate::engine::{Batch, Fence, QUEUES, Queue};
use crate::error::{Result, require};
use crate::ffi::{In, Out};
use crate::handles::WithHandle;
use crate::latch::Latch;
use crate::list::List;
use crate::topology::Device;
use level_zero_sys::*;
use std::sync::Arc;
use std::time::Duration;

pub fn create(
    context: WithHandle<Context>,
    device: &'static Device,
    desc: In<ze_command_queue_desc_t>,
    out: Out<ze_command_queue_handle_t>,
) -> Result {
    publish::<Queue>(QUEUES.create(context, device, &desc.get()?)?, out)
}

pub fn execute(
    queue: Arc<Queue>,
    count: u32,
    lists: In<ze_command_list_handle_t>,
    fence: Option<Arc<Fence>>,
) -> Result {
    let batches = batches(count, lists, &queue)?;
    driver().faults.device_status()?;
    if let Some(fence) = &fence {
        // On Intel's driver a fence stands for the last submission that it was given to.
        fence.0.close();
    }
    queue.wait_if_synchronous(&queue.replay(&batches, Events::default(), fence.as_deref()))
}

pub fn synchronize(queue: Arc<Queue>, timeout: Duration) -> Result {
    queue.synchronize(timeout)
}

pub fn ordinal(queue: Arc<Queue>, out: Out<u32>) -> Result {
    out.set(queue.engine.ordinal)
}

pub fn index(queue: Arc<Queue>, out: Out<u32>) -> Result {
    out.set(queue.engine.index)
}

pub fn flags(queue: Arc<Queue>, out: Out<ze_command_queue_flags_t>) -> Result {
    out.set(queue.flags)
}

pub fn mode(queue: Arc<Queue>, out: Out<ze_command_queue_mode_t>) -> Result {
    out.set(queue.mode)
}

pub fn priority(queue: Arc<Queue>, out: Out<ze_command_queue_priority_t>) -> Result {
    out.set(queue.priority)
}

pub fn create_fence(
    _: Arc<Queue>,
    desc: In<ze_fence_desc_t>,
    out: Out<ze_fence_handle_t>,
) -> Result {
    let signalled = desc.get()?.flags & ZE_FENCE_FLAG_SIGNALED != 0;
    publish(
        Fence(if signalled {
            Latch::opened()
        } else {
            Arc::default()
        }),
        out,
    )
}

pub fn synchronize_fence(fence: Arc<Fence>, timeout: Duration) -> Result {
    fence.0.wait(timeout).map(drop)
}

pub fn fence_status(fence: Arc<Fence>) -> Result {
    synchronize_fence(fence, Duration::ZERO)
}

pub fn reset_fence(fence: Arc<Fence>) -> Result {
    fence.0.close();
    Ok(())
}

/// Gives the commands of regular lists, to be run on `queue`.
pub(super) fn batches(
    count: u32,
    lists: In<ze_command_list_handle_t>,
    queue: &Queue,
) -> Result<Vec<Batch>> {
    require(
        count > 0,
        ZE_RESULT_ERROR_INVALID_SIZE,
        "there is no command list to execute",
    )?;
    lists
        .each::<Arc<List>>(count)?
        .iter()
        .map(|list| list.batch_for(queue))
        .collect()
}
