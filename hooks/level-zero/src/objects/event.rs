//! An event of the program's.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use level_zero_sys::*;
use parking_lot::Mutex;

use super::Pool;
use super::trail::Trail;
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
    /// They may be read in another process, which no stand-in can serve.
    Exposed,
}

#[derive(Clone, Copy, Debug)]
pub struct EventKind {
    pub timestamps: Timestamps,
    /// We can read its timestamps from the host.
    pub readable: bool,
    pub counter_based: bool,
    /// Another process may reset or signal it.
    pub shared: bool,
    /// The program may ask for its timestamps in host time.
    pub mapped: bool,
}

impl EventKind {
    /// Of an event that was made where we could not see it.
    pub const UNKNOWN: Self = Self {
        timestamps: Timestamps::Asked,
        readable: false,
        counter_based: false,
        shared: false,
        mapped: false,
    };
}

/// Where the timestamps are that the program expects in an event.
#[derive(Clone)]
pub enum Home {
    Itself,
    StandIn(Arc<Gauge>),
}

impl Home {
    pub fn stand_in(&self) -> Option<&Arc<Gauge>> {
        match self {
            Self::Itself => None,
            Self::StandIn(stand_in) => Some(stand_in),
        }
    }
}

pub struct Event {
    pub handle: ze_event_handle_t,
    pub kind: EventKind,
    pub pool: Option<Arc<Pool>>,
    pub gauge: Arc<Gauge>,
    state: Mutex<State>,
    /// How many recorded commands are timed with it, signal it otherwise, and reset it.
    claims: [AtomicU32; 3],
}

#[derive(Default)]
struct State {
    /// Of the last signal that was submitted, until the host resets or signals it.
    present: Option<Home>,
    /// Of the last signal that was submitted or recorded.
    latest: Option<Home>,
    /// Of the signals before the present one, if no reset has come between.
    trail: Trail,
    /// A stand-in that has served, and may serve again.
    former: Option<Arc<Gauge>>,
    /// Of all signals from now on.
    fixed: Option<Home>,
    /// A recording queries the fixed home, which therefore has to stay.
    pinned: bool,
    /// A device has been told to reset it since it was last signalled.
    resetting: bool,
    /// The last immediate list to do so.
    reset_by: Option<ze_command_list_handle_t>,
    /// Where the command that signals it was submitted.
    queue: Weak<Queue>,
    /// The last recording to which a signal of it was appended.
    recording: Weak<Mutex<Recording>>,
}

impl State {
    fn fix(&mut self, home: Option<Home>) {
        if let Some(Home::StandIn(stand_in)) = &home {
            stand_in.make_lasting();
        }
        self.fixed = home;
    }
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

    /// Where a signal that is appended to `recording`, or to an immediate list, has to leave its
    /// timestamps.
    ///
    /// A recorded query reads one place for good, and may yet be recorded. So lists that could each
    /// be the last to signal before it agree on a place, as long as that `suits` them.
    pub fn home(
        &self,
        recording: Option<&SharedRecording>,
        suits: impl FnOnce(&Home) -> bool,
    ) -> Option<Home> {
        match self.kind.timestamps {
            Timestamps::None | Timestamps::Added => return None,
            Timestamps::Exposed => return Some(Home::Itself),
            Timestamps::Asked => {}
        }
        let state = &mut *self.state.lock();
        // A query of a counter-based event is tied to the signal that was appended last anyway.
        if !state.pinned && self.kind.readable && !self.kind.counter_based {
            let is_same_list = recording.map(Arc::as_ptr) == Some(state.recording.as_ptr());
            let agreed = if self.is_signalled_by_a_recording() {
                let others = state.latest.clone().filter(|_| !is_same_list);
                state.fixed.take().or(others)
            } else {
                // A signal on an immediate list takes the place of the present one for good.
                let outlasts = recording.is_some() && !state.resetting;
                state.present.clone().filter(|_| outlasts)
            };
            let suited = agreed.clone().filter(suits);
            // An immediate list that cannot join leaves the recordings' place as it is. Its own
            // stand-in may be counter-based, and then must not be signalled again.
            state.fix(if recording.is_some() {
                suited.clone()
            } else {
                agreed
            });
            return suited;
        }
        state.fixed.clone()
    }

    /// Notes that work on `queue` will signal it, and which event takes the timestamps instead.
    pub fn submitted(&self, queue: &Arc<Queue>, stand_in: Option<&Arc<Gauge>>) {
        let state = &mut *self.state.lock();
        let home = self.home_in(stand_in);
        let latest = std::mem::replace(&mut state.latest, home.clone());
        let spent = match (std::mem::replace(&mut state.present, home), stand_in) {
            (Some(Home::StandIn(earlier)), Some(next)) if Arc::ptr_eq(&earlier, next) => None,
            (Some(Home::StandIn(earlier)), Some(_)) if self.outlasts_signals(state) => {
                state.trail.push(earlier)
            }
            _ => {
                state.trail.clear();
                latest.as_ref().and_then(Home::stand_in).cloned()
            }
        };
        state.former = spent.or(state.former.take());
        state.resetting = false;
        state.queue = Arc::downgrade(queue);
    }

