//! The commands of a regular list or a graph, and how each of them is timed.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use level_zero_sys::ze_event_handle_t;
use parking_lot::Mutex;
use zescore_adapter::accounting::Loss;
use zescore_adapter::definitions::{GraphId, RegionId};
use zescore_adapter::event::Detail;

use super::replay::Interlude;
use super::stock::Slots;
use super::{Gauge, OwnEvent};
use crate::objects::{Claim, Event};

pub type SharedRecording = Arc<Mutex<Recording>>;

/// What a device is to do.
#[derive(Clone, Copy)]
pub struct Command {
    pub region: RegionId,
    pub detail: Detail,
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
    /// `None` if its class is switched off.
    pub timed: Option<(Command, Meter)>,
    pub waits: bool,
    /// Under which the program may update it.
    pub id: Option<u64>,
}

/// What matters to us of a run, in the order of the appends.
#[derive(Clone)]
pub(super) enum Step {
    Node(Node),
    /// A snapshot that we have put in, so that a later step may overwrite `event`.
    Save {
        event: Arc<Event>,
        copy: Arc<Gauge>,
    },
    /// The event is signalled by something that it does not time.
    Signal {
        event: Arc<Event>,
        stand_in: Option<Arc<OwnEvent>>,
    },
    Reset(Claim),
    /// A recorded query of the program's reads these stand-ins.
    Keep(#[expect(dead_code, reason = "they are only kept from reuse")] Vec<Arc<OwnEvent>>),
}

/// The id that the program has asked for, for its next command.
#[derive(Clone, Copy)]
pub(super) struct NextCommand {
    pub id: u64,
    pub signal_is_mutable: bool,
}

pub struct Recording {
    pub(super) graph: GraphId,
    pub(super) steps: Vec<Step>,
    /// Its commands run one by one.
    pub(super) in_order: bool,
    /// Where its relays write. They wait for events of ours, which only the device can then reset.
    pub(super) relays: Vec<Arc<Slots>>,
    /// A wait has been appended since the last node.
    pub(super) has_waited: bool,
    pub(super) next_command: Option<NextCommand>,
    pub(super) borrowed: HashSet<ze_event_handle_t>,
    pub(super) resets: HashMap<ze_event_handle_t, u32>,
    pub(super) interludes: Vec<Interlude>,
    capturing: bool,
}

impl Recording {
    pub fn new(graph: GraphId) -> Self {
        Self {
            graph,
            steps: Vec::new(),
            in_order: true,
            relays: Vec::new(),
            has_waited: false,
            next_command: None,
            borrowed: HashSet::new(),
            resets: HashMap::new(),
            interludes: Vec::new(),
            capturing: false,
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
            relays: self.relays.clone(),
            in_order: self.in_order,
            ..Self::new(graph)
        }
    }

    /// Takes in the commands of a recording that is appended to this one.
    pub fn embed(&mut self, inner: Self) {
        self.steps.extend(inner.steps);
        self.in_order &= inner.in_order;
        self.relays.extend(inner.relays);
    }

    pub fn is_capturing(&self) -> bool {
        self.capturing
    }

    pub fn set_capturing(&mut self, capturing: bool) {
        self.capturing = capturing;
    }

    pub fn name_next_command(&mut self, id: u64, signal_is_mutable: bool) {
        self.next_command = Some(NextCommand {
            id,
            signal_is_mutable,
        });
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

    /// Every gauge that a run writes to, those of events first.
    pub(super) fn gauges(&self) -> Vec<Arc<Gauge>> {
        let events = self.steps.iter().filter_map(|step| match step {
            Step::Node(node) => match &node.timed.as_ref()?.1 {
                Meter::Own(gauge) => Some(gauge),
                // A query waits for a counter-based event, and that may be for the coming run.
                Meter::Borrowed(Claim { event, .. }) => {
                    (!event.kind.counter_based).then_some(&event.gauge)
                }
                Meter::None(_) => None,
            },
            _ => None,
        });
        let slots = self.steps.iter().filter_map(|step| match step {
            Step::Save { copy, .. } => Some(copy),
            _ => None,
        });
        events.chain(slots).cloned().collect()
    }
}
