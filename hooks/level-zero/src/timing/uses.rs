//! The last uses of a gauge, and whether a reset that is submitted now is meant for the latest.

use std::sync::Arc;

use zescore_adapter::clock::HostClock;

use super::progress::{Milestone, Progress};
use super::reading::{Earlier, Reading};
use super::strays::{Previous, Strays, Suitor};

#[derive(Default)]
pub(super) struct Uses {
    /// The latest comes first. A new one takes over the memory of one that nobody else holds.
    readings: [Option<Arc<Reading>>; 2],
    /// The latest that takes strays.
    suitor: Option<Arc<Reading>>,
    /// Since then, something has been submitted whose times would stay among the strays.
    has_gap: bool,
    /// Of a signal since the latest use that we do not time, and that no reset is known to follow.
    foreign: Option<Milestone>,
    /// It counts only while a use is pending, or there is such a signal.
    backlog: Backlog,
}

/// Which signals of a borrowed event have been submitted with no reset behind them.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Backlog {
    #[default]
    None,
    Latest,
    /// So a reset may be meant for any of them.
    Several,
}

impl Uses {
    pub fn begin(&mut self, new: Reading, takes_strays: bool) -> Arc<Reading> {
        self.readings.swap(0, 1);
        let latest = &mut self.readings[0];
        match latest.as_mut().and_then(Arc::get_mut) {
            Some(spent) => *spent = new,
            None => *latest = Some(Arc::new(new)),
        }
        let latest = latest.clone().expect("it has just been put there");
        if takes_strays {
            self.suitor = Some(latest.clone());
        }
        latest
    }

    /// Takes back a use whose call has failed.
    pub fn cancel(&mut self, reading: &Arc<Reading>) {
        let is_it = |other: &mut Arc<Reading>| Arc::ptr_eq(other, reading);
        if self.readings[0].take_if(is_it).is_some() {
            self.readings.swap(0, 1);
        }
        if self.suitor.take_if(is_it).is_some() {
            (self.suitor, self.has_gap) = (reading.previous(), true);
        }
    }

    /// As far as anybody has looked.
    pub fn any_is_pending(&self) -> bool {
        let uses = [&self.readings[0], &self.suitor];
        uses.into_iter().flatten().any(|it| it.is_pending())
    }

    /// Forgets the strays that nobody will take. Says whether a use may still want one.
    pub fn tidy(&self, strays: &Strays, clock: &HostClock) -> bool {
        let is_wanted = self.suitor.as_ref().is_some_and(|it| it.is_pending());
        if !is_wanted {
            strays.forget_begun(clock);
        }
        is_wanted
    }

    pub fn have_backlog(&self) -> bool {
        self.backlog == Backlog::Several && self.any_is_pending()
    }

    /// Whether a foreign signal on another queue may be still to come.
    pub fn await_signal_from_elsewhere(&self, queue: &Arc<Progress>) -> bool {
        let foreign = self.foreign.as_ref();
        foreign.is_some_and(|it| !it.is_of(queue) && !it.seems_passed())
    }

    /// Notes that a use of a borrowed event is about to begin. It takes strays if it `wants` to,
    /// and can tell its times from those before it.
    pub fn note_use(
        &mut self,
        earlier: &Earlier,
        wants: bool,
        strays: &Strays,
        clock: &HostClock,
    ) -> Option<Suitor> {
        let is_pending = self.note_signal(strays, clock);
        self.foreign = None;
        let (after, has_gap) = match earlier {
            Earlier::Saved(copy) => {
                // The copy is asked first, so that no stray from before it is left.
                let is_over = || copy.has_begun(clock) && !self.tidy(strays, clock);
                (copy.sole_snapshot(), self.has_gap && !is_over())
            }
            _ => (None, self.has_gap && is_pending),
        };
        self.has_gap = !wants || (has_gap && after.is_none());
        let previous = || match &self.suitor {
            Some(last) if last.is_pending() => Previous::Pending(last.clone()),
            last => Previous::Ended(
                last.as_ref()
                    .and_then(|it| Some(it.poll(clock)?.ok()?.ticks)),
            ),
        };
        (!self.has_gap).then(|| Suitor {
            previous: previous(),
            has_gap,
            after,
            before: None,
        })
    }

    pub fn note_foreign_signal(
        &mut self,
        submission: Milestone,
        strays: &Strays,
        clock: &HostClock,
    ) {
        self.note_signal(strays, clock);
        self.foreign = Some(submission);
    }

    /// Says whether an earlier use is pending.
    fn note_signal(&mut self, strays: &Strays, clock: &HostClock) -> bool {
        let is_pending = self.any_is_pending();
        self.tidy(strays, clock);
        self.has_gap |= self.foreign.is_some();
        self.backlog = match self.foreign.is_some() || (is_pending && self.backlog != Backlog::None)
        {
            true => Backlog::Several,
            false => Backlog::Latest,
        };
        is_pending
    }

    /// Says whether it is meant for a foreign signal, as the only one that it could be meant for.
    pub fn note_reset(&mut self, strays: &Strays) -> bool {
        if self.backlog != Backlog::Latest || (self.foreign.is_some() && strays.any()) {
            return false;
        }
        self.backlog = Backlog::None;
        self.foreign.take().is_some()
    }

    /// For a reset that waits for nothing, on `queue` or on the host. A foreign signal on another
    /// queue is then over.
    pub fn note_prompt_reset(&mut self, queue: Option<&Arc<Progress>>) {
        let is_over = |signal: &mut Milestone| !queue.is_some_and(|queue| signal.is_of(queue));
        self.has_gap |= self.foreign.take_if(is_over).is_some();
    }
}
