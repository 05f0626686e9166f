//! Where an append goes, and how the program's events are kept safe there.

use std::sync::Arc;

use level_zero_sys::ze_event_handle_t;
use smallvec::SmallVec;

use super::courier::Errand;
use super::gauge::Undo;
use super::hold::Hold;
use super::reading::{Place, Reading};
use super::recording::Step;
use super::snapshot::{Helper, Snapshot, Spot};
use super::stock::Shelf;
use super::{Gauge, OwnEvent, Queue, SharedRecording};
use crate::driver;
use crate::objects::{Claim, Event, Home, List};
use crate::tool::Tool;

pub struct Target {
    pub(super) tool: &'static Tool,
    pub list: Arc<List>,
    pub when: When,
    /// What the command waits for, until it has been appended.
    pub waits: SmallVec<[ze_event_handle_t; 4]>,
}

pub enum When {
    /// The command runs at once.
    Now(Arc<Queue>),
    /// It runs with each replay.
    Later(SharedRecording),
}

impl Target {
    /// Of an append that waits for `waits`, and so joins any capture that one of them is from.
    pub fn of(tool: &'static Tool, list: Arc<List>, waits: &[ze_event_handle_t]) -> Option<Self> {
        let fork = || {
            let waits = if tool.has_captured() { waits } else { &[] };
            let capture = waits
                .iter()
                .find_map(|&event| tool.events.get(event)?.capture())?;
            capture.lock().in_order = false;
            list.record_into(capture.clone());
            Some(capture)
        };
        let when = match list.recording().or_else(fork) {
            Some(recording) => When::Later(recording),
            None => When::Now(list.queue.clone()?),
        };
        let target = Self {
            tool,
            list,
            when,
            waits: waits.into(),
        };
        let is_inner = |event| {
            let recording = target.recording().map(|recording| recording.lock());
            recording
                .is_some_and(|it| it.signals.contains_key(event) && !it.resets.contains_key(event))
        };
        if !waits.iter().all(is_inner) {
            target.may_block();
        }
        Some(target)
    }

    /// Notes that the command may wait for the host, or for another list.
    pub fn may_block(&self) {
        match &self.when {
            When::Now(queue) => queue.progress.note_obstruction(0),
            When::Later(recording) => recording.lock().may_block = true,
        }
    }

    /// To be called before a command is appended that signals `event` and is not timed with it.
    pub fn signal(&self, event: &Arc<Event>, stand_in: Option<&Arc<Gauge>>) {
        if stand_in.is_none() {
            // It hides where other lists put their timestamps, so that has to be settled first.
            self.home(event, false);
        }
        self.rescue(event);
        self.beware_of_capture(&event.gauge);
        match &self.when {
            When::Now(queue) => {
                event.gauge.overwrite_on(queue, self.tool.clock());
                event.submitted(queue, stand_in);
                queue.count_submission();
            }
            When::Later(recording) => {
                event.recorded(recording, stand_in);
                let (claim, stand_in) = (Claim::signal(event.clone()), stand_in.cloned());
                let mut recording = recording.lock();
                recording.signals.insert(event.handle, stand_in.clone());
                recording.steps.push(Step::Signal { claim, stand_in });
            }
        }
    }

    /// To be called before a wait for events is appended.
    pub fn wait(&self) {
        match &self.when {
            When::Now(queue) => queue.note_wait(),
            When::Later(recording) => recording.lock().has_waited = true,
        }
    }

    /// To be called before a reset of `event` is appended.
    pub fn reset(&self, event: &Arc<Event>) {
        let (gauge, clock) = (&event.gauge, self.tool.clock());
        let is_unread = gauge.is_unread(clock);
        match &self.when {
            When::Now(queue) => {
                if (is_unread
                    || gauge.is_in_doubt(queue)
                    || self.is_ahead_of_the_signal(event, queue))
                    && let Some(copy) = self.save(gauge, true)
                {
                    gauge.save_before_reset(copy, queue, clock, &mut Undo::default());
                } else if queue.progress.last_obstruction().seems_passed() {
                    gauge.note_prompt_reset(queue);
                }
                event.reset_by_list(self.list.handle);
            }
            When::Later(recording) => {
                if is_unread || gauge.has_backlog() || event.is_borrowed_by_a_recording() {
                    self.save(gauge, true);
                }
                let mut recording = recording.lock();
                *recording.resets.entry(event.handle).or_default() += 1;
                recording
                    .steps
                    .push(Step::Reset(Claim::reset(event.clone())));
            }
        }
    }

