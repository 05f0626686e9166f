//! The commands that one device gets.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use level_zero_sys::*;

use crate::Trial;
use crate::loader::{Loader, call};

type Result<T = ()> = std::result::Result<T, String>;

/// Small fills show how closely the two clocks agree, and a large one takes measurable time.
const SIZES: [usize; 8] = [64, 64, 64, 64, 64, 64, 64, LARGEST];
const LARGEST: usize = 16 << 20;
const TIMEOUT_NANOS: u64 = 2_000_000_000;
const NO_EVENT: ze_event_handle_t = ze_event_handle_t::NULL;

struct Bench<'a> {
    ze: &'a Loader,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    memory: *mut c_void,
    trials: Vec<Trial>,
}

pub fn run(
    ze: &Loader,
    driver: ze_driver_handle_t,
    device: ze_device_handle_t,
    api: ze_api_version_t,
) -> Result<Vec<Trial>> {
    let mut bench = Bench::new(ze, driver, device)?;
    bench.immediate("out-of-order immediate list", 0)?;
    if api >= ZE_API_VERSION_1_7 {
        bench.immediate("in-order immediate list", ZE_COMMAND_QUEUE_FLAG_IN_ORDER)?;
    }
    bench.replay()?;
    call!(ze, zeMemFree: ze_pfnMemFree_t, bench.context, bench.memory)?;
    Ok(bench.trials)
}

pub fn context(ze: &Loader, driver: ze_driver_handle_t) -> Result<ze_context_handle_t> {
    let mut context = ze_context_handle_t::NULL;
    let desc = ze_context_desc_t {
        stype: ZE_STRUCTURE_TYPE_CONTEXT_DESC,
        ..Default::default()
    };
    call!(ze, zeContextCreate: ze_pfnContextCreate_t, driver, &desc, &mut context).map(|()| context)
}

impl<'a> Bench<'a> {
    fn new(ze: &'a Loader, driver: ze_driver_handle_t, device: ze_device_handle_t) -> Result<Self> {
        let (context, mut memory) = (context(ze, driver)?, null_mut());
        let desc = ze_device_mem_alloc_desc_t {
            stype: ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC,
            ..Default::default()
        };
        call!(ze, zeMemAllocDevice: ze_pfnMemAllocDevice_t, context, &desc, LARGEST, 64, device, &mut memory)?;
        let trials = Vec::new();
        Ok(Self {
            ze,
            context,
            device,
            memory,
            trials,
        })
    }

    fn immediate(&mut self, way: &str, flags: ze_command_queue_flags_t) -> Result {
        let (ze, desc, mut list) = (self.ze, queue_desc(flags), ze_command_list_handle_t::NULL);
        call!(ze, zeCommandListCreateImmediate: ze_pfnCommandListCreateImmediate_t, self.context, self.device, &desc, &mut list)?;
        for bytes in SIZES {
            let event = self.event()?;
            self.time(way, 1, |bench| {
                bench.fill(list, bytes, event)?;
                call!(ze, zeEventHostSynchronize: ze_pfnEventHostSynchronize_t, event, TIMEOUT_NANOS)
            })?;
        }
        Ok(())
    }

    /// With no wait between the runs, so that each one's timestamps have to be saved.
    fn replay(&mut self) -> Result {
        const RUNS: usize = 3;
        let (ze, desc, mut queue) = (self.ze, queue_desc(0), ze_command_queue_handle_t::NULL);
        call!(ze, zeCommandQueueCreate: ze_pfnCommandQueueCreate_t, self.context, self.device, &desc, &mut queue)?;
        let mut list = ze_command_list_handle_t::NULL;
        let desc = ze_command_list_desc_t {
            stype: ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC,
            ..Default::default()
        };
        call!(ze, zeCommandListCreate: ze_pfnCommandListCreate_t, self.context, self.device, &desc, &mut list)?;
        self.fill(list, LARGEST, NO_EVENT)?;
        call!(ze, zeCommandListClose: ze_pfnCommandListClose_t, list)?;
        self.time("replayed list", RUNS, |_| {
            for _ in 0..RUNS {
                call!(ze, zeCommandQueueExecuteCommandLists: ze_pfnCommandQueueExecuteCommandLists_t, queue, 1, &mut list, ze_fence_handle_t::NULL)?;
            }
            call!(ze, zeCommandQueueSynchronize: ze_pfnCommandQueueSynchronize_t, queue, TIMEOUT_NANOS)
        })
    }

    fn time(&mut self, way: &str, operations: usize, work: impl FnOnce(&Self) -> Result) -> Result {
        let before = now();
        work(self)?;
        self.trials.push(Trial {
            way: way.to_owned(),
            operations,
            before,
            after: now(),
        });
        Ok(())
    }

    fn fill(
        &self,
        list: ze_command_list_handle_t,
        bytes: usize,
        signal: ze_event_handle_t,
    ) -> Result {
        static PATTERN: u8 = 0x5a;
        let pattern = (&raw const PATTERN).cast();
        call!(self.ze, zeCommandListAppendMemoryFill: ze_pfnCommandListAppendMemoryFill_t, list, self.memory, pattern, 1, bytes, signal, 0, null_mut())
    }

    fn event(&self) -> Result<ze_event_handle_t> {
        let (mut pool, mut event, mut device) =
            (ze_event_pool_handle_t::NULL, NO_EVENT, self.device);
        let desc = ze_event_pool_desc_t {
            stype: ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
            pNext: null(),
            flags: ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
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

/// For the first queue group, which on Intel's GPUs is the one that computes.
fn queue_desc(flags: ze_command_queue_flags_t) -> ze_command_queue_desc_t {
    ze_command_queue_desc_t {
        stype: ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
        flags,
        mode: ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
        ..Default::default()
    }
}

fn now() -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is valid for writing.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_RAW, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
