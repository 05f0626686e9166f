//! The program's objects and operations, as the callback API knows them.

use std::ffi::CString;
use std::sync::Arc;

use level_zero_sys::*;
use zescore_adapter::definitions::Role;
use zescore_callbacks::Object;

use super::Registry;

pub type Objects<H> = Registry<H, Arc<Object>>;

#[derive(Default)]
pub struct ObservedObjects {
    pub devices: Objects<ze_device_handle_t>,
    pub contexts: Objects<ze_context_handle_t>,
    pub command_queues: Objects<ze_command_queue_handle_t>,
    pub immediate_lists: Objects<ze_command_list_handle_t>,
    pub modules: Objects<ze_module_handle_t>,
    pub kernels: Objects<ze_kernel_handle_t>,
    /// The name and the role of each region's operations, by the region's index.
    pub labels: Registry<usize, (Arc<CString>, Role)>,
}
