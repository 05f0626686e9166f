//! An event of the program's: what the driver has made of it, and which signal it stands for.

mod replacement;

use std::sync::{Arc, OnceLock};

use level_zero_sys::ze_event_handle_t;
use parking_lot::Mutex;
use zescore_adapter::cache::prefetch_shared;

use super::history::QueryReason;
use super::open_waits::{OpenWait, OpenWaits};
use super::plan::{EventFacts, Mode};
use super::reader::EventReader;
use super::timed_event::{PendingTimes, TimedEvent};
use crate::driver;
use crate::objects::{
    EventKind, Milestone, Milestones, PlainEvent, Pool, Progress, Resources, Timestamps,
};

pub struct Event {
    pub handle: ze_event_handle_t,
    pub kind: EventKind,
    pub pool: Option<Arc<Pool>>,
    timestamps: Option<Arc<TimedEvent>>,
    /// The event that the driver gets in place of this one, in every call from now on.
    replacement: OnceLock<Arc<Event>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    conversion: Conversion,
    /// What stands for the last signal.
    substitute: Option<Substitute>,
    is_queried_in_place: bool,
    /// Whether a command has been appended that signals it, and whether one has borrowed it.
    was_signalled: bool,
    was_borrowed: bool,
    /// The command that was last appended with it is shared by all tiles of its device.
    spans_tiles: bool,
    /// The signal since the last reset.
    signal: Signaller,
    /// So many signals could end a wait for the event.
    possible_signals: u32,
    was_awaited: bool,
    /// So many resets wait for signals that have yet to be submitted.
    early_resets: u32,
    is_reset_without_copy: bool,
    /// A regular list or a graph names the event, and will go on using it whatever replaces it.
    is_recorded: bool,
    /// The driver's event, if this one is a replacement without timestamps.
    plain_event: Option<PlainEvent>,
    open_wait: Option<OpenWait>,
    /// The submitted signals that may be unfinished, whether a reset has followed or not.
    signals: Milestones,
    /// The immediate list of the last signal or reset, which the driver remembers.
    list: Option<Arc<Progress>>,
}

/// Intel's driver makes an ordinary event counter-based when an in-order immediate list signals it.
/// That ends for good when another kind of list signals it, or a reset of it is appended.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Conversion {
    #[default]
    Possible,
    Done,
    Impossible,
}

#[derive(Clone, Default)]
pub enum Signaller {
    #[default]
    Nobody,
    Host,
    Queue(Milestone),
    /// We do not see the signals of an event that another process or an unknown function has.
    Unseen,
}

/// The events of ours that stand for a signal of the program's event.
#[derive(Clone)]
pub struct Substitute {
    /// This has the command's timestamps, and its `printf` output.
    pub of_command: Arc<TimedEvent>,
    /// This is signalled with it, and is never counter-based. Mostly it is the same event.
    pub for_waits: Arc<TimedEvent>,
}

/// How a command that the driver has taken signals the event.
pub struct AppendedSignal<'a> {
    /// This is `None` for a command that leaves the conversion as it is, as in a graph capture.
    pub is_converted: Option<bool>,
    /// The list, if it is an immediate one.
    pub list: Option<&'a Arc<Progress>>,
    pub is_borrowed: bool,
    pub spans_tiles: bool,
    pub substitute: Option<&'a Substitute>,
}

/// How a command that is being submitted signals the event.
pub struct SubmittedSignal {
    /// `zeCommandListAppendSignalEvent` writes none.
    pub writes_times: bool,
    pub is_counter_based: bool,
    pub substitute: Option<Substitute>,
}

impl Event {
    pub fn new(handle: ze_event_handle_t, kind: EventKind, pool: Option<Arc<Pool>>) -> Arc<Self> {
        Arc::new(Self {
            handle,
            kind,
            pool,
            timestamps: (kind.timestamps != Timestamps::None)
                .then(|| TimedEvent::of_program(handle)),
            replacement: OnceLock::new(),
            state: Mutex::default(),
        })
    }