    /// Whether a reset of `event` on this immediate list may be meant for a run that is to come.
    fn is_ahead_of_the_signal(&self, event: &Event, queue: &Queue) -> bool {
        event.is_borrowed_by_a_recording()
            && queue.has_clock()
            && !queue.progress.last_obstruction().seems_passed()
    }

    /// Where a signal of `event` has to leave its timestamps, if we have no choice.
    pub(super) fn home(&self, event: &Event, is_mutable: bool) -> Option<Home> {
        let (recording, engine) = (self.recording(), &self.list.engine);
        let is_repeat =
            |shared: &SharedRecording| shared.lock().signals.contains_key(&event.handle);
        // A second signal would need a snapshot between the command and the request for its id.
        let has_room = !(is_mutable && recording.is_some_and(is_repeat));
        let is_near = |ours: &OwnEvent| ours.is_from(&engine.site.stock);
        // Such a list re-points an event at once, before the courier can read it for the engine.
        let repoints = recording.is_none() && engine.in_order && engine.is_copy_only();
        event.home(recording, |home| {
            let gauge = home.stand_in().unwrap_or(&event.gauge);
            let is_ruined = repoints && gauge.is_unread(self.tool.clock());
            has_room && !is_ruined && gauge.place.own_events().all(is_near)
        })
    }

    /// The event that an appended query of the program's has to read in place of `event`.
    pub fn stand_in(&self, event: Arc<Event>) -> Option<Arc<Gauge>> {
        let Some(recording) = self.recording() else {
            return event.stand_in().inspect(|stand_in| stand_in.make_lasting());
        };
        let own = recording.lock().signals.get(&event.handle).cloned();
        let stand_in = own.unwrap_or_else(|| event.pin(|| self.new_stand_in(&event)));
        stand_in.iter().for_each(|stand_in| stand_in.note_query());
        recording.lock().steps.push(Step::Query {
            event,
            stand_in: stand_in.clone(),
        });
        stand_in
    }

    /// Keeps stand-ins from being reused while the query that was just appended may read them.
    pub fn keep(&self, stand_ins: Vec<Arc<Gauge>>) {
        if let When::Now(queue) = &self.when {
            match self.append_marker() {
                Some(marker) => queue.hold(Hold::Marker(marker, stand_ins)),
                None => stand_ins.iter().for_each(|stand_in| stand_in.abandon()),
            }
        }
    }

    /// Appends a barrier that signals an event of ours.
    pub(super) fn append_marker(&self) -> Option<Arc<OwnEvent>> {
        let marker = self.own_event().ok()?;
        driver::append_barrier(self.list.handle, marker.handle, &[]).ok()?;
        Some(Arc::new(marker))
    }

    fn recording(&self) -> Option<&SharedRecording> {
        match &self.when {
            When::Now(_) => None,
            When::Later(recording) => Some(recording),
        }
    }

    pub(super) fn beware_of_capture(&self, gauge: &Gauge) {
        if let When::Later(recording) = &self.when
            && let capture = recording.lock().capture.clone()
            && capture.is_on()
        {
            gauge.tenure.suspend_during(capture);
        }
    }

    /// Appends a snapshot of `event` if the next command could destroy timestamps in it.
    pub fn rescue(&self, event: &Event) {
        let unread = event.gauge.is_unread(self.tool.clock());
        if unread || (matches!(self.when, When::Later(_)) && event.is_borrowed_by_a_recording()) {
            self.save_in_line(&event.gauge);
        }
    }

    /// Appends a snapshot of `gauge` if what it holds could be taken for the timestamps of the
    /// next command, which is to signal `event`.
    pub(super) fn make_way(&self, gauge: &Arc<Gauge>, event: &Event) {
        let in_use = match &self.when {
            _ if gauge.is_fresh() => false,
            // What other lists leave in it is seen to when the recording is run.
            When::Later(recording) => recording.lock().signals.contains_key(&event.handle),
            When::Now(_) => !gauge.is_free(self.tool.clock()),
        };
        if in_use {
            self.save_in_line(gauge);
        }
    }

    /// Tells the validation layer that a lasting stand-in is signalled again on purpose, by a reset
    /// in a list that never runs.
    pub(super) fn announce_reuse(&self, stand_in: &Gauge) {
        let engine = &self.list.engine;
        if let Ok(list) = engine.site.stock.list(engine.ordinal) {
            let _ = driver::append_reset(list.handle, stand_in.event());
        }
    }

