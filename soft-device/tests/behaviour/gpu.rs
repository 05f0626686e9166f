//! Level Zero through the loader, in few words.

pub use level_zero_sys::*;
pub use std::ptr::{null, null_mut};

use libloading::Library;
use std::ffi::{CStr, c_void};
use std::sync::LazyLock;

pub const MS: u64 = 1_000_000;
pub const FOREVER: u64 = u64::MAX;
/// What the timestamp fields of a reset event hold.
pub const CLEARED: u64 = 0xffff_ffff;
pub const NO_EVENT: Event = Event::NULL;
pub const ONE_GROUP: ze_group_count_t = ze_group_count_t {
    groupCountX: 1,
    groupCountY: 1,
    groupCountZ: 1,
};
/// Flags of an immediate list.
pub const ANY_ORDER: u32 = 0;
pub const IN_ORDER: u32 = ZE_COMMAND_QUEUE_FLAG_IN_ORDER;
/// Flags of an event pool.
pub const PLAIN: u32 = 0;
pub const TIMED: u32 = ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP;

pub type Event = ze_event_handle_t;
pub type List = ze_command_list_handle_t;
pub type Kernel = ze_kernel_handle_t;

// SAFETY: the loader's initialisers have no preconditions.
pub static LOADER: LazyLock<Library> =
    LazyLock::new(|| unsafe { Library::new("libze_loader.so.1") }.unwrap());

/// Calls a function, named without its `ze`, and gives its result code.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let name = concat!("ze", stringify!($name)).as_bytes();
        // SAFETY: the type is the function's, and each test passes what the API asks for.
        unsafe {
            let function = LOADER.get::<pastey::paste!([<ze_pfn $name _t>])>(name);
            function.unwrap().unwrap()($($argument),*)
        }
    }};
}

/// Makes a call that must give `ZE_RESULT_$result`.
macro_rules! gives {
    ($result:ident, $($call:tt)*) => {{
        let expected = pastey::paste!([<ZE_RESULT_ $result>]);
        assert_eq!(call!($($call)*), expected, "{}", stringify!($($call)*))
    }};
}

macro_rules! ok {
    ($($call:tt)*) => { gives!(SUCCESS, $($call)*) };
}

/// Makes a call that must succeed, and gives what it writes to its last parameter.
macro_rules! get {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let mut result = Default::default();
        ok!($name($($argument,)* &mut result));
        result
    }};
}

/// Makes an append that must succeed, with no events.
macro_rules! append {
    ($name:ident($($argument:expr),* $(,)?)) => {
        ok!($name($($argument,)* NO_EVENT, 0, null_mut()))
    };
}

/// A structure with some fields set, and zeros in the others.
macro_rules! with {
    ($structure:ident { $($field:ident: $value:expr),* $(,)? }) => {
        $structure { $($field: $value,)* ..Default::default() }
    };
}

pub fn untyped<T: ?Sized>(value: *const T) -> *mut c_void {
    value.cast_mut().cast()
}

pub struct Gpu {
    pub driver: ze_driver_handle_t,
    pub device: ze_device_handle_t,
    pub context: ze_context_handle_t,
    module: ze_module_handle_t,
}

impl Gpu {
    pub fn open() -> Self {
        const BUILT_IN: &[u8] = b"zescore built-in kernels";
        ok!(Init(0));
        let driver = get!(DriverGet(&mut 1));
        let device = get!(DeviceGet(driver, &mut 1));
        let context = get!(ContextCreate(driver, &Default::default()));
        let desc = with!(ze_module_desc_t {
            format: ZE_MODULE_FORMAT_NATIVE,
            inputSize: BUILT_IN.len(),
            pInputModule: BUILT_IN.as_ptr()
        });
        let mut module = Default::default();
        ok!(ModuleCreate(
            context,
            device,
            &desc,
            &mut module,
            null_mut()
        ));
        Self {
            driver,
            device,
            context,
            module,
        }
    }

    pub fn immediate(&self, flags: ze_command_queue_flags_t) -> List {
        let desc = with!(ze_command_queue_desc_t { flags: flags });
        get!(CommandListCreateImmediate(self.context, self.device, &desc))
    }

