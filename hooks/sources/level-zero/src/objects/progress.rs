//! How much of a queue's work is known to have finished.
//!
//! A queue numbers its submissions: each append to an immediate list, and each execution on a
//! command queue. We learn that one has finished from the program's waits and from our own events.
//!
//! A submission has two parts, which finish one after the other: the program's command, and the
//! *tail* of commands that we append behind it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use level_zero_sys::ze_device_handle_t;
use parking_lot::Mutex;
use smallvec::SmallVec;
use zescore_adapter::clock::{TickCounter, Timestamp, monotonic_nanos};

/// The hardware that a queue feeds. All compute engines of a device count as one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EngineId {
    pub device: ze_device_handle_t,
    /// The ordinal and the index, if it is a copy engine.
    pub copy: Option<(u32, u32)>,
}

#[derive(Default)]
pub struct Progress {
    pub engine: EngineId,
    /// The counter of the queue's timestamps, if several tiles share each of its commands.
    pub shared_counter: Option<TickCounter>,
    /// The last submission whose call has begun.
    begun: AtomicU64,
    /// The last submission whose call has returned.
    submitted: AtomicU64,
    /// The [`position`] up to which all work has finished.
    finished: AtomicU64,
    /// A query or a wait has succeeded for this submission, or for a later one.
    queried: AtomicU64,
    /// The last [serial](Milestone::is_serial) submission whose event has been found signalled.
    serial: AtomicU64,
    /// When the program's waits returned, each with the last submission that it covered.
    waits: Mutex<VecDeque<(u64, Timestamp)>>,
    /// So many events without a submitted signal have a waiter here that the driver can put off.
    pub open_waits: AtomicUsize,
    /// A command has waited for an event that this queue has not signalled.
    pub follows_others: AtomicBool,
    /// The device has never told the time. No event is read then, because Intel's driver without
    /// hardware calls every event signalled, and spins for seconds in the query of its timestamps.
    pub lacks_clock: AtomicBool,
}

/// One part of a submission.
pub struct Milestone {
    pub progress: Arc<Progress>,
    pub number: u64,
    /// The [`monotonic_nanos`] of the submission. Only a queue with a shared counter notes them.
    began: u64,
    is_tail: bool,
    /// The event in question is signalled only when this part and all earlier ones have finished.
    pub is_final: bool,
    /// The command runs on a copy engine, behind none that waits for anything else. Intel's engines
    /// then keep the order, which the API does not promise. So no time depends on this.
    pub is_serial: bool,
}

/// Puts the parts of a queue's submissions in order.
fn position(number: u64, is_tail: bool) -> u64 {
    number.saturating_mul(2) + u64::from(is_tail)
}

/// After a wait of the program's the count is mostly there already, and reading it is cheaper.
fn advance(count: &AtomicU64, to: u64) {
    if count.load(Relaxed) < to {
        count.fetch_max(to, Release);
    }
}

impl Progress {
    pub fn new(engine: EngineId, shared_counter: Option<TickCounter>) -> Self {
        Self {
            engine,
            shared_counter,
            ..Self::default()
        }
    }

    /// Only one thread at a time may submit to a queue.
    pub fn begin_submission(self: &Arc<Self>) -> Milestone {
        let number = self.begun.load(Relaxed) + 1;
        self.begun.store(number, Release);
        Milestone {
            began: self.shared_counter.map_or(0, |_| monotonic_nanos()),
            ..self.milestone(number)
        }
    }

    /// The last submission that a wait for the whole queue covers if it begins now.
    pub fn latest(self: &Arc<Self>) -> Milestone {
        self.milestone(self.submitted.load(Acquire)).end()
    }

    fn milestone(self: &Arc<Self>, number: u64) -> Milestone {
        Milestone {
            progress: self.clone(),
            number,
            began: 0,
            is_tail: false,
            is_final: false,
            is_serial: false,
        }
    }

    /// Whether the program's command of this submission has finished, and all before it.
    pub fn has_finished(&self, number: u64) -> bool {
        self.finished.load(Acquire) >= position(number, false)
    }

    /// Whether the engine has got past this submission, so that it waits for nothing any more.
    pub fn has_passed(&self, number: u64) -> bool {
        self.has_finished(number) || self.serial.load(Acquire) >= number
    }

    pub fn is_idle(&self) -> bool {
        self.has_passed(self.begun.load(Acquire))
    }

    /// Takes the program's waits since the last call, the earliest first.
    pub fn take_waits(&self, into: &mut VecDeque<(u64, Timestamp)>) {
        into.append(&mut self.waits.lock());
    }
}

impl Clone for Milestone {
    fn clone(&self) -> Self {
        self.with_final(self.is_final)
    }

