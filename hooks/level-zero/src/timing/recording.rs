//! The commands of a regular list or a graph, and how each of them is timed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use hashbrown::{HashMap, HashSet};
use level_zero_sys::{ze_event_handle_t, ze_kernel_handle_t};
use parking_lot::Mutex;
use zescore_adapter::accounting::Loss;
use zescore_adapter::clock::HostClock;
use zescore_adapter::definitions::{GraphId, RegionId};
use zescore_adapter::event::Detail;

use super::Gauge;
use super::bracket::Bracket;
use super::interlude::Interludes;
use crate::counters::Query;
use crate::objects::{Claim, Event};

pub type SharedRecording = Arc<Mutex<Recording>>;

/// What a device is to do.
#[derive(Clone, Copy)]
pub struct Command {
    /// `None` if it is filtered.
    pub region: Option<RegionId>,
    pub detail: Detail,
    /// The one that it launches, or null.
    pub kernel: ze_kernel_handle_t,
    /// For the callback API. It is 0 until that needs one.
    pub id: u64,
}

impl Command {
    pub fn new(region: Option<RegionId>, detail: Detail) -> Self {
        Self {
            region,
            detail,
            kernel: ze_kernel_handle_t::NULL,
            id: 0,
        }
    }
}

/// How a command that is not filtered gets its timestamps.
#[derive(Clone)]
pub(super) enum Meter {
    Own(Arc<Gauge>),
    Borrowed(Claim),
    None(Loss),
}

#[derive(Clone)]
pub(super) struct Node {
    /// `None` if it is not to be timed.
    pub timed: Option<(Command, Meter)>,
    pub waits: bool,
    /// Under which the program may update it.
    pub id: Option<u64>,
    /// Signalled by a barrier behind it, if it has borrowed an IPC event.
    pub marker: Option<Arc<Gauge>>,
    pub bracket: Option<Box<Bracket>>,
}

/// What matters to us of a run, in the order of the appends.
#[derive(Clone)]
pub(super) enum Step {
    Node(Node),
    /// A snapshot that we have put in, so that a later step may overwrite `gauge`.
    Save {
        gauge: Arc<Gauge>,
        copy: Arc<Gauge>,
        before_reset: bool,
    },
    /// The event is signalled by something that it does not time.
    Signal {
        claim: Claim,
        stand_in: Option<Arc<Gauge>>,
    },
    Reset(Claim),
    /// The program queries the event, and gets what is in the stand-in, if there is one.
    Query {
        event: Arc<Event>,
        stand_in: Option<Arc<Gauge>>,
    },
}

/// The id that the program has asked for, for its next command.
#[derive(Clone, Copy)]
pub(super) struct NextCommand {
    pub id: u64,
    pub signal_is_mutable: bool,
}

/// Whether a recording is a graph that is still being captured.
#[derive(Clone, Default)]
pub(super) struct Capture(Arc<AtomicBool>);

impl Capture {
    pub fn is_on(&self) -> bool {
        self.0.load(Relaxed)
    }
}

pub struct Recording {
    pub(super) graph: GraphId,
    pub(super) steps: Vec<Step>,
    /// Its commands run one by one.
    pub(super) in_order: bool,
    /// A wait has been appended since the last node.
    pub(super) has_waited: bool,
    /// A run may come to wait for something other than its own commands.
    pub may_block: bool,
    pub(super) next_command: Option<NextCommand>,
    /// The events that its commands signal, each with its latest stand-in.
    pub(super) signals: HashMap<ze_event_handle_t, Option<Arc<Gauge>>>,
    pub(super) resets: HashMap<ze_event_handle_t, u32>,
    pub(super) interludes: Interludes,
    /// A run of it or of a duplicate has stood at a turnstile in vain, so it gets no more.
    pub(super) jammed: Arc<AtomicBool>,
    pub(super) capture: Capture,
}

impl Recording {
    pub fn new(graph: GraphId) -> Self {
        Self {
            graph,
            steps: Vec::new(),
            in_order: true,
            has_waited: false,
            may_block: false,
            next_command: None,
            signals: HashMap::new(),
            resets: HashMap::new(),
            interludes: Interludes::default(),
            jammed: Arc::default(),
            capture: Capture::default(),
        }
    }

    pub fn share(self) -> SharedRecording {
        Arc::new(Mutex::new(self))
    }

    /// The same commands as another graph. The driver copies our events along with the rest, so
    /// the two share their gauges.
    pub fn duplicate(&self, graph: GraphId) -> Self {
        Self {
            steps: self.steps.clone(),
            jammed: self.jammed.clone(),
            in_order: self.in_order,
            may_block: self.may_block,
            ..Self::new(graph)
        }
    }

    /// Takes in the commands of a recording that is appended to this one.
    pub fn embed(&mut self, inner: Self) {
        self.steps.extend(inner.steps);
        self.in_order &= inner.in_order;
        self.may_block |= inner.may_block;
    }

