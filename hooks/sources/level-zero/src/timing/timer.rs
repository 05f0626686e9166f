//! What timing keeps for the whole process.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use level_zero_sys::{ze_command_list_handle_t, ze_event_handle_t};
use parking_lot::Mutex;
use zescore_adapter::record::Measurement;

use super::event::Event;
use super::in_flight::SearchDepth;
use super::open_waits::OpenWaits;
use super::queue::Queue;
use super::reader::EventReader;
use super::recording::{CommandRecord, SharedCommandRecord};
use crate::counters::Counters;
use crate::driver;
use crate::objects::{EventKind, Registry};

pub struct DeviceTiming {
    pub reader: EventReader,
    pub events: Registry<ze_event_handle_t, Arc<Event>>,
    pub(super) measurement: Arc<Measurement>,
    pub(super) counters: Option<&'static Counters>,
    pub(super) open_waits: OpenWaits,
    /// The graph capture in which each event was last signalled.
    captures: Registry<ze_event_handle_t, Weak<Mutex<CommandRecord>>>,
    has_captures: AtomicBool,
}

impl DeviceTiming {
    pub fn new(measurement: Arc<Measurement>, counters: Option<&'static Counters>) -> Self {
        Self {
            reader: EventReader::new(*measurement.clock()),
            // SAFETY: only the calls that create and destroy events change it.
            events: unsafe { Registry::hinted() },
            measurement,
            counters,
            open_waits: OpenWaits::default(),
            captures: Registry::default(),
            has_captures: AtomicBool::new(false),
        }
    }

    /// An event from one of the driver's extension functions has no creation that we could see.
    pub fn event(&self, handle: ze_event_handle_t) -> Arc<Event> {
        let unknown = || Event::new(handle, EventKind::UNKNOWN, None);
        self.events.get_or_make(handle, unknown)
    }

    /// The [event](Self::event) that the driver is to get when the program names `handle`.
    pub fn resolved_event(&self, handle: ze_event_handle_t) -> Arc<Event> {
        (self.events.with(handle, Event::resolve)).unwrap_or_else(|| self.event(handle))
    }

    /// Finds the event that the driver is to get for `handle`, and puts that event's handle there.
    pub fn resolve(&self, handle: &mut ze_event_handle_t) -> Option<Arc<Event>> {
        let event = self.events.with(*handle, Event::resolve)?;
        *handle = event.handle;
        Some(event)
    }

    pub fn forget_event(&self, handle: ze_event_handle_t) -> Option<Arc<Event>> {
        if self.has_captures.load(Relaxed) {
            self.captures.remove(handle);
        }
        let event = self.events.remove(handle)?;
        event.destroy(&self.reader);
        Some(event)
    }

    /// Reads all that an immediate list has signalled, before the program destroys it.
    ///
    /// Intel's driver 26.27 writes to an event's last list when a query first finds the event
    /// signalled, or it is reset, even if that list has been freed. The driver's own destroy waits for the list too.
    pub fn finish_list(&self, list: ze_command_list_handle_t, queue: &Queue) {
        let last = queue.progress.latest();
        if driver::wait_for_list(list).is_err() {
            return;
        }
        last.note_awaited(self.reader.clock.now());
        queue.search(SearchDepth::LastChance);
        for event in self.events.all().iter().map(Event::resolve) {
            event.detach_from_list(&self.reader, &last, &queue.engine.device_context.resources);
        }
    }

    pub(super) fn note_capture(&self, event: ze_event_handle_t, capture: &SharedCommandRecord) {
        self.has_captures.store(true, Relaxed);
        self.captures.insert(event, Arc::downgrade(capture));
    }

    /// The running capture that a list joins by waiting for `events`.
    pub(super) fn capture_of(&self, events: &[ze_event_handle_t]) -> Option<SharedCommandRecord> {
        let events = self.has_captures.load(Relaxed).then_some(events)?.iter();
        let events = events.filter_map(|&event| self.events.with(event, |it| it.resolve().handle));
        let mut captures = events.filter_map(|event| self.captures.get(event)?.upgrade());
        captures.find(|capture| capture.lock().is_capturing)
    }
}
