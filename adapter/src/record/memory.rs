//! The memory that the program has allocated through device APIs.

use hashbrown::HashMap;

use super::Measurement;
use crate::clock::Timestamp;
use crate::definitions::{ContextId, DeviceId, Location, LocationId, LocationKind};
use crate::event::{Event, EventKind};

/// The bytes that the program has allocated, and the location that shows them in a trace.
#[derive(Default)]
pub(super) struct MemoryUsage {
    location: Option<LocationId>,
    last: Timestamp,
    allocated: HashMap<Option<ContextId>, u64>,
    /// The present and the highest sum over the contexts of each device.
    on_devices: HashMap<DeviceId, (u64, u64)>,
}

impl Measurement {
    /// Notes that `change` more bytes are allocated in a context or, with none, on the host.
    pub fn memory(&self, context: Option<ContextId>, change: i64) {
        let mut memory = self.memory.lock();
        let allocated = memory.allocated.entry(context).or_default();
        *allocated = allocated.saturating_add_signed(change);
        let kind = EventKind::Memory(context, *allocated);
        if let Some(context) = context {
            let device = self.tables.lock().contexts[context.index()];
            let (now, peak) = memory.on_devices.entry(device).or_default();
            *now = now.saturating_add_signed(change);
            if now > peak {
                *peak = *now;
                self.sink.lock().peak_memory(device, *peak);
            }
        }
        if self.tracing {
            let location = *memory.location.get_or_insert_with(|| {
                self.location(Location {
                    name: "Per process metrics".to_owned(),
                    kind: LocationKind::Metrics,
                })
            });
            let time = self.clock().now().max(memory.last);
            memory.last = time;
            let event = Event { time, kind };
            self.sink.lock().events(location, &[event]);
        }
    }
}
