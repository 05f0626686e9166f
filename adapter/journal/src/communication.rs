//! Messages and collective operations between ranks, as OTF2 has them.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use crate::definitions::CommunicatorId;

/// Ties the start of a non-blocking operation to its completion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RequestId(pub NonZeroU32);

/// What a thread does inside a call of MPI.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Communication {
    /// A send begins.
    Send(Message),
    SendCompleted(RequestId),
    ReceivePosted(RequestId),
    /// A receive has completed.
    Receive(Message),
    Cancelled(RequestId),
    CollectiveBegin(Option<RequestId>),
    CollectiveEnd(Collective),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    pub communicator: CommunicatorId,
    /// The [rank](crate::definitions::Communicator::rank) at the other end.
    pub peer: u32,
    pub tag: u32,
    pub bytes: u64,
    pub request: Option<RequestId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Collective {
    pub operation: CollectiveOperation,
    pub communicator: CommunicatorId,
    /// The root's [rank](crate::definitions::Communicator::rank), or [`Self::NO_ROOT`].
    pub root: u32,
    pub sent: u64,
    pub received: u64,
    pub request: Option<RequestId>,
}

impl Collective {
    pub const NO_ROOT: u32 = u32::MAX;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CollectiveOperation {
    Barrier,
    Bcast,
    Gather,
    Gatherv,
    Scatter,
    Scatterv,
    Allgather,
    Allgatherv,
    Alltoall,
    Alltoallv,
    Alltoallw,
    Allreduce,
    Reduce,
    ReduceScatter,
    ReduceScatterBlock,
    Scan,
    Exscan,
    CreateHandle,
    DestroyHandle,
}

impl Communication {
    /// The bytes that the record adds to those sent, and to those received.
    #[inline]
    pub fn bytes(&self) -> [u64; 2] {
        match self {
            Self::Send(message) => [message.bytes, 0],
            Self::Receive(message) => [0, message.bytes],
            Self::CollectiveEnd(collective) => [collective.sent, collective.received],
            _ => [0; 2],
        }
    }

    pub fn communicator(&self) -> Option<CommunicatorId> {
        match self {
            Self::Send(message) | Self::Receive(message) => Some(message.communicator),
            Self::CollectiveEnd(collective) => Some(collective.communicator),
            _ => None,
        }
    }
}
