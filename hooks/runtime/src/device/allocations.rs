//! The memory that the program has allocated through a device API, for the memory metric.

use hashbrown::HashMap;
use parking_lot::Mutex;
use zescore_adapter::definitions::ContextId;
use zescore_adapter::record::Measurement;

#[derive(Clone, Copy)]
pub struct Allocation {
    /// The address or, for physical memory, the handle.
    pub address: u64,
    pub bytes: u64,
    /// The context on whose device the memory lies, or `None` for the host.
    pub device: Option<ContextId>,
    /// The source's own number for the context with which the memory is freed.
    pub owner: Option<u32>,
}

#[derive(Default)]
pub struct Allocations(Mutex<HashMap<u64, Allocation>>);

impl Allocations {
    pub fn add(&self, measurement: &Measurement, allocation: Allocation) {
        self.0.lock().insert(allocation.address, allocation);
        measurement.memory(allocation.device, allocation.bytes.cast_signed());
    }

    /// Takes an allocation out before the call that frees it, since another thread may be given its
    /// address at once.
    pub fn begin_free(&self, address: u64) -> Option<Allocation> {
        self.0.lock().remove(&address)
    }

    /// Counts the allocation as freed if that call has succeeded, and else puts it back.
    pub fn end_free(&self, measurement: &Measurement, allocation: Allocation, is_freed: bool) {
        match is_freed {
            true => measurement.memory(allocation.device, -allocation.bytes.cast_signed()),
            false => _ = self.0.lock().insert(allocation.address, allocation),
        }
    }

    /// Counts all allocations of an `owner` that is being destroyed as freed.
    pub fn free_all(&self, measurement: &Measurement, owner: Option<u32>) {
        let mut all = self.0.lock();
        for (_, it) in all.extract_if(|_, it| it.owner == owner) {
            measurement.memory(it.device, -it.bytes.cast_signed());
        }
    }
}
