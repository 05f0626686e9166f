//! Command queues and their fences.

use level_zero_sys::*;

use super::event::is_ready;
use super::{FOREVER, Gpu, List, Style};
use crate::{ze, ze_get, ze_try};

#[derive(Clone, Copy, Debug)]
pub struct Queue(pub ze_command_queue_handle_t);

#[derive(Clone, Copy, Debug)]
pub struct Fence(pub ze_fence_handle_t);

impl Gpu {
    /// A queue for regular lists of this style.
    pub fn queue(self, style: Style) -> Queue {
        self.queue_on_engine(style, 0)
    }

    /// Work on one engine is started in the order of its submission, whatever its queue.
    pub fn queue_on_engine(self, style: Style, index: u32) -> Queue {
        self.queue_in_mode(style, index, ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS)
    }

    /// A queue whose executions return when their work is done.
    pub fn synchronous_queue(self, style: Style) -> Queue {
        self.queue_in_mode(style, 0, ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS)
    }

    fn queue_in_mode(self, style: Style, index: u32, mode: ze_command_queue_mode_t) -> Queue {
        let desc = ze_command_queue_desc_t {
            flags: 0,
            ..style.queue_desc(index, mode)
        };
        Queue(ze_get!(CommandQueueCreate(
            self.context,
            self.device,
            &desc
        )))
    }
}

impl Queue {
    pub fn execute(self, lists: &[List], fence: Option<Fence>) {
        let mut lists: Vec<_> = lists.iter().map(|list| list.0).collect();
        let (count, lists) = (lists.len() as u32, lists.as_mut_ptr());
        let fence = fence.map(|fence| fence.0).unwrap_or_default();
        ze!(CommandQueueExecuteCommandLists(self.0, count, lists, fence));
    }

    /// Executes a list and waits.
    pub fn run(self, list: List) {
        self.execute(&[list], None);
        self.wait();
    }

    pub fn wait(self) {
        ze!(CommandQueueSynchronize(self.0, FOREVER));
    }

    pub fn fence(self) -> Fence {
        let desc = ze_fence_desc_t {
            stype: ZE_STRUCTURE_TYPE_FENCE_DESC,
            ..Default::default()
        };
        Fence(ze_get!(FenceCreate(self.0, &desc)))
    }

    pub fn destroy(self) {
        ze!(CommandQueueDestroy(self.0));
    }
}

impl Fence {
    pub fn wait(self) {
        ze!(FenceHostSynchronize(self.0, FOREVER));
    }

    pub fn is_signalled(self) -> bool {
        is_ready(ze_try!(FenceQueryStatus(self.0)))
    }

    pub fn reset(self) {
        ze!(FenceReset(self.0));
    }

    pub fn destroy(self) {
        ze!(FenceDestroy(self.0));
    }
}
