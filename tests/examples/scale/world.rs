//! The MPI calls of the made-up job.

use zescore_adapter::communication::{Collective, CollectiveOperation, Communication, Message};
use zescore_adapter::definitions::{Api, Communicator, CommunicatorId, Pattern, Region, Role};
use zescore_adapter::event::Note;
use zescore_adapter::record::{Measurement, RegionRef, ThreadRecorder};

pub struct World {
    /// These are `MPI_COMM_WORLD`, and a communicator of the ranks on one host.
    communicators: [CommunicatorId; 2],
    neighbours: [u32; 2],
    calls: [RegionRef; 2],
}

impl World {
    pub fn new(measurement: &Measurement, rank: u32, ranks: u32) -> Self {
        const SMALL: u32 = 12;
        let define = |key, name: &str, parent, rank| {
            let name = name.to_owned();
            measurement.communicator(Communicator {
                key,
                name,
                parent,
                rank,
            })
        };
        let world = define(0, "MPI_COMM_WORLD", None, rank);
        let small = define((1 + rank / SMALL).into(), "", Some(world), rank % SMALL);
        let (name, tag) = ("MPI".to_owned(), "MPI".to_owned());
        let api = Api { name, tag };
        let call = |(name, pattern)| {
            measurement.region(Region::new(name, Role::Communication(pattern)).of(&api, "API"))
        };
        Self {
            communicators: [world, small],
            neighbours: [1, ranks - 1].map(|step| (rank + step) % ranks),
            calls: [
                ("MPI_Sendrecv", Pattern::PointToPoint),
                ("MPI_Allreduce", Pattern::AllToAll),
            ]
            .map(call),
        }
    }

    pub fn exchange(&self, thread: &mut ThreadRecorder) {
        let [to, from] = self.neighbours.map(|peer| Message {
            communicator: self.communicators[0],
            peer,
            tag: 1,
            bytes: 4096,
            request: None,
        });
        let reduction = Collective {
            operation: CollectiveOperation::Allreduce,
            communicator: self.communicators[1],
            root: Collective::NO_ROOT,
            sent: 96,
            received: 96,
            request: None,
        };
        let records = [
            [Communication::Send(to), Communication::Receive(from)],
            [
                Communication::CollectiveBegin(None),
                Communication::CollectiveEnd(reduction),
            ],
        ];
        for (call, records) in self.calls.into_iter().zip(records) {
            thread.enter(call, Note::None);
            records
                .into_iter()
                .for_each(|it| _ = thread.communicate(it));
            thread.leave(Note::None);
        }
    }
}
