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
    sites: Mutex<Vec<Arc<Site>>>,
    pub allocations: Allocations,
}

/// One device within one context. Queues, and the events that time their work, belong to one.
pub struct Site {
    pub id: ContextId,
    pub context: ze_context_handle_t,
    pub device: Arc<Device>,
    pub resources: Arc<Resources>,
}

/// Where and how the commands of a list or a queue run.
#[derive(Clone)]
pub struct Engine {
    pub site: Arc<Site>,
    pub ordinal: u32,
    pub in_order: bool,
}

impl Engine {
    /// Such an engine runs one command at a time, and cannot query timestamps.
    pub fn is_copy_only(&self) -> bool {
        self.site.device.is_copy_only(self.ordinal)
    }
}

impl Context {
    pub fn new(handle: ze_context_handle_t) -> Self {
        Self {
            handle,
            sites: Mutex::default(),
            allocations: Allocations::default(),
        }
    }

    pub fn site(&self, device: Arc<Device>, measurement: &Measurement) -> Arc<Site> {
        let mut sites = self.sites.lock();
        if let Some(site) = sites
            .iter()
            .find(|site| site.device.handle == device.handle)
        {
            return site.clone();
        }
        let site = Arc::new(Site {
            id: measurement.context(device.id, |id| format!("Level Zero Context {}", id.0)),
            context: self.handle,
            resources: Arc::new(Resources::new(self.handle, device.handle)),
            device,
        });
        sites.push(site.clone());
        site
    }

    pub fn sites(&self) -> Vec<Arc<Site>> {
        self.sites.lock().clone()
    }
}