    fn is_shared(&self) -> bool {
        self.pool.as_ref().is_some_and(|pool| pool.is_shared())
    }

    /// The event's timestamps, if we can read them and no other process can reset them.
    pub fn timestamps(&self) -> Option<&Arc<TimedEvent>> {
        let is_readable = self.kind.readable && !self.is_shared();
        self.timestamps.as_ref().filter(|_| is_readable)
    }

    /// The event's timestamps for a copy-out by the device, which works even if we cannot read them.
    pub fn timestamps_to_copy(&self, reader: &EventReader) -> Option<Arc<TimedEvent>> {
        // This lets go of earlier copies.
        let timestamps = self.timestamps.clone();
        timestamps.inspect(|it| it.update(reader, QueryReason::Poll, |_| ()))
    }

    /// Whether a conversion would leave a waiter behind, on the device or on the host. With the
    /// timestamps that we have added, the signal would go to other storage than it is looking at.
    pub fn must_not_convert(&self) -> bool {
        if self.kind.timestamps != Timestamps::Added {
            return false;
        }
        let state = self.state.lock();
        let (is_possible, has_waiter) = (
            state.conversion == Conversion::Possible,
            state.open_wait.is_some(),
        );
        drop(state);
        let is_queried = || self.timestamps().is_some_and(|it| it.is_queried());
        is_possible && (has_waiter || is_queried())
    }

    /// `converts` tells whether the list that is to signal the event converts ordinary events.
    pub fn facts(&self, converts: impl FnOnce() -> bool, is_free: bool) -> EventFacts {
        let state = self.state.lock();
        let (conversion, is_queried_in_place) = (state.conversion, state.is_queried_in_place);
        let is_free = is_free && !state.is_reset_without_copy;
        // The coming signal lets go of the last one's substitute.
        state
            .substitute
            .iter()
            .for_each(|it| prefetch_shared(&it.of_command));
        drop(state);
        let mode = match conversion != Conversion::Impossible && !self.kind.ipc {
            _ if self.kind.counter_based => Mode::CounterBased,
            true if converts() => Mode::Convertible,
            _ => Mode::Ordinary,
        };
        EventFacts {
            timestamps: self.kind.timestamps,
            is_readable: self.timestamps().is_some(),
            mode,
            is_queried_in_place,
            is_free,
        }
    }

    /// Notes that the driver has taken a command that signals the event, to run now or later.
    pub fn note_append(&self, signal: AppendedSignal) {
        let mut state = self.state.lock();
        state.was_signalled = true;
        state.was_borrowed |= signal.is_borrowed;
        state.spans_tiles = signal.spans_tiles;
        signal.is_converted.inspect(|&it| state.note_conversion(it));
        signal.list.inspect(|it| state.note_list(it));
        if self.kind.counter_based {
            state.substitute = signal.substitute.cloned();
        }
    }

    /// Whether a copy-out that is appended now takes the times of all tiles. The driver copies as many
    /// as the command that was last appended with the event writes.
    pub fn spans_tiles(&self) -> bool {
        self.state.lock().spans_tiles
    }

    /// Notes that an update has made this the signal event of a command, which borrows it.
    pub fn note_update(&self) {
        self.note_recorded();
        self.note_append(AppendedSignal {
            is_converted: None,
            list: None,
            is_borrowed: true,
            spans_tiles: false,
            substitute: None,
        });
    }

    /// Notes that a regular list or a graph names the event.
    pub fn note_recorded(&self) {
        self.state.lock().is_recorded = true;
    }

    /// Notes that the immediate list with this progress signals or resets the event.
    pub fn note_list(&self, list: &Arc<Progress>) {
        self.state.lock().note_list(list);
    }

