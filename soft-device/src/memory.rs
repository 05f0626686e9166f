//! Unified shared memory. Every kind is ordinary memory, committed when it is first written.

use crate::error::{Error, Result};
use crate::ffi::Address;
use crate::ffi::os::Mapping;
use crate::ffi::process::PerProcess;
use crate::latch::Latch;
use crate::lock::Lock;
use crate::topology::Device;
use level_zero_sys::*;
use std::collections::BTreeMap;
use std::sync::Arc;

#[derive(Clone, Copy)]
pub struct Allocation {
    pub id: u64,
    pub base: Address,
    pub size: usize,
    pub kind: ze_memory_type_t,
    pub device: Option<&'static Device>,
}

pub static MEMORY: PerProcess<Memory> = PerProcess::new(Memory::default);

#[derive(Default)]
pub struct Memory(Lock<Allocations>);

#[derive(Default)]
struct Allocations {
    live: BTreeMap<Address, (Allocation, Mapping)>,
    /// Freed memory stays mapped until the work that was in flight then is over.
    freed: Vec<(Mapping, Vec<Arc<Latch>>)>,
    last_id: u64,
}

impl Memory {
    pub fn allocate(
        &self,
        kind: ze_memory_type_t,
        device: Option<&'static Device>,
        size: usize,
        alignment: usize,
    ) -> Result<Address> {
        let mut state = self.0.lock();
        state.unmap_unused();
        let mapping = Mapping::new(size, alignment).map_err(|error| {
            let code = match kind {
                ZE_MEMORY_TYPE_HOST => ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY,
                _ => ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
            };
            Error::refusal(code, format!("cannot map {size} bytes: {error}"))
        })?;
        state.last_id += 1;
        let allocation = Allocation {
            id: state.last_id,
            base: mapping.base(),
            size,
            kind,
            device,
        };
        state.live.insert(allocation.base, (allocation, mapping));
        Ok(allocation.base)
    }

    pub fn free(&self, base: Address, in_flight: Vec<Arc<Latch>>) -> Result {
        let mut state = self.0.lock();
        let Some((_, mapping)) = state.live.remove(&base) else {
            return Err(Error::invalid(format!(
                "{base:?} is not the start of an allocation"
            )));
        };
        state.freed.push((mapping, in_flight));
        state.unmap_unused();
        Ok(())
    }

    /// The allocation that holds an address.
    pub fn find(&self, address: Address) -> Option<Allocation> {
        let state = self.0.lock();
        let (_, &(allocation, _)) = state.live.range(..=address).next_back()?;
        (address < allocation.base.add(allocation.size)).then_some(allocation)
    }

    pub fn kind(&self, address: Address) -> ze_memory_type_t {
        self.find(address)
            .map_or(ZE_MEMORY_TYPE_UNKNOWN, |allocation| allocation.kind)
    }

    /// Fails for a null address, and for a range that runs off the end of an allocation.
    pub fn check_range(&self, start: Address, length: usize) -> Result {
        if start.is_null() {
            return Err(Error::refusal(
                ZE_RESULT_ERROR_INVALID_NULL_POINTER,
                "the address is null",
            ));
        }
        match self.find(start) {
            Some(Allocation { base, size, .. }) if length > size - start.offset_from(base) => {
                let reason =
                    format!("{length} bytes at {start:?} overrun the {size} bytes at {base:?}");
                Err(Error::misuse(ZE_RESULT_ERROR_INVALID_SIZE, reason))
            }
            _ => Ok(()),
        }
    }
}

impl Allocations {
    fn unmap_unused(&mut self) {
        self.freed
            .retain(|(_, work)| !work.iter().all(|latch| latch.is_open()));
    }
}
