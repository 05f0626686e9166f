//! Where in an archive a process goes.

use otf2_sys::*;
use zescore_analysis::read::Process;
use zescore_analysis::scorep::TimeMap;

use crate::library::ClockOffset;

#[derive(Default)]
pub struct Placement {
    /// The location group that the archive has for the process already.
    pub group: Option<OTF2_LocationGroupRef>,
    /// Where each location goes, by the process's own ids.
    pub locations: Vec<PlacedLocation>,
    /// The map from the recording's times to those in the event files.
    pub time: TimeMap,
    /// The offsets from the times in the event files to the archive's clock.
    pub offsets: Vec<ClockOffset>,
}

#[derive(Clone, Copy)]
pub struct PlacedLocation {
    pub id: OTF2_LocationRef,
    /// Whether the archive has this location already, with events of its own.
    pub shared: bool,
}

impl Placement {
    /// Places a process like [`Self::alone`], in an archive that has the recording's clock.
    pub fn aligned(rank: u32, process: &Process) -> Self {
        let offsets = process.offsets.iter().flatten().map(|at| ClockOffset {
            time: at.time.0,
            offset: at.ticks,
            deviation: at.error as f64,
        });
        Self {
            offsets: offsets.collect(),
            ..Self::alone(rank, process)
        }
    }

    /// Places a process that has a rank to itself.
    pub fn alone(rank: u32, process: &Process) -> Self {
        let place = |index| PlacedLocation {
            id: location_ref(rank, index),
            shared: false,
        };
        Self {
            locations: (0..process.locations.len() as u32).map(place).collect(),
            ..Self::default()
        }
    }
}

/// Gives the id that Score-P has for the location with this index in a rank.
pub fn location_ref(rank: u32, index: u32) -> OTF2_LocationRef {
    u64::from(index) << 32 | u64::from(rank)
}
