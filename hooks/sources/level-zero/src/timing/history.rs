//! Tells whose times an event holds, when one command after another signals it.
//!
//! We see the order in which signals and resets are submitted, but not the order in which different
//! queues run them. So times are given to a signal only if no other signal can have written them:
//!
//! - While one signal is unread, any new times are its own, whether the host finds them in the event
//!   or in a [copy](Copied) that the device has made.
//! - A further signal is in order if a copy was submitted between the two, on the further signal's
//!   queue. The first signal then gets the times in that copy.
//! - Otherwise the signals are in *conflict*. Their times are lost, and so are those of later signals,
//!   until all of them are known to have finished.
//!
//! Nothing here calls the driver.

use smallvec::SmallVec;
use zescore_adapter::accounting::Loss;
use zescore_adapter::clock::Timestamp;

use super::ticks::{EventContent, Outcome, Ticks, Timing, is_torn};
use crate::objects::{Milestone, Milestones};

/// Names one signal of an event.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SignalId(u64);

/// The event's timestamps as the device has copied them, or is about to.
pub trait Copied {
    fn at(&self) -> &Milestone;
}

/// What a history asks of the driver. Each `None` means that there is no answer for now.
pub trait TimestampSource<C> {
    fn event(&self, at: &Milestone) -> Option<EventContent>;
    /// Gives what `copy` holds of the times of the submission `signal`.
    fn copy(&self, copy: &C, signal: &Milestone) -> Option<EventContent>;
    fn now(&self) -> Timestamp;
}

/// Why the event is being looked at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueryReason {
    Poll,
    /// The program has just found the event signalled.
    Awaited,
    /// A command that overwrites the event is about to be submitted, or the process ends.
    LastChance,
    /// The host is about to reset, signal or destroy the event, so its command should be over.
    HostWrite,
}

/// When the host may query the event. Intel's driver spins for seconds if that is too early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum QueryableWhen {
    Always,
    /// The event was not reset, so it looks signalled while its command runs.
    AfterItsCommand,
    /// The event is counter-based.
    OnceSignalled,
}

struct UnreadSignal<C> {
    at: Milestone,
    id: SignalId,
    readable: QueryableWhen,
    copies: Vec<C>,
    /// A reset that was submitted afterwards, with no copy before it.
    reset: Option<Box<Milestone>>,
    /// Why the signal is lost, should it finish and leave no times.
    loss_if_untimed: Loss,
}

pub struct History<C> {
    /// The signals whose times are still to be found, in the order of their submission.
    unread: SmallVec<[UnreadSignal<C>; 1]>,
    /// The signals that somebody waits for, each with its outcome once that is known.
    outcomes: SmallVec<[(SignalId, Option<Outcome>); 1]>,
    signals: u64,
    /// Copies that were submitted while no signal was unread. They may wait for the next one.
    early_copies: Vec<C>,
    /// The times of the last signal that has been read.
    last: Option<Ticks>,
    /// A signal has been submitted since the last reset.
    looks_signalled: bool,
    /// The last signal was counter-based.
    counts: bool,
    /// The host has reset such a signal. The event then looks signalled to a query of its timestamps,
    /// which spins until there are some.
    is_blank: bool,
    /// The loss that the last reset by the device, or the last signal without times, may cause. Until
    /// there is one, only a signal's own command can make the event look signalled.
    disturbance: Option<Loss>,
    conflicts: Option<Box<Milestones>>,
    last_reset: Option<Milestone>,
}

impl<C> Default for History<C> {
    fn default() -> Self {
        Self {
            unread: SmallVec::new(),
            outcomes: SmallVec::new(),
            signals: 0,
            early_copies: Vec::new(),
            last: None,
            looks_signalled: false,
            counts: false,
            is_blank: false,
            disturbance: None,
            conflicts: None,
            last_reset: None,
        }
    }
}

impl<C: Copied> History<C> {
    /// Whether no earlier signal can be taken for the next one.
    pub fn is_settled(&self) -> bool {
        self.unread.is_empty() && self.conflicts.is_none()
    }

    /// Whether [`Self::advance`] has anything to find out.
    pub fn has_open_questions(&self) -> bool {
        !self.is_settled() || !self.early_copies.is_empty()
    }

