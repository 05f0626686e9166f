//! The devices, contexts, queues, modules and kernels that subscribers hear of.

use std::ffi::CString;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use smallvec::SmallVec;
use zescore_client::{
    CommandList, CommandQueue, Context, Device, Domain, Kernel, Module, QueueKind,
};

#[derive(Clone)]
pub enum ObjectInfo {
    Device {
        device: Device,
        name: CString,
        uuid: CString,
    },
    Context(Context),
    Queue {
        command_queue: CommandQueue,
        command_list: CommandList,
        context: Context,
        device: Device,
        kind: QueueKind,
        ordinal: u32,
        index: u32,
    },
    Module {
        module: Module,
        context: Context,
        device: Device,
    },
    Kernel {
        kernel: Kernel,
        module: Module,
        symbol: CString,
    },
}

pub struct Object {
    /// Later objects have higher ones. It is 0 in a draft.
    pub(crate) id: u64,
    pub(crate) info: ObjectInfo,
    /// Of a kernel. Libraries create thousands, so it is demangled only for a subscriber.
    pub(crate) demangled: OnceLock<CString>,
    /// Of a queue: the last end that was reported for each lane.
    pub(crate) lanes: Mutex<Vec<u64>>,
    pub(crate) parents: Vec<Arc<Self>>,
    /// It is held during the announcement, so that no other thread's record overtakes that.
    pub(crate) announcements: Mutex<Announcements>,
}

#[derive(Default)]
pub(crate) struct Announcements {
    pub(crate) subscribers: SmallVec<[u64; 2]>,
    pub(crate) is_listed: bool,
    pub(crate) is_destroyed: bool,
}

impl Object {
    /// `parents` are announced before it, and it is given up before them.
    pub fn new(info: ObjectInfo, parents: Vec<Arc<Self>>) -> Arc<Self> {
        static LAST_ID: AtomicU64 = AtomicU64::new(0);
        Self::with_id(LAST_ID.fetch_add(1, Relaxed) + 1, info, parents)
    }

    /// One that a call is about to create.
    pub(crate) fn draft(info: ObjectInfo, parents: Vec<Arc<Self>>) -> Arc<Self> {
        Self::with_id(0, info, parents)
    }

    fn with_id(id: u64, info: ObjectInfo, parents: Vec<Arc<Self>>) -> Arc<Self> {
        Arc::new(Self {
            id,
            info,
            demangled: OnceLock::new(),
            lanes: Mutex::default(),
            parents,
            announcements: Mutex::default(),
        })
    }

    /// Those of its creation and of its destruction.
    pub(crate) fn domains(&self) -> (Domain, Domain) {
        match self.info {
            ObjectInfo::Device { .. } => (Domain::DEVICE_CREATED, Domain::DEVICE_DESTROYED),
            ObjectInfo::Context(_) => (Domain::CONTEXT_CREATED, Domain::CONTEXT_DESTROYED),
            ObjectInfo::Queue { .. } => (Domain::QUEUE_CREATED, Domain::QUEUE_DESTROYED),
            ObjectInfo::Module { .. } => (Domain::MODULE_LOADED, Domain::MODULE_UNLOADED),
            ObjectInfo::Kernel { .. } => (Domain::KERNEL_CREATED, Domain::KERNEL_DESTROYED),
        }
    }

    pub(crate) fn descends_from(&self, ancestor: &Self) -> bool {
        let is_way_up =
            |parent: &Arc<Self>| parent.id == ancestor.id || parent.descends_from(ancestor);
        self.parents.iter().any(is_way_up)
    }
}
