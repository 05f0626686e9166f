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
    /// The object's number, which is higher for later objects and 0 in a draft.
    pub(crate) id: u64,
    pub(crate) info: ObjectInfo,
    /// A kernel's demangled name. Libraries create thousands of kernels, so a name is demangled
    /// only for a subscriber.
    pub(crate) demangled: OnceLock<CString>,
    /// The last end time that was reported for each lane of a queue.
    pub(crate) lanes: Mutex<Vec<u64>>,
    pub(crate) parents: Vec<Arc<Self>>,
    /// The lock is held during an announcement, so that no other thread's record overtakes that.
    pub(crate) announcements: Mutex<Announcements>,
}

#[derive(Default)]
pub(crate) struct Announcements {
    pub(crate) subscribers: SmallVec<[u64; 2]>,
    pub(crate) is_listed: bool,
    pub(crate) is_destroyed: bool,
}

impl Object {
    /// Makes an object that is announced after its `parents`, and abandoned before them.
    pub fn new(info: ObjectInfo, parents: Vec<Arc<Self>>) -> Arc<Self> {
        static LAST_ID: AtomicU64 = AtomicU64::new(0);
        Self::with_id(LAST_ID.fetch_add(1, Relaxed) + 1, info, parents)
    }

    /// Makes the draft of an object that a call is about to create.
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

    /// Gives the domains of the object's creation and of its destruction.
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
        let leads_to_ancestor =
            |parent: &Arc<Self>| parent.id == ancestor.id || parent.descends_from(ancestor);
        self.parents.iter().any(leads_to_ancestor)
    }
}
