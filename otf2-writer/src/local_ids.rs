//! The ids in a process's events. They follow from its journal alone, so that the events can be
//! written before the other processes are known. Mapping tables lead from them to the archive's.
//!
//! | Kind | The ids count through |
//! |---|---|
//! | Region, communicator | The journal's own |
//! | String | The directions of copies, the program, its arguments, and the journal's texts |
//! | Attribute | [`Attribute::ALL`](crate::attributes::Attribute::ALL) |
//! | Parameter | The call site, and the process's parameters |
//! | Metric | The journal's own, and then each location's scopes of memory and classes of counters |
//! | Window | The process's one window |

use otf2_sys::*;
use zescore_analysis::read::Process;
use zescore_journal::definitions::{CommunicatorId, LocationId, MetricId, RegionId, TextId};
use zescore_journal::event::{Direction, Parameter};

use crate::library::{MappingTable, Result};

const DIRECTIONS: u32 = Direction::ALL.len() as u32;

pub struct LocalIds<'a> {
    process: &'a Process,
    /// The ids of each kind begin here. Lower ones are left to the events of Score-P's.
    first: u32,
    /// The first metric of each location.
    metrics: Vec<OTF2_MetricRef>,
}

impl<'a> LocalIds<'a> {
    /// `classes` gives the number of a location's classes of counters.
    pub fn new(process: &'a Process, first: u32, classes: impl Fn(LocationId) -> usize) -> Self {
        let mut next = first + process.ids.metrics.len() as u32;
        let reserve = |location| {
            let count = (process.memory_scopes(location).len() + classes(location)) as u32;
            next += count;
            next - count
        };
        Self {
            process,
            first,
            metrics: process.location_ids().map(reserve).collect(),
        }
    }

    /// The id of the attribute, or of anything else, that has this index among those of its kind.
    #[inline]
    pub fn nth(&self, index: u32) -> u32 {
        self.first + index
    }

    #[inline]
    pub fn region(&self, own: RegionId) -> OTF2_RegionRef {
        self.nth(own.0)
    }

    pub fn communicator(&self, own: CommunicatorId) -> CommunicatorId {
        CommunicatorId(self.nth(own.0))
    }

    pub fn direction(&self, direction: Direction) -> OTF2_StringRef {
        self.nth(direction as u32)
    }

    pub fn program(&self) -> OTF2_StringRef {
        self.nth(DIRECTIONS)
    }

    pub fn arguments(&self) -> Vec<OTF2_StringRef> {
        (self.program() + 1..self.text(TextId(0))).collect()
    }

    pub fn text(&self, own: TextId) -> OTF2_StringRef {
        self.program() + 1 + self.process.arguments.len() as u32 + own.0
    }

    #[inline]
    pub fn callsite(&self) -> OTF2_ParameterRef {
        self.first
    }

    pub fn parameter(&self, own: Parameter) -> OTF2_ParameterRef {
        let all = &self.process.parameters;
        self.nth(1 + all.partition_point(|it| it.signature() < own.signature()) as u32)
    }

    pub fn user_metric(&self, own: MetricId) -> OTF2_MetricRef {
        self.nth(own.0)
    }

    pub fn first_memory_metric(&self, location: LocationId) -> OTF2_MetricRef {
        self.metrics[location.index()]
    }

    pub fn first_counter_metric(&self, location: LocationId) -> OTF2_MetricRef {
        self.first_memory_metric(location) + self.process.memory_scopes(location).len() as u32
    }

    pub fn window(&self) -> OTF2_RmaWinRef {
        self.first
    }
}

/// The archive's id for each local one of a process.
pub struct GlobalIds {
    pub strings: Vec<OTF2_StringRef>,
    pub attributes: Vec<OTF2_AttributeRef>,
    pub regions: Vec<OTF2_RegionRef>,
    pub parameters: Vec<OTF2_ParameterRef>,
    pub metrics: Vec<OTF2_MetricRef>,
    pub communicators: Vec<OTF2_CommRef>,
    pub window: Option<OTF2_RmaWinRef>,
}

impl GlobalIds {
    /// `first` is the first local id of each kind.
    pub fn tables(&self, first: u32) -> Result<Vec<MappingTable>> {
        let lists = [
            (OTF2_MAPPING_STRING, &self.strings[..]),
            (OTF2_MAPPING_ATTRIBUTE, &self.attributes),
            (OTF2_MAPPING_REGION, &self.regions),
            (OTF2_MAPPING_PARAMETER, &self.parameters),
            (OTF2_MAPPING_METRIC, &self.metrics),
            (OTF2_MAPPING_COMM, &self.communicators),
            (OTF2_MAPPING_RMA_WIN, self.window.as_slice()),
        ];
        let table = |(kind, global)| MappingTable::new(kind, first, global).transpose();
        lists.into_iter().filter_map(table).collect()
    }
}
