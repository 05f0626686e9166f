//! One command's timestamps, wherever they can be found by now.

use std::sync::Arc;

use level_zero_sys::*;
use parking_lot::Mutex;
use zescore_adapter::accounting::Loss;
use zescore_adapter::clock::{HostClock, Timestamp};

use super::snapshot::Snapshot;
use super::stock::OwnEvent;
use super::strays::{Previous, Suitor};
use super::tenure::Lease;
use super::ticks::{Ticks, are_constants, is_later, is_torn, ticks_of};
use crate::driver::{self, Failure};

#[derive(Clone, Copy)]
pub struct Timing {
    pub ticks: Ticks,
    /// When we found it finished.
    pub seen: Timestamp,
}

pub type Outcome = Result<Timing, Loss>;

/// Where a device puts timestamps.
#[derive(Clone)]
pub enum Place {
    Own(Arc<OwnEvent>),
    /// An event of the program's.
    Borrowed(ze_event_handle_t),
    Slot(Arc<Snapshot>, usize),
}

impl Place {
    pub fn event(&self) -> Option<ze_event_handle_t> {
        match self {
            Self::Own(event) => Some(event.handle),
            Self::Borrowed(event) => Some(*event),
            Self::Slot(..) => None,
        }
    }

    /// The snapshot that it is a slot of, if that waits for the courier.
    pub fn gated_snapshot(&self) -> Option<&Snapshot> {
        match self {
            Self::Slot(snapshot, _) if snapshot.needs_courier() => Some(snapshot),
            _ => None,
        }
    }

    /// If not, it holds the timestamps of one use until the next use overwrites them.
    pub fn is_reset_by_us(&self) -> bool {
        match self {
            Self::Own(event) => !event.is_lasting(),
            Self::Borrowed(_) => false,
            Self::Slot(..) => true,
        }
    }

    /// The events of ours that the device signals when it writes here.
    pub fn own_events(&self) -> impl Iterator<Item = &OwnEvent> {
        let events = match self {
            Self::Own(event) => [Some(&**event), None],
            Self::Borrowed(_) => [None, None],
            Self::Slot(snapshot, _) => snapshot.markers().map(Some),
        };
        events.into_iter().flatten()
    }

    /// What the place holds, or `None` while it holds nothing. Never blocks.
    pub fn read(&self, clock: &HostClock) -> Option<Outcome> {
        let ticks = match self {
            Self::Own(event) => read_event(event.is_signalled(), event.handle),
            Self::Borrowed(event) => read_event(driver::is_signalled(*event), *event),
            Self::Slot(snapshot, index) => snapshot.read(*index),
        };
        Some(ticks?.map(|ticks| Timing {
            ticks,
            seen: clock.now(),
        }))
    }
}

fn read_event(
    signalled: driver::Result<bool>,
    event: ze_event_handle_t,
) -> Option<Result<Ticks, Loss>> {
    match signalled.and_then(|signalled| signalled.then(|| driver::timestamps(event)).transpose()) {
        Ok(timestamps) => Some(Ok(ticks_of(&timestamps?))),
        Err(Failure(_, ZE_RESULT_NOT_READY)) => None,
        Err(failure) => Some(Err(loss_of(failure))),
    }
}

pub fn loss_of(Failure(_, result): Failure) -> Loss {
    match result {
        ZE_RESULT_ERROR_DEVICE_LOST => Loss::DeviceLost,
        _ => Loss::Untimed,
    }
}

/// What one use of a [`Place`] leaves there. Any thread may poll it.
pub struct Reading(Mutex<State>);

enum State {
    Pending(Pending),
    Done(Outcome),
}

struct Pending {
    place: Place,
    earlier: Earlier,
    /// A copy of the place, which takes over once the device has begun to make it.
    heir: Option<Arc<Reading>>,
    /// `None` if it takes no strays.
    suitor: Option<Suitor>,
    /// The place is sure to get true times, whatever they look like.
    certain: bool,
    /// Another signal may come first, so the place counts only once the use is known to be over.
    wary: bool,
    /// `None` for the one use that a place ever has.
    lease: Option<Lease>,
    /// Of a barrier right behind the command, if another process may write to the place as well.
    marker: Option<Arc<Reading>>,
}

/// What the place held before this use.
pub enum Earlier {
    Nothing,
    /// An event that nobody has reset stays signalled, and has these times until it is rewritten.
    Stale(Ticks),
    /// This snapshot will tell. Until then, the place belongs to the use before.
    Saved(Arc<Reading>),
}

impl Earlier {
    fn left_over(&self) -> Option<Ticks> {
        match *self {
            Self::Stale(ticks) => Some(ticks),
            _ => None,
        }
    }
}

impl Reading {
    pub(super) fn new(place: Place, earlier: Earlier, lease: Option<Lease>) -> Arc<Self> {
        Arc::new(Self::of_use(place, earlier, None, lease))
    }

