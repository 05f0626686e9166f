//! A command queue or an immediate list.
//!
//! The thread that submits work only puts it into the queue's inbox. Whoever collects, mostly the
//! poller, takes it from there and polls it under another lock, for which no submission waits.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use zescore_adapter::accounting::Loss;
use zescore_adapter::cache::{LOOKAHEAD, prefetch, prefetch_shared};
use zescore_adapter::clock::DeviceClock;
use zescore_adapter::record::QueueRecorder;
use zescore_journal::write_ahead::SubmissionCount;
use zescore_runtime::Session;

use super::copy_list::CopyLists;
use super::device_waits::DeviceWait;
use super::event::{Event, Signaller};
use super::in_flight::{InFlight, SearchDepth};
use super::launch::Submitted;
use super::reader::EventReader;
use super::timed_event::TimedEvent;
use crate::objects::{Engine, EngineId, Milestone, Progress};
use crate::validation;

pub struct Queue {
    pub engine: Engine,
    pub progress: Arc<Progress>,
    /// The queue's work is done by the time that a submitting call returns.
    is_synchronous: bool,
    reader: &'static EventReader,
    clock: Arc<DeviceClock>,
    submissions: SubmissionCount,
    inbox: Mutex<Inbox>,
    /// This is `None` once the queue is closed.
    in_flight: Mutex<Option<InFlight>>,
    /// Only the thread that submits uses these.
    pub(super) copy_lists: Mutex<CopyLists>,
    is_full_without_clock: AtomicBool,
    /// The program has destroyed the queue. Our events outlive it, so nothing is lost by that.
    is_destroyed: AtomicBool,
}

#[derive(Default)]
struct Inbox {
    submitted: Vec<Submitted>,
    /// Events of ours that have served this queue, and have been reset.
    spare_events: Vec<Arc<TimedEvent>>,
}

/// A call that submits to a queue, from its prologue until its epilogue drops this.
pub struct Submitting {
    pub queue: Arc<Queue>,
    pub at: Milestone,
}

impl Drop for Submitting {
    fn drop(&mut self) {
        self.at.end_submission();
        if self.queue.is_synchronous {
            let now = self.queue.reader.clock.now();
            self.at.end().note_awaited(now);
            self.queue
                .collect_after_wait(SearchDepth::Awaited(self.at.number));
        }
    }
}

impl Queue {
    /// With so many submissions in the inbox, the submitting thread collects, to reuse our events.
    const BATCH: usize = 256;
    const MOST_SPARE_EVENTS: usize = 4096;

    /// `index` is that of the queue's engine in its group.
    pub fn new(
        (engine, index): (Engine, u32),
        recorder: QueueRecorder,
        reader: &'static EventReader,
        is_synchronous: bool,
    ) -> Self {
        let (device, is_copy_only) = (&engine.device_context.device, engine.is_copy_only());
        let id = EngineId {
            device: device.handle,
            copy: is_copy_only.then_some((engine.ordinal, index)),
        };
        let shared_counter = (device.has_tiles && !is_copy_only).then_some(device.counter);
        let progress = Arc::new(Progress::new(id, shared_counter));
        reader.host_copies.note_queue(&progress);
        let clock = engine.device_context.device.clock().clone();
        let submissions = recorder.submission_count();
        let in_flight = InFlight::new(recorder, reader, progress.clone(), &clock, engine.in_order);
        let queue = Self {
            engine,
            progress,
            is_synchronous,
            reader,
            clock,
            submissions,
            inbox: Mutex::default(),
            in_flight: Mutex::new(Some(in_flight)),
            copy_lists: Mutex::default(),
            is_full_without_clock: AtomicBool::new(false),
            is_destroyed: AtomicBool::new(false),
        };
        queue.check_clock();
        queue
    }

    fn check_clock(&self) {
        let lacks_clock = !self.clock.works();
        self.progress.lacks_clock.store(lacks_clock, Relaxed);
    }

    pub fn begin_submission(self: Arc<Self>) -> Submitting {
        let at = self.progress.begin_submission();
        self.reader.host_copies.admit_submission();
        Submitting { queue: self, at }
    }

    /// Whether timing more commands would only use up events, because the device has no clock.
    pub(super) fn is_full_without_clock(&self) -> bool {
        self.is_full_without_clock.load(Relaxed)
    }

    pub(super) fn spare_event(&self) -> Option<Arc<TimedEvent>> {
        self.inbox.lock().spare_events.pop()
    }

    /// Operations count from the start of their call, since the process may die in it. A negative
    /// `change` takes back those that the driver has refused.
    pub(super) fn count_submissions(&self, change: i64) {
        self.submissions.add(change);
    }

    pub(super) fn submit(&self, submitted: Submitted) {
        let is_run = matches!(submitted, Submitted::Run(..));
        let count = {
            let inbox = &mut self.inbox.lock().submitted;
            inbox.push(submitted);
            prefetch(inbox.as_ptr_range().end, 2 * size_of::<Submitted>());
            inbox.len()
        };
        if count >= Self::BATCH || is_run {
            self.try_to_collect();
        }
    }

    /// Notes that the submission `at` waits for the signal of `event` by `signaller`.
    pub(super) fn note_wait(&self, at: &Milestone, event: &Arc<Event>, signaller: &Signaller) {
        let wait = DeviceWait::new(at, event, signaller).map(Submitted::Wait);
        wait.into_iter()
            .for_each(|it| self.inbox.lock().submitted.push(it));
    }

