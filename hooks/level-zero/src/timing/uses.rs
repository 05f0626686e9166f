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
    /// It counts only while the latest is pending.
    backlog: Backlog,
    /// Of a signal since the latest that we do not time, until its own queue resets the event.
    foreign: Option<Milestone>,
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
    pub fn begin(&mut self, new: Reading) -> Arc<Reading> {
        self.readings.swap(0, 1);
        if let Some(older) = &mut self.readings[0]
            && let Some(spent) = Arc::get_mut(older)
        {
            *spent = new;
            return older.clone();
        }
        self.readings[0].insert(Arc::new(new)).clone()
    }

    /// Takes back a use whose call has failed.
    pub fn cancel(&mut self, reading: &Arc<Reading>) {
        let is_latest = |latest: &mut Arc<Reading>| Arc::ptr_eq(latest, reading);
        if self.readings[0].take_if(is_latest).is_some() {
            self.readings.swap(0, 1);
        }
    }

    /// As far as anybody has looked.
    pub fn any_is_pending(&self) -> bool {
        self.readings[0].as_ref().is_some_and(|it| it.is_pending())
    }

    pub fn have_backlog(&self) -> bool {
        self.backlog == Backlog::Several && self.any_is_pending()
    }

    /// Notes that a use of a borrowed event is about to begin. It takes no strays if it could not
    /// tell its times from those of a foreign signal.
    pub fn note_use(
        &mut self,
        earlier: &Earlier,
        strays: &Strays,
        clock: &HostClock,
    ) -> Option<Suitor> {
        let (is_pending, follows_foreign) = (self.any_is_pending(), self.foreign.take().is_some());
        self.backlog = match follows_foreign || (is_pending && self.backlog != Backlog::None) {
            true => Backlog::Several,
            false => Backlog::Latest,
        };
        let previous = match &self.readings[0] {
            Some(latest) if is_pending => Previous::Pending(latest.clone()),
            latest => {
                strays.forget_begun(clock);
                let timing = latest.as_ref().and_then(|it| it.poll(clock)?.ok());
                Previous::Ended(timing.map(|timing| timing.ticks))
            }
        };
        let after = match earlier {
            _ if !follows_foreign => None,
            Earlier::Saved(copy) => Some(copy.sole_snapshot()?),
            _ if is_pending => return None,
            _ => None,
        };
        Some(Suitor { previous, after })
    }

    /// Whether a foreign signal on another queue may be still to come.
    pub fn awaits_signal_from_elsewhere(&self, queue: &Arc<Progress>) -> bool {
        self.foreign
            .as_ref()
            .is_some_and(|it| !it.is_of(queue) && !it.seems_passed())
    }

    pub fn note_foreign_signal(&mut self, submission: Milestone) {
        self.foreign = Some(submission);
        self.backlog = Backlog::Several;
    }

    /// Says whether it is in line behind a foreign signal.
    pub fn note_reset(&mut self, queue: &Arc<Progress>) -> bool {
        if self.backlog == Backlog::Latest {
            self.backlog = Backlog::None;
        }
        self.foreign.take_if(|it| it.is_of(queue)).is_some()
    }
}
