//! The program's objects and operations, as the callback API knows them.

use std::ffi::CString;
use std::sync::Arc;

use level_zero_sys::*;
use zescore_adapter::definitions::Role;
use zescore_callbacks::Object;

use crate::objects::Registry;

pub type Objects<H> = Registry<H, Arc<Object>>;

#[derive(Default)]
pub struct ObservedObjects {
    pub(super) devices: Objects<ze_device_handle_t>,
    pub(super) contexts: Objects<ze_context_handle_t>,
    pub(super) command_queues: Objects<ze_command_queue_handle_t>,
    pub(super) immediate_lists: Objects<ze_command_list_handle_t>,
    pub(super) modules: Objects<ze_module_handle_t>,
    pub(super) kernels: Objects<ze_kernel_handle_t>,
    /// The name and the role of each region's operations, by the region's index.
    pub(super) labels: Registry<usize, (Arc<CString>, Role)>,
}