    /// Appends a snapshot of what the last use of `gauge` leaves there.
    fn save_in_line(&self, gauge: &Arc<Gauge>) {
        if let Some(copy) = self.save(gauge, false) {
            gauge.save(copy, &mut Undo::default());
        }
    }

    /// Appends a snapshot. Gives its reading, unless that comes with each run.
    fn save(&self, gauge: &Arc<Gauge>, before_reset: bool) -> Option<Arc<Reading>> {
        let (engine, is_now) = (&self.list.engine, matches!(self.when, When::Now(_)));
        let spot = Spot {
            list: self.list.handle,
            engine,
            shelf: self.shelf(),
            helper: match &self.when {
                When::Now(queue) if queue.synchronous && queue.has_clock() => {
                    Helper::Caller(*self.tool.clock())
                }
                When::Now(queue) if queue.synchronous => Helper::None,
                _ => self.tool.courier.helper(engine),
            },
        };
        let possible = spot.can_copy() && (is_now || gauge.can_be_saved_later());
        let gauges = possible.then_some(std::slice::from_ref(gauge))?;
        // It may be only through these that the command follows the gauge's last use.
        let wait = |&event| driver::append_wait(self.list.handle, event);
        self.waits.iter().try_for_each(wait).ok()?;
        let snapshot = Arc::new(Snapshot::append(&spot, gauges).ok()?);
        match &self.when {
            When::Now(queue) => {
                let copy = Reading::of_copy(&snapshot, 0, false);
                if snapshot.needs_courier() {
                    self.tool
                        .courier
                        .send(queue, Errand::Snapshot(snapshot.clone()));
                }
                queue.hold(Hold::Snapshot(snapshot));
                Some(copy)
            }
            When::Later(recording) => {
                // Only a run that has an escort is to stop there.
                snapshot.open_gate();
                let (gauge, copy) = (gauge.clone(), gauge.copy_in(snapshot));
                recording.lock().steps.push(Step::Save {
                    gauge,
                    copy,
                    before_reset,
                });
                None
            }
        }
    }

    fn new_stand_in(&self, event: &Event) -> Option<Arc<Gauge>> {
        let stock = &self.list.engine.site.stock;
        let ours = stock.stand_in(self.shelf(), event.kind.mapped).ok()?;
        Some(Gauge::new(Place::Own(Arc::new(ours))))
    }

    /// A stand-in that serves just the next command.
    pub(super) fn stand_in_for(&self, event: &Event) -> Option<Arc<Gauge>> {
        // Elsewhere it would matter whether the former one has turned counter-based.
        let former = (self.shelf() == Shelf::Counting).then(|| event.take_former_stand_in());
        let renewed = former
            .flatten()
            .and_then(|former| former.renew(&self.list.engine.site.stock, self.tool.clock()));
        let ours = renewed
            .iter()
            .flat_map(|renewed| renewed.place.own_events());
        ours.for_each(|ours| ours.serve(Shelf::Counting));
        renewed.or_else(|| self.new_stand_in(event))
    }

    /// The same as [`Self::own_event`], for a command that has it all to itself.
    pub(super) fn private_event(&self) -> Option<Arc<OwnEvent>> {
        let spare = match &self.when {
            When::Now(queue) => queue.spare_event(),
            When::Later(_) => None,
        };
        spare.or_else(|| self.own_event().ok().map(Arc::new))
    }

    /// An event of ours, for a command on this list to signal.
    pub(super) fn own_event(&self) -> driver::Result<OwnEvent> {
        self.list.engine.site.stock.event(self.shelf())
    }

    pub(super) fn shelf(&self) -> Shelf {
        match self.when {
            When::Now(_) if self.list.engine.in_order => Shelf::Counting,
            _ => Shelf::Plain,
        }
    }

    /// Whether `event` may be reset where we cannot save it, or has a use already.
    pub(super) fn is_contested(&self, event: &Event) -> bool {
        let (gauge, clock) = (&event.gauge, self.tool.clock());
        let (own_resets, taken) = match &self.when {
            When::Now(_) => (0, !gauge.is_free(clock)),
            When::Later(_) if self.list.engine.is_copy_only() => return true,
            When::Later(recording) => {
                let recording = recording.lock();
                let resets = recording.resets.get(&event.handle).copied();
                let is_repeat = recording.signals.contains_key(&event.handle);
                (resets.unwrap_or(0), is_repeat || gauge.is_unread(clock))
            }
        };
        taken
            || gauge.tenure.is_disputed()
            || event.recorded_resets() > own_resets
            || event.is_reset_by_another_list(self.list.handle)
    }
}