    /// The work that a wait covers has to be read before the wait returns, since the process may die next.
    pub fn collect_after_wait(&self, effort: SearchDepth) {
        if let Some(in_flight) = &mut *self.in_flight.lock() {
            self.collect(in_flight, effort);
        }
        if Session::is_exiting() {
            // By the very end, the driver may be gone.
            self.clock.sample_if_due();
        }
    }

    /// Collects what has finished, unless another thread is at it.
    pub fn try_to_collect(&self) {
        if let Some(mut in_flight) = self.in_flight.try_lock()
            && let Some(in_flight) = &mut *in_flight
        {
            self.collect(in_flight, SearchDepth::Brief);
        }
    }

    /// Collects all that has finished, and says whether there is more to wait for.
    pub fn search(&self, effort: SearchDepth) -> bool {
        let search = |in_flight: &mut InFlight| {
            self.collect(in_flight, effort);
            in_flight.has_work()
        };
        self.in_flight.lock().as_mut().is_some_and(search)
    }

    fn collect(&self, in_flight: &mut InFlight, effort: SearchDepth) {
        self.empty_inbox(in_flight);
        let earlier = in_flight.used_events.len();
        in_flight.collect(effort);
        // We look at as many as have come, and at a few more.
        let (used, spare) = (&mut in_flight.used_events, &mut in_flight.reset_events);
        for _ in 0..used.len().min(2 * (used.len() - earlier) + 16) {
            used.get(LOOKAHEAD).inspect(|it| prefetch_shared(it));
            match used.pop_front() {
                _ if self.is_destroyed.load(Relaxed) => used.clear(),
                Some(event) if Arc::strong_count(&event) == 1 => {
                    spare.extend(Some(event).filter(|it| it.reset_ours()));
                }
                Some(event) if used.len() < Self::MOST_SPARE_EVENTS => used.push_back(event),
                _ => {}
            }
        }
        if !spare.is_empty() {
            let kept = &mut self.inbox.lock().spare_events;
            let room = Self::MOST_SPARE_EVENTS.saturating_sub(kept.len());
            kept.extend(spare.drain(..room.min(spare.len())));
        }
        // An event that is dropped goes back to the context's resources.
        spare.clear();
    }

    fn empty_inbox(&self, in_flight: &mut InFlight) {
        self.check_clock();
        let mut submitted = std::mem::take(&mut self.inbox.lock().submitted);
        submitted.drain(..).for_each(|it| in_flight.admit(it));
        self.is_full_without_clock
            .store(in_flight.is_full_without_clock(), Relaxed);
        // The next submissions use the same memory again.
        let inbox = &mut self.inbox.lock().submitted;
        if inbox.capacity() == 0 {
            *inbox = submitted;
        }
    }

    /// Does one round of the poller's, and says whether the queue needs further ones.
    pub fn poll(&self) -> bool {
        let is_destroyed = self.is_destroyed.load(Relaxed);
        let is_idle = |in_flight: &InFlight| in_flight.is_empty() && in_flight.recorder.is_idle();
        let has_work = self.in_flight.lock().as_mut().is_some_and(|in_flight| {
            match validation::forbids_threads() {
                true => self.empty_inbox(in_flight),
                false => self.collect(in_flight, SearchDepth::Thorough),
            }
            !is_idle(in_flight)
        });
        if has_work {
            self.clock.sample_if_due();
        }
        let mut in_flight = self.in_flight.lock();
        if let Some(in_flight) = &mut *in_flight {
            self.empty_inbox(in_flight);
            in_flight.advance();
            in_flight.note_unfinished();
        }
        if let Some(in_flight) = in_flight.take_if(|it| is_destroyed && is_idle(it)) {
            in_flight.recorder.close();
        }
        in_flight.is_some()
    }

    /// Passes on all that has been collected.
    pub fn drain(&self) {
        if let Some(in_flight) = &mut *self.in_flight.lock() {
            in_flight.recorder.drain();
        }
    }

    /// The driver has waited for the queue's copies of ordinary host memory by now.
    pub fn mark_destroyed(&self) {
        self.is_destroyed.store(true, Relaxed);
        self.progress.latest().with_final(false).note_signalled();
        self.try_to_collect();
        drop(std::mem::take(&mut self.inbox.lock().spare_events));
        drop(std::mem::take(&mut *self.copy_lists.lock()));
    }

    /// Closes a destroyed queue ahead of the poller if it can, so that its locations are free.
    pub fn try_to_close(&self) -> bool {
        let is_destroyed = self.is_destroyed.load(Relaxed);
        let Some(mut in_flight) = is_destroyed.then(|| self.in_flight.try_lock()).flatten() else {
            return false;
        };
        let is_over = |in_flight: &mut InFlight| {
            self.collect(in_flight, SearchDepth::Brief);
            in_flight.is_empty()
        };
        if let Some(in_flight) = in_flight.take_if(is_over) {
            self.clock.sample_if_due();
            in_flight.recorder.close();
        }
        in_flight.is_none()
    }

    /// Counts all that is in flight as lost, and passes on the rest. Makes no driver call.
    pub fn give_up(&self, loss: Loss) {
        if let Some(in_flight) = &mut *self.in_flight.lock() {
            self.empty_inbox(in_flight);
            in_flight.give_up(loss);
            in_flight.used_events.clear();
            in_flight.recorder.drain();
        }
    }
}
