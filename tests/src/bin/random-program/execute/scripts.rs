//! Records, changes and replays regular lists and graphs.

use std::collections::BTreeMap;
use std::ptr::null;
use std::sync::Arc;

use level_zero_sys::*;
use zescore_tests::ze::{Graph, List, Style};
use zescore_tests::{US, ze, ze_get};

use super::objects::{Channel, Objects};
use crate::plan::*;

#[derive(Clone)]
pub enum Recorded {
    /// With the ids of its mutable commands, by position.
    List(List, BTreeMap<usize, u64>),
    /// An instance, and the graph that it shares with the others.
    Graph(Graph, Arc<ze_graph_handle_t>),
}

impl Recorded {
    fn instance(graph: Arc<ze_graph_handle_t>) -> Self {
        Self::Graph(Graph(ze_get!(GraphInstantiateExt(*graph, null()))), graph)
    }

    pub fn duplicate(self) -> Self {
        match self {
            Self::List(list, ids) => Self::List(list.duplicate(), ids),
            Self::Graph(_, graph) => Self::instance(graph),
        }
    }

    pub fn destroy(self) {
        match self {
            Self::List(list, _) => list.destroy(),
            Self::Graph(instance, graph) => {
                ze!(ExecutableGraphDestroyExt(instance.0));
                if let Some(graph) = Arc::into_inner(graph) {
                    ze!(GraphDestroyExt(graph));
                }
            }
        }
    }

    fn into_list(self) -> (List, BTreeMap<usize, u64>) {
        match self {
            Self::List(list, ids) => (list, ids),
            Self::Graph(..) => panic!("a graph is no list"),
        }
    }
}

impl Objects {
    pub fn record(&self, id: ScriptId, script: &Script) {
        let recorded = match script.form {
            Form::Graph(lane, _) => self.capture(lane, script),
            Form::List | Form::MutableList => self.fill(self.empty_list(id, script), script),
        };
        self.scripts.insert(id, recorded);
    }

    fn capture(&self, lane: LaneId, script: &Script) -> Recorded {
        let primary = self.list(lane).0;
        ze!(CommandListBeginGraphCaptureExt(primary, null()));
        for (position, command) in script.commands.iter().enumerate() {
            self.append(
                self.list(script.fork_at(position).unwrap_or(lane)),
                script.site,
                command,
            );
        }
        Recorded::instance(Arc::new(ze_get!(CommandListEndGraphCaptureExt(
            primary,
            null()
        ))))
    }

    fn empty_list(&self, id: ScriptId, script: &Script) -> List {
        let style = Style {
            in_order: script.in_order,
            copy_only: script.site.copy_only,
        };
        match self.scripts.remove(id).map(Recorded::into_list) {
            Some((list, _)) => {
                list.reset();
                list
            }
            None if script.form == Form::MutableList => self.gpu(script.site).mutable(style),
            None if self.machine.clones_lists() => self.gpu(script.site).cloneable(style),
            None => self.gpu(script.site).regular(style),
        }
    }

    fn fill(&self, list: List, script: &Script) -> Recorded {
        let mut ids = BTreeMap::new();
        for (position, command) in script.commands.iter().enumerate() {
            if let (Action::Kernel(kernel), Some(mutable)) = (command.action, command.mutable) {
                ids.insert(
                    position,
                    self.next_command_id(list, script.site, kernel, mutable),
                );
            }
            self.append(list, script.site, command);
        }
        Recorded::List(list.close(), ids)
    }

    fn next_command_id(&self, list: List, site: Site, kernel: Kernel, mutable: Mutable) -> u64 {
        let mut kernels =
            [kernel, mutable.spare].map(|kernel| self.create_kernel(self.gpu(site), kernel).handle);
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

    pub fn update(&self, script: ScriptId, position: usize, change: &Change) {
        let (list, ids) = self.scripts.get(script).into_list();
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
        if let Recorded::Graph(graph, _) = self.scripts.get(replay.scripts[0]) {
            return self.list(replay.lane).append_graph(graph, events);
        }
        let lists = replay
            .scripts
            .iter()
            .map(|&id| self.scripts.get(id).into_list().0);
        let lists: Vec<_> = lists.collect();
        match self.lanes.get(replay.lane).0 {
            Channel::Immediate(list) => list.append_lists(&lists, events),
            Channel::Queue(queue, fence) => {
                let fence = replay.fence.then_some(fence).inspect(|fence| fence.reset());
                queue.execute(&lists, fence);
            }
        }
    }
}
