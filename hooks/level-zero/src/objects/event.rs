//! An event of the program's.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use level_zero_sys::*;
use parking_lot::Mutex;

use super::Pool;
use crate::driver;
use crate::timing::{Gauge, Queue, Recording, SharedRecording};

/// Who wanted an event to have timestamps, and who may come to read them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timestamps {
    None,
    /// Only we did.
    Added,
    /// The program may read them, with calls that we see.
    Asked,
    /// They may be read in host time, which no stand-in can serve.
    Exposed,
}

#[derive(Clone, Copy, Debug)]
pub struct EventKind {
    pub timestamps: Timestamps,
    /// We can read its timestamps from the host.
    pub readable: bool,
    pub counter_based: bool,
}

impl EventKind {
    /// Of an event that was made where we could not see it.
    pub const UNKNOWN: Self = Self {
        timestamps: Timestamps::Asked,
        readable: false,
        counter_based: false,
    };
}

pub struct Event {
    pub handle: ze_event_handle_t,
    pub kind: EventKind,
    pub pool: Option<Arc<Pool>>,
    pub gauge: Arc<Gauge>,
    state: Mutex<State>,
    /// How many recorded commands are timed with it, and how many reset it.
    claims: [AtomicU32; 2],
}

#[derive(Default)]
struct State {
    /// Holds the timestamps that the program expects in this event.
    stand_in: Option<Arc<Gauge>>,
    /// The same, for a recording that may not have run yet.
    recorded_stand_in: Weak<Gauge>,
    /// A device has been told to reset it since it was last signalled.
    resetting: bool,
    /// The last immediate list to do so.
    reset_by: Option<ze_command_list_handle_t>,
    /// A recording queries its timestamps, from this stand-in or else from the event itself.
    /// Whatever signals the event from then on has to put them there.
    pinned: Option<Option<Arc<Gauge>>>,
    /// Where the command that signals it was submitted.
    queue: Weak<Queue>,
    /// The graph capture in which it was last signalled.
    capture: Weak<Mutex<Recording>>,
}

impl Event {
    pub fn new(handle: ze_event_handle_t, kind: EventKind, pool: Option<Arc<Pool>>) -> Self {
        Self {
            handle,
            kind,
            pool,
            gauge: Gauge::borrowed(handle, kind.counter_based),
            state: Mutex::default(),
            claims: Default::default(),
        }
    }

    /// Whether the true timestamps have to end up in this very event.
    pub fn allows_no_stand_in(&self) -> bool {
        self.kind.timestamps == Timestamps::Exposed
            || matches!(self.state.lock().pinned, Some(None))
    }

    pub fn pinned_stand_in(&self) -> Option<Arc<Gauge>> {
        self.state.lock().pinned.clone().flatten()
    }

    /// Notes that work on `queue` will signal it, and which event takes the timestamps instead.
    pub fn submitted(&self, queue: &Arc<Queue>, stand_in: Option<&Arc<Gauge>>) {
        let mut state = self.state.lock();
        state.stand_in = stand_in.filter(|_| self.may_be_queried()).cloned();
        state.recorded_stand_in = Weak::new();
        state.resetting = false;
        state.queue = Arc::downgrade(queue);
    }

    /// Notes that a command in `recording` signals it.
    pub fn recorded(&self, recording: &SharedRecording, stand_in: Option<&Arc<Gauge>>) {
        let mut state = self.state.lock();
        state.recorded_stand_in = stand_in.map_or_else(Weak::new, Arc::downgrade);
        state.capture = Arc::downgrade(recording);
    }

    pub fn reset_on_device(&self) {
        self.state.lock().resetting = true;
    }

    pub fn reset_by_list(&self, list: ze_command_list_handle_t) {
        self.reset_on_device();
        self.state.lock().reset_by = Some(list);
    }

    pub fn is_reset_by_another_list(&self, list: ze_command_list_handle_t) -> bool {
        self.state
            .lock()
            .reset_by
            .is_some_and(|other| other != list)
    }

    /// Notes that the host is about to reset or signal it.
    pub fn set_on_host(&self) {
        self.state.lock().stand_in = None;
    }

    pub fn queue(&self) -> Option<Arc<Queue>> {
        self.state.lock().queue.upgrade()
    }

    /// The capture that a list joins by waiting for this event.
    pub fn capture(&self) -> Option<SharedRecording> {
        let recording = self.state.lock().capture.upgrade();
        recording.filter(|recording| recording.lock().is_capturing())
    }

    /// The event that a query by the program has to read now, if not this one.
    pub fn stand_in(&self) -> Option<Arc<Gauge>> {
        let state = self.state.lock();
        let is_reset = || state.resetting && !driver::is_signalled(self.handle).unwrap_or(true);
        state.stand_in.clone().filter(|_| !is_reset())
    }

    /// The same for a query that is being recorded, and so for good.
    pub fn pin(&self, fresh: impl FnOnce() -> Option<Arc<Gauge>>) -> Option<Arc<Gauge>> {
        let mut state = self.state.lock();
        let present = state.recorded_stand_in.upgrade().or(state.stand_in.clone());
        let needs_one = !self.kind.readable && self.kind.timestamps == Timestamps::Asked;
        let choose = || present.or_else(|| needs_one.then(fresh).flatten());
        state.pinned.get_or_insert_with(choose).clone()
    }

    fn may_be_queried(&self) -> bool {
        matches!(
            self.kind.timestamps,
            Timestamps::Asked | Timestamps::Exposed
        )
    }

    pub fn is_borrowed_by_a_recording(&self) -> bool {
        self.claims[Claim::BORROW].load(Relaxed) > 0
    }

    pub fn recorded_resets(&self) -> u32 {
        self.claims[Claim::RESET].load(Relaxed)
    }
}

/// A recorded command's use of an event, counted there for as long as the command exists.
pub struct Claim {
    pub event: Arc<Event>,
    kind: usize,
}

impl Claim {
    const BORROW: usize = 0;
    const RESET: usize = 1;

    pub fn borrow(event: Arc<Event>) -> Self {
        Self::new(event, Self::BORROW)
    }

    pub fn reset(event: Arc<Event>) -> Self {
        Self::new(event, Self::RESET)
    }

    fn new(event: Arc<Event>, kind: usize) -> Self {
        event.claims[kind].fetch_add(1, Relaxed);
        Self { event, kind }
    }
}

impl Clone for Claim {
    fn clone(&self) -> Self {
        Self::new(self.event.clone(), self.kind)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.event.claims[self.kind].fetch_sub(1, Relaxed);
    }
}
