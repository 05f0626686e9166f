//! Carries out the [plan](super::plan) for one command, so that the program notices nothing.

use std::sync::Arc;

use level_zero_sys::ze_event_handle_t;
use zescore_adapter::accounting::Loss;
use zescore_adapter::event::Detail;
use zescore_adapter::record::{CompletionToken, Submission};

use super::copy_out::CopyRun;
use super::event::{AppendedSignal, Event, SubmittedSignal, Substitute};
use super::history::QueryReason;
use super::launch::{Command, Disposition, Launch, PendingCommand, Submitted};
use super::plan::{CommandFacts, EventFacts, ListFacts, Method, Mutability, plan};
use super::probe::TimestampProbe;
use super::queue::Submitting;
use super::recording::{Node, SharedCommandRecord, Step, TimingEvents};
use super::target::{Target, When};
use super::timed_event::PendingTimes;
use crate::counters::{LaunchQuery, MissingReason};
use crate::driver;
use crate::objects::{Milestone, OwnKind};

/// What kind of command is appended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AppendKind {
    /// An operation that a compute engine may do by one kernel.
    Work,
    /// Any other operation, such as a timestamp write.
    Control,
    /// An operation that later commands wait for.
    Barrier,
    /// `zeCommandListAppendSignalEvent` writes no times, and is no operation.
    Signal,
    /// An operation that the driver may well do on the host, within the call.
    HostCopy,
    /// A copy of no bytes is no operation.
    Empty,
    /// An append of lists or of a graph is no operation itself, and signals after all of theirs.
    Run,
}

impl AppendKind {
    pub fn is_operation(self) -> bool {
        matches!(
            self,
            Self::Work | Self::Control | Self::Barrier | Self::HostCopy
        )
    }
}

/// An append between its prologue and its epilogue.
pub struct Append {
    pub target: Target,
    role: AppendKind,
    /// This is `None` if the command is not to be timed.
    command: Option<Command>,
    token: Option<CompletionToken>,
    list: ListFacts,
    event: Option<Arc<Event>>,
    /// The driver treats the program's event as counter-based from this command on.
    counts: bool,
    timing_events: TimingEvents,
    /// The reading of the program's own event on an immediate list. It exists before the call, since
    /// another thread may be waiting to reset the event.
    in_event: Option<PendingTimes>,
    launch_query: Option<Box<LaunchQuery>>,
}

impl Append {
    /// Appends what has to come before the command, and may put an event of ours into `signal`.
    pub fn begin(
        target: Target,
        role: AppendKind,
        command: Option<Command>,
        token: Option<CompletionToken>,
        signal: &mut ze_event_handle_t,
    ) -> Self {
        let (mutability, is_paused) = match &target.when {
            When::Now(_) => (Mutability::Fixed, !target.timer.measurement.is_recording()),
            When::Later(recording) => (mutability_in(recording, role), false),
        };
        // An update may put another kernel in the place of a filtered one.
        let is_wanted = |it: &Command| it.region.is_some() || mutability != Mutability::Fixed;
        let list = target.facts();
        let event = (!signal.is_null()).then(|| match list.in_order && list.is_immediate {
            true => target.timer.resolved_event(*signal),
            false => target.timer.event(*signal).resolve_for_ordinary_use(),
        });
        let mut append = Self {
            role,
            command: command.filter(|command| !is_paused && is_wanted(command)),
            token,
            list,
            event,
            counts: false,
            timing_events: TimingEvents::None(Loss::Untimed),
            in_event: None,
            launch_query: None,
            target,
        };
        append.launch_query = append.plan_query(mutability);
        let method = append.decide(mutability);
        append.prepare(method, mutability);
        *signal = append.signal();
        append.count_submission(1);
        append
    }

    fn count_submission(&self, change: i64) {
        if let (When::Now(it), true) = (&self.target.when, self.role.is_operation()) {
            it.queue.count_submissions(change);
        }
    }

    fn kernel(&self) -> Option<Command> {
        self.command
            .filter(|it| matches!(it.detail, Detail::Kernel(_)))
    }

    fn plan_query(&self, mutability: Mutability) -> Option<Box<LaunchQuery>> {
        let counters = self.target.timer.counters?;
        self.kernel()?;
        let obstacle = match () {
            _ if mutability != Mutability::Fixed => Some(MissingReason::NoRoom),
            _ if !self.list.allows_barrier || self.target.would_stall_engine() => {
                Some(MissingReason::WouldBlock)
            }
            _ => None,
        };
        LaunchQuery::plan(counters, &self.target.list.engine, obstacle)
    }

