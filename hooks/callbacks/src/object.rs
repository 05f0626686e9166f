//! Devices, contexts, queues, modules and kernels, and who has been told of them.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use smallvec::SmallVec;
use zescore_client::{
    Cause, CommandList, CommandQueue, Context, Device, Domain, Kernel, Module, QueueKind,
};

use crate::hub::{Hub, Listeners};
use crate::report::{Occasion, Scope};
use crate::subject::Subject;

#[derive(Clone)]
pub enum Facts {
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
    pub(crate) facts: Facts,
    /// Of a kernel. Libraries create thousands, so it is demangled only for a subscriber.
    pub(crate) demangled: OnceLock<CString>,
    /// Of a queue: the last end that was reported for each lane.
    pub(crate) lanes: Mutex<Vec<u64>>,
    parents: Vec<Arc<Self>>,
    /// It is held during the announcement, so that no other thread's record overtakes that.
    acquaintance: Mutex<Acquaintance>,
}

#[derive(Default)]
struct Acquaintance {
    subscribers: SmallVec<[u64; 2]>,
    is_in_census: bool,
    is_gone: bool,
}

impl Object {
    /// `parents` are announced before it, and it is given up before them.
    pub fn new(facts: Facts, parents: Vec<Arc<Self>>) -> Arc<Self> {
        static LAST_ID: AtomicU64 = AtomicU64::new(0);
        Self::with_id(LAST_ID.fetch_add(1, Relaxed) + 1, facts, parents)
    }

    /// One that a call is about to create.
    pub(crate) fn draft(facts: Facts, parents: Vec<Arc<Self>>) -> Arc<Self> {
        Self::with_id(0, facts, parents)
    }

    fn with_id(id: u64, facts: Facts, parents: Vec<Arc<Self>>) -> Arc<Self> {
        Arc::new(Self {
            id,
            facts,
            demangled: OnceLock::new(),
            lanes: Mutex::default(),
            parents,
            acquaintance: Mutex::default(),
        })
    }

    /// Those of its creation and of its destruction.
    pub(crate) fn domains(&self) -> (Domain, Domain) {
        match self.facts {
            Facts::Device { .. } => (Domain::DEVICE_CREATED, Domain::DEVICE_DESTROYED),
            Facts::Context(_) => (Domain::CONTEXT_CREATED, Domain::CONTEXT_DESTROYED),
            Facts::Queue { .. } => (Domain::QUEUE_CREATED, Domain::QUEUE_DESTROYED),
            Facts::Module { .. } => (Domain::MODULE_LOADED, Domain::MODULE_UNLOADED),
            Facts::Kernel { .. } => (Domain::KERNEL_CREATED, Domain::KERNEL_DESTROYED),
        }
    }

    /// Announces it to all who want to hear of its kind and have not heard of it.
    pub fn introduce(self: &Arc<Self>) {
        self.introduce_parents();
        let (domain, _) = self.domains();
        let mut strangers = Hub::get().listeners(domain);
        let mut acquaintance = self.acquaintance.lock();
        strangers.retain(|it| !acquaintance.is_gone && !acquaintance.subscribers.contains(&it.id));
        self.meet(&mut acquaintance, strangers.iter().map(|it| it.id));
        self.announce(domain, Cause::FOUND, strangers);
    }

    pub(crate) fn introduce_parents(&self) {
        self.parents.iter().for_each(Self::introduce);
    }

    /// Notes that these subscribers are about to hear of its creation.
    pub(crate) fn is_known_to(self: &Arc<Self>, subscribers: impl Iterator<Item = u64>) {
        self.meet(&mut self.acquaintance.lock(), subscribers);
    }

    fn meet(self: &Arc<Self>, acquaintance: &mut Acquaintance, ids: impl Iterator<Item = u64>) {
        acquaintance.subscribers.extend(ids);
        if !std::mem::replace(&mut acquaintance.is_in_census, true) {
            Hub::get().census.0.lock().insert(self.id, self.clone());
        }
    }

    pub(crate) fn is_gone(&self) -> bool {
        self.acquaintance.lock().is_gone
    }

    /// Says whether it was still there.
    pub(crate) fn bury(&self) -> bool {
        let mut acquaintance = self.acquaintance.lock();
        if std::mem::replace(&mut acquaintance.is_in_census, true) {
            Hub::get().census.0.lock().remove(&self.id);
        }
        !std::mem::replace(&mut acquaintance.is_gone, true)
    }

    pub(crate) fn descends_from(&self, ancestor: &Self) -> bool {
        let is_way_up =
            |parent: &Arc<Self>| parent.id == ancestor.id || parent.descends_from(ancestor);
        self.parents.iter().any(is_way_up)
    }

    fn announce(self: &Arc<Self>, domain: Domain, cause: Cause, listeners: Listeners) {
        let occasion = Occasion::without_call(cause);
        Scope::enter(domain, Subject::Object(self.clone()), listeners, &occasion).exit(&occasion);
    }
}

/// The objects that have come up while anybody was subscribed, and are still there.
#[derive(Default)]
pub struct Census(Mutex<BTreeMap<u64, Arc<Object>>>);

impl Census {
    /// Reports the chosen objects as destroyed, the newest first.
    pub fn abandon(&self, is_chosen: impl Fn(&Object) -> bool) {
        let objects = self.0.lock();
        let chosen = objects.values().filter(|object| is_chosen(object));
        let chosen: Vec<_> = chosen.cloned().collect();
        drop(objects);
        for object in chosen.iter().rev() {
            let (_, domain) = object.domains();
            let listeners = Hub::get().listeners(domain);
            object.introduce();
            if object.bury() {
                object.announce(domain, Cause::ABANDONED, listeners);
            }
        }
    }
}
