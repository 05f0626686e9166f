//! Unified shared memory. On the soft device the host can read and write all of it.

use std::ffi::c_void;
use std::ptr::with_exposed_provenance_mut;

use level_zero_sys::*;

use super::Gpu;
use crate::{ze, ze_get};

const ALIGNMENT: usize = 64;

#[derive(Clone, Copy, Debug)]
pub struct Memory {
    address: usize,
    pub bytes: usize,
}

impl Gpu {
    pub fn device_memory(self, bytes: usize) -> Memory {
        let (context, device, desc) = (self.context, self.device, on_device());
        let address = ze_get!(MemAllocDevice(context, &desc, bytes, ALIGNMENT, device));
        Memory::new(address, bytes)
    }

    pub fn host_memory(self, bytes: usize) -> Memory {
        let address = ze_get!(MemAllocHost(self.context, &on_host(), bytes, ALIGNMENT));
        Memory::new(address, bytes)
    }

    pub fn shared_memory(self, bytes: usize) -> Memory {
        let (context, device, here, there) = (self.context, self.device, on_host(), on_device());
        let address = ze_get!(MemAllocShared(
            context, &there, &here, bytes, ALIGNMENT, device
        ));
        Memory::new(address, bytes)
    }

    pub fn free(self, memory: Memory) {
        ze!(MemFree(self.context, memory.address()));
    }
}

impl Memory {
    /// Memory that the driver knows nothing of. It is never freed.
    pub fn ordinary(bytes: usize) -> Self {
        let words = vec![0u64; bytes.div_ceil(8)].leak();
        Self::new(words.as_mut_ptr().cast(), bytes)
    }

    pub fn new(address: *mut c_void, bytes: usize) -> Self {
        let address = address.expose_provenance();
        Self { address, bytes }
    }

    pub fn address(self) -> *mut c_void {
        with_exposed_provenance_mut(self.address)
    }

    pub fn part(self, offset: usize, bytes: usize) -> Self {
        assert!(offset + bytes <= self.bytes);
        let address = self.address + offset;
        Self { address, bytes }
    }

    /// The number, or record of numbers, at the start.
    pub fn read<T: Copy>(self) -> T {
        // SAFETY: the pointer is into an allocation, and any bits are a number.
        unsafe { self.pointer::<T>().read_volatile() }
    }

    pub fn write<T: Copy>(self, value: T) {
        // SAFETY: the pointer is into an allocation.
        unsafe { self.pointer::<T>().write_volatile(value) }
    }

    fn pointer<T>(self) -> *mut T {
        let pointer = self.address().cast::<T>();
        assert!(size_of::<T>() <= self.bytes && pointer.is_aligned());
        pointer
    }
}

fn on_device() -> ze_device_mem_alloc_desc_t {
    ze_device_mem_alloc_desc_t {
        stype: ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC,
        ..Default::default()
    }
}

fn on_host() -> ze_host_mem_alloc_desc_t {
    ze_host_mem_alloc_desc_t {
        stype: ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC,
        ..Default::default()
    }
}
