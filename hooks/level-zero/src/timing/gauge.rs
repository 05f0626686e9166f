//! What an event that is used again and again holds at present.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use level_zero_sys::ze_event_handle_t;
use parking_lot::Mutex;
use smallvec::SmallVec;
use zescore_adapter::accounting::Loss;
use zescore_adapter::clock::HostClock;
use zescore_adapter::definitions::GraphId;

use super::reading::{Earlier, Place, Reading};
use super::snapshot::Snapshot;
use super::tenure::Tenure;
use super::uses::Uses;
use super::{OwnEvent, Queue, Stock};

/// A [`Place`] with its latest use, in the order of submission.
pub struct Gauge {
    pub(super) place: Place,
    /// Each append that signals such an event gives it new timestamps of its own.
    counter_based: bool,
    content: Mutex<Content>,
    uses: Mutex<Uses>,
    /// A query in its own recording reads it, at a time that the host cannot know.
    queried: AtomicBool,
    pub(super) tenure: Arc<Tenure>,
}

#[derive(Clone)]
enum Content {
    Clear,
    /// The timestamps of a command, now or once it has run.
    Measuring(Arc<Reading>),
    /// Whatever it holds, a snapshot is on its way to copy.
    Saved(Arc<Reading>),
    /// Something that we do not time signals it, or has done so.
    Foreign,
}

/// The changes made to gauges for a call that may still fail.
#[derive(Default)]
pub struct Undo(SmallVec<[(Arc<Gauge>, Content); 1]>);

impl Undo {
    pub fn roll_back(self) {
        for (gauge, content) in self.0.into_iter().rev() {
            if let Content::Measuring(reading) = &content {
                reading.set_heir(None);
            }
            let undone = std::mem::replace(&mut *gauge.content.lock(), content);
            if let Content::Measuring(reading) = &undone {
                gauge.uses.lock().cancel(reading);
                reading.cancel();
            }
        }
    }
}

impl Gauge {
    pub(super) fn new(place: Place) -> Arc<Self> {
        Self::of(place, false, Tenure::default())
    }

    /// Of a recorded snapshot of this gauge.
    pub(super) fn copy_in(&self, snapshot: Arc<Snapshot>) -> Arc<Self> {
        let tenure = Tenure::of_copies_from(&self.tenure);
        Self::of(Place::Slot(snapshot, 0), false, tenure)
    }

    pub fn borrowed(event: ze_event_handle_t, counter_based: bool) -> Arc<Self> {
        Self::of(Place::Borrowed(event), counter_based, Tenure::default())
    }

    fn of(place: Place, counter_based: bool, tenure: Tenure) -> Arc<Self> {
        let content = Mutex::new(Content::Clear);
        Arc::new(Self {
            place,
            counter_based,
            content,
            uses: Mutex::default(),
            queried: AtomicBool::new(false),
            tenure: Arc::new(tenure),
        })
    }

    /// Its event, or null for the slot of a snapshot.
    pub fn event(&self) -> ze_event_handle_t {
        self.place.event().unwrap_or_default()
    }

    /// For a stand-in.
    pub fn is_signalled(&self) -> bool {
        let mut ours = self.place.own_events();
        ours.all(|event| event.is_signalled().unwrap_or(true))
    }

    /// What to query for a stand-in whose event is pending. A lasting one may hold older times.
    pub fn pending_event(&self) -> ze_event_handle_t {
        let is_misleading = |ours: &&OwnEvent| ours.is_lasting() && self.is_signalled();
        let twin = self.place.own_events().find(is_misleading);
        twin.and_then(|ours| ours.pending_twin().ok())
            .unwrap_or(self.event())
    }

    /// Makes no driver call.
    pub fn has_been_read(&self) -> bool {
        !matches!(&*self.content.lock(), Content::Measuring(reading) if reading.is_pending())
    }

    /// A recorded query waits for a counter-based event, and that may be for the coming run.
    pub(super) fn can_be_saved_later(&self) -> bool {
        !self.counter_based
    }

    /// Whether it is ours and was made for the present command.
    pub(super) fn is_fresh(self: &Arc<Self>) -> bool {
        matches!(self.place, Place::Own(_)) && Arc::strong_count(self) == 1
    }

    pub(super) fn abandon(&self) {
        self.place.own_events().for_each(OwnEvent::abandon);
    }

