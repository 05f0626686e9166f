//! The soft device's built-in kernels, and their equivalents for the card.

use std::ffi::CString;
use std::ptr::{from_ref, null_mut};

use level_zero_sys::*;

use super::{Gpu, Memory, zebin};
use crate::{US, is_on_card, ze, ze_get};

const COUNTER: &str = "add_one";

#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    pub handle: ze_kernel_handle_t,
    module: ze_module_handle_t,
}

impl Gpu {
    /// A kernel that takes 10 µs, in a module of its own.
    pub fn kernel(self, name: impl AsRef<[u8]>) -> Kernel {
        let name = name.as_ref();
        let counts = name == COUNTER.as_bytes();
        let binary = match is_on_card() {
            true => zebin::module(str::from_utf8(name).unwrap(), counts),
            false => b"zescore built-in kernels".to_vec(),
        };
        let desc = ze_module_desc_t {
            stype: ZE_STRUCTURE_TYPE_MODULE_DESC,
            format: ZE_MODULE_FORMAT_NATIVE,
            inputSize: binary.len(),
            pInputModule: binary.as_ptr(),
            ..Default::default()
        };
        let (mut module, log) = (ze_module_handle_t::NULL, null_mut());
        ze!(ModuleCreate(
            self.context,
            self.device,
            &desc,
            &mut module,
            log
        ));

        let name = CString::new(name).unwrap();
        let desc = ze_kernel_desc_t {
            stype: ZE_STRUCTURE_TYPE_KERNEL_DESC,
            pKernelName: name.as_ptr(),
            ..Default::default()
        };
        let handle = ze_get!(KernelCreate(module, &desc));
        let kernel = Kernel { handle, module }.group_size([1, 1, 1]);
        match is_on_card() && !counts {
            true => kernel.lasting(10 * US),
            false => kernel,
        }
    }

    /// The kernel `add_one`, and the `u32` in which it counts its runs.
    pub fn counter(self) -> (Kernel, Memory) {
        // Intel's driver moves shared memory at each access, which races with work in flight.
        let count = match is_on_card() {
            true => self.host_memory(size_of::<u32>()),
            false => self.shared_memory(size_of::<u32>()),
        };
        count.write(0u32);
        (self.kernel(COUNTER).argument(count.address()), count)
    }
}

impl Kernel {
    /// Sets how long later launches take.
    pub fn lasting(self, nanoseconds: u64) -> Self {
        self.argument(nanoseconds)
    }

    pub fn group_size(self, [x, y, z]: [u32; 3]) -> Self {
        ze!(KernelSetGroupSize(self.handle, x, y, z));
        self
    }

    pub fn destroy(self) {
        ze!(KernelDestroy(self.handle));
        ze!(ModuleDestroy(self.module));
    }

    fn argument<T>(self, value: T) -> Self {
        let value = from_ref(&value).cast();
        ze!(KernelSetArgumentValue(
            self.handle,
            0,
            size_of::<T>(),
            value
        ));
        self
    }
}

pub fn group_count([x, y, z]: [u32; 3]) -> ze_group_count_t {
    ze_group_count_t {
        groupCountX: x,
        groupCountY: y,
        groupCountZ: z,
    }
}