    /// Whether it keeps what it holds until a further signal has truly run.
    fn outlasts_signals(&self, state: &State) -> bool {
        !self.kind.counter_based && !state.resetting
    }

    /// Whether it would go on showing the times in `stand_in`, were that to be signalled again.
    pub fn goes_on_showing(&self, stand_in: &Arc<Gauge>) -> bool {
        let state = self.state.lock();
        let present = state.present.as_ref().and_then(Home::stand_in);
        self.outlasts_signals(&state) && present.is_some_and(|it| Arc::ptr_eq(it, stand_in))
    }

    /// Notes that a command in `recording` signals it.
    pub fn recorded(&self, recording: &SharedRecording, stand_in: Option<&Arc<Gauge>>) {
        let mut state = self.state.lock();
        state.latest = self.home_in(stand_in);
        state.recording = Arc::downgrade(recording);
    }

    pub fn take_former_stand_in(&self) -> Option<Arc<Gauge>> {
        self.state.lock().former.take()
    }

    /// No other event needs its stand-in to be remembered.
    fn home_in(&self, stand_in: Option<&Arc<Gauge>>) -> Option<Home> {
        let home = || stand_in.cloned().map_or(Home::Itself, Home::StandIn);
        (self.kind.timestamps == Timestamps::Asked).then(home)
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
        let mut state = self.state.lock();
        state.present = None;
        state.trail.clear();
    }

    pub fn queue(&self) -> Option<Arc<Queue>> {
        self.state.lock().queue.upgrade()
    }

    /// The capture that a list joins by waiting for this event.
    pub fn capture(&self) -> Option<SharedRecording> {
        let recording = self.state.lock().recording.upgrade();
        recording.filter(|recording| recording.lock().is_capturing())
    }

    /// The event that a query from the host has to read, if not this one, and what keeps it ours.
    pub fn redirect(&self) -> Option<(ze_event_handle_t, Arc<Gauge>)> {
        let mut stand_in = self.stand_in()?;
        // The event is asked first, since its signal comes after the stand-in's.
        match (!self.kind.counter_based).then(|| driver::is_signalled(self.handle)) {
            Some(Ok(true)) if !stand_in.is_signalled() => {
                // The driver may clear a lasting one at its command's start, as it would the event.
                let lasting = stand_in.is_lasting().then_some(stand_in);
                stand_in = self
                    .state
                    .lock()
                    .trail
                    .last_signalled()
                    .cloned()
                    .or(lasting)?;
            }
            Some(Ok(false)) => return Some((stand_in.pending_event(), stand_in)),
            _ => {}
        }
        Some((stand_in.event(), stand_in))
    }

    /// The event that a query which is appended now has to read, if not this one.
    pub fn stand_in(&self) -> Option<Arc<Gauge>> {
        let state = self.state.lock();
        let is_reset = || state.resetting && !driver::is_signalled(self.handle).unwrap_or(true);
        state
            .present
            .as_ref()?
            .stand_in()
            .filter(|_| !is_reset())
            .cloned()
    }

    /// The same for a query that is being recorded, and so for good.
    pub fn pin(&self, fresh: impl FnOnce() -> Option<Arc<Gauge>>) -> Option<Arc<Gauge>> {
        let state = &mut *self.state.lock();
        if !std::mem::replace(&mut state.pinned, true) {
            let known = match self.is_signalled_by_a_recording() {
                true => state.fixed.clone().or(state.latest.clone()),
                false => state.present.clone(),
            };
            let needs_one = !self.kind.readable && self.kind.timestamps == Timestamps::Asked;
            let first = || self.home_in(needs_one.then(fresh).flatten().as_ref());
            state.fix(known.or_else(first));
        }
        state.fixed.as_ref()?.stand_in().cloned()
    }

    /// Whether a query that reads `stand_in`, or else the event, misses the last signal's times.
    pub fn misleads_a_query_of(&self, stand_in: Option<&Arc<Gauge>>) -> bool {
        let misses = |home: &Home| home.stand_in().map(Arc::as_ptr) != stand_in.map(Arc::as_ptr);
        self.state.lock().present.as_ref().is_some_and(misses)
    }

    fn is_signalled_by_a_recording(&self) -> bool {
        self.is_borrowed_by_a_recording() || self.claims[Claim::SIGNAL].load(Relaxed) > 0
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
    const SIGNAL: usize = 1;
    const RESET: usize = 2;

    pub fn borrow(event: Arc<Event>) -> Self {
        Self::new(event, Self::BORROW)
    }

    pub fn signal(event: Arc<Event>) -> Self {
        Self::new(event, Self::SIGNAL)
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
