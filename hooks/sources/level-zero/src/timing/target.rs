//! Where an append goes, what it waits for, and the copy-outs that have to come before it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use level_zero_sys::{ze_command_list_handle_t, ze_event_handle_t};
use smallvec::SmallVec;
use zescore_adapter::cache::prefetch_shared;

use super::copy_list::CopyListContents;
use super::copy_out::{CopyOut, CopyRun, CopySources};
use super::event::{Event, Signaller};
use super::history::QueryReason;
use super::launch::{PendingCommand, Submitted};
use super::list::{List, Waiting};
use super::plan::ListFacts;
use super::probe::TimestampProbe;
use super::queue::Submitting;
use super::recording::{SharedCommandRecord, Step};
use super::timed_event::TimedEvent;
use super::timer::DeviceTiming;
use crate::driver;
use crate::objects::OwnKind;

/// An append, from its prologue until its epilogue.
pub struct Target {
    pub(super) timer: &'static DeviceTiming,
    pub list: Arc<List>,
    pub when: When,
    /// The events that the command waits for, as the driver is to get them.
    pub(super) waits: SmallVec<[ze_event_handle_t; 4]>,
    /// The events of ours that the command reads, which must not be reused until it has run.
    pub(super) keeps: Vec<Arc<TimedEvent>>,
    /// The command starts only when all earlier ones of its list have ended.
    pub(super) follows_all: bool,
}

pub enum When {
    /// The command runs at once.
    Now(Submitting),
    /// The command runs with each replay.
    Later(SharedCommandRecord),
}

/// How a command that waits affects the later ones of an out-of-order list.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Waiter {
    /// Later commands can overtake the command.
    Operation,
    /// Later commands wait with the command.
    WaitCommand,
    /// Later commands wait with the command, and for all earlier commands if it has no events to wait for.
    Barrier,
}

impl Target {
    /// Intel's driver keeps 64 KiB of device memory for each query of timestamps until the list is
    /// destroyed. So an immediate list gets this many, and from then on lists of ours, which are reused.
    const MOST_COPY_OUTS: u32 = 256;

    /// A list that waits for an event of a running graph capture joins that capture.
    pub fn new(
        timer: &'static DeviceTiming,
        list: Arc<List>,
        waits: &[ze_event_handle_t],
    ) -> Option<Self> {
        let join = || {
            let capture = timer.capture_of(waits)?;
            capture.lock().in_order = false;
            list.record_into(capture.clone());
            Some(capture)
        };
        let when = match list.recording().or_else(join) {
            Some(recording) => When::Later(recording),
            None => When::Now(list.queue.clone()?.begin_submission()),
        };
        let is_first = matches!(&when, When::Now(it) if it.at.is_next());
        let mut target = Self {
            timer,
            follows_all: list.engine.in_order || is_first,
            list,
            when,
            waits: SmallVec::from_slice(waits),
            keeps: Vec::new(),
        };
        let facts = target.facts();
        if let When::Now(submitting) = &mut target.when {
            submitting.at.is_serial = facts.is_copy_only && facts.is_free_of_waits;
        }
        Some(target)
    }

    /// Notes the command's waits. If that gives an array, the driver must get it in place of the
    /// program's.
    pub fn note_waits(&mut self, waiter: Waiter) -> Option<Vec<ze_event_handle_t>> {
        let mut is_changed = false;
        for index in 0..self.waits.len() {
            let original = self.waits[index];
            let event = self.timer.resolve(&mut self.waits[index]);
            let signaller = event
                .as_ref()
                .map_or(Signaller::Unseen, |it| it.signaller());
            let waiting = &self.list.waiting;
            let cause = match (&self.when, event) {
                (_, None) => Some(&waiting.for_unseen),
                (When::Now(Submitting { queue, at }), Some(event)) => {
                    // The driver can put off such a command, and run those of other lists meanwhile.
                    let can_be_put_off = waiter == Waiter::Operation || self.list.engine.in_order;
                    let put_off_on = can_be_put_off.then_some(&at.progress);
                    event.submit_wait(&self.timer.open_waits, put_off_on);
                    let is_own =
                        matches!(&signaller, Signaller::Queue(it) if it.is_on_queue_of(at));
                    if !is_own {
                        at.progress.follows_others.store(true, Relaxed);
                        queue.note_wait(at, &event, &signaller);
                    }
                    if let Some(substitute) = event.substitute_for_waits().filter(|_| !is_own) {
                        self.waits[index] = substitute.handle;
                        self.keeps.push(substitute);
                    }
                    match signaller {
                        Signaller::Host => None,
                        Signaller::Queue(it) if it.is_finished() || is_own => None,
                        Signaller::Queue(_) | Signaller::Nobody => Some(&waiting.for_others),
                        Signaller::Unseen => Some(&waiting.for_unseen),
                    }
                }
                (When::Later(recording), Some(event)) => {
                    let mut recording = recording.lock();
                    let cause = match signaller {
                        Signaller::Queue(it) if !it.is_finished() => &waiting.for_others,
                        _ => &waiting.for_unseen,
                    };
                    if let Some(substitute) = event.substitute_for_waits() {
                        self.waits[index] = substitute.handle;
                        recording.push(Step::Keep(substitute));
                        Some(cause)
                    } else if recording.signals(&event) {
                        None
                    } else {
                        recording.push(Step::Wait(event));
                        Some(cause)
                    }
                }
            };
            if let (Some(cause), Waiter::Operation) = (cause, waiter) {
                cause.store(self.submission(), Relaxed);
            }
            is_changed |= self.waits[index] != original;
        }
        if waiter == Waiter::Barrier && self.waits.is_empty() {
            self.list.waiting.clear();
        }
        is_changed.then(|| self.waits.to_vec())
    }