    pub fn is_capturing(&self) -> bool {
        self.capture.is_on()
    }

    pub fn set_capturing(&mut self, capturing: bool) {
        self.capture.0.store(capturing, Relaxed);
    }

    pub fn name_next_command(&mut self, id: u64, signal_is_mutable: bool) {
        self.next_command = Some(NextCommand {
            id,
            signal_is_mutable,
        });
    }

    /// For each node, its command if that is timed.
    pub fn commands(&mut self) -> impl Iterator<Item = Option<&mut Command>> {
        self.steps.iter_mut().filter_map(|step| match step {
            Step::Node(node) => Some(node.timed.as_mut().map(|(command, _)| command)),
            _ => None,
        })
    }

    pub fn command_mut(&mut self, id: u64) -> Option<&mut Command> {
        self.timed_mut(id).map(|(command, _)| command)
    }

    /// Follows an update of a command's signal event.
    pub fn replace_signal(&mut self, id: u64, event: Option<Arc<Event>>) {
        if let Some((_, meter)) = self.timed_mut(id) {
            *meter = match event.filter(|event| event.kind.readable) {
                Some(event) => Meter::Borrowed(Claim::borrow(event)),
                None => Meter::None(Loss::Untimed),
            };
        }
    }

    fn timed_mut(&mut self, id: u64) -> Option<&mut (Command, Meter)> {
        self.steps.iter_mut().find_map(|step| match step {
            Step::Node(node) if node.id == Some(id) => node.timed.as_mut(),
            _ => None,
        })
    }

    /// Whether one of its commands is timed with `event`.
    pub fn borrows(&self, event: &Arc<Event>) -> bool {
        let is_borrower = |step: &Step| matches!(step, Step::Node(Node { timed: Some((_, Meter::Borrowed(claim))), .. }) if Arc::ptr_eq(&claim.event, event));
        event.is_borrowed_by_a_recording() && self.steps.iter().any(is_borrower)
    }

    /// Keeps us from resetting the stand-ins of events that the program has not reset.
    pub(super) fn spare_visible_stand_ins(&self) {
        for step in &self.steps {
            if let Step::Signal {
                claim,
                stand_in: Some(stand_in),
            } = step
                && claim.event.goes_on_showing(stand_in)
            {
                stand_in.make_lasting();
            }
        }
    }

    /// The gauges that a run would overwrite while they are unread, and has no snapshot of: those
    /// of events that were borrowed only after it was recorded.
    pub(super) fn endangered(&self, clock: &HostClock) -> Vec<Arc<Gauge>> {
        let mut gauges = Vec::new();
        let mut seen = HashSet::new();
        for step in &self.steps {
            let (gauge, overwrites) = match step {
                Step::Signal { claim, .. } | Step::Reset(claim) => (&claim.event.gauge, true),
                Step::Node(Node {
                    timed: Some((_, Meter::Borrowed(claim))),
                    ..
                }) => (&claim.event.gauge, false),
                Step::Save { gauge, .. } => (gauge, false),
                _ => continue,
            };
            if seen.insert(Arc::as_ptr(gauge))
                && overwrites
                && gauge.can_be_saved_later()
                && gauge.is_unread(clock)
            {
                gauges.push(gauge.clone());
            }
        }
        gauges
    }

    /// Those for hardware counters.
    pub(super) fn queries(&self) -> impl Iterator<Item = &Arc<Query>> {
        self.steps.iter().filter_map(|step| match step {
            Step::Node(node) => node.bracket.as_ref()?.query.as_ref().ok(),
            _ => None,
        })
    }

    /// Every gauge that has to be free when a run starts, those of events first.
    pub(super) fn gauges(&self) -> Vec<Arc<Gauge>> {
        let mut saved = HashSet::new();
        let events = self.steps.iter().filter_map(|step| match step {
            Step::Save { gauge, .. } => {
                saved.insert(Arc::as_ptr(gauge));
                None
            }
            Step::Node(node) => match &node.timed.as_ref()?.1 {
                Meter::Own(gauge) => {
                    Some(gauge).filter(|gauge| !saved.contains(&Arc::as_ptr(gauge)))
                }
                Meter::Borrowed(claim) => {
                    Some(&claim.event.gauge).filter(|gauge| gauge.can_be_saved_later())
                }
                Meter::None(_) => None,
            },
            _ => None,
        });
        let slots = self.steps.iter().filter_map(|step| match step {
            Step::Save { copy, .. } => Some(copy),
            _ => None,
        });
        let markers = self.steps.iter().filter_map(|step| match step {
            Step::Node(node) => node.marker.as_ref(),
            _ => None,
        });
        events.chain(markers).chain(slots).cloned().collect()
    }
}