    /// Has the driver forget the immediate list whose `last` submission has finished.
    ///
    /// The driver does so at a reset, and at a successful query that it does not answer from its cache.
    /// Our own queries fill that cache, and our signal gives it a list for a copy that was made on the host.
    pub fn detach_from_list(
        &self,
        reader: &EventReader,
        last: &Milestone,
        resources: &Arc<Resources>,
    ) {
        // The lock keeps a further signal from being submitted meanwhile.
        let state = &mut *self.state.lock();
        let list = state.list.take_if(|it| Arc::ptr_eq(it, &last.progress));
        let substitute = state.substitute.as_ref().map(|it| &it.of_command);
        let Some(timestamps) = list.and(self.timestamps().or(substitute)) else {
            return;
        };
        let is_ordinary = !self.kind.counter_based && state.conversion != Conversion::Done;
        let may_be_cached = is_ordinary && state.possible_signals > 1;
        let is_reset = matches!(state.signal, Signaller::Nobody) && state.signals.are_finished();
        let may_reset = is_reset && !self.kind.counter_based && !self.is_shared();
        timestamps.unless_queried(reader, last, || {
            if may_be_cached {
                resources.clear_status(&[self.handle]);
            }
            if driver::query_status(self.handle).is_err() && may_reset {
                let _ = driver::reset_event(self.handle);
            }
        });
    }

    pub fn note_conversion(&self, is_converted: bool) {
        self.state.lock().note_conversion(is_converted);
    }

    /// Whether a signal that is yet to be submitted may be timed with this event.
    pub fn may_be_borrowed(&self) -> bool {
        let state = self.state.lock();
        state.was_borrowed || !state.was_signalled
    }

    pub fn signaller(&self) -> Signaller {
        let state = self.state.lock();
        match self.is_shared() || (self.pool.is_none() && !state.was_signalled) {
            true => Signaller::Unseen,
            false => state.signal.clone(),
        }
    }

    /// The signal that must have run if a wait for the event that begins now succeeds.
    pub fn awaited_signal(&self) -> Option<Milestone> {
        let state = self.state.lock();
        let stands_for_last = self.kind.counter_based || state.conversion == Conversion::Done;
        let is_certain = stands_for_last || (state.possible_signals == 1 && !self.is_shared());
        match &state.signal {
            Signaller::Queue(at) if is_certain => Some(at.clone()),
            _ => None,
        }
    }

    pub fn note_awaited(&self) {
        self.state.lock().was_awaited = true;
    }

    /// Notes a signal that is about to be submitted. Gives where its times will be, if we read them.
    pub fn submit_signal(
        &self,
        reader: &EventReader,
        at: &Milestone,
        signal: SubmittedSignal,
    ) -> Option<PendingTimes> {
        // Each signal of a counter-based event has storage of its own, which no other can read.
        let has_times =
            signal.writes_times && !(signal.is_counter_based && signal.substitute.is_some());
        (self.state.lock()).note_signal(Signaller::Queue(at.clone()), signal.substitute);
        let timestamps = self.timestamps()?;
        timestamps.update(reader, QueryReason::LastChance, |history| {
            if !has_times {
                history.signal_without_times();
            }
        });
        has_times.then(|| timestamps.signal(at, signal.is_counter_based))
    }

    pub fn submit_reset(&self, reader: &EventReader, at: &Milestone) {
        let mut state = self.state.lock();
        state.signal = Signaller::Nobody;
        state.early_resets += u32::from(state.open_wait.is_some());
        drop(state);
        if let Some(timestamps) = self.timestamps() {
            timestamps.update(reader, QueryReason::Poll, |it| it.reset_on_device(at));
        }
    }

    /// Notes that the driver has taken a reset of the event on a list that cannot copy timestamps.
    pub fn note_reset_without_copy(&self) {
        self.state.lock().is_reset_without_copy = true;
    }

    /// Notes a wait by the device. `put_off_on` is its queue, if other queues can overtake it there.
    pub fn submit_wait(&self, open_waits: &'static OpenWaits, put_off_on: Option<&Arc<Progress>>) {
        if let Signaller::Nobody = self.signaller() {
            let open_wait = &mut self.state.lock().open_wait;
            open_wait
                .get_or_insert_with(|| open_waits.open())
                .add(put_off_on);
        }
    }