    fn decide(&mut self, mutability: Mutability) -> Method {
        let command = CommandFacts {
            is_timed: self.command.is_some(),
            is_counted: self.launch_query.as_ref().is_some_and(|it| it.has_query()),
            mutability,
            is_captured: self.target.is_captured(),
        };
        let event = self.event.as_deref().map(|event| self.facts_of(event));
        self.counts = event.is_some_and(|event| event.mode.counts_on(self.list));
        let (method, reason) = match &self.target.when {
            When::Now(it) if it.queue.is_full_without_clock() => {
                (Method::Leave(Loss::NoClock), "the device has no clock")
            }
            _ if self.role == AppendKind::Empty && !self.list.is_copy_only => (
                Method::Leave(Loss::Untimed),
                "it would never signal an event of ours",
            ),
            _ => plan(self.list, command, event),
        };
        log::debug!(
            "A command of list {:?} with event {:?} gets the method {method:?}, because {reason}. \
             The facts are {:?}, {command:?} and {event:?}.",
            self.target.list.handle,
            self.event.as_ref().map(|event| event.handle),
            self.list,
        );
        method
    }

    fn facts_of(&self, event: &Event) -> EventFacts {
        let Target {
            list, timer, when, ..
        } = &self.target;
        let resources = &list.engine.device_context.resources;
        let may_convert = self.list.in_order && self.list.is_immediate;
        if may_convert
            && event.must_not_convert()
            && resources.keep_ordinary(&[event.handle]).is_ok()
        {
            event.note_conversion(false);
        }
        let converts = || may_convert && resources.converts_events(list.handle);
        let is_free = match (when, event.timestamps()) {
            (When::Now(Submitting { at, .. }), Some(timestamps)) if !self.list.in_order => {
                timestamps.update(&timer.reader, QueryReason::Poll, |it| it.is_free_for(at))
            }
            (When::Now(_), _) => true,
            // What other lists leave in the event is seen to when the recording is run.
            (When::Later(recording), _) => !recording.lock().signals(event),
        };
        event.facts(converts, is_free)
    }

    fn prepare(&mut self, method: Method, mutability: Mutability) {
        let is_mapped = self.event.as_ref().is_some_and(|event| event.kind.mapped);
        let ours = |is_mapped, is_convertible| {
            self.target.own_event(OwnKind {
                is_mapped,
                is_convertible,
            })
        };
        let plain = || ours(false, false);
        let timing_events = match method {
            Method::Own | Method::Substitute if self.needs_marker() => ours(is_mapped, true)
                .zip(plain())
                .map(|(a, b)| TimingEvents::Marked(a, b)),
            Method::Own | Method::Substitute => ours(is_mapped, false).map(TimingEvents::Own),
            Method::Borrow => Some(TimingEvents::Borrowed),
            Method::Enclose => plain()
                .zip(plain())
                .map(|(a, b)| TimingEvents::Between(a, b)),
            Method::Leave(loss) => Some(TimingEvents::None(loss)),
        };
        self.timing_events = timing_events.unwrap_or(TimingEvents::None(Loss::Untimed));

        let has_room = mutability == Mutability::Fixed && self.role != AppendKind::Run;
        if let Some(event) = self.event.as_deref() {
            if has_room && self.list.allows_barrier {
                self.target.copy_out_if_unread(event);
            }
            if !matches!(
                self.timing_events,
                TimingEvents::Own(_) | TimingEvents::Marked(..)
            ) {
                self.in_event = self.submit_signal(event, None);
            }
        }
        self.open_query();
        if let TimingEvents::Between(before, _) = &self.timing_events {
            let list = self.target.list.handle;
            let _ = driver::append_wait(list, &self.target.waits)
                .and_then(|()| driver::append_barrier(list, before.handle, &[]));
        }
    }