    /// The submissions that may yet write times into the event.
    pub fn writers(&self) -> impl Iterator<Item = &Milestone> {
        let conflicts = self.conflicts.iter().flat_map(|all| all.iter());
        let unread = self.unread.iter().map(|signal| &signal.at);
        conflicts.chain(unread).filter(|at| !at.is_finished())
    }

    pub fn last_unread(&self) -> Option<&Milestone> {
        self.unread.last().map(|signal| &signal.at)
    }

    /// Whether a signal by the submission `at` would get its own times, and leave the others theirs.
    pub fn is_free_for(&self, at: &Milestone) -> bool {
        let is_copied = |signal: &UnreadSignal<C>| {
            let is_here = |copy: &C| copy.at().is_on_queue_of(at);
            !signal.copies.is_empty() && signal.copies.iter().all(is_here) && signal.reset.is_none()
        };
        !self.looks_signalled && self.conflicts.is_none() && self.unread.iter().all(is_copied)
    }

    pub fn looks_signalled(&self) -> bool {
        self.looks_signalled
    }

    /// The last signal, if it is unread and a write by the submission `at` needs a copy before it.
    pub fn overwritten_by(&self, at: &Milestone) -> Option<&Milestone> {
        let signal = self.unread.last()?;
        // Such an event gets new storage with each signal, so a list of ours could not find it.
        let can_be_copied = signal.readable != QueryableWhen::OnceSignalled;
        (can_be_copied && !signal.is_copied_on_queue_of(at)).then_some(&signal.at)
    }

    /// Notes a command that is about to be submitted, and writes its times into the event. Its outcome is
    /// kept until [`Self::forget`].
    pub fn signal(&mut self, at: &Milestone, is_counter_based: bool) -> SignalId {
        // A copy on another queue may run after this signal.
        for signal in &mut self.unread {
            signal.copies.retain(|copy| copy.at().is_on_queue_of(at));
        }
        let uncopied = self.unread.iter().find(|signal| signal.copies.is_empty());
        let obstacle = match uncopied.map(|signal| signal.at.is_on_queue_of(at)) {
            _ if self.conflicts.is_some() => {
                Some("earlier ones are in conflict, and may not have finished")
            }
            Some(true) => Some("no copy-out comes between two of them on one queue"),
            Some(false) => Some("two of them are on different queues"),
            None => None,
        };
        let mut copies = std::mem::take(&mut self.early_copies);
        copies.retain(|copy| !copy.at().is_on_queue_of(at));
        self.signals += 1;
        let id = SignalId(self.signals);
        self.outcomes.push((id, None));
        self.unread.push(UnreadSignal {
            at: at.clone(),
            id,
            readable: match (is_counter_based, self.looks_signalled) {
                (true, _) => QueryableWhen::OnceSignalled,
                (false, true) => QueryableWhen::AfterItsCommand,
                (false, false) => QueryableWhen::Always,
            },
            copies,
            reset: None,
            loss_if_untimed: self.disturbance.unwrap_or(Loss::Untimed),
        });
        (self.looks_signalled, self.counts, self.is_blank) = (true, is_counter_based, false);
        obstacle.inspect(|obstacle| self.lose_to_conflict(obstacle));
        id
    }

    pub fn outcome(&self, id: SignalId) -> Option<Outcome> {
        self.outcomes[self.place_of(id)?].1
    }

    pub fn forget(&mut self, id: SignalId) {
        self.place_of(id).map(|place| self.outcomes.remove(place));
    }

    fn place_of(&self, id: SignalId) -> Option<usize> {
        self.outcomes.binary_search_by_key(&id, |it| it.0).ok()
    }

    fn conclude(&mut self, id: SignalId, outcome: Outcome) {
        if let Some(place) = self.place_of(id) {
            self.outcomes[place].1 = Some(outcome);
        }
    }

    /// Takes back a signal that the driver has refused.
    pub fn cancel(&mut self, id: SignalId) {
        if let Some(index) = self.unread.iter().position(|signal| signal.id == id) {
            self.looks_signalled = self.unread.remove(index).readable != QueryableWhen::Always;
        }
    }

