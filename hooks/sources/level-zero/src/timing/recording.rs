//! The commands of a regular list or a graph, and how each of them is timed.

use std::sync::Arc;

use hashbrown::HashSet;
use level_zero_sys::{ze_command_list_handle_t, ze_event_handle_t};
use parking_lot::Mutex;
use zescore_adapter::accounting::Loss;
use zescore_adapter::cache::prefetch_shared;
use zescore_adapter::definitions::GraphId;

use super::claim::Claim;
use super::copy_list::CopyListContents;
use super::copy_out::CopyOut;
use super::event::{Event, Substitute};
use super::launch::Command;
use super::probe::{Barriers, TimestampProbe};
use super::reader::EventReader;
use super::timed_event::{PendingTimes, TimedEvent};
use crate::counters::LaunchQuery;
use crate::objects::Milestone;

pub type SharedCommandRecord = Arc<Mutex<CommandRecord>>;

/// Where a command's timestamps are.
#[derive(Clone)]
pub enum TimingEvents {
    /// They are in an event of ours, which is a substitute if the command has one of the program's.
    Own(Arc<TimedEvent>),
    /// They are in the first of these events of ours, which the driver may convert. A barrier behind
    /// the command signals the second, and so tells when the first can be read.
    Marked(Arc<TimedEvent>, Arc<TimedEvent>),
    Borrowed,
    /// They are those of the barriers before and behind the command.
    Between(Arc<TimedEvent>, Arc<TimedEvent>),
    None(Loss),
}

impl TimingEvents {
    /// The events that take the place of the program's.
    pub fn substitute(&self) -> Option<Substitute> {
        let (of_command, for_waits) = match self {
            Self::Own(event) => (event.clone(), event.clone()),
            Self::Marked(event, marker) => (event.clone(), marker.clone()),
            Self::Borrowed | Self::Between(..) | Self::None(_) => return None,
        };
        Some(Substitute {
            of_command,
            for_waits,
        })
    }

    /// Notes that the submission `at` signals our events. Gives the probe, or else why the command
    /// is lost. `in_event` is the reading of the program's event.
    pub fn probe(
        &self,
        at: &Milestone,
        in_order: bool,
        in_event: Option<PendingTimes>,
    ) -> Result<TimestampProbe, Loss> {
        match self {
            Self::Own(event) => Ok(TimestampProbe::Event(event.signal(at, false))),
            Self::Marked(event, marker) => Ok(TimestampProbe::Marked(
                event.signal(at, true),
                marker.signal(at, false),
            )),
            Self::Between(before, behind) => Ok(TimestampProbe::Between(Box::new(Barriers {
                before: before.signal(&at.with_final(false), false),
                behind: behind.signal(at, false),
                in_order,
                copy: None,
            }))),
            // Only the sharing of its pool with another process makes a borrowed event unreadable.
            Self::Borrowed => in_event.map(TimestampProbe::Event).ok_or(Loss::NoBarrier),
            Self::None(loss) => Err(*loss),
        }
    }
}

/// A command that can signal an event.
#[derive(Clone)]
pub(super) struct Node {
    /// A command that is no operation is a signal or an append of lists, and has no place in the results.
    pub is_operation: bool,
    /// A graph has commands of several lists.
    pub list: ze_command_list_handle_t,
    /// This is `None` if the command is not to be timed.
    pub command: Option<Command>,
    pub timing_events: TimingEvents,
    pub event: Option<Arc<Event>>,
    pub writes_times: bool,
    /// Another tool has replaced the event that we passed.
    pub is_displaced: bool,
    /// The id under which the program may update it.
    pub id: Option<u64>,
    pub launch_query: Option<Box<LaunchQuery>>,
}

impl Node {
    pub fn prefetch_events(&self) {
        self.event.iter().for_each(prefetch_shared);
        if let TimingEvents::Own(ours) = &self.timing_events {
            prefetch_shared(ours);
        }
    }
}

