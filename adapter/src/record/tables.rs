//! What a process has defined so far.

use hashbrown::HashMap;

use crate::definitions::{
    ContextId, Counter, CounterId, DeviceId, Metric, MetricId, Region, RegionId, Role, TextId,
};
use crate::event::Callsite;

/// A defined region, as a recorder needs it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegionRef {
    pub id: RegionId,
    /// The name's part in a [`Callsite`].
    pub(super) hash: u32,
    pub(super) kind: RegionKind,
}

/// The distinctions among [`Role`]s that a thread's recorder acts on. The type is as wide as the
/// other fields of a [`RegionRef`], so that one is moved in whole words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub(super) enum RegionKind {
    /// A function of the measured program.
    Function,
    /// The region that is recorded even while recording is off.
    Pause,
    Call,
    Other,
}

impl RegionRef {
    pub(super) fn new(id: RegionId, region: &Region) -> Self {
        Self {
            id,
            hash: Callsite::hash(region),
            kind: match region.role {
                Role::Function | Role::Foreign => RegionKind::Function,
                Role::Pause => RegionKind::Pause,
                // A call that has its line already needs none from the stack.
                role if role.is_call() && region.place().is_none() => RegionKind::Call,
                _ => RegionKind::Other,
            },
        }
    }

    /// Whether the region is a call that may be made from any line.
    pub fn is_call(&self) -> bool {
        self.kind == RegionKind::Call
    }
}

#[derive(Default)]
pub(super) struct DefinitionTables {
    pub regions: HashMap<Region, RegionRef>,
    /// The devices by their UUIDs.
    pub devices: HashMap<String, DeviceId>,
    pub texts: HashMap<String, TextId>,
    pub metrics: HashMap<Metric, MetricId>,
    pub counters: HashMap<Counter, CounterId>,
    /// The length of all regions' names.
    pub region_bytes: usize,
    /// The length of all texts.
    pub text_bytes: usize,
    /// The device of each context.
    pub contexts: Vec<DeviceId>,
    /// The contexts that have ended.
    pub vacant_contexts: Vec<(DeviceId, ContextId)>,
    pub locations: u32,
    pub communicators: u32,
    pub notices: Vec<String>,
}
