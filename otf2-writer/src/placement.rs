//! Where in an archive a process goes.

use hashbrown::HashMap;
use otf2_sys::*;
use serde::{Deserialize, Serialize};
use zescore_analysis::read::{Process, Recording};
use zescore_analysis::scorep::TimeMap;
use zescore_journal::definitions::{Location, LocationKind};

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placement {
    /// The location group that the archive has for the process already.
    pub group: Option<OTF2_LocationGroupRef>,
    /// Where each location goes, by the process's own ids.
    pub locations: Vec<PlacedLocation>,
    /// The map from the readings of the process's timer to the times in the event files.
    pub time: TimeMap,
    /// The first of the process's [local ids](crate::local_ids) of each kind.
    pub first_id: u32,
    /// The id of the archive of Score-P's that the process is merged with.
    pub merged_with: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlacedLocation {
    pub id: OTF2_LocationRef,
    /// Whether the archive has this location already, with events of its own.
    pub shared: bool,
}

impl Placement {
    /// Places all processes in an archive of their own. The main process of a rank can tell its
    /// place by itself. Any others follow the last rank.
    pub fn of_all(recording: &Recording) -> Vec<Self> {
        let indices = 0..recording.processes.len();
        let last = indices.clone().filter_map(|it| recording.rank_of(it)).max();
        let mut next = last.map_or(0, |rank| rank.wrapping_add(1));
        let place = |index| {
            let rank = recording.rank_of(index).unwrap_or_else(|| {
                next = next.wrapping_add(1);
                next.wrapping_sub(1)
            });
            Self::alone(rank, &recording.processes[index])
        };
        indices.map(place).collect()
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

    /// The number that all the process's locations have in their ids, and no other process's have.
    pub fn rank(&self) -> u32 {
        self.locations[0].id as u32
    }

    /// Gives the locations that can be at an end of a copy, and each location's rank among them.
    pub fn window(&self, process: &Process) -> (Vec<OTF2_LocationRef>, Vec<u32>) {
        // Several threads of ours may share one location.
        let (mut members, mut known) = (Vec::new(), HashMap::new());
        let rank = |(location, place): (&Location, &PlacedLocation)| {
            *known.entry(place.id).or_insert_with(|| {
                let rank = members.len() as u32;
                if matches!(location.kind, LocationKind::Thread | LocationKind::Lane(_)) {
                    members.push(place.id);
                }
                rank
            })
        };
        let ranks = process
            .locations
            .iter()
            .zip(&self.locations)
            .map(rank)
            .collect();
        (members, ranks)
    }
}

/// Gives the id that Score-P has for the location with this index in a rank.
pub fn location_ref(rank: u32, index: u32) -> OTF2_LocationRef {
    u64::from(index) << 32 | u64::from(rank)
}
