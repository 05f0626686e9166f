//! A kernel, and the shape of its next launch.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use level_zero_sys::*;
use zescore_adapter::definitions::{KernelResources, RegionId};
use zescore_adapter::event::Shape;
use zescore_level_zero_setup::SETUP;
use zescore_runtime::Session;
use zescore_runtime::device::{define_kernel, kernel_region, labelled};

use crate::driver;

pub struct Kernel {
    pub symbol: String,
    region: OnceLock<Option<RegionId>>,
    group_size: [AtomicU32; 3],
    handle: ze_kernel_handle_t,
    /// This is asked for at the first launch, since arguments may add to it.
    local_memory: OnceLock<u32>,
    resources: Option<KernelResources>,
}

impl Kernel {
    pub fn new(handle: ze_kernel_handle_t, symbol: String) -> Self {
        let known = driver::kernel_properties(handle).ok();
        let resources = known.map(|(properties, registers)| KernelResources {
            simd_width: Some(properties.maxSubgroupSize).filter(|&width| width > 0),
            registers,
            spill_bytes: Some(properties.spillMemSize),
            private_bytes: Some(properties.privateMemSize),
        });
        let (properties, _) = known.unwrap_or_default();
        let required = [
            properties.requiredGroupSizeX,
            properties.requiredGroupSizeY,
            properties.requiredGroupSizeZ,
        ];
        Self {
            symbol,
            region: OnceLock::new(),
            group_size: required.map(AtomicU32::new),
            handle,
            local_memory: OnceLock::new(),
            resources,
        }
    }

    /// Gives the kernel's region, or `None` if it is filtered. It is defined at the first launch,
    /// since libraries create far more kernels than they run.
    pub fn region(&self, session: &Session) -> Option<RegionId> {
        let region = || kernel_region(&self.symbol).of(&SETUP.api(), "KERNEL");
        let own = (self.region).get_or_init(|| define_kernel(session, region(), self.resources));
        labelled(session, (*own)?, region)
    }

    pub fn set_group_size(&self, size: [u32; 3]) {
        for (stored, size) in self.group_size.iter().zip(size) {
            stored.store(size, Relaxed);
        }
    }

    pub fn shape(&self, groups: [u32; 3]) -> Shape {
        Shape {
            groups,
            group_size: self.group_size.each_ref().map(|size| size.load(Relaxed)),
            local_memory: *self.local_memory.get_or_init(|| {
                driver::kernel_properties(self.handle).map_or(0, |(it, _)| it.localMemSize)
            }),
        }
    }
}
