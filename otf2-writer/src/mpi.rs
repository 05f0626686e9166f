//! The communicators of MPI, and the ranks in the records that refer to them.
//!
//! A communicator in the archive has only the members that are in the recording.

use otf2_sys::*;
use serde::{Deserialize, Serialize};
use zescore_analysis::read::{Communicators, Recording};
use zescore_journal::communication::{Collective, Communication, Message};
use zescore_journal::definitions::CommunicatorId;

use crate::library::{DefinitionWriter, Result};
use crate::local_ids::LocalIds;
use crate::placement::Placement;

/// Defines the communicators, and gives their ids. Their locations have to be defined already.
pub fn define(
    definitions: &mut DefinitionWriter,
    recording: &Recording,
    communicators: &Communicators,
    placements: &[Placement],
) -> Result<Vec<OTF2_CommRef>> {
    // These are the master threads of the processes that use MPI, and each process's place there.
    let (mut locations, mut indices) = (Vec::new(), vec![0; placements.len()]);
    for process in recording.in_rank_order() {
        if !recording.processes[process].communicators.is_empty() {
            indices[process] = locations.len() as u64;
            locations.push(placements[process].locations[0].id);
        }
    }
    let (mpi, mut ids) = (OTF2_PARADIGM_MPI, Vec::new());
    if !locations.is_empty() {
        definitions.group("", OTF2_GROUP_TYPE_COMM_LOCATIONS, mpi, &locations)?;
    }
    // Duplicates have the same members, and share one group.
    let mut groups = hashbrown::HashMap::new();
    for (index, communicator) in communicators.all.iter().enumerate() {
        let members = communicator.members.iter();
        let members: Vec<_> = members.map(|&(_, it)| indices[it]).collect();
        let group = match groups.get(&members) {
            Some(&group) => group,
            None => definitions.group("", OTF2_GROUP_TYPE_COMM_GROUP, mpi, &members)?,
        };
        groups.insert(members, group);
        let name = match &*communicator.name {
            "" => format!("Comm {index}"),
            name => name.to_owned(),
        };
        let parent = communicator
            .parent
            .map_or(OTF2_UNDEFINED_COMM, |it| ids[it]);
        ids.push(definitions.communicator(&name, group, parent)?);
    }
    Ok(ids)
}

/// For each communicator of a process, the highest rank that its events name.
#[derive(Default, Serialize, Deserialize)]
pub struct HighestPeers(Vec<Option<u32>>);

impl HighestPeers {
    /// Whether all ranks up to these are in the recording, so that each is its own position.
    pub fn are_in(&self, communicators: &Communicators, process: usize) -> bool {
        let is_in_place = |own, rank| {
            let index = communicators.index(process, CommunicatorId(own));
            index.and_then(|it| communicators.all[it].position(rank)) == Some(rank as usize)
        };
        let mut all = (0..).zip(&self.0);
        all.all(|(own, highest)| highest.is_none_or(|rank| is_in_place(own, rank)))
    }
}

/// Gives the records of one process the archive's ranks.
pub struct PeerTranslator<'a> {
    /// The recording's communicators and the process's index, if all processes are known yet.
    known: Option<(&'a Communicators, usize)>,
    pub highest: HighestPeers,
}

impl<'a> PeerTranslator<'a> {
    /// Unless the communicators are `known`, it takes all of their members to be in the recording.
    pub fn new(known: Option<(&'a Communicators, usize)>, communicators: usize) -> Self {
        let highest = HighestPeers(vec![None; communicators]);
        Self { known, highest }
    }

    /// Gives `None` for a record whose communicator or peer is not in the recording.
    pub fn translate(&mut self, ids: &LocalIds, record: Communication) -> Option<Communication> {
        let Some(own) = record.communicator() else {
            return Some(record);
        };
        let highest = self.highest.0.get_mut(own.index())?;
        let communicator = ids.communicator(own);
        let mut position = |rank| {
            *highest = Some(rank).max(*highest);
            self.known.map_or(Some(rank), |(known, process)| {
                Some(known.all[known.index(process, own)?].position(rank)? as u32)
            })
        };
        let mut message = |it: Message| {
            position(it.peer).map(|peer| Message {
                communicator,
                peer,
                ..it
            })
        };
        Some(match record {
            Communication::Send(it) => Communication::Send(message(it)?),
            Communication::Receive(it) => Communication::Receive(message(it)?),
            Communication::CollectiveEnd(it) => {
                let root = Some(it.root).filter(|&root| root != Collective::NO_ROOT);
                Communication::CollectiveEnd(Collective {
                    communicator,
                    root: root.and_then(position).unwrap_or(OTF2_UNDEFINED_UINT32),
                    ..it
                })
            }
            other => other,
        })
    }
}