    pub(super) fn note_query(&self) {
        self.queried.store(true, Relaxed);
    }

    pub(super) fn is_queried(&self) -> bool {
        self.queried.load(Relaxed)
    }

    /// For a stand-in that several lists signal or query. We cannot know when the last query has
    /// read it, so like the event that it stands for, it is never reset by us.
    pub fn make_lasting(&self) {
        self.place.own_events().for_each(OwnEvent::make_lasting);
    }

    pub fn is_lasting(&self) -> bool {
        self.place.own_events().any(OwnEvent::is_lasting)
    }

    /// The reading that overwriting it now would ruin. Reads it if it can.
    pub(super) fn unread(&self, clock: &HostClock) -> Option<Arc<Reading>> {
        match &*self.content.lock() {
            Content::Measuring(reading) if reading.poll(clock).is_none() => Some(reading.clone()),
            _ => None,
        }
    }

    pub(super) fn is_unread(&self, clock: &HostClock) -> bool {
        self.unread(clock).is_some()
    }

    /// To be called when the program has seen the event signalled, and may pass the word on.
    pub fn snatch(&self, clock: &HostClock) {
        if let Content::Measuring(reading) = &*self.content.lock() {
            reading.snatch(clock);
        }
    }

    /// Whether a further command can be timed with it and be told from what came before.
    pub(super) fn is_free(&self, clock: &HostClock) -> bool {
        match (&*self.content.lock(), &self.place) {
            (Content::Clear, _) => true,
            (Content::Saved(_), place) => !place.is_reset_by_us(),
            (Content::Foreign, _) => self.counter_based,
            (Content::Measuring(reading), Place::Slot(..)) => reading.poll(clock).is_some(),
            (Content::Measuring(reading), _) => matches!(reading.poll(clock), Some(Ok(_))),
        }
    }

    pub(super) fn is_clear(&self) -> bool {
        matches!(*self.content.lock(), Content::Clear)
    }

    /// Starts the reading of a command that is about to be submitted to `queue`.
    pub(super) fn measure(
        self: &Arc<Self>,
        queue: &Queue,
        graph: Option<GraphId>,
        takes_strays: bool,
        clock: &HostClock,
        undo: &mut Undo,
    ) -> Result<Arc<Reading>, Loss> {
        let mut content = self.content.lock();
        let lease = self.tenure.lease(&queue.progress, graph);
        let earlier = match &*content {
            Content::Clear => Earlier::Nothing,
            Content::Saved(copy) => Earlier::Saved(copy.clone()),
            Content::Measuring(reading) => match reading.poll(clock) {
                Some(Ok(timing)) => Earlier::Stale(timing.ticks),
                _ => {
                    reading.give_up(Loss::Overwritten);
                    if let Place::Own(_) = self.place {
                        lease.dispute();
                    }
                    *content = Content::Foreign;
                    self.after_foreign()?
                }
            },
            Content::Foreign => self.after_foreign()?,
        };
        let mut uses = self.uses.lock();
        let suitor = match self.place {
            Place::Borrowed(_) => uses.note_use(&earlier, takes_strays, &self.tenure.strays, clock),
            _ => None,
        };
        let is_suitor = suitor.is_some();
        let reading = Reading::of_use(self.place.clone(), earlier, suitor, Some(lease));
        let reading = uses.begin(reading, is_suitor);
        if !queue.has_clock() {
            reading.give_up(Loss::NoClock);
        }
        let before = std::mem::replace(&mut *content, Content::Measuring(reading.clone()));
        undo.0.push((self.clone(), before));
        Ok(reading)
    }

    /// With another signal on its way, there is no telling whose timestamps we would read.
    fn after_foreign(&self) -> Result<Earlier, Loss> {
        self.counter_based
            .then_some(Earlier::Nothing)
            .ok_or(Loss::Overwritten)
    }

    /// Notes that `copy` is the reading of a snapshot of this gauge.
    pub(super) fn save(self: &Arc<Self>, copy: Arc<Reading>, undo: &mut Undo) {
        let mut content = self.content.lock();
        if let Content::Measuring(reading) = &*content {
            reading.set_heir(Some(copy.clone()));
        }
        let before = std::mem::replace(&mut *content, Content::Saved(copy));
        undo.0.push((self.clone(), before));
    }

