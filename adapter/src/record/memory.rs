//! The memory that the program has allocated through device APIs.

use super::Measurement;
use crate::definitions::{ContextId, Location, LocationKind};
use crate::event::{Event, EventKind};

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