    pub fn copy_list(&self) -> List {
        let desc = with!(ze_command_queue_desc_t {
            ordinal: 1,
            flags: IN_ORDER
        });
        get!(CommandListCreateImmediate(self.context, self.device, &desc))
    }

    pub fn regular(&self, flags: ze_command_list_flags_t, extension: *const c_void) -> List {
        let desc = with!(ze_command_list_desc_t {
            flags: flags,
            pNext: extension
        });
        get!(CommandListCreate(self.context, self.device, &desc))
    }

    pub fn queue(&self) -> ze_command_queue_handle_t {
        get!(CommandQueueCreate(
            self.context,
            self.device,
            &Default::default()
        ))
    }

    /// Closes a regular list, executes it and waits.
    pub fn run(&self, list: List) {
        ok!(CommandQueueSynchronize(self.execute(list), FOREVER));
    }

    /// Closes a regular list and executes it on a new queue.
    pub fn execute(&self, mut list: List) -> ze_command_queue_handle_t {
        let queue = self.queue();
        ok!(CommandListClose(list));
        ok!(CommandQueueExecuteCommandLists(
            queue,
            1,
            &mut list,
            Default::default()
        ));
        queue
    }

    pub fn pool(
        &self,
        flags: ze_event_pool_flags_t,
        extension: *const c_void,
    ) -> ze_event_pool_handle_t {
        let desc = with!(ze_event_pool_desc_t {
            flags: flags,
            count: 1,
            pNext: extension
        });
        get!(EventPoolCreate(self.context, &desc, 0, null_mut()))
    }

    pub fn event(&self, flags: ze_event_pool_flags_t) -> Event {
        event_in(self.pool(flags, null()))
    }

    /// A counter-based event for immediate lists.
    pub fn counter_event(&self) -> Event {
        get!(EventCounterBasedCreate(
            self.context,
            self.device,
            &Default::default()
        ))
    }

    pub fn device_memory(&self, size: usize) -> *mut c_void {
        get!(MemAllocDevice(
            self.context,
            &Default::default(),
            size,
            0,
            self.device
        ))
    }

    pub fn busy(&self, ns: u64) -> Kernel {
        self.kernel(c"busy", ns)
    }

    pub fn adder(&self, counter: *mut u32) -> Kernel {
        self.kernel(c"add_one", counter.expose_provenance() as u64)
    }

    fn kernel(&self, name: &CStr, argument: u64) -> Kernel {
        let kernel = get!(KernelCreate(
            self.module,
            &with!(ze_kernel_desc_t {
                pKernelName: name.as_ptr()
            })
        ));
        ok!(KernelSetArgumentValue(
            kernel,
            0,
            size_of::<u64>(),
            untyped(&argument)
        ));
        kernel
    }
}

pub fn event_in(pool: ze_event_pool_handle_t) -> Event {
    get!(EventCreate(pool, &Default::default()))
}

pub fn launch(list: List, kernel: Kernel, signal: Event, mut wait: Event) {
    let count = (!wait.is_null()).into();
    ok!(CommandListAppendLaunchKernel(
        list, kernel, &ONE_GROUP, signal, count, &mut wait
    ));
}

/// Waits for an event, and gives its global start and end.
pub fn ticks(event: Event) -> (u64, u64) {
    ok!(EventHostSynchronize(event, FOREVER));
    let result: ze_kernel_timestamp_result_t = get!(EventQueryKernelTimestamp(event));
    (result.global.kernelStart, result.global.kernelEnd)
}

/// Has an immediate list copy an event's global start and end, and its context start and end.
pub fn query_on_device(list: List, mut event: Event) -> [u64; 4] {
    let mut fields = [0; 4];
    let to = untyped(&raw mut fields);
    append!(CommandListAppendQueryKernelTimestamps(
        list,
        1,
        &mut event,
        to,
        null()
    ));
    ok!(CommandListHostSynchronize(list, FOREVER));
    fields
}

/// The ticks between two readings of a 32-bit counter.
pub fn length((start, end): (u64, u64)) -> i32 {
    end.wrapping_sub(start) as i32
}
