//! Records, changes and replays regular lists and graphs.

use std::collections::BTreeMap;
use std::ptr::null;
use std::sync::Arc;

use level_zero_sys::*;
use zescore_tests::ze::{List, Style};
use zescore_tests::{US, ze, ze_get};

use super::objects::{Objects, QueueHandle, ReplayableHandle};
use crate::program::*;

impl Objects {
    pub fn record(&self, id: ReplayableId, replayable: &Replayable) {
        let recorded = match replayable.kind {
            ReplayableKind::Graph(queue, _) => self.capture(queue, replayable),
            ReplayableKind::List | ReplayableKind::MutableList => {
                self.fill(self.empty_list(id, replayable), replayable)
            }
        };
        self.replayables.insert(id, recorded);
    }

    fn capture(&self, queue: QueueId, replayable: &Replayable) -> ReplayableHandle {
        let primary = self.list(queue).0;
        ze!(CommandListBeginGraphCaptureExt(primary, null()));
        for (position, command) in replayable.commands.iter().enumerate() {
            self.append(
                self.list(replayable.fork_at(position).unwrap_or(queue)),
                replayable.group,
                command,
            );
        }
        ReplayableHandle::instance(Arc::new(ze_get!(CommandListEndGraphCaptureExt(
            primary,
            null()
        ))))
    }

    fn empty_list(&self, id: ReplayableId, replayable: &Replayable) -> List {
        let style = Style {
            in_order: replayable.in_order,
            copy_only: replayable.group.copy_only,
        };
        match self.replayables.remove(id).map(ReplayableHandle::into_list) {
            Some((list, _)) => {
                list.reset();
                list
            }
            None if replayable.kind == ReplayableKind::MutableList => {
                self.gpu(replayable.group).mutable(style)
            }
            None if self.machine.clones_lists() => self.gpu(replayable.group).cloneable(style),
            None => self.gpu(replayable.group).regular(style),
        }
    }

    fn fill(&self, list: List, replayable: &Replayable) -> ReplayableHandle {
        let mut ids = BTreeMap::new();
        for (position, command) in replayable.commands.iter().enumerate() {
            if let (Action::Kernel(kernel), Some(mutable)) = (command.action, command.mutable) {
                ids.insert(
                    position,
                    self.next_command_id(list, replayable.group, kernel, mutable),
                );
            }
            self.append(list, replayable.group, command);
        }
        ReplayableHandle::List(list.close(), ids)
    }

    fn next_command_id(
        &self,
        list: List,
        group: QueueGroup,
        kernel: Kernel,
        mutable: Mutable,
    ) -> u64 {
        let mut kernels = [kernel, mutable.spare]
            .map(|kernel| self.create_kernel(self.gpu(group), kernel).handle);
        let desc = ze_mutable_command_id_exp_desc_t {
            stype: ZE_STRUCTURE_TYPE_MUTABLE_COMMAND_ID_EXP_DESC,
            pNext: null(),
            flags: List::NEW_KERNEL
                | ZE_MUTABLE_COMMAND_EXP_FLAG_WAIT_EVENTS
                | (ZE_MUTABLE_COMMAND_EXP_FLAG_SIGNAL_EVENT * u32::from(mutable.signal)),
        };
        let kernels = kernels.as_mut_ptr();
        ze_get!(CommandListGetNextCommandIdWithKernelsExp(
            list.0, &desc, 2, kernels
        ))
    }

    pub fn update(&self, replayable: ReplayableId, position: usize, change: &Change) {
        let (list, ids) = self.replayables.get(replayable).into_list();
        let mut id = ids[&position];
        match change {
            Change::Kernel(kernel) => {
                let mut handle = self.kernels.get(kernel.id).handle;
                ze!(CommandListUpdateMutableCommandKernelsExp(
                    list.0,
                    1,
                    &mut id,
                    &mut handle
                ));
                list.update_launch(id, kernel.micros * US);
            }
            Change::Signal(event) => {
                let event = self.events.get(*event).handle;
                ze!(CommandListUpdateMutableCommandSignalEventExp(
                    list.0, id, event
                ));
            }
            Change::Waits(waits) => {
                let mut events = self.events_of(None, waits);
                let (_, count, waits) = events.parameters();
                ze!(CommandListUpdateMutableCommandWaitEventsExp(
                    list.0, id, count, waits
                ));
            }
        }
        list.close();
    }

    pub fn replay(&self, replay: &Replay) {
        let events = self.events_of(replay.signal, &replay.waits);
        if let ReplayableHandle::Graph(graph, _) = self.replayables.get(replay.replayables[0]) {
            return self.list(replay.queue).append_graph(graph, events);
        }
        let lists = replay
            .replayables
            .iter()
            .map(|&id| self.replayables.get(id).into_list().0);
        let lists: Vec<_> = lists.collect();
        match self.queues.get(replay.queue).0 {
            QueueHandle::Immediate(list) => list.append_lists(&lists, events),
            QueueHandle::Queue(queue, fence) => {
                let fence = replay.fence.then_some(fence).inspect(|fence| fence.reset());
                queue.execute(&lists, fence);
            }
        }
    }
}