    /// Notes a command that may wait for anything, such as a host function.
    pub fn note_unseen_wait(&self) {
        let waiting = &self.list.waiting;
        waiting.for_unseen.store(self.submission(), Relaxed);
    }

    fn submission(&self) -> u64 {
        match &self.when {
            When::Now(submitting) => submitting.at.number,
            When::Later(_) => Waiting::RECORDED,
        }
    }

    /// Notes that the driver has taken the command, and with it the waits.
    pub fn commit_waits(&self) {
        if self.is_regular_list() {
            let events = self
                .waits
                .iter()
                .filter_map(|&it| self.timer.events.get(it));
            events.for_each(|event| event.note_conversion(false));
        }
    }

    /// Notes that the driver has taken a command that only waits.
    pub fn commit_wait_command(self) {
        self.commit_waits();
        if let When::Now(Submitting { queue, at }) = &self.when
            && !self.keeps.is_empty()
        {
            let (at, probe, keeps) = (at.clone(), TimestampProbe::Submission, self.keeps);
            queue.submit(Submitted::Untimed(PendingCommand { at, probe, keeps }));
        }
    }

    pub(super) fn is_regular_list(&self) -> bool {
        self.list.queue.is_none()
    }

    pub(super) fn is_captured(&self) -> bool {
        matches!(self.when, When::Later(_)) && !self.is_regular_list()
    }

    /// A copy engine cannot query timestamps. In a capture, Intel's driver gives each query an array
    /// of offsets, which the device still reads after the program has destroyed the graph.
    fn can_copy_out(&self) -> bool {
        !self.list.engine.is_copy_only() && !self.is_captured()
    }

    /// Whether a command that stalls the engine would wait for another list's command which has been
    /// put off, and whose signal nobody has submitted. A barrier on an out-of-order list stalls.
    pub(super) fn would_stall_engine(&self) -> bool {
        let open_waits = &self.timer.open_waits;
        matches!(&self.when, When::Now(it) if open_waits.exist_beside(&it.at.progress))
    }

    pub(super) fn facts(&self) -> ListFacts {
        let (engine, waiting) = (&self.list.engine, &self.list.waiting);
        let is_pending = |last: &AtomicU64| match (last.load(Relaxed), &self.list.queue) {
            (0, _) => false,
            (number, queue) => queue
                .as_ref()
                .is_none_or(|it| !it.progress.has_passed(number)),
        };
        let (for_others, for_unseen) = (
            is_pending(&waiting.for_others),
            is_pending(&waiting.for_unseen),
        );
        let may_be_stuck = for_unseen || (for_others && self.timer.open_waits.exist());
        ListFacts {
            is_immediate: matches!(self.when, When::Now(_)),
            in_order: engine.in_order,
            is_copy_only: engine.is_copy_only(),
            allows_barrier: engine.in_order || !(may_be_stuck || self.would_stall_engine()),
            is_free_of_waits: !for_others && !for_unseen,
        }
    }

    /// Points a query of the timestamps of `events` at their substitutes. Says whether there are any.
    pub fn redirect_query(&mut self, events: &mut [ze_event_handle_t]) -> bool {
        let redirect = |handle: &mut ze_event_handle_t| {
            let event = self.timer.events.get(*handle)?;
            let substitute = event.substitute_for_queries();
            match (&substitute, &self.when) {
                (Some(substitute), _) => {
                    *handle = substitute.handle;
                    // The driver has a query wait for a counter-based event.
                    let _ = driver::append_wait(self.list.handle, &[substitute.handle]);
                }
                (None, When::Later(_)) => event.note_query_in_place(),
                (None, When::Now(_)) => {}
            }
            substitute
        };
        self.keeps = events.iter_mut().filter_map(redirect).collect();
        !self.keeps.is_empty()
    }

    /// Notes that the command reads or writes host memory which the driver has not allocated.
    pub fn note_ordinary_host_memory(&self) {
        let host_copies = &self.timer.reader.host_copies;
        if let (When::Now(submitting), true) = (&self.when, host_copies.matter()) {
            host_copies.add(&submitting.at);
        }
    }

    pub(super) fn own_event(&self, kind: OwnKind) -> Option<Arc<TimedEvent>> {
        let spare = match &self.when {
            When::Now(submitting) if kind == OwnKind::default() => submitting.queue.spare_event(),
            _ => None,
        };
        spare.inspect(prefetch_shared).or_else(|| {
            let event = self.list.engine.device_context.resources.event(kind).ok()?;
            Some(TimedEvent::of_ours(
                event,
                matches!(self.when, When::Later(_)),
            ))
        })
    }

