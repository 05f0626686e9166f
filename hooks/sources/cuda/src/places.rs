//! Devices, contexts and their memory.

use std::sync::Arc;

use hashbrown::HashMap;
use parking_lot::Mutex;
use zescore_adapter::definitions::ContextId;
use zescore_adapter::record::Measurement;
use zescore_cupti::Driver;

pub struct Places {
    measurement: Arc<Measurement>,
    pub driver: Driver,
    contexts: Mutex<HashMap<u32, ContextId>>,
    /// By address or, for physical memory, by handle.
    allocations: Mutex<HashMap<u64, Allocation>>,
}

#[derive(Clone, Copy)]
pub struct Allocation {
    pub bytes: u64,
    /// CUPTI's number for the context with which it ends, if there is one.
    pub owner: Option<u32>,
    /// `None` on the host.
    pub home: Option<ContextId>,
}

impl Places {
    pub fn new(measurement: Arc<Measurement>, driver: Driver) -> Self {
        Self {
            measurement,
            driver,
            contexts: Mutex::default(),
            allocations: Mutex::default(),
        }
    }

    /// Defines the context with this number of CUPTI's and its device, or finds it.
    pub fn context(&self, context: u32, device: u32) -> ContextId {
        if let Some(&known) = self.contexts.lock().get(&context) {
            return known;
        }
        // Not under the lock, which a thread that is in the driver may be waiting for.
        let device = self.measurement.device(self.driver.describe(device));
        let define = || {
            self.measurement
                .context(device, |_| format!("CUDA Context {context}"))
        };
        *self.contexts.lock().entry(context).or_insert_with(define)
    }

    pub fn allocate(&self, address: u64, allocation: Allocation) {
        self.put_back(address, allocation);
        self.measurement
            .memory(allocation.home, allocation.bytes as i64);
    }

    /// To be called before the memory is freed, since another thread may get the address at once.
    pub fn take(&self, address: u64) -> Option<Allocation> {
        self.allocations.lock().remove(&address)
    }

    pub fn put_back(&self, address: u64, allocation: Allocation) {
        self.allocations.lock().insert(address, allocation);
    }

    pub fn free(&self, allocation: Allocation) {
        self.measurement
            .memory(allocation.home, -(allocation.bytes as i64));
    }

    pub fn free_all_of(&self, context: u32) {
        let mut allocations = self.allocations.lock();
        let owned = allocations.extract_if(|_, allocation| allocation.owner == Some(context));
        owned.for_each(|(_, allocation)| self.free(allocation));
    }
}