    /// The same for a snapshot on `queue` that goes before a reset of the program's.
    pub(super) fn save_before_reset(
        self: &Arc<Self>,
        copy: Arc<Reading>,
        queue: &Queue,
        clock: &HostClock,
        undo: &mut Undo,
    ) {
        let follows_foreign = self.uses.lock().note_reset(&self.tenure.strays);
        match follows_foreign || (self.is_unread(clock) && !self.is_in_doubt(queue)) {
            true => self.save(copy, undo),
            false => self.add_stray(copy, queue, clock),
        }
    }

    /// For a reset on `queue` that has needed no snapshot.
    pub(super) fn note_prompt_reset(&self, queue: &Queue) {
        self.uses.lock().note_prompt_reset(Some(&queue.progress));
    }

    /// Whether a run on `queue` could begin before a foreign signal that has been submitted.
    pub(super) fn may_be_overtaken_by(&self, queue: &Queue) -> bool {
        self.uses
            .lock()
            .await_signal_from_elsewhere(&queue.progress)
    }

    /// Whether a pending use has a further signal behind it, with no reset in between.
    pub(super) fn has_backlog(&self) -> bool {
        self.uses.lock().have_backlog()
    }

    /// Whether a reset on `queue` may come after a pending use other than the latest.
    pub(super) fn is_in_doubt(&self, queue: &Queue) -> bool {
        let uses = self.uses.lock();
        (uses.have_backlog() || (self.tenure.strays.any() && uses.any_is_pending()))
            && !self.tenure.was_last_used_by(&queue.progress)
    }

    /// Notes a snapshot that may be of any pending use, or of one that is still to be submitted.
    pub(super) fn add_stray(&self, copy: Arc<Reading>, queue: &Queue, clock: &HostClock) {
        if let Place::Borrowed(_) = self.place {
            self.uses.lock().tidy(&self.tenure.strays, clock);
            self.tenure.strays.add(copy, &queue.progress);
        }
    }

    /// Makes a stand-in as good as new, if nobody has any further use for what it holds.
    pub(super) fn renew(
        self: Arc<Self>,
        stock: &Arc<Stock>,
        clock: &HostClock,
    ) -> Option<Arc<Self>> {
        let is_ordinary =
            |event: &OwnEvent| event.is_from(stock) && !event.is_lasting() && !event.is_abandoned();
        // One from a list that never ran would get no reset, and the events checker would warn.
        let is_spent = self.is_fresh()
            && !self.is_clear()
            && !self.is_queried()
            && !self.tenure.is_disputed()
            && self.is_free(clock);
        (is_spent && self.place.own_events().all(is_ordinary)).then(|| self.rearm())?;
        self.is_clear().then_some(self)
    }

    /// Resets a place of ours from the host. It must be free.
    pub(super) fn rearm(&self) {
        let mut content = self.content.lock();
        let rearmed = match (&*content, &self.place) {
            (Content::Clear, _) | (_, Place::Borrowed(_)) => return,
            (_, Place::Own(event)) if event.is_lasting() => return,
            (_, Place::Own(event)) => event.reset(),
            (_, Place::Slot(snapshot, _)) => snapshot.rearm(),
        };
        *content = rearmed.map_or(Content::Foreign, |()| Content::Clear);
    }

    /// To be called before the host resets the event.
    pub fn clear(&self, clock: &HostClock) {
        let mut content = self.content.lock();
        match &*content {
            // The command is still to come, so the reset takes nothing from it.
            Content::Measuring(reading) | Content::Saved(reading)
                if reading.snatch(clock).is_none() => {}
            _ => {
                *content = Content::Clear;
                self.uses.lock().note_prompt_reset(None);
            }
        }
    }

    /// To be called before the host signals the event, or destroys it.
    pub fn overwrite(&self, clock: &HostClock, loss: Loss) {
        if let Content::Measuring(reading) =
            std::mem::replace(&mut *self.content.lock(), Content::Foreign)
            && reading.snatch(clock).is_none()
        {
            reading.give_up(loss);
        }
    }

    /// To be called before something that we do not time is submitted to signal the event.
    pub(super) fn overwrite_on(&self, queue: &Queue, clock: &HostClock) {
        self.overwrite(clock, Loss::Overwritten);
        self.uses
            .lock()
            .note_foreign_signal(queue.progress.next(), &self.tenure.strays, clock);
    }
}