    pub(super) fn of_use(
        place: Place,
        earlier: Earlier,
        suitor: Option<Suitor>,
        lease: Option<Lease>,
    ) -> Self {
        let certain = matches!(place, Place::Own(_)) && place.is_reset_by_us();
        Self::of(place, earlier, suitor, certain, lease)
    }

    /// Of a snapshot's slot. It is `certain` if a command is known to have written what is copied.
    pub fn of_copy(snapshot: &Arc<Snapshot>, index: usize, certain: bool) -> Arc<Self> {
        let slot = Place::Slot(snapshot.clone(), index);
        Arc::new(Self::of(slot, Earlier::Nothing, None, certain, None))
    }

    fn of(
        place: Place,
        earlier: Earlier,
        suitor: Option<Suitor>,
        certain: bool,
        lease: Option<Lease>,
    ) -> Self {
        Self(Mutex::new(State::Pending(Pending {
            place,
            earlier,
            heir: None,
            suitor,
            certain,
            wary: false,
            lease,
            marker: None,
        })))
    }

    pub fn poll(&self, clock: &HostClock) -> Option<Outcome> {
        self.look(clock, true)
    }

    /// The same when the place is about to be wiped, so that no marker can be waited for.
    pub fn snatch(&self, clock: &HostClock) -> Option<Outcome> {
        self.look(clock, false)
    }

    fn look(&self, clock: &HostClock, is_patient: bool) -> Option<Outcome> {
        let mut state = self.0.lock();
        let outcome = match &mut *state {
            State::Done(outcome) => return Some(*outcome),
            State::Pending(pending) => pending.poll(clock, is_patient)?,
        };
        *state = State::Done(outcome);
        Some(outcome)
    }

    /// The use before this one, while it may have to wait for that.
    pub(super) fn previous(&self) -> Option<Arc<Self>> {
        match &*self.0.lock() {
            State::Pending(Pending {
                suitor:
                    Some(Suitor {
                        previous: Previous::Pending(it),
                        ..
                    }),
                ..
            }) => Some(it.clone()),
            _ => None,
        }
    }

    /// For the pending reading of a slot: its snapshot, unless that serves several runs.
    pub(super) fn sole_snapshot(&self) -> Option<Arc<Snapshot>> {
        match &*self.0.lock() {
            State::Pending(Pending {
                place: Place::Slot(snapshot, _),
                lease: None,
                ..
            }) => Some(snapshot.clone()),
            _ => None,
        }
    }

    /// As far as anybody has looked.
    pub fn is_pending(&self) -> bool {
        matches!(*self.0.lock(), State::Pending(_))
    }

    pub fn set_heir(&self, heir: Option<Arc<Self>>) {
        if let State::Pending(pending) = &mut *self.0.lock() {
            if let Some(suitor) = &mut pending.suitor {
                suitor.before = heir.as_ref().and_then(|heir| heir.sole_snapshot());
            }
            pending.heir = heir;
        }
    }

    /// For a use that may be behind a signal which no snapshot has seen.
    pub fn make_wary(&self) {
        if let State::Pending(pending) = &mut *self.0.lock() {
            pending.wary = true;
        }
    }

    pub fn is_wary(&self) -> bool {
        matches!(&*self.0.lock(), State::Pending(it) if it.wary)
    }

    pub fn set_marker(&self, marker: Arc<Self>) {
        if let State::Pending(pending) = &mut *self.0.lock() {
            pending.marker = Some(marker);
        }
    }

    /// For a use that will never run, since its call has failed.
    pub(super) fn cancel(&self) {
        *self.0.lock() = State::Done(Err(Loss::Untimed));
    }

    /// Gives up, if it is pending. The place is not touched after this.
    pub fn give_up(&self, loss: Loss) {
        let mut state = self.0.lock();
        if let State::Pending(pending) = &*state {
            pending.place.own_events().for_each(OwnEvent::abandon);
            *state = State::Done(Err(loss));
        }
    }

    /// For the reading of a snapshot's slot: whether the device has got that far.
    pub fn has_begun(&self, clock: &HostClock) -> bool {
        let State::Pending(pending) = &mut *self.0.lock() else {
            return true;
        };
        let begun =
            |place: &Place| matches!(place, Place::Slot(snapshot, _) if snapshot.has_begun());
        // The heir comes last, because it resets the marker.
        (pending.has_its_turn(clock) && begun(&pending.place)) || pending.heir_has_begun(clock)
    }
}

