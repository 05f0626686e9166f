//! Joins the processes' memberships into whole communicators.

use hashbrown::HashMap;
use zescore_journal::definitions::CommunicatorId;

use super::recording::Recording;

/// The communicators of all jobs in a recording.
#[derive(Default)]
pub struct Communicators {
    /// A parent comes before its children.
    pub all: Vec<UnifiedCommunicator>,
    /// For each process and each of its own ids, an index into `all`.
    indices: Vec<Vec<usize>>,
}

pub struct UnifiedCommunicator {
    pub name: String,
    /// An index into [`Communicators::all`].
    pub parent: Option<usize>,
    /// The rank and the process of each member that is in the recording, by rank.
    pub members: Vec<(u32, usize)>,
}

impl Communicators {
    pub fn of(recording: &Recording) -> Self {
        let (mut found, mut known) = (Self::default(), HashMap::new());
        for (index, process) in recording.processes.iter().enumerate() {
            let job = process.job.as_ref().map(|job| &job.key).ok_or(index);
            let mut indices: Vec<usize> = Vec::new();
            for own in &process.communicators {
                let unified = *known.entry((job, own.key)).or_insert_with(|| {
                    found.all.push(UnifiedCommunicator {
                        name: own.name.clone(),
                        parent: own.parent.map(|parent| indices[parent.index()]),
                        members: Vec::new(),
                    });
                    found.all.len() - 1
                });
                found.all[unified].members.push((own.rank, index));
                indices.push(unified);
            }
            found.indices.push(indices);
        }
        found.all.iter_mut().for_each(|it| it.members.sort());
        found
    }

    /// Gives the index in [`Self::all`] of a process's communicator, unless that is unknown.
    pub fn index(&self, process: usize, id: CommunicatorId) -> Option<usize> {
        self.indices[process].get(id.index()).copied()
    }
}

impl UnifiedCommunicator {
    /// Gives the place of `rank` among the members, if its process is in the recording.
    pub fn position(&self, rank: u32) -> Option<usize> {
        self.members.binary_search_by_key(&rank, |it| it.0).ok()
    }
}
