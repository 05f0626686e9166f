//! The sums of the memory that the program has allocated.

use hashbrown::HashMap;

use crate::clock::Timestamp;
use crate::definitions::{ContextId, DeviceId, LocationId};

/// The bytes that the program has allocated, and the location that shows them in a trace.
#[derive(Default)]
pub(super) struct MemoryUsage {
    pub location: Option<LocationId>,
    pub last: Timestamp,
    pub allocated: HashMap<Option<ContextId>, u64>,
    /// The present and the highest sum over the contexts of each device.
    pub on_devices: HashMap<DeviceId, (u64, u64)>,
}