    /// This spares the reference count two atomic operations if the queue stays the same.
    fn clone_from(&mut self, other: &Self) {
        if !self.is_on_queue_of(other) {
            self.progress = other.progress.clone();
        }
        (self.number, self.began, self.is_tail) = (other.number, other.began, other.is_tail);
        (self.is_final, self.is_serial) = (other.is_final, other.is_serial);
    }
}

impl Milestone {
    /// Work that is never known to finish.
    pub fn never() -> Self {
        Arc::new(Progress::default()).begin_submission()
    }

    /// Gives this part for an event that is signalled last of all, or not.
    pub fn with_final(&self, is_final: bool) -> Self {
        Self {
            progress: self.progress.clone(),
            is_final,
            ..*self
        }
    }

    /// The tail of the same submission.
    pub fn tail(&self) -> Self {
        Self {
            is_tail: true,
            ..self.with_final(false)
        }
    }

    /// The end of the whole submission.
    pub fn end(&self) -> Self {
        Self {
            is_tail: true,
            ..self.with_final(true)
        }
    }

    fn position(&self) -> u64 {
        position(self.number, self.is_tail)
    }

    /// The valid bits of the shared counter, if there is one, and its ticks since the submission.
    pub fn shared_ticks_since(&self) -> Option<(u32, u64)> {
        let counter = self.progress.shared_counter?;
        // The factor allows for a counter that runs faster than its stated rate.
        let seconds = (monotonic_nanos() - self.began) as f64 * 1.01e-9;
        Some((
            counter.valid_bits,
            (seconds * counter.ticks_per_second) as u64,
        ))
    }

    pub fn end_submission(&self) {
        self.progress.submitted.store(self.number, Release);
    }

    /// Notes that a query of ours has found the event signalled.
    pub fn note_signalled(&self) {
        advance(&self.progress.queried, self.number);
        if self.is_serial {
            advance(&self.progress.serial, self.number);
        }
        if self.is_final {
            advance(&self.progress.finished, self.position());
        }
    }

    /// Notes that all parts before this one have finished.
    pub fn note_started(&self) {
        advance(&self.progress.finished, self.position() - 1);
    }

    /// Notes that a wait of the program's has returned.
    pub fn note_awaited(&self, now: Timestamp) {
        self.note_signalled();
        if self.is_final {
            let mut waits = self.progress.waits.lock();
            if waits.back().is_none_or(|&(last, _)| last < self.number) {
                waits.push_back((self.number, now));
            }
        }
    }

    /// Whether the engine has got past this submission: it has finished, or a later one has signalled.
    pub fn is_passed(&self) -> bool {
        self.is_finished() || self.progress.queried.load(Acquire) > self.number
    }

    pub fn is_finished(&self) -> bool {
        self.progress.finished.load(Acquire) >= self.position()
    }

    /// Whether all submissions before this one have finished.
    pub fn is_next(&self) -> bool {
        self.progress.has_finished(self.number - 1)
    }

    pub fn was_queried(&self) -> bool {
        self.progress.queried.load(Acquire) >= self.number
    }

    /// Whether the queue has nothing left to do once the event is signalled.
    pub fn is_last(&self) -> bool {
        (self.is_final || self.is_serial) && self.progress.begun.load(Acquire) == self.number
    }

    pub fn is_on_queue_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.progress, &other.progress)
    }
}

/// The latest submission on each of several queues.
#[derive(Default)]
pub struct Milestones(SmallVec<[Milestone; 1]>);

impl Milestones {
    pub fn iter(&self) -> impl Iterator<Item = &Milestone> {
        self.0.iter()
    }

    pub fn add(&mut self, new: &Milestone) {
        let is_superseded =
            |old: &Milestone| old.is_on_queue_of(new) && old.position() <= new.position();
        if let [only] = &mut self.0[..]
            && is_superseded(only)
        {
            return only.clone_from(new);
        }
        self.0
            .retain(|old| !old.is_finished() && !is_superseded(old));
        self.0.push(new.clone());
    }

    pub fn are_finished(&self) -> bool {
        self.0.iter().all(Milestone::is_finished)
    }

    pub fn last(&self) -> Option<&Milestone> {
        self.0.last()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tail_is_unfinished_until_later_work_or_a_wait_has_ended() {
        let queue = Arc::new(Progress::default());
        let first = queue.begin_submission();
        first.with_final(true).note_signalled();
        assert!(first.is_finished() && !first.tail().is_finished());
        let second = queue.begin_submission();
        second.with_final(true).note_signalled();
        assert!(first.tail().is_finished() && !second.tail().is_finished());
        second.end_submission();
        queue.latest().note_awaited(Timestamp(0));
        assert!(second.tail().is_finished());
    }
}
