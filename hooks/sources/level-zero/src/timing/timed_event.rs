//! An event with timestamps that we read, ours or the program's. This joins its [`History`] to the
//! driver.

use std::sync::Arc;

use level_zero_sys::ze_event_handle_t;
use parking_lot::Mutex;
use zescore_adapter::accounting::Loss;
use zescore_adapter::clock::Timestamp;

use super::copy_out::{CopyRun, CopySlot};
use super::history::{History, QueryReason, SignalId, TimestampSource};
use super::reader::EventReader;
use super::ticks::{EventContent, Outcome, may_span_a_wrap, merge, ticks_of};
use crate::driver;
use crate::objects::{Milestone, OwnEvent, OwnKind};

pub struct TimedEvent {
    pub handle: ze_event_handle_t,
    own: Option<OwnEvent>,
    /// The event is one of ours in a recording, so we reset it before each run.
    pub is_recorded: bool,
    /// A query holds this, so that the program cannot reset or destroy the event in the middle of it.
    /// No query of ours can block, so the program waits for this lock for microseconds at most.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    history: History<CopySlot>,
    /// So many of the program's threads are asking about the event. Two queries at once race in
    /// Intel's driver if an in-order list signals the event.
    waiters: u32,
    /// The event is part of a [`Claim`](super::claim::Claim).
    is_claimed: bool,
    is_destroyed: bool,
}

struct DriverTimestamps<'a> {
    event: &'a TimedEvent,
    reader: &'a EventReader,
    reason_to_query: QueryReason,
    waiters: u32,
    is_claimed: bool,
    is_destroyed: bool,
}

impl TimestampSource<CopySlot> for DriverTimestamps<'_> {
    fn event(&self, at: &Milestone) -> Option<EventContent> {
        let query = || match &self.event.own {
            Some(own) => own.timestamps(),
            None => driver::timestamps(self.event.handle),
        };
        let content = match self.reason_to_query {
            _ if self.is_destroyed => EventContent::NotSignalled,
            _ if self.is_claimed => return None,
            QueryReason::Poll if self.waiters > 0 => return None,
            QueryReason::Awaited => self.reader.read_awaited(at, query)?,
            _ => self.reader.read(at, query)?,
        };
        let Some(bits) = bits_if_near_wrap(content, at) else {
            return Some(content);
        };
        let parts = driver::timestamps_of_tiles(self.event.handle, at.progress.engine.device);
        let parts: Vec<_> = parts.iter().flatten().map(ticks_of).collect();
        Some(merge(&parts, bits).map_or(EventContent::NoTimes, EventContent::Times))
    }

    fn copy(&self, CopySlot(run, index): &CopySlot, signal: &Milestone) -> Option<EventContent> {
        let content = run.content(*index, self.reader)?;
        // A copy has only what the driver has made of the tiles' parts.
        Some(
            bits_if_near_wrap(content, signal)
                .map_or(content, |_| EventContent::Error(Loss::WrapBetweenTiles)),
        )
    }

    fn now(&self) -> Timestamp {
        self.reader.clock.now()
    }
}

/// The counter's valid bits, if the driver may have merged the times of several tiles wrongly.
fn bits_if_near_wrap(content: EventContent, at: &Milestone) -> Option<u32> {
    let (bits, elapsed) = at.shared_ticks_since()?;
    matches!(content, EventContent::Times(ticks) if may_span_a_wrap(ticks, bits, elapsed))
        .then_some(bits)
}

impl TimedEvent {
    pub fn of_program(handle: ze_event_handle_t) -> Arc<Self> {
        Self::new(handle, None, false)
    }

    pub fn of_ours(event: OwnEvent, is_recorded: bool) -> Arc<Self> {
        Self::new(event.handle, Some(event), is_recorded)
    }

    fn new(handle: ze_event_handle_t, own: Option<OwnEvent>, is_recorded: bool) -> Arc<Self> {
        Arc::new(Self {
            handle,
            own,
            is_recorded,
            state: Mutex::default(),
        })
    }

    /// Reads what can be read, and then lets `action` see or change the history.
    pub fn update<R>(
        &self,
        reader: &EventReader,
        reason_to_query: QueryReason,
        action: impl FnOnce(&mut History<CopySlot>) -> R,
    ) -> R {
        let state = &mut *self.state.lock();
        self.advance(state, reader, reason_to_query);
        action(&mut state.history)
    }

    /// Reads what can be read, since the driver is about to change what it answers for the event.
    pub fn read_before_change(&self, reader: &EventReader) {
        self.update(reader, QueryReason::LastChance, |_| ());
    }

    #[inline]
    fn advance(&self, state: &mut State, reader: &EventReader, reason_to_query: QueryReason) {
        if !state.history.has_open_questions() {
            return;
        }
        let driver = DriverTimestamps {
            event: self,
            reader,
            reason_to_query,
            waiters: state.waiters,
            is_claimed: state.is_claimed,
            is_destroyed: state.is_destroyed,
        };
        state.history.advance(reason_to_query, &driver);
    }