/// What matters to us of a run, in the order of the appends.
#[derive(Clone)]
pub(super) enum Step {
    Node(Node),
    Copy(Arc<CopyOut>, Vec<Arc<TimedEvent>>),
    Reset(Arc<Event>),
    /// A wait for an event that no earlier step signals.
    Wait(Arc<Event>),
    /// A command waits for, or queries, this event of ours.
    Keep(#[expect(dead_code, reason = "it is only kept from reuse")] Arc<TimedEvent>),
}

/// The id that the program has asked for, for its next command.
#[derive(Clone, Copy)]
pub(super) struct NextCommand {
    pub id: u64,
    pub signal_is_mutable: bool,
}

pub struct CommandRecord {
    pub(super) graph: GraphId,
    steps: Vec<Step>,
    /// Its commands run one by one.
    pub(super) in_order: bool,
    /// It is a graph that is still being captured.
    pub is_capturing: bool,
    pub(super) next_command: Option<NextCommand>,
    /// The events that its commands have signalled, and not reset since.
    signalled: HashSet<ze_event_handle_t>,
    /// The borrowed events that no copy-out follows yet, each with the list of its command.
    uncopied: Vec<(ze_command_list_handle_t, Arc<TimedEvent>)>,
    waits_for_others: bool,
    overwritten: Option<Arc<CopyListContents>>,
}

impl CommandRecord {
    pub fn new(graph: GraphId) -> Self {
        Self {
            graph,
            steps: Vec::new(),
            in_order: true,
            is_capturing: false,
            next_command: None,
            signalled: HashSet::new(),
            uncopied: Vec::new(),
            waits_for_others: false,
            overwritten: None,
        }
    }

    pub fn share(self) -> SharedCommandRecord {
        Arc::new(Mutex::new(self))
    }

    /// The same commands as another graph. The driver copies our events along with the rest, so
    /// the two share them.
    pub fn duplicate(&self, graph: GraphId) -> Self {
        Self {
            steps: self.steps.clone(),
            in_order: self.in_order,
            ..Self::new(graph)
        }
    }

    /// Takes in the commands of a recording that is appended to this one.
    pub fn embed(&mut self, inner: Self) {
        self.in_order &= inner.in_order;
        inner.steps.into_iter().for_each(|step| self.push(step));
    }

    pub(super) fn steps(&self) -> &[Step] {
        &self.steps
    }

    pub(super) fn push(&mut self, step: Step) {
        match &step {
            Step::Node(node) => {
                if let Some(event) = &node.event {
                    self.signalled.insert(event.handle);
                    let is_borrowed = matches!(node.timing_events, TimingEvents::Borrowed)
                        && !event.kind.counter_based;
                    let timestamps = event.timestamps().filter(|_| is_borrowed);
                    self.uncopied
                        .extend(timestamps.map(|it| (node.list, it.clone())));
                }
            }
            Step::Reset(event) => _ = self.signalled.remove(&event.handle),
            Step::Wait(_) | Step::Keep(_) => self.waits_for_others = true,
            Step::Copy(..) => {}
        }
        if let Step::Node(Node {
            event: Some(event), ..
        })
        | Step::Reset(event)
        | Step::Wait(event) = &step
        {
            event.note_recorded();
        }
        self.steps.push(step);
        self.overwritten = None;
    }

    pub(super) fn signals(&self, event: &Event) -> bool {
        self.signalled.contains(&event.handle)
    }

    /// Whether a run may wait for work that is submitted apart from it.
    pub(super) fn waits_for_others(&self) -> bool {
        self.waits_for_others
    }

    /// Takes `event` if it still needs a copy-out, and with it all such events of `list`. One copy-out
    /// for all is cheaper, and a list often ends by resetting them all.
    pub(super) fn take_uncopied(
        &mut self,
        event: &Event,
        list: ze_command_list_handle_t,
    ) -> Option<Vec<Arc<TimedEvent>>> {
        let is_it = |other: &TimedEvent| other.handle == event.handle;
        let is_uncopied =
            self.signals(event) && self.uncopied.iter().rev().any(|(_, it)| is_it(it));
        is_uncopied.then(|| {
            let taken = self
                .uncopied
                .extract_if(.., |(its, other)| *its == list || is_it(other));
            taken.map(|(_, event)| event).collect()
        })
    }