    /// Appends a copy-out if the coming reset of `event` could clear times that we want.
    pub fn begin_reset(&self, event: &Arc<Event>) {
        // The reset may be waiting for a signal that is submitted later, or elsewhere.
        let may_wait = match &self.when {
            When::Now(_) => {
                matches!(event.signaller(), Signaller::Nobody) && self.timer.open_waits.exist()
            }
            When::Later(recording) => {
                let recording = recording.lock();
                recording.waits_for_others() && !recording.signals(event)
            }
        };
        if !self.copy_out_if_unread(event)
            && may_wait
            && event.may_be_borrowed()
            && (!self.list.engine.device_context.device.has_tiles || event.spans_tiles())
            && let Some(timestamps) = event.timestamps()
        {
            self.copy_out(vec![timestamps.clone()]);
        }
        if let When::Now(submitting) = &self.when {
            event.submit_reset(&self.timer.reader, &submitting.at);
            event.note_list(&submitting.at.progress);
        }
    }

    /// Notes that the driver has taken a reset of `event`.
    pub fn commit_reset(&self, event: Arc<Event>) {
        if !self.can_copy_out() {
            event.note_reset_without_copy();
        }
        if !self.is_captured() {
            event.note_conversion(false);
        }
        if let When::Later(recording) = &self.when {
            recording.lock().push(Step::Reset(event));
        }
    }

    /// Appends a copy-out if `event` has or will have times that we have not read. Says whether it does.
    pub(super) fn copy_out_if_unread(&self, event: &Event) -> bool {
        let reader = &self.timer.reader;
        let events = match &self.when {
            When::Now(Submitting { at, .. }) => {
                let is_overwritten = |timestamps: &&Arc<TimedEvent>| {
                    timestamps.update(reader, QueryReason::LastChance, |it| {
                        it.overwritten_by(at).is_some()
                    })
                };
                let timestamps = event.timestamps().filter(is_overwritten);
                timestamps.map(|timestamps| vec![timestamps.clone()])
            }
            When::Later(recording) => {
                // The driver changes the event at the append, and may then answer for one tile alone.
                if let Some(timestamps) = event.timestamps() {
                    timestamps.read_before_change(reader);
                }
                recording.lock().take_uncopied(event, self.list.handle)
            }
        };
        events.map(|events| self.copy_out(events)).is_some()
    }

    /// Appends a copy-out of the timestamps of `events`. Gives its run, unless that comes with each replay.
    pub(super) fn copy_out(&self, mut events: Vec<Arc<TimedEvent>>) -> Option<Arc<CopyRun>> {
        events.retain(|event| !event.is_destroyed());
        let (list, engine) = (self.list.handle, &self.list.engine);
        if !self.can_copy_out() {
            log::debug!("List {list:?} cannot copy the timestamps that it is about to overwrite.");
            return None;
        }
        log::debug!(
            "List {list:?} gets a copy-out of the timestamps of {} events.",
            events.len()
        );
        let append = || {
            let handles: Vec<_> = events.iter().map(|event| event.handle).collect();
            let sources = CopySources {
                events: &handles,
                ..CopySources::default()
            };
            CopyOut::append(list, &engine.device_context, &sources).ok()
        };
        let Submitting { queue, at } = match &self.when {
            When::Now(submitting) => submitting,
            When::Later(recording) => {
                if let Some(copy_out) = append() {
                    recording.lock().push(Step::Copy(copy_out, events));
                }
                return None;
            }
        };
        let run = if self.list.copy_outs.load(Relaxed) < Self::MOST_COPY_OUTS {
            self.list.copy_outs.fetch_add(1, Relaxed);
            let run = append().map(|copy_out| copy_out.start(at, None));
            run.inspect(|run| TimedEvent::note_copy(&events, run))
        } else {
            let contents = CopyListContents {
                events,
                ..CopyListContents::default()
            };
            let started =
                (queue.copy_lists.lock()).start((engine, at), &self.timer.reader, &contents);
            started.map(|(ours, run)| {
                self.append_copy_list(ours, &run, &[]);
                run
            })
        };
        let watch = PendingCommand::new(at.clone(), TimestampProbe::Copy(run.clone()?));
        queue.submit(Submitted::Untimed(watch));
        run
    }

    /// Appends a list of ours to an immediate list, behind all earlier commands and before all later ones.
    pub(super) fn append_copy_list(
        &self,
        ours: ze_command_list_handle_t,
        run: &CopyRun,
        waits: &[ze_event_handle_t],
    ) {
        let appended = (self.order_commands())
            .and_then(|()| driver::append_list(self.list.handle, ours, waits))
            .inspect_err(|_| run.give_up(false))
            .and_then(|()| self.order_commands());
        if appended.is_err() {
            run.give_up(true);
        }
    }

    /// Has later commands follow earlier ones.
    pub(super) fn order_commands(&self) -> driver::Result {
        match self.list.engine.in_order {
            true => Ok(()),
            false => driver::append_barrier(self.list.handle, ze_event_handle_t::NULL, &[]),
        }
    }
}
