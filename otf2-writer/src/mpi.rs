//! The communicators of MPI, and the records that refer to them.

use otf2_sys::*;
use zescore_analysis::read::{Communicators, Recording};
use zescore_journal::communication::{Collective, Communication, Message};
use zescore_journal::definitions::CommunicatorId;

use crate::library::{DefinitionWriter, Result, check_group};
use crate::placement::Placement;

pub struct MpiDefinitions {
    communicators: Communicators,
    /// The id of the first communicator, from which the others count up.
    first: OTF2_CommRef,
    /// The master thread of each process that uses MPI, in the order of ranks.
    locations: Vec<OTF2_LocationRef>,
    /// For each process that uses MPI, its index in `locations`.
    indices: Vec<u64>,
}

impl MpiDefinitions {
    /// Sets the next ids of communicators aside, until they are [defined](Self::define).
    pub fn reserve(
        definitions: &DefinitionWriter,
        recording: &Recording,
        placements: &[Placement],
    ) -> Result<Self> {
        let (mut locations, mut indices) = (Vec::new(), vec![0; placements.len()]);
        for process in recording.in_rank_order() {
            if !recording.processes[process].communicators.is_empty() {
                indices[process] = locations.len() as u64;
                locations.push(placements[process].locations[0].id);
            }
        }
        check_group(&locations)?;
        Ok(Self {
            communicators: Communicators::of(recording),
            first: definitions.next_communicator(),
            locations,
            indices,
        })
    }

    /// Defines the communicators. Their locations have to be defined already.
    pub fn define(&self, definitions: &mut DefinitionWriter) -> Result<()> {
        if self.locations.is_empty() {
            return Ok(());
        }
        let mpi = OTF2_PARADIGM_MPI;
        definitions.group("", OTF2_GROUP_TYPE_COMM_LOCATIONS, mpi, &self.locations)?;
        // Duplicates have the same members, and share one group.
        let mut groups = hashbrown::HashMap::new();
        for (index, communicator) in self.communicators.all.iter().enumerate() {
            let members = communicator.members.iter();
            let members: Vec<_> = members.map(|&(_, it)| self.indices[it]).collect();
            let group = match groups.get(&members) {
                Some(&group) => group,
                None => definitions.group("", OTF2_GROUP_TYPE_COMM_GROUP, mpi, &members)?,
            };
            groups.insert(members, group);
            let name = match &*communicator.name {
                "" => format!("Comm {index}"),
                name => name.to_owned(),
            };
            let parent = communicator.parent.map(|it| self.first + it as u32);
            definitions.communicator(&name, group, parent.unwrap_or(OTF2_UNDEFINED_COMM))?;
        }
        Ok(())
    }

    /// Gives a record of a process with the archive's communicator and ranks. A record is left out if
    /// its communicator or its peer is not in the recording.
    pub fn translate(&self, process: usize, record: Communication) -> Option<Communication> {
        let Some(own) = record.communicator() else {
            return Some(record);
        };
        let index = self.communicators.index(process, own)?;
        let communicator = CommunicatorId(self.first + index as u32);
        let position = |rank| Some(self.communicators.all[index].position(rank)? as u32);
        let message = |it: Message| {
            position(it.peer).map(|peer| Message {
                communicator,
                peer,
                ..it
            })
        };
        Some(match record {
            Communication::Send(it) => Communication::Send(message(it)?),
            Communication::Receive(it) => Communication::Receive(message(it)?),
            Communication::CollectiveEnd(it) => Communication::CollectiveEnd(Collective {
                communicator,
                root: position(it.root).unwrap_or(OTF2_UNDEFINED_UINT32),
                ..it
            }),
            other => other,
        })
    }
}