impl Pending {
    fn poll(&mut self, clock: &HostClock, is_patient: bool) -> Option<Outcome> {
        let outcome = match self.marker.as_ref().map(|marker| marker.poll(clock)) {
            Some(None) if is_patient => None,
            None | Some(None) => self.find(clock, false),
            Some(Some(marker)) => self.find(clock, true).map(|outcome| {
                let (timing, marker) = (outcome?, marker?);
                let is_foreign = is_later(timing.ticks.1, marker.ticks.1);
                (!is_foreign).then_some(timing).ok_or(Loss::Overwritten)
            }),
        };
        // This comes last, since a dispute begins before the other queue can write.
        match &self.lease {
            Some(lease) if !lease.is_valid() => {
                self.place.own_events().for_each(OwnEvent::abandon);
                Some(Err(Loss::Overwritten))
            }
            Some(lease) => outcome.inspect(|_| lease.count_reading()),
            None => outcome,
        }
    }

    /// Looks in the place and in its copies. If the command `is_over`, they will not get any fuller.
    fn find(&mut self, clock: &HostClock, is_over: bool) -> Option<Outcome> {
        if !self.has_its_turn(clock) {
            return None;
        }
        // As with the heir, the place counts only if no stray has its times, before or afterwards.
        if self.find_astray(clock)?.is_none() {
            let found = self.find_in_line(clock, is_over);
            if self.find_astray(clock)?.is_none() {
                return found;
            }
        }
        if !self.heir_has_begun(clock) {
            return self.find_astray(clock)?;
        }
        // By now the stray may be a later use's, so it serves only if the heir came too late.
        let found = self.find_in_line(clock, is_over)?;
        let Err(Loss::Overwritten) = found else {
            return Some(found);
        };
        let stray = self.find_astray(clock)?.unwrap_or(found);
        match (stray, &self.suitor) {
            (Ok(timing), Some(suitor)) if suitor.is_too_early_for(timing.ticks) => Some(found),
            _ => Some(stray),
        }
    }

    fn find_astray(&mut self, clock: &HostClock) -> Option<Option<Outcome>> {
        match (&mut self.suitor, &self.lease) {
            (Some(suitor), Some(lease)) => suitor.pick(lease, clock, self.earlier.left_over()),
            _ => Some(None),
        }
    }

    /// Looks in the place or, once that has begun, in its heir.
    fn find_in_line(&self, clock: &HostClock, is_over: bool) -> Option<Outcome> {
        // What is read counts only if the heir has not begun afterwards either. Looking before as
        // well keeps us from querying an event in the middle of its reset, which may block.
        if !self.heir_has_begun(clock) {
            let outcome = match &self.lease {
                Some(lease) => lease.unless_suspended(|| self.read(clock))?,
                None => self.read(clock),
            };
            if !self.heir_has_begun(clock) {
                let is_gone = is_over.then_some(Err(Loss::Overwritten));
                return outcome.filter(|found| !self.is_stale(found)).or(is_gone);
            }
        }
        Some(match self.heir.as_ref()?.poll(clock)? {
            outcome if self.is_stale(&outcome) => Err(Loss::Overwritten),
            Err(Loss::Untimed) => Err(Loss::Overwritten),
            outcome => outcome,
        })
    }

    fn read(&self, clock: &HostClock) -> Option<Outcome> {
        let is_over = self.lease.as_ref().is_some_and(Lease::is_over);
        if self.wary && !is_over {
            return None;
        }
        // After a wrap, true times can look torn. They count once the program has waited for them.
        let earlier = self.earlier.left_over().filter(|_| !is_over);
        match self.place.read(clock)? {
            Ok(timing) if earlier.is_some_and(|earlier| is_torn(timing.ticks, earlier)) => None,
            Ok(timing) if self.certain || !are_constants(timing.ticks) => Some(Ok(timing)),
            // The command has yet to overwrite a signal from the host, or the driver's own reset.
            Ok(_) if !self.place.is_reset_by_us() => None,
            Ok(_) => Some(Err(Loss::Overwritten)),
            failure => Some(failure),
        }
    }

    fn has_its_turn(&mut self, clock: &HostClock) -> bool {
        if let Earlier::Saved(earlier) = &self.earlier {
            self.earlier = match (earlier.poll(clock), &self.place) {
                (None, _) => return false,
                (Some(Ok(timing)), place) if !place.is_reset_by_us() => {
                    Earlier::Stale(timing.ticks)
                }
                // The use before had not ended, so two queues write here at once.
                (Some(Err(Loss::Overwritten)), Place::Own(_)) => {
                    self.lease.iter().for_each(Lease::dispute);
                    Earlier::Nothing
                }
                _ => Earlier::Nothing,
            };
        }
        true
    }

    fn heir_has_begun(&self, clock: &HostClock) -> bool {
        self.heir.as_ref().is_some_and(|heir| heir.has_begun(clock))
    }

    fn is_stale(&self, outcome: &Outcome) -> bool {
        matches!((outcome, self.earlier.left_over()), (Ok(timing), Some((_, end))) if timing.ticks.1 == end)
    }
}
