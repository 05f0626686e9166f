//! The bytes that a rank sends and receives in a collective operation.
//!
//! They are counted as in Score-P: as if each rank exchanged a message with each rank whose data it
//! needs, itself included, unless that data is in place.

use zescore_adapter::communication::Collective;
use zescore_adapter::communication::CollectiveOperation::{self, *};

use crate::arguments::Arguments;
use crate::communicators::Communicator;
use crate::library::MpiLibrary;

/// The position of the communicator among an operation's arguments. A root comes just before it.
pub fn communicator_position(operation: CollectiveOperation) -> usize {
    match operation {
        Barrier | CreateHandle | DestroyHandle => 0,
        Bcast => 4,
        Allreduce | ReduceScatter | ReduceScatterBlock | Scan | Exscan => 5,
        Allgather | Alltoall | Reduce => 6,
        Gather | Scatter | Allgatherv => 7,
        Gatherv | Scatterv | Alltoallv | Alltoallw => 8,
    }
}

/// A call that has succeeded, so that all arguments which matter to this rank are valid.
pub struct CollectiveCall<'a> {
    pub mpi: &'a MpiLibrary,
    pub arguments: &'a Arguments<'a>,
    pub communicator: Communicator,
}

impl CollectiveCall<'_> {
    pub fn record(&self, operation: CollectiveOperation) -> Collective {
        let has_root = matches!(
            operation,
            Bcast | Reduce | Gather | Gatherv | Scatter | Scatterv
        );
        let (root, [sent, received]) = match has_root {
            true => self.with_root(operation),
            false => (None, self.without_root(operation)),
        };
        Collective {
            operation,
            communicator: self.communicator.id,
            root: root.unwrap_or(Collective::NO_ROOT),
            sent,
            received,
            request: None,
        }
    }

    /// The bytes of the count and the datatype at these positions.
    fn block(&self, count: usize, datatype: usize) -> u64 {
        (self.mpi).bytes(self.arguments.count(count), self.arguments.handle(datatype))
    }

    /// The ranks that data goes to or comes from.
    fn partners(&self, is_in_place: bool) -> impl Iterator<Item = usize> {
        let own = is_in_place.then_some(self.communicator.rank as usize);
        (0..self.communicator.peers() as usize).filter(move |&rank| Some(rank) != own)
    }

    /// The bytes of an array of counts and a datatype.
    fn blocks(&self, counts: usize, datatype: usize, ranks: impl Iterator<Item = usize>) -> u64 {
        let count = ranks
            .map(|rank| self.arguments.count_in(counts, rank))
            .sum();
        self.mpi.bytes(count, self.arguments.handle(datatype))
    }

    fn with_root(&self, operation: CollectiveOperation) -> (Option<u32>, [u64; 2]) {
        let (arguments, communicator) = (self.arguments, &self.communicator);
        let root = arguments.int(communicator_position(operation) - 1);
        let is_root = match communicator.remote_size {
            Some(_) => root == arguments.abi.root,
            None => root.cast_unsigned() == communicator.rank,
        };
        let is_in_place = is_root
            && match operation {
                Bcast => false,
                Scatter => arguments.is_in_place(3),
                Scatterv => arguments.is_in_place(4),
                _ => arguments.is_in_place(0),
            };
        let partners = u64::from(communicator.peers()) - u64::from(is_in_place);
        let of_root = match operation {
            _ if !is_root => 0,
            Bcast | Scatter => partners * self.block(1, 2),
            Reduce => partners * self.block(2, 3),
            Gather => partners * self.block(4, 5),
            Gatherv => self.blocks(4, 6, self.partners(is_in_place)),
            _ => self.blocks(1, 3, self.partners(is_in_place)),
        };
        // On an intercommunicator, the root's own group has no part.
        let own = match operation {
            _ if root < 0 || is_in_place => 0,
            Reduce => self.block(2, 3),
            Scatter => self.block(4, 5),
            Scatterv => self.block(5, 6),
            _ => self.block(1, 2),
        };
        let root = is_root
            .then(|| communicator.own_rank())
            .or(communicator.peer(root));
        match operation {
            Bcast | Scatter | Scatterv => (root, [of_root, own]),
            _ => (root, [own, of_root]),
        }
    }

    fn without_root(&self, operation: CollectiveOperation) -> [u64; 2] {
        let (arguments, communicator) = (self.arguments, &self.communicator);
        let is_in_place = arguments.is_in_place(0);
        let ranks = || self.partners(is_in_place);
        let partners = u64::from(communicator.peers()) - u64::from(is_in_place);
        let rank = communicator.rank as usize;
        let own_block = |counts, datatype| self.blocks(counts, datatype, [rank].into_iter());
        let typed_blocks = |counts, datatypes| {
            let block = |rank| {
                (self.mpi).bytes(
                    arguments.count_in(counts, rank),
                    arguments.handle_in(datatypes, rank),
                )
            };
            ranks().map(block).sum()
        };
        match operation {
            Allreduce | ReduceScatterBlock => [partners * self.block(2, 3); 2],
            Allgather | Alltoall if is_in_place => [partners * self.block(4, 5); 2],
            Allgather | Alltoall => [self.block(1, 2), self.block(4, 5)].map(|it| partners * it),
            Allgatherv if is_in_place => [partners * own_block(4, 6), self.blocks(4, 6, ranks())],
            Allgatherv => [partners * self.block(1, 2), self.blocks(4, 6, ranks())],
            Alltoallv if is_in_place => [self.blocks(5, 7, ranks()); 2],
            Alltoallv => [self.blocks(1, 3, ranks()), self.blocks(5, 7, ranks())],
            Alltoallw if is_in_place => [typed_blocks(5, 7); 2],
            Alltoallw => [typed_blocks(1, 3), typed_blocks(5, 7)],
            ReduceScatter => {
                // The counts are those of the own group, also on an intercommunicator.
                let own_group =
                    (0..communicator.size as usize).filter(|&it| !is_in_place || it != rank);
                [self.blocks(2, 3, own_group), partners * own_block(2, 3)]
            }
            Scan | Exscan => {
                let own = u64::from(operation == Scan && !is_in_place);
                let later = communicator.size - communicator.rank - 1;
                [later, communicator.rank].map(|ranks| (u64::from(ranks) + own) * self.block(2, 3))
            }
            _ => [0; 2],
        }
    }
}