    pub fn substitute(&self) -> Option<Substitute> {
        self.state.lock().substitute.clone()
    }

    /// The event that the host or another list has to wait for in place of this one.
    ///
    /// If we have added timestamps to a converted event, a query of it spins for seconds, and a
    /// regular list waits for it for ever. So does an immediate one if the next signal comes first.
    pub fn substitute_for_waits(&self) -> Option<Arc<TimedEvent>> {
        self.state.lock().substitute_for_waits(self.kind)
    }

    /// The event that has the timestamps which the program expects in this one.
    pub fn substitute_for_queries(&self) -> Option<Arc<TimedEvent>> {
        let state = self.state.lock();
        let counts = self.kind.counter_based || state.conversion == Conversion::Done;
        let is_asked = counts && self.kind.timestamps == Timestamps::Asked;
        is_asked.then(|| Some(state.substitute.as_ref()?.of_command.clone()))?
    }

    /// Notes that a regular list queries the event's own timestamps.
    pub fn note_query_in_place(&self) {
        self.state.lock().is_queried_in_place = true;
    }

    pub fn reset_on_host(&self, reader: &EventReader) {
        // The driver refuses this for a counter-based event.
        if self.kind.counter_based {
            return;
        }
        self.timestamps
            .iter()
            .for_each(|it| it.reset_on_host(reader));
        let state = &mut *self.state.lock();
        let is_pending = match std::mem::take(&mut state.signal) {
            Signaller::Queue(at) => !state.was_awaited && !at.is_finished(),
            _ => false,
        };
        state.possible_signals = is_pending.into();
        state.substitute = None;
    }

    pub fn signal_on_host(&self, reader: &EventReader) {
        // The driver refuses this for a counter-based event, converted or not.
        if self.kind.counter_based || self.state.lock().conversion == Conversion::Done {
            return;
        }
        if let Some(timestamps) = &self.timestamps {
            timestamps.update(reader, QueryReason::HostWrite, |it| {
                it.signal_without_times()
            });
        }
        self.state.lock().note_signal(Signaller::Host, None);
    }

    /// A recording may keep the event beyond this. A replacement with timestamps can still be read.
    pub fn destroy(self: &Arc<Self>, reader: &EventReader) {
        let plain_event = self.resolve().state.lock().plain_event.take();
        plain_event.inspect(PlainEvent::destroy);
        self.timestamps.iter().for_each(|it| it.destroy(reader));
        *self.state.lock() = State::default();
    }
}

impl State {
    fn note_conversion(&mut self, is_converted: bool) {
        self.conversion = match is_converted {
            true => Conversion::Done,
            false => Conversion::Impossible,
        };
    }

    fn note_list(&mut self, list: &Arc<Progress>) {
        if !self.list.as_ref().is_some_and(|it| Arc::ptr_eq(it, list)) {
            self.list = Some(list.clone());
        }
    }

    fn note_signal(&mut self, signaller: Signaller, substitute: Option<Substitute>) {
        if let Signaller::Queue(at) = &signaller {
            self.signals.add(at);
        }
        self.signal = match self.early_resets {
            0 => signaller,
            _ => Signaller::Nobody,
        };
        self.early_resets = self.early_resets.saturating_sub(1);
        self.substitute = substitute;
        self.possible_signals = self.possible_signals.saturating_add(1);
        self.was_awaited = false;
        self.open_wait.take_if(|_| self.early_resets == 0);
    }

    fn substitute_for_waits(&self, kind: EventKind) -> Option<Arc<TimedEvent>> {
        let is_affected =
            kind.timestamps == Timestamps::Added && self.conversion == Conversion::Done;
        is_affected.then(|| Some(self.substitute.as_ref()?.for_waits.clone()))?
    }
}