    /// An in-order list waits for a kernel's ordinary event right behind the kernel, on each tile for
    /// all tiles. Two tiles may take the commands of several immediate lists in different orders, and
    /// would then wait for each other for ever. A converted event has no such wait.
    ///
    /// Whoever waits for a substitute must also wait for the end of a query for counters.
    fn needs_marker(&self) -> bool {
        let is_shared =
            self.target.list.engine.device_context.device.has_tiles && !self.list.is_copy_only;
        let is_kernel = matches!(self.role, AppendKind::Work | AppendKind::HostCopy);
        let has_query = self.counts && self.launch_query.as_ref().is_some_and(|it| it.has_query());
        ((is_shared && is_kernel) || has_query) && self.list.in_order && self.list.is_immediate
    }

    fn open_query(&mut self) {
        let Some(launch_query) = &mut self.launch_query else {
            return;
        };
        match self.timing_events {
            TimingEvents::None(_) => launch_query.give_up(MissingReason::NoRoom),
            // In a capture, the program's event may be the end of a fork, which nothing may follow.
            TimingEvents::Borrowed if self.target.is_captured() => {
                launch_query.give_up(MissingReason::NoRoom)
            }
            _ => launch_query.open(
                self.target.list.handle,
                self.list.in_order,
                &self.target.waits,
            ),
        }
    }

    /// The event that the driver is to get.
    fn signal(&self) -> ze_event_handle_t {
        match (&self.timing_events, &self.event) {
            (TimingEvents::Own(ours) | TimingEvents::Marked(ours, _), _) => ours.handle,
            (_, Some(event)) => event.handle,
            (_, None) => ze_event_handle_t::NULL,
        }
    }

    /// Whether the command ends after all earlier ones of its list.
    fn ends_last(&self) -> bool {
        let is_full_barrier = self.role == AppendKind::Barrier && self.target.waits.is_empty();
        self.target.follows_all || is_full_barrier
    }

    /// Tells the program's event of its signal, if the command runs at once.
    fn submit_signal(&self, event: &Event, substitute: Option<Substitute>) -> Option<PendingTimes> {
        let When::Now(Submitting { at, .. }) = &self.target.when else {
            return None;
        };
        let (writes_times, at) = match substitute {
            Some(_) => (self.forwards_by_barrier(event), at.end()),
            None => {
                // The barrier behind an enclosed command has to end before the command counts as finished.
                let is_final =
                    self.ends_last() && !matches!(self.timing_events, TimingEvents::Between(..));
                (self.role != AppendKind::Signal, at.with_final(is_final))
            }
        };
        let signal = SubmittedSignal {
            writes_times,
            is_counter_based: self.counts,
            substitute,
        };
        event.submit_signal(&self.target.timer.reader, &at, signal)
    }

    /// On an in-order immediate list, an appended signal of an ordinary event stalls the engine for
    /// all lists. A barrier does not.
    fn forwards_by_barrier(&self, event: &Event) -> bool {
        self.list.in_order && self.list.is_immediate && !event.kind.counter_based
    }

    /// Ends an append that the driver has refused.
    pub fn cancel(self) {
        self.count_submission(-1);
        self.in_event.iter().for_each(PendingTimes::cancel);
        if let Some(launch_query) = self.launch_query {
            launch_query.cancel(self.target.list.handle);
        }
        if let TimingEvents::Between(before, _) = self.timing_events {
            // The barrier that signals it is in the list already.
            std::mem::forget(before);
        }
    }

    /// Ends an append that the driver has taken with the event `signal`. An operation that runs at
    /// once has a `submission`.
    pub fn commit(mut self, signal: ze_event_handle_t, submission: Option<Submission>) {
        let is_displaced = signal != self.signal();
        let list = self.target.list.handle;
        let _ = match &self.timing_events {
            TimingEvents::Marked(..) => self
                .target
                .list
                .engine
                .device_context
                .resources
                .restore_order(list),
            TimingEvents::Between(_, behind) => driver::append_barrier(list, behind.handle, &[]),
            _ => Ok(()),
        };
        self.launch_query.iter_mut().for_each(|it| it.close(list));
        if let TimingEvents::Marked(_, marker) = &self.timing_events {
            let _ = driver::append_barrier(list, marker.handle, &[]);
        }
        self.target.commit_waits();
        if let Some(event) = &self.event {
            self.commit_signal(event);
        }
        match &self.target.when {
            When::Now(Submitting { at, .. }) => {
                let submitted =
                    self.launch(at.with_final(self.ends_last()), is_displaced, submission);
                if let (When::Now(it), Some(submitted)) = (&self.target.when, submitted) {
                    it.queue.submit(submitted);
                }
            }
            When::Later(recording) => self.record(&recording.clone(), is_displaced),
        }
    }

