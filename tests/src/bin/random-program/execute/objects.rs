//! The driver's objects behind the names in a plan.

use std::collections::BTreeMap;
use std::ptr::null_mut;
use std::sync::Mutex;

use level_zero_sys::*;
use zescore_tests::ze::{self, Fence, Gpu, List, Memory, Queue};
use zescore_tests::ze_get;

use super::scripts::Recorded;
use crate::machine::Machine;
use crate::plan::*;

pub struct Table<Id, T>(Mutex<BTreeMap<Id, T>>);

impl<Id: Ord, T: Clone> Table<Id, T> {
    fn new() -> Self {
        Self(Mutex::default())
    }

    pub fn insert(&self, id: Id, value: T) {
        self.0.lock().unwrap().insert(id, value);
    }

    pub fn get(&self, id: Id) -> T {
        self.0.lock().unwrap()[&id].clone()
    }

    pub fn remove(&self, id: Id) -> Option<T> {
        self.0.lock().unwrap().remove(&id)
    }

    fn into_values(self) -> impl Iterator<Item = T> {
        self.0.into_inner().unwrap().into_values()
    }
}

#[derive(Clone, Copy)]
pub enum Channel {
    Immediate(List),
    Queue(Queue, Fence),
}

impl Channel {
    pub fn destroy(self) {
        match self {
            Self::Immediate(list) => list.destroy(),
            Self::Queue(queue, fence) => {
                fence.destroy();
                queue.destroy();
            }
        }
    }
}

pub struct Objects {
    pub machine: Machine,
    /// By context and device.
    gpus: Vec<Vec<Gpu>>,
    pub lanes: Table<LaneId, (Channel, Site)>,
    pub events: Table<EventId, ze::Event>,
    pub scripts: Table<ScriptId, Recorded>,
    pub kernels: Table<WorkId, ze::Kernel>,
    /// What a command writes to and, marked `true`, what it reads.
    memory: Table<(WorkId, bool), (Gpu, Memory)>,
}

impl Objects {
    pub fn new(machine: Machine, contexts: usize) -> Self {
        Self {
            machine,
            gpus: (0..contexts).map(|_| Gpu::open().all().collect()).collect(),
            lanes: Table::new(),
            events: Table::new(),
            scripts: Table::new(),
            kernels: Table::new(),
            memory: Table::new(),
        }
    }

    pub fn gpu(&self, site: Site) -> Gpu {
        self.gpus[site.context][site.device]
    }

    pub fn device(&self, device: usize) -> ze_device_handle_t {
        self.gpus[0][device].device
    }

    pub fn list(&self, lane: LaneId) -> List {
        match self.lanes.get(lane).0 {
            Channel::Immediate(list) => list,
            Channel::Queue(..) => panic!("{lane:?} is a command queue"),
        }
    }

    pub fn target(&self, id: WorkId, gpu: Gpu, memory: Memory) -> Memory {
        self.memory.insert((id, false), (gpu, memory));
        memory
    }

    pub fn source(&self, id: WorkId, gpu: Gpu, memory: Memory) -> Memory {
        self.memory.insert((id, true), (gpu, memory));
        memory
    }

    pub fn written(&self, id: WorkId) -> Memory {
        self.memory.get((id, false)).1
    }

    pub fn create_lane(&self, lane: Lane) -> Channel {
        let Gpu {
            context, device, ..
        } = self.gpu(lane.site);
        let desc = ze_command_queue_desc_t {
            stype: ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
            ordinal: lane.site.copy_only.into(),
            index: lane.index,
            flags: ZE_COMMAND_QUEUE_FLAG_IN_ORDER * u32::from(lane.kind == LaneKind::InOrder),
            mode: match lane.synchronous {
                true => ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS,
                false => ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
            },
            ..Default::default()
        };
        if lane.kind == LaneKind::Queue {
            let queue = Queue(ze_get!(CommandQueueCreate(context, device, &desc)));
            Channel::Queue(queue, queue.fence())
        } else {
            Channel::Immediate(List(ze_get!(CommandListCreateImmediate(
                context, device, &desc
            ))))
        }
    }

    pub fn create_event(&self, event: Event) -> ze::Event {
        use ze::EventKind::*;
        let gpu = self.gpus[event.context][0];
        let kinds = match event.kind {
            EventKind::Plain | EventKind::Converted => [Plain, Timestamp],
            EventKind::Ipc => [Ipc, IpcTimestamp],
            EventKind::Mapped => [Mapped, Mapped],
            EventKind::CounterPool => [CounterPool, CounterPoolTimestamp],
            EventKind::CounterCore => [Counter, CounterTimestamp],
            EventKind::CounterZex => [Zex, ZexTimestamp],
            EventKind::Hidden => {
                let desc = ze_event_pool_desc_t {
                    stype: ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
                    flags: ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP * u32::from(event.timestamps),
                    count: 1,
                    ..Default::default()
                };
                return ze::Event::in_pool(ze_get!(EventPoolCreate(
                    gpu.context,
                    &desc,
                    0,
                    null_mut()
                )));
            }
        };
        gpu.event(kinds[usize::from(event.timestamps)])
    }

    pub fn destroy(self) {
        self.scripts.into_values().for_each(Recorded::destroy);
        self.lanes
            .into_values()
            .for_each(|(channel, _)| channel.destroy());
        self.events.into_values().for_each(ze::Event::destroy);
        self.kernels.into_values().for_each(ze::Kernel::destroy);
        self.memory
            .into_values()
            .for_each(|(gpu, memory)| gpu.free(memory));
        self.gpus.iter().for_each(|context| context[0].close());
    }
}