    /// Notes a signal that writes no times: that of the host, or of `zeCommandListAppendSignalEvent`.
    pub fn signal_without_times(&mut self) {
        self.looks_signalled = true;
        self.disturbance = Some(Loss::SignalledTwice);
        if let Some(signal) = self.unread.last_mut() {
            signal.loss_if_untimed = Loss::SignalledTwice;
            if signal.readable == QueryableWhen::Always {
                signal.readable = QueryableWhen::AfterItsCommand;
            }
        }
    }

    /// Notes a copy of the timestamps that is about to be submitted.
    pub fn copy(&mut self, copy: C) {
        let has_several = self.unread.len() > 1;
        match self.unread.last_mut() {
            // A copy on another queue may run after any of the signals.
            Some(signal) if has_several && !copy.at().is_on_queue_of(&signal.at) => {}
            Some(signal) => signal.copies.push(copy),
            None if self.conflicts.is_none() => self.early_copies.push(copy),
            None => {}
        }
    }

    pub fn reset_on_device(&mut self, at: &Milestone) {
        self.looks_signalled = false;
        self.disturbance = Some(Loss::ResetOnDevice);
        self.last_reset = Some(at.clone());
        for signal in self.unread.iter_mut().rev() {
            if std::mem::replace(&mut signal.loss_if_untimed, Loss::ResetOnDevice)
                == Loss::ResetOnDevice
            {
                break;
            }
        }
        if let Some(signal) = self.unread.last_mut().filter(|it| it.copies.is_empty()) {
            signal.reset = Some(Box::new(at.clone()));
        }
    }

    /// A signal that is still pending may yet write its times. `loss_if_untimed` is its loss if it does not.
    pub fn reset_on_host(&mut self, loss_if_untimed: Loss) {
        (self.looks_signalled, self.is_blank) = (false, self.counts);
        match self.unread.last_mut() {
            Some(signal) => {
                signal.loss_if_untimed = loss_if_untimed;
                if signal.readable == QueryableWhen::AfterItsCommand {
                    signal.readable = QueryableWhen::Always;
                }
            }
            None if self.early_copies.is_empty() => self.last = None,
            None => {}
        }
    }

    /// Gives up a signal that could be read only in the event, which is about to be destroyed.
    pub fn destroy(&mut self, loss: Loss) {
        if self.unread.last().is_some_and(|it| it.copies.is_empty())
            && let Some(signal) = self.unread.pop()
        {
            self.conclude(signal.id, Err(loss));
        }
    }

    /// Finds the outcomes of as many signals as it can.
    pub fn advance(&mut self, reason_to_query: QueryReason, source: &impl TimestampSource<C>) {
        self.early_copies
            .retain(|copy| source.copy(copy, copy.at()).is_none());
        while let Some(outcome) = self.outcome_of_oldest(reason_to_query, source) {
            let signal = self.unread.remove(0);
            if let Ok(timing) = outcome {
                self.last = Some(timing.ticks);
            }
            if self.unread.is_empty() {
                self.early_copies = signal.copies;
            }
            self.conclude(signal.id, outcome);
        }
        if let Some(conflicting) = self.conflicts.as_ref().filter(|all| all.are_finished())
            && !self.forbids_query(reason_to_query)
            && let Some(content) =
                (conflicting.last()).and_then(|at| query(source, at, self.is_blank))
        {
            self.conflicts = None;
            self.last = match content {
                EventContent::Times(ticks) => Some(ticks),
                _ => None,
            };
        }
    }

    /// A query spins until the next signal if the device resets the event in the middle of it.
    fn forbids_query(&self, reason_to_query: QueryReason) -> bool {
        matches!(reason_to_query, QueryReason::Poll | QueryReason::LastChance)
            && self.last_reset.as_ref().is_some_and(|it| !it.is_passed())
    }