    /// Has the device copy the exact times of a command between barriers, if they are still there.
    fn copy_enclosed_times(&mut self) -> Option<Arc<CopyRun>> {
        if let When::Now(Submitting { at, .. }) = &mut self.target.when {
            *at = at.tail();
        }
        let timestamps = self
            .event
            .as_ref()?
            .timestamps_to_copy(&self.target.timer.reader)?;
        self.target.copy_out(vec![timestamps])
    }

    fn commit_signal(&self, event: &Arc<Event>) {
        let list = match &self.target.when {
            When::Now(submitting) => Some(&submitting.at.progress),
            When::Later(capture) if self.target.is_captured() => {
                self.target.timer.note_capture(event.handle, capture);
                None
            }
            When::Later(_) => None,
        };
        let substitute = self.timing_events.substitute();
        let is_substituted = substitute.is_some();
        event.note_append(AppendedSignal {
            is_converted: (!self.target.is_captured()).then_some(self.counts),
            list,
            is_borrowed: matches!(self.timing_events, TimingEvents::Borrowed),
            // The driver may make a copy on the host, or on one engine.
            spans_tiles: self.kernel().is_some() && !is_substituted,
            substitute: substitute.as_ref(),
        });
        if is_substituted {
            self.submit_signal(event, substitute);
            let (list, event_handle) = (self.target.list.handle, event.handle);
            let _ = match self.forwards_by_barrier(event) {
                true => driver::append_barrier(list, event_handle, &[]),
                // The program may be waiting for its event, so we try even if the barrier has failed.
                false => {
                    (self.target.order_commands()).and(driver::append_signal(list, event_handle))
                }
            };
        }
    }

    fn launch(
        &mut self,
        at: Milestone,
        is_displaced: bool,
        submission: Option<Submission>,
    ) -> Option<Submitted> {
        let mut probe = (self.timing_events).probe(&at, self.list.in_order, self.in_event.take());
        if let Ok(TimestampProbe::Between(barriers)) = &mut probe {
            barriers.copy = self.copy_enclosed_times();
        }
        if let (Ok(probe), AppendKind::HostCopy) = (&probe, self.role) {
            // If the copy is over, the driver has pinned no memory, and answers from its cache.
            probe.poll(&at, &self.target.timer.reader, QueryReason::Awaited);
        }
        let disposition = Disposition::of(self.command, &probe, is_displaced);
        let keeps = std::mem::take(&mut self.target.keeps);
        let probe =
            (probe.ok()).or_else(|| (!keeps.is_empty()).then_some(TimestampProbe::Submission));
        let watch = probe.map(|probe| PendingCommand { at, probe, keeps });
        let Some(submission) = submission else {
            return watch.map(Submitted::Untimed);
        };
        let launch = Launch {
            disposition,
            watch,
            token: self.token,
            counter_values: self
                .launch_query
                .as_ref()
                .map(|launch_query| launch_query.start()),
        };
        Some(Submitted::Launch(launch, submission))
    }

    fn record(&mut self, shared: &SharedCommandRecord, is_displaced: bool) {
        let mut recording = shared.lock();
        let is_operation = self.role.is_operation();
        let next = recording.next_command.take_if(|_| is_operation);
        recording.in_order &= self.list.in_order;
        self.target
            .keeps
            .drain(..)
            .for_each(|it| recording.push(Step::Keep(it)));
        recording.push(Step::Node(Node {
            is_operation,
            list: self.target.list.handle,
            command: self.command,
            timing_events: self.timing_events.clone(),
            event: self.event.clone(),
            writes_times: self.role != AppendKind::Signal,
            is_displaced,
            id: next.map(|next| next.id),
            launch_query: self.launch_query.take(),
        }));
        drop(recording);
        if let TimingEvents::Between(..) = self.timing_events {
            self.copy_enclosed_times();
        }
    }
}

fn mutability_in(recording: &SharedCommandRecord, role: AppendKind) -> Mutability {
    match recording.lock().next_command {
        None => Mutability::Fixed,
        Some(next) if next.signal_is_mutable && role != AppendKind::Signal => {
            Mutability::MutableSignal
        }
        Some(_) => Mutability::Mutable,
    }
}
