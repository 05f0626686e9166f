//! Where in an archive a process goes.

use otf2_sys::*;
use zescore_analysis::read::Process;
use zescore_analysis::scorep::TimeMap;

use crate::library::ClockOffset;

#[derive(Default)]
pub struct Placement {
    /// The location group that the archive has for the process already.
    pub group: Option<OTF2_LocationGroupRef>,
    /// By the process's own ids.
    pub locations: Vec<Place>,
    /// From the recording's times to those in the event files.
    pub time: TimeMap,
    /// From there to the archive's.
    pub offsets: Vec<ClockOffset>,
}

#[derive(Clone, Copy)]
pub struct Place {
    pub id: OTF2_LocationRef,
    /// The archive has this location already, with events of its own.
    pub shared: bool,
}

impl Placement {
    /// The same as [`Self::alone`], in an archive that has the recording's clock.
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

    /// For a process that has a rank to itself.
    pub fn alone(rank: u32, process: &Process) -> Self {
        let place = |index| Place {
            id: location_ref(rank, index),
            shared: false,
        };
        Self {
            locations: (0..process.locations.len() as u32).map(place).collect(),
            ..Self::default()
        }
    }
}

/// Score-P's numbering.
pub fn location_ref(rank: u32, index: u32) -> OTF2_LocationRef {
    u64::from(index) << 32 | u64::from(rank)
}