    /// Lets `action` see or change the history, and makes no driver call.
    pub fn with_history<R>(&self, action: impl FnOnce(&mut History<CopySlot>) -> R) -> R {
        action(&mut self.state.lock().history)
    }

    /// Notes that `run` copies the timestamps of `events`, in this order.
    pub fn note_copy(events: &[Arc<Self>], run: &Arc<CopyRun>) {
        for (index, event) in events.iter().enumerate() {
            event.with_history(|history| history.copy(CopySlot(run.clone(), index)));
        }
    }

    /// Notes a command that is about to be submitted, and writes its times into the event.
    pub fn signal(self: &Arc<Self>, at: &Milestone, is_counter_based: bool) -> PendingTimes {
        let id = self.with_history(|history| history.signal(at, is_counter_based));
        let event = self.clone();
        PendingTimes { event, id }
    }

    /// Resets an event of ours from the host, if the device has finished with it. Says whether it
    /// is ready for another command.
    pub fn reset_ours(&self) -> bool {
        let state = &mut *self.state.lock();
        let history = &mut state.history;
        let reset = |own: &OwnEvent| !history.looks_signalled() || own.reset().is_ok();
        let is_reset = !state.is_claimed && history.is_settled() && self.own().is_some_and(reset);
        if is_reset {
            history.reset_on_host(Loss::Untimed);
        }
        is_reset
    }

    /// Whether a queue can use the event for any command once it has served.
    pub fn is_for_general_use(&self) -> bool {
        !self.is_recorded && self.own().is_some_and(|own| own.kind == OwnKind::default())
    }

    pub fn own(&self) -> Option<&OwnEvent> {
        self.own.as_ref()
    }

    pub fn try_claim(&self) -> bool {
        !std::mem::replace(&mut self.state.lock().is_claimed, true)
    }

    pub fn release(&self) {
        self.state.lock().is_claimed = false;
    }

    /// Makes `calls` for the submission `at`, unless they could block or meet a query of the program's.
    pub fn unless_queried(&self, reader: &EventReader, at: &Milestone, calls: impl FnOnce()) {
        let state = &mut *self.state.lock();
        // The driver answers from its cache after these calls, so no signal may be left to ask for.
        self.advance(state, reader, QueryReason::LastChance);
        if state.waiters == 0 && !state.is_claimed && !state.is_destroyed {
            reader.host_copies.ask(at, calls);
        }
    }

    pub fn begin_query(&self) {
        self.state.lock().waiters += 1;
    }

    pub fn is_queried(&self) -> bool {
        self.state.lock().waiters > 0
    }

    pub fn end_query(&self, reader: &EventReader, is_signalled: bool) {
        let state = &mut *self.state.lock();
        state.waiters -= 1;
        if is_signalled {
            self.advance(state, reader, QueryReason::Awaited);
        }
    }

    pub fn destroy(&self, reader: &EventReader) {
        let state = &mut *self.state.lock();
        self.advance(state, reader, QueryReason::HostWrite);
        let loss = loss_by_host(&state.history, reader, Loss::Destroyed);
        state.history.destroy(loss);
        state.is_destroyed = true;
    }

    pub fn is_destroyed(&self) -> bool {
        self.state.lock().is_destroyed
    }

    pub fn reset_on_host(&self, reader: &EventReader) {
        self.update(reader, QueryReason::HostWrite, |history| {
            history.reset_on_host(loss_by_host(history, reader, Loss::Overwritten));
        });
    }
}

/// The times of one signal, once they are known.
pub struct PendingTimes {
    pub event: Arc<TimedEvent>,
    id: SignalId,
}

impl PendingTimes {
    pub fn poll(&self, reader: &EventReader, reason_to_query: QueryReason) -> Option<Outcome> {
        let state = &mut *self.event.state.lock();
        state.history.outcome(self.id).or_else(|| {
            self.event.advance(state, reader, reason_to_query);
            state.history.outcome(self.id)
        })
    }

    /// Gives the outcome if it is known, and makes no driver call.
    pub fn outcome(&self) -> Option<Outcome> {
        self.event.with_history(|history| history.outcome(self.id))
    }

    /// Takes back the signal of a command that the driver has refused.
    pub fn cancel(&self) {
        self.event.with_history(|history| history.cancel(self.id));
    }
}

impl Drop for PendingTimes {
    fn drop(&mut self) {
        self.event.with_history(|history| history.forget(self.id));
    }
}

/// Why the last signal is still unread when the host overwrites the event.
fn loss_by_host(history: &History<CopySlot>, reader: &EventReader, otherwise: Loss) -> Loss {
    match history.last_unread() {
        Some(at) if reader.host_copies.ask(at, || ()).is_none() => Loss::HostCopy,
        _ => otherwise,
    }
}

impl Drop for TimedEvent {
    fn drop(&mut self) {
        let mut writers = self.state.get_mut().history.writers().peekable();
        if let (Some(own), Some(_)) = (&self.own, writers.peek()) {
            own.abandon(writers);
        }
    }
}
