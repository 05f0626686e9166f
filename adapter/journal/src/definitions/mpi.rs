//! What the records of MPI refer to.

use serde::{Deserialize, Serialize};

use super::ids::CommunicatorId;

/// One process's membership of a communicator. It lists no other members, since all ranks' lists
/// together would grow with the square of their number.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Communicator {
    /// All members have the same key, and no other communicator of their job has it.
    pub key: u64,
    /// The name is empty unless the communicator is predefined.
    pub name: String,
    pub parent: Option<CommunicatorId>,
    /// The process's rank. The ranks of an intercommunicator count through both of its groups.
    pub rank: u32,
}

/// Who exchanges data with whom in a call of MPI.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Pattern {
    None,
    PointToPoint,
    Barrier,
    OneToAll,
    AllToOne,
    AllToAll,
    OtherCollective,
    OneSided,
    FileIo,
}