    /// Reads what the last run has left, before the program changes or destroys the list. An event
    /// of an in-order list looks pending again once the driver has reset the list's counter.
    pub fn read_last_run(&mut self, reader: &EventReader) {
        for event in &self.overwritten().events {
            event.read_before_change(reader);
        }
    }

    /// Claims the events that the driver appends again when it makes an instance of `graph`.
    pub fn begin_instantiation(graph: &SharedCommandRecord, reader: &EventReader) -> Claim {
        graph.lock().read_last_run(reader);
        let overwritten = graph.lock().overwritten();
        Claim::new(&overwritten.events)
    }

    /// What a run overwrites of an earlier run or of other work, with no copy-out of its own before.
    pub(super) fn overwritten(&mut self) -> Arc<CopyListContents> {
        let steps = &self.steps;
        let find = || Arc::new(overwritten_by(steps));
        self.overwritten.get_or_insert_with(find).clone()
    }

    pub fn name_next_command(&mut self, id: u64, signal_is_mutable: bool) {
        self.next_command = Some(NextCommand {
            id,
            signal_is_mutable,
        });
    }

    fn operations(&mut self) -> impl Iterator<Item = &mut Node> {
        self.steps.iter_mut().filter_map(|step| match step {
            Step::Node(node) if node.is_operation => Some(node),
            _ => None,
        })
    }

    /// For each operation, its command if that is to be timed.
    pub fn commands(&mut self) -> impl Iterator<Item = Option<&mut Command>> {
        self.operations().map(|node| node.command.as_mut())
    }

    pub fn command_mut(&mut self, id: u64) -> Option<&mut Command> {
        let node = self.operations().find(|node| node.id == Some(id))?;
        node.command.as_mut()
    }

    /// Follows an update of a command's signal event.
    pub fn replace_signal(&mut self, id: u64, event: Option<Arc<Event>>) {
        self.overwritten = None;
        if let Some(node) = self.operations().find(|node| node.id == Some(id)) {
            node.timing_events = match event.as_ref().and_then(|event| event.timestamps()) {
                Some(_) => TimingEvents::Borrowed,
                None => TimingEvents::None(Loss::MutableSignal),
            };
            node.event = event;
        }
    }
}

fn overwritten_by(steps: &[Step]) -> CopyListContents {
    let (mut contents, mut met) = (CopyListContents::default(), HashSet::new());
    let of_program = |event: &Event| {
        // A list of ours could not find the storage that a counter-based event has when it runs.
        let timestamps = event.timestamps().filter(|_| !event.kind.counter_based);
        timestamps.cloned()
    };
    for step in steps {
        let events = match step {
            Step::Node(Node {
                timing_events,
                event,
                ..
            }) => {
                let event = event.as_deref().and_then(of_program);
                match timing_events {
                    TimingEvents::Own(own) => [event, Some(own.clone()), None],
                    TimingEvents::Marked(a, b) | TimingEvents::Between(a, b) => {
                        [event, Some(a.clone()), Some(b.clone())]
                    }
                    TimingEvents::Borrowed | TimingEvents::None(_) => [event, None, None],
                }
            }
            Step::Reset(event) => [of_program(event), None, None],
            Step::Copy(copy_out, events) => {
                met.extend(events.iter().map(Arc::as_ptr));
                contents.nested.push(copy_out.clone());
                continue;
            }
            Step::Wait(_) | Step::Keep(_) => continue,
        };
        let events = events.into_iter().flatten();
        let first_met = events.filter(|event| met.insert(Arc::as_ptr(event)));
        contents.events.extend(first_met);
    }
    contents
}
