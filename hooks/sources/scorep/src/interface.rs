//! The part of Score-P's substrate plug-in interface that we use: version 3, as in 8.4 and 9.0.
//!
//! The names of the fields are those of `scorep/SCOREP_SubstratePlugins.h`. Runs of functions that
//! we neither call nor provide are arrays of the same size.

use std::ffi::{c_char, c_int, c_uint, c_void};

pub const VERSION: u32 = 3;
pub const CPU_THREAD: c_uint = 0;
pub const RECORDING_ENABLED: c_uint = 0;

pub type LocationHandle = *const c_void;
pub type RegionHandle = u32;
pub type UntypedFunction = Option<unsafe extern "C" fn()>;

/// Indices into the table of event functions, from `scorep/SCOREP_SubstrateEvents.h`.
pub mod event {
    pub const ENABLE_RECORDING: usize = 0;
    pub const DISABLE_RECORDING: usize = 1;
    pub const ENTER_REGION: usize = 4;
    pub const EXIT_REGION: usize = 5;
    pub const CALLING_CONTEXT_ENTER: usize = 7;
    pub const EXIT_REWIND_REGION: usize = 10;
    pub const THREAD_FORK_JOIN_FORK: usize = 47;
    pub const THREAD_FORK_JOIN_JOIN: usize = 48;
    pub const THREAD_FORK_JOIN_TASK_BEGIN: usize = 53;
    pub const THREAD_FORK_JOIN_TASK_END: usize = 54;
    pub const PROGRAM_BEGIN: usize = 63;
    pub const COUNT: usize = 83;
}

/// The start of `SCOREP_SubstratePluginCallbacks`: what a plug-in may ask.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Callbacks {
    pub experiment_dir_name: unsafe extern "C" fn() -> *const c_char,
    _ipc_size: UntypedFunction,
    pub ipc_rank: unsafe extern "C" fn() -> c_int,
    _ipc: [UntypedFunction; 11],
    pub location_type: unsafe extern "C" fn(LocationHandle) -> c_uint,
    _location_name: UntypedFunction,
    pub location_id: unsafe extern "C" fn(LocationHandle) -> u32,
    _location_global_id: UntypedFunction,
    pub location_set_data: unsafe extern "C" fn(LocationHandle, usize, *mut c_void),
    pub location_data: unsafe extern "C" fn(LocationHandle, usize) -> *mut c_void,
    _other_handles: [UntypedFunction; 13],
    pub region_name: unsafe extern "C" fn(RegionHandle) -> *const c_char,
    pub region_canonical_name: unsafe extern "C" fn(RegionHandle) -> *const c_char,
    pub region_file_name: unsafe extern "C" fn(RegionHandle) -> *const c_char,
    pub region_begin_line: unsafe extern "C" fn(RegionHandle) -> u32,
    pub region_end_line: unsafe extern "C" fn(RegionHandle) -> u32,
}

/// `SCOREP_SubstratePluginInfo`: what Score-P calls, apart from the events.
#[repr(C)]
pub struct Info {
    pub(crate) plugin_version: u32,
    pub(crate) init: UntypedFunction,
    pub(crate) assign_id: extern "C" fn(usize),
    pub(crate) init_mpp: extern "C" fn(),
    pub(crate) finalize: UntypedFunction,
    pub(crate) create_location: UntypedFunction,
    pub(crate) activate_cpu_location: unsafe extern "C" fn(LocationHandle, LocationHandle, u32),
    pub(crate) deactivate_cpu_location: unsafe extern "C" fn(LocationHandle, LocationHandle),
    pub(crate) delete_location: UntypedFunction,
    pub(crate) pre_unify: extern "C" fn(),
    /// The functions from `write_data` to `new_definition_handle`.
    pub(crate) unused: [UntypedFunction; 4],
    pub(crate) get_event_functions: unsafe extern "C" fn(c_uint, *mut *mut UntypedFunction) -> u32,
    pub(crate) set_callbacks: unsafe extern "C" fn(*const Callbacks, usize),
    /// The functions from `get_requirement` to the end of `undeclared`.
    pub(crate) rest: [UntypedFunction; 101],
}
