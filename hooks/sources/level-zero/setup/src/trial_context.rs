//! A context with some memory on one device, and the calls that trials are made of.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use level_zero_sys::*;

use crate::loader::{Loader, call};

pub type Result<T = ()> = std::result::Result<T, String>;

/// The size of a [`TrialContext`]'s memory, in bytes.
pub const LARGEST: usize = 16 << 20;
pub const TIMEOUT_NANOS: u64 = 2_000_000_000;
pub const NO_EVENT: ze_event_handle_t = ze_event_handle_t::NULL;

pub struct TrialContext<'a> {
    pub ze: &'a Loader,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    memory: *mut c_void,
}

pub fn context(ze: &Loader, driver: ze_driver_handle_t) -> Result<ze_context_handle_t> {
    let mut context = ze_context_handle_t::NULL;
    let desc = ze_context_desc_t {
        stype: ZE_STRUCTURE_TYPE_CONTEXT_DESC,
        ..Default::default()
    };
    call!(ze, zeContextCreate: ze_pfnContextCreate_t, driver, &desc, &mut context).map(|()| context)
}

impl<'a> TrialContext<'a> {
    pub fn new(
        ze: &'a Loader,
        driver: ze_driver_handle_t,
        device: ze_device_handle_t,
    ) -> Result<Self> {
        let (context, mut memory) = (context(ze, driver)?, null_mut());
        let desc = ze_device_mem_alloc_desc_t {
            stype: ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC,
            ..Default::default()
        };
        call!(ze, zeMemAllocDevice: ze_pfnMemAllocDevice_t, context, &desc, LARGEST, 64, device, &mut memory)?;
        Ok(Self {
            ze,
            context,
            device,
            memory,
        })
    }

    /// Frees the memory, which no command may be using any more.
    pub fn close(self) -> Result {
        call!(self.ze, zeMemFree: ze_pfnMemFree_t, self.context, self.memory)
    }

    pub fn immediate_list(
        &self,
        flags: ze_command_queue_flags_t,
    ) -> Result<ze_command_list_handle_t> {
        let (desc, mut list) = (queue_desc(flags), ze_command_list_handle_t::NULL);
        call!(self.ze, zeCommandListCreateImmediate: ze_pfnCommandListCreateImmediate_t, self.context, self.device, &desc, &mut list).map(|()| list)
    }

    pub fn queue(&self) -> Result<ze_command_queue_handle_t> {
        let (desc, mut queue) = (queue_desc(0), ze_command_queue_handle_t::NULL);
        call!(self.ze, zeCommandQueueCreate: ze_pfnCommandQueueCreate_t, self.context, self.device, &desc, &mut queue).map(|()| queue)
    }

    pub fn regular_list(&self) -> Result<ze_command_list_handle_t> {
        let mut list = ze_command_list_handle_t::NULL;
        let desc = ze_command_list_desc_t {
            stype: ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC,
            ..Default::default()
        };
        call!(self.ze, zeCommandListCreate: ze_pfnCommandListCreate_t, self.context, self.device, &desc, &mut list).map(|()| list)
    }

    pub fn fill(
        &self,
        list: ze_command_list_handle_t,
        bytes: usize,
        signal: ze_event_handle_t,
        mut after: Option<ze_event_handle_t>,
    ) -> Result {
        static PATTERN: u8 = 0x5a;
        let pattern = (&raw const PATTERN).cast();
        let (count, waits) = after
            .as_mut()
            .map_or((0, null_mut()), |event| (1, &raw mut *event));
        call!(self.ze, zeCommandListAppendMemoryFill: ze_pfnCommandListAppendMemoryFill_t, list, self.memory, pattern, 1, bytes, signal, count, waits)
    }

    pub fn wait_for(&self, event: ze_event_handle_t) -> Result {
        call!(self.ze, zeEventHostSynchronize: ze_pfnEventHostSynchronize_t, event, TIMEOUT_NANOS)
    }

    /// Makes a host-visible event, in a pool of its own with these further flags.
    pub fn event(&self, flags: ze_event_pool_flags_t) -> Result<ze_event_handle_t> {
        let (mut pool, mut event, mut device) =
            (ze_event_pool_handle_t::NULL, NO_EVENT, self.device);
        let desc = ze_event_pool_desc_t {
            stype: ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
            pNext: null(),
            flags: ZE_EVENT_POOL_FLAG_HOST_VISIBLE | flags,
            count: 1,
        };
        call!(self.ze, zeEventPoolCreate: ze_pfnEventPoolCreate_t, self.context, &desc, 1, &mut device, &mut pool)?;
        let desc = ze_event_desc_t {
            stype: ZE_STRUCTURE_TYPE_EVENT_DESC,
            signal: ZE_EVENT_SCOPE_FLAG_HOST,
            ..Default::default()
        };
        call!(self.ze, zeEventCreate: ze_pfnEventCreate_t, pool, &desc, &mut event).map(|()| event)
    }
}

/// Describes a queue of the first group, which on Intel's GPUs is the one that computes.
fn queue_desc(flags: ze_command_queue_flags_t) -> ze_command_queue_desc_t {
    ze_command_queue_desc_t {
        stype: ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
        flags,
        mode: ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
        ..Default::default()
    }
}