    fn outcome_of_oldest(
        &mut self,
        reason_to_query: QueryReason,
        source: &impl TimestampSource<C>,
    ) -> Option<Outcome> {
        let (last, has_successor) = (self.last, self.unread.len() > 1);
        let may_query = !self.forbids_query(reason_to_query);
        let signal = self.unread.first_mut()?;
        let mut was_overtaken = false;
        let mut index = 0;
        while let Some(copy) = signal.copies.get(index) {
            let Some(content) = source.copy(copy, &signal.at) else {
                index += 1;
                continue;
            };
            let is_behind = copy.at().is_on_queue_of(&signal.at);
            signal.copies.remove(index);
            match content {
                EventContent::Times(ticks) if is_new(ticks, last, is_behind) => {
                    return Some(Ok(Timing::new(ticks, source.now(), false)));
                }
                EventContent::Error(Loss::DeviceLost) => return Some(Err(Loss::DeviceLost)),
                EventContent::Error(loss @ Loss::WrapBetweenTiles) if is_behind => {
                    return Some(Err(loss));
                }
                EventContent::Error(_) => {}
                _ => was_overtaken |= is_behind,
            }
        }
        if !has_successor {
            let past = (last, self.disturbance.is_none(), self.is_blank);
            return may_query.then(|| signal.read_on_host(reason_to_query, past, source))?;
        }
        match (signal.copies.is_empty(), was_overtaken) {
            (false, _) => None,
            // The signal had finished before the copy, so it cannot disturb its successor.
            (true, true) => Some(Err(signal.loss_if_untimed)),
            (true, false) => {
                self.lose_to_conflict("a copy-out ran before the signal that it was meant for");
                None
            }
        }
    }

    fn lose_to_conflict(&mut self, reason: &str) {
        log::debug!(
            "The times of {} signals of an event are lost, because {reason}.",
            self.unread.len()
        );
        self.early_copies.clear();
        for signal in std::mem::take(&mut self.unread) {
            self.conflicts.get_or_insert_default().add(&signal.at);
            self.conclude(signal.id, Err(Loss::SignalledTwice));
        }
    }
}

impl<C: Copied> UnreadSignal<C> {
    fn is_copied_on_queue_of(&self, at: &Milestone) -> bool {
        self.copies.iter().any(|copy| copy.at().is_on_queue_of(at))
    }

    fn read_on_host(
        &self,
        reason_to_query: QueryReason,
        (last, is_undisturbed, is_blank): (Option<Ticks>, bool, bool),
        source: &impl TimestampSource<C>,
    ) -> Option<Outcome> {
        let is_finished = self.at.is_finished();
        let is_ready = match self.readable {
            QueryableWhen::Always => true,
            QueryableWhen::AfterItsCommand => reason_to_query == QueryReason::HostWrite,
            QueryableWhen::OnceSignalled => reason_to_query == QueryReason::Awaited,
        };
        // A query also spins if the device resets the event in the middle of it.
        let may_be_reset =
            !self.copies.is_empty() || self.reset.as_ref().is_some_and(|it| !it.is_finished());
        let can_wait = matches!(reason_to_query, QueryReason::Poll | QueryReason::Awaited);
        if !(is_ready || is_finished) || (may_be_reset && can_wait) {
            return None;
        }
        match query(source, &self.at, is_blank)? {
            EventContent::Times(ticks) if is_new(ticks, last, is_finished) => {
                self.at.note_signalled();
                let is_prompt = self.readable == QueryableWhen::Always && self.reset.is_none();
                Some(Ok(Timing::new(ticks, source.now(), is_prompt)))
            }
            EventContent::NoTimes if is_undisturbed => {
                self.at.note_signalled();
                Some(Err(self.loss_if_untimed))
            }
            EventContent::Error(Loss::DeviceLost) => Some(Err(Loss::DeviceLost)),
            // The driver refuses to answer while a graph capture names the event.
            EventContent::Error(_) => None,
            _ => (is_finished && self.copies.is_empty()).then_some(Err(self.loss_if_untimed)),
        }
    }
}

fn query<C>(
    source: &impl TimestampSource<C>,
    at: &Milestone,
    is_blank: bool,
) -> Option<EventContent> {
    match is_blank {
        true => Some(EventContent::NotSignalled),
        false => source.event(at),
    }
}

/// Whether `ticks` are all from a later command than `last`. Only a running command leaves a mix.
fn is_new(ticks: Ticks, last: Option<Ticks>, has_finished: bool) -> bool {
    last.is_none_or(|last| ticks != last && (has_finished || !is_torn(ticks, last)))
}

#[cfg(test)]
mod tests;
