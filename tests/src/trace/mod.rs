//! An OTF2 archive, as `otf2-print` reads it.

mod definitions;
mod events;
mod line;

use std::fmt;
use std::path::Path;
use std::process::Command;
use std::rc::Rc;

use crate::log::Kind;
use crate::parts::{OTF2_PRINT, repository};
use definitions::Definitions;

pub struct Trace {
    pub clock: Clock,
    pub regions: Vec<Rc<Region>>,
    pub locations: Vec<Rc<Location>>,
    /// All visits, in the order of their starts.
    pub visits: Vec<Visit>,
    /// The values of the memory metric in order, each with the name of its scope.
    pub memory: Vec<(String, u64)>,
    /// The samples of hardware counters, in the order of their ends.
    pub samples: Vec<Sample>,
}

pub struct Sample {
    pub start: u64,
    pub end: u64,
    values: Vec<(String, String)>,
}

impl Sample {
    #[track_caller]
    pub fn value(&self, counter: &str) -> f64 {
        let found = self.values.iter().find(|(name, _)| name == counter);
        found.expect(counter).1.parse().unwrap()
    }
}

#[derive(Debug, Default)]
pub struct Clock {
    pub ticks_per_second: u64,
    pub offset: u64,
    pub length: u64,
    pub date: String,
}

#[derive(Debug)]
pub struct Region {
    pub name: String,
    pub canonical_name: String,
    pub role: String,
    pub paradigm: String,
    pub file: Option<String>,
    pub line: u64,
}

#[derive(Debug)]
pub struct Location {
    pub name: String,
    pub kind: String,
    pub pid: u32,
    /// The name of its context or process.
    pub group: String,
    /// The node of the location's device in the system tree, and the UUID there.
    pub device: Option<(u64, String)>,
}

/// An Enter and its Leave. Times are in the trace's ticks, which by default are the log's.
pub struct Visit {
    pub location: Rc<Location>,
    pub region: Rc<Region>,
    pub start: u64,
    pub end: u64,
    pub attributes: Vec<(String, String)>,
    /// The name of an RMA record within it, and its bytes.
    pub transfer: Option<(String, u64)>,
    /// How many visits are open around it.
    pub depth: usize,
    /// The parameters and user metrics directly within it, by name.
    pub values: Vec<(String, String)>,
}

impl Trace {
    /// Reads an archive. Fails unless it is valid, and each location is ordered and nested.
    pub fn read(anchor: &Path) -> Self {
        let definitions = Definitions::parse(&print(anchor, &["-G"]));
        events::parse(definitions, &print(anchor, &[]))
    }

    /// What the host threads did.
    pub fn calls(&self) -> impl Iterator<Item = &Visit> {
        self.visits.iter().filter(|v| !v.location.is_stream())
    }

    /// What the devices did.
    pub fn operations(&self) -> impl Iterator<Item = &Visit> {
        let is_lane = |location: &Location| location.is_stream() && !location.is_for_replays();
        self.visits.iter().filter(move |v| is_lane(&v.location))
    }

    pub fn operations_of(&self, kind: Kind) -> impl Iterator<Item = &Visit> {
        self.operations().filter(move |visit| visit.kind() == kind)
    }

    pub fn kernels(&self) -> impl Iterator<Item = &Visit> {
        self.operations_of(Kind::Kernel)
    }

    /// The spans of whole replays.
    pub fn replays(&self) -> impl Iterator<Item = &Visit> {
        self.visits.iter().filter(|v| v.location.is_for_replays())
    }

    pub fn named(&self, name: &str) -> Vec<&Visit> {
        self.visits.iter().filter(|v| v.name() == name).collect()
    }

    /// The one visit of a region.
    #[track_caller]
    pub fn only(&self, name: &str) -> &Visit {
        let visits = self.named(name);
        assert_eq!(visits.len(), 1, "visits of {name}");
        visits[0]
    }
}

impl Location {
    pub fn is_stream(&self) -> bool {
        self.kind == "ACCELERATOR_STREAM"
    }

    fn is_for_replays(&self) -> bool {
        self.name.contains(" replays")
    }

    /// The `n` of `ZE[device:n]`.
    pub fn queue(&self) -> u32 {
        let number = self.name.split([':', ']']).nth(1);
        number.and_then(|n| n.parse().ok()).expect(&self.name)
    }
}

impl Visit {
    pub fn name(&self) -> &str {
        &self.region.name
    }

    pub fn duration(&self) -> u64 {
        self.end - self.start
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.start < other.end && other.start < self.end
    }

    pub fn attribute(&self, name: &str) -> Option<&str> {
        let found = self.attributes.iter().find(|(key, _)| key == name);
        found.map(|(_, value)| value.as_str())
    }

    pub fn number(&self, attribute: &str) -> Option<u64> {
        self.attribute(attribute).map(|n| n.parse().unwrap())
    }

    pub fn submission(&self) -> Option<u64> {
        self.number("submission id")
    }

    /// A kernel's `groups` or `group size`.
    pub fn shape(&self, attribute: &str) -> Option<[u32; 3]> {
        let along = |axis| Some(self.number(&format!("{attribute} {axis}"))? as u32);
        Some([along('x')?, along('y')?, along('z')?])
    }

    /// What the log calls this operation.
    pub fn kind(&self) -> Kind {
        match (self.region.role.as_str(), self.name()) {
            ("FUNCTION", _) => Kind::Kernel,
            ("DATA_TRANSFER", "memory fill") => Kind::Fill,
            ("DATA_TRANSFER", _) => Kind::Copy,
            ("BARRIER", _) => Kind::Barrier,
            ("CODE", "timestamp write") => Kind::Timestamp,
            ("CODE", "timestamp query") => Kind::Query,
            ("CODE", "host function") => Kind::Host,
            ("CODE", "external semaphore") => Kind::Semaphore,
            _ => panic!("{self:?} is no operation of the soft device"),
        }
    }
}

impl fmt::Debug for Visit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (name, location, id) = (self.name(), &self.location.name, self.submission());
        let span = self.start..self.end;
        write!(f, "{name:?} on {location} at {span:?}, submission {id:?}")
    }
}

fn print(anchor: &Path, options: &[&str]) -> String {
    let mut command = Command::new(repository(OTF2_PRINT));
    let text = crate::quiet_output(command.arg("-Werror").args(options).arg(anchor));
    // The name of an error that a call has returned may have that word in its middle.
    let invalid = text
        .lines()
        .find(|line| line.replace("_INVALID_", "").contains("INVALID"));
    assert_eq!(invalid, None, "in {anchor:?}");
    text
}
