//! The driver's objects behind the names in a program.

use std::collections::BTreeMap;
use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex};

use level_zero_sys::*;
use zescore_tests::ze::{self, Fence, Gpu, Graph, List, Memory, Queue};
use zescore_tests::ze_get;

use crate::machine::Machine;
use crate::program::*;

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
pub enum QueueHandle {
    Immediate(List),
    Queue(Queue, Fence),
}

impl QueueHandle {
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

#[derive(Clone)]
pub enum ReplayableHandle {
    /// A regular list, with the ids of its mutable commands, by position.
    List(List, BTreeMap<usize, u64>),
    /// An instance, and the graph that it shares with the others.
    Graph(Graph, Arc<ze_graph_handle_t>),
}

impl ReplayableHandle {
    pub fn instance(graph: Arc<ze_graph_handle_t>) -> Self {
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
                zescore_tests::ze!(ExecutableGraphDestroyExt(instance.0));
                if let Some(graph) = Arc::into_inner(graph) {
                    zescore_tests::ze!(GraphDestroyExt(graph));
                }
            }
        }
    }

    pub fn into_list(self) -> (List, BTreeMap<usize, u64>) {
        match self {
            Self::List(list, ids) => (list, ids),
            Self::Graph(..) => panic!("a graph is no list"),
        }
    }
}

pub struct Objects {
    pub machine: Machine,
    /// The devices, by context and device.
    gpus: Vec<Vec<Gpu>>,
    pub queues: Table<QueueId, (QueueHandle, QueueGroup)>,
    pub events: Table<EventId, ze::Event>,
    pub replayables: Table<ReplayableId, ReplayableHandle>,
    pub kernels: Table<CommandId, ze::Kernel>,
    /// What a command writes to and, marked `true`, what it reads.
    memory: Table<(CommandId, bool), (Gpu, Memory)>,
}

impl Objects {
    pub fn new(machine: Machine, contexts: usize) -> Self {
        Self {
            machine,
            gpus: (0..contexts).map(|_| Gpu::open().all().collect()).collect(),
            queues: Table::new(),
            events: Table::new(),
            replayables: Table::new(),
            kernels: Table::new(),
            memory: Table::new(),
        }
    }

    pub fn gpu(&self, group: QueueGroup) -> Gpu {
        self.gpus[group.context][group.device]
    }

    pub fn device(&self, device: usize) -> ze_device_handle_t {
        self.gpus[0][device].device
    }

    pub fn list(&self, queue: QueueId) -> List {
        match self.queues.get(queue).0 {
            QueueHandle::Immediate(list) => list,
            QueueHandle::Queue(..) => panic!("{queue:?} is a command queue"),
        }
    }

    pub fn target(&self, id: CommandId, gpu: Gpu, memory: Memory) -> Memory {
        self.memory.insert((id, false), (gpu, memory));
        memory
    }

    pub fn source(&self, id: CommandId, gpu: Gpu, memory: Memory) -> Memory {
        self.memory.insert((id, true), (gpu, memory));
        memory
    }

    pub fn written(&self, id: CommandId) -> Memory {
        self.memory.get((id, false)).1
    }

    pub fn create_queue(&self, queue: QueueSpec) -> QueueHandle {
        let Gpu {
            context, device, ..
        } = self.gpu(queue.group);
        let desc = ze_command_queue_desc_t {
            stype: ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
            ordinal: queue.group.copy_only.into(),
            index: queue.index,
            flags: ZE_COMMAND_QUEUE_FLAG_IN_ORDER * u32::from(queue.kind == QueueKind::InOrder),
            mode: match queue.synchronous {
                true => ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS,
                false => ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
            },
            ..Default::default()
        };
        if queue.kind == QueueKind::CommandQueue {
            let queue = Queue(ze_get!(CommandQueueCreate(context, device, &desc)));
            QueueHandle::Queue(queue, queue.fence())
        } else {
            QueueHandle::Immediate(List(ze_get!(CommandListCreateImmediate(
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
        self.replayables
            .into_values()
            .for_each(ReplayableHandle::destroy);
        self.queues
            .into_values()
            .for_each(|(handle, _)| handle.destroy());
        self.events.into_values().for_each(ze::Event::destroy);
        self.kernels.into_values().for_each(ze::Kernel::destroy);
        self.memory
            .into_values()
            .for_each(|(gpu, memory)| gpu.free(memory));
        self.gpus.iter().for_each(|context| context[0].close());
    }
}
