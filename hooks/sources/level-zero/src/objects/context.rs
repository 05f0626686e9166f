//! A context, and its use of each device.

use std::sync::Arc;

use level_zero_sys::*;
use parking_lot::Mutex;
use zescore_adapter::definitions::ContextId;
use zescore_adapter::record::Measurement;
use zescore_runtime::device::Allocations;

use super::device::Device;
use super::resources::Resources;

pub struct Context {
    pub handle: ze_context_handle_t,
    device_contexts: Mutex<Vec<Arc<DeviceContext>>>,
    pub allocations: Allocations,
}

/// One device within one context. Queues, and the events that time their work, belong to one.
pub struct DeviceContext {
    pub id: ContextId,
    pub context: ze_context_handle_t,
    pub device: Arc<Device>,
    pub resources: Arc<Resources>,
}

/// Where and how the commands of a list or a queue run.
#[derive(Clone)]
pub struct Engine {
    pub device_context: Arc<DeviceContext>,
    pub ordinal: u32,
    pub in_order: bool,
}

impl Engine {
    /// Whether this is a copy engine. Such an engine runs one command at a time, and cannot query
    /// timestamps.
    pub fn is_copy_only(&self) -> bool {
        self.device_context.device.is_copy_only(self.ordinal)
    }
}

impl Context {
    pub fn new(handle: ze_context_handle_t) -> Self {
        Self {
            handle,
            device_contexts: Mutex::default(),
            allocations: Allocations::default(),
        }
    }

    pub fn device_context(
        &self,
        device: Arc<Device>,
        measurement: &Measurement,
    ) -> Arc<DeviceContext> {
        let mut device_contexts = self.device_contexts.lock();
        if let Some(device_context) = device_contexts
            .iter()
            .find(|device_context| device_context.device.handle == device.handle)
        {
            return device_context.clone();
        }
        let device_context = Arc::new(DeviceContext {
            id: measurement.context(device.id, |id| format!("Level Zero Context {}", id.0)),
            context: self.handle,
            resources: Arc::new(Resources::new(self.handle, device.handle)),
            device,
        });
        device_contexts.push(device_context.clone());
        device_context
    }

    pub fn device_contexts(&self) -> Vec<Arc<DeviceContext>> {
        self.device_contexts.lock().clone()
    }
}
