//! Snapshots of a borrowed event that are in no known order to the commands that signal it.
//!
//! A list that waits for an event and then resets it may be submitted long before or after the
//! command that it waits for. Its snapshot is a *stray*. The uses of the event take the strays in
//! turn: each gets the earliest that shows neither the use before nor a signal that we do not time.

use std::collections::VecDeque;
use std::iter::successors;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use parking_lot::Mutex;
use zescore_adapter::accounting::Loss;
use zescore_adapter::clock::HostClock;

use super::progress::Progress;
use super::reading::{Outcome, Reading, Timing};
use super::snapshot::Snapshot;
use super::tenure::Lease;
use super::ticks::{Ticks, is_later};

#[derive(Default)]
pub(super) struct Strays {
    /// Keeps the lock off the usual path.
    any: AtomicBool,
    lines: Mutex<Vec<Line>>,
}

/// Those of one queue, which makes them in this order.
struct Line {
    queue: Arc<Progress>,
    copies: VecDeque<Arc<Reading>>,
}

/// What a use has to know in order to find its times among the strays.
pub(super) struct Suitor {
    pub previous: Previous,
    /// Something whose times nobody takes has come between that and this use.
    pub has_gap: bool,
    /// The snapshot right before this use, which tells such times by their age.
    pub after: Option<Arc<Snapshot>>,
    /// The snapshot right behind it, which does the same for the times of later uses.
    pub before: Option<Arc<Snapshot>>,
}

/// The last suitor before, which has the first pick.
pub(super) enum Previous {
    Pending(Arc<Reading>),
    Ended(Option<Ticks>),
}

impl Suitor {
    /// Whether these times are too late to be this use's. The snapshot behind it must have begun.
    pub fn is_too_early_for(&self, (_, end): Ticks) -> bool {
        self.before.as_ref().is_some_and(|it| it.precedes(end))
    }

    /// The earliest stray that may be this use's, if there is one by now. Gives `None` while that
    /// cannot be told.
    pub fn pick(
        &mut self,
        lease: &Lease,
        clock: &HostClock,
        left_over: Option<Ticks>,
    ) -> Option<Option<Outcome>> {
        if !lease.strays().any() {
            return Some(None);
        }
        let taken = match &self.previous {
            Previous::Ended(ticks) => *ticks,
            Previous::Pending(previous) => {
                let outcome = poll_in_turn(previous, clock)?;
                self.has_gap |= outcome.is_err();
                outcome.ok().map(|timing| timing.ticks)
            }
        };
        self.previous = Previous::Ended(taken);
        if self.has_gap && self.after.is_none() {
            lease.dispute();
        }
        let after = self.after.as_ref().filter(|_| self.has_gap);
        lease.strays().earliest(clock, |ticks| {
            [taken, left_over].contains(&Some(ticks))
                || after.is_some_and(|it| !it.precedes(ticks.1))
        })
    }
}

/// Polls the uses before `reading` first, from the oldest on. They can be too many for a recursion.
fn poll_in_turn(reading: &Arc<Reading>, clock: &HostClock) -> Option<Outcome> {
    let earlier: Vec<_> = successors(reading.previous(), |it| it.previous()).collect();
    earlier
        .iter()
        .rev()
        .try_for_each(|it| it.poll(clock).map(drop))?;
    reading.poll(clock)
}

impl Strays {
    pub fn any(&self) -> bool {
        self.any.load(SeqCst)
    }

    pub fn add(&self, copy: Arc<Reading>, queue: &Arc<Progress>) {
        let mut lines = self.lines.lock();
        match lines.iter_mut().find(|it| Arc::ptr_eq(&it.queue, queue)) {
            Some(line) => line.copies.push_back(copy),
            None => lines.push(Line {
                queue: queue.clone(),
                copies: [copy].into(),
            }),
        }
        self.any.store(true, SeqCst);
    }

    /// Forgets those before it.
    fn earliest(
        &self,
        clock: &HostClock,
        is_stale: impl Fn(Ticks) -> bool,
    ) -> Option<Option<Outcome>> {
        let (mut earliest, mut is_busy) = (None, false);
        self.edit(|line| {
            while let Some(copy) = line.copies.front().filter(|copy| copy.has_begun(clock)) {
                match copy.poll(clock) {
                    None => {
                        is_busy = true;
                        break;
                    }
                    Some(Ok(timing)) if !is_stale(timing.ticks) => {
                        let other = earliest.unwrap_or(Ok(timing));
                        earliest = Some(other.and_then(|other| earlier_of(timing, other)));
                        break;
                    }
                    Some(_) => _ = line.copies.pop_front(),
                }
            }
        });
        (!is_busy).then_some(earliest)
    }

    /// Forgets those that cannot show a use which is still to be submitted.
    pub fn forget_begun(&self, clock: &HostClock) {
        self.edit(|line| {
            while line.copies.front().is_some_and(|it| it.has_begun(clock)) {
                line.copies.pop_front();
            }
        });
    }

    pub fn forget_those_of(&self, queue: &Arc<Progress>) {
        self.edit(|line| {
            if Arc::ptr_eq(&line.queue, queue) {
                line.copies.clear();
            }
        });
    }

    fn edit(&self, edit: impl FnMut(&mut Line)) {
        if self.any() {
            let mut lines = self.lines.lock();
            lines.iter_mut().for_each(edit);
            lines.retain(|line| !line.copies.is_empty());
            self.any.store(!lines.is_empty(), SeqCst);
        }
    }
}

/// Across a wrap there may be no telling.
fn earlier_of(this: Timing, that: Timing) -> Outcome {
    let (a, b) = (this.ticks.1, that.ticks.1);
    match (a == b || is_later(b, a), is_later(a, b)) {
        (true, _) => Ok(this),
        (_, true) => Ok(that),
        _ => Err(Loss::Overwritten),
    }
}
