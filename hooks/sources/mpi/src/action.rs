//! What a function does, beyond taking time. The numbers are the positions of its arguments in C.

use zescore_adapter::communication::CollectiveOperation::{self, *};

use crate::function::Function;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// The call starts MPI. This and the next three need no arguments, and so no binding's help.
    Init,
    SessionInit,
    Spawn,
    Abort,
    Pcontrol,
    /// The arguments are those of `MPI_Send`, with the request last.
    Send(Mode),
    /// The arguments are those of `MPI_Recv`, with the status or the request last.
    Receive(Mode),
    /// The arguments begin like those of `MPI_Send`, and end with a communicator and a status.
    SendReceive,
    /// A probe that takes the message out of matching, for a [`Self::MatchedReceive`].
    MatchedProbe {
        flag: Option<usize>,
        message: usize,
    },
    MatchedReceive(Mode),
    /// The call only reports, in this argument, whether it has found something.
    Poll(usize),
    Start {
        is_array: bool,
    },
    Complete {
        which: Which,
        is_test: bool,
    },
    FreeRequest,
    Collective(CollectiveOperation, Mode),
    /// The call puts a new communicator into this argument.
    Create(Creation, usize),
    FreeCommunicator,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Blocking,
    NonBlocking,
    Persistent,
}

/// Which of its requests a wait or a test completes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Which {
    One,
    All,
    Any,
    Some,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Creation {
    /// The new communicator has the members of the first argument.
    Duplicate(Mode),
    /// The call is collective over the first argument.
    Derive,
    /// The call is collective over the new members only.
    Assemble,
}

impl Action {
    pub fn of(function: &Function) -> Option<Self> {
        use Mode::*;
        let last = function.arguments.saturating_sub(1);
        let complete = |which, is_test| Self::Complete { which, is_test };
        Some(match function.stem() {
            "Init" | "Init_thread" => Self::Init,
            "Session_init" => Self::SessionInit,
            "Comm_spawn" | "Comm_spawn_multiple" => Self::Spawn,
            "Abort" => Self::Abort,
            "Pcontrol" => Self::Pcontrol,
            "Send" | "Bsend" | "Rsend" | "Ssend" => Self::Send(Blocking),
            "Isend" | "Ibsend" | "Irsend" | "Issend" => Self::Send(NonBlocking),
            "Send_init" | "Bsend_init" | "Rsend_init" | "Ssend_init" => Self::Send(Persistent),
            "Recv" => Self::Receive(Blocking),
            "Irecv" => Self::Receive(NonBlocking),
            "Recv_init" => Self::Receive(Persistent),
            "Sendrecv" | "Sendrecv_replace" => Self::SendReceive,
            "Mprobe" => Self::MatchedProbe {
                flag: None,
                message: 3,
            },
            "Improbe" => Self::MatchedProbe {
                flag: Some(3),
                message: 4,
            },
            "Mrecv" => Self::MatchedReceive(Blocking),
            "Imrecv" => Self::MatchedReceive(NonBlocking),
            "Iprobe" => Self::Poll(3),
            "Parrived" => Self::Poll(2),
            "Request_get_status" | "Win_test" => Self::Poll(1),
            "Start" => Self::Start { is_array: false },
            "Startall" => Self::Start { is_array: true },
            "Wait" => complete(Which::One, false),
            "Waitall" => complete(Which::All, false),
            "Waitany" => complete(Which::Any, false),
            "Waitsome" => complete(Which::Some, false),
            "Test" => complete(Which::One, true),
            "Testall" => complete(Which::All, true),
            "Testany" => complete(Which::Any, true),
            "Testsome" => complete(Which::Some, true),
            "Request_free" => Self::FreeRequest,
            "Comm_dup" | "Comm_dup_with_info" => Self::Create(Creation::Duplicate(Blocking), last),
            "Comm_idup" | "Comm_idup_with_info" => {
                Self::Create(Creation::Duplicate(NonBlocking), last - 1)
            }
            "Comm_create"
            | "Comm_split"
            | "Comm_split_type"
            | "Cart_create"
            | "Cart_sub"
            | "Graph_create"
            | "Dist_graph_create"
            | "Dist_graph_create_adjacent"
            | "Intercomm_merge" => Self::Create(Creation::Derive, last),
            "Comm_create_group"
            | "Comm_create_from_group"
            | "Intercomm_create"
            | "Intercomm_create_from_groups" => Self::Create(Creation::Assemble, last),
            "Comm_free" | "Comm_disconnect" => Self::FreeCommunicator,
            stem => Self::collective(stem)?,
        })
    }

    fn collective(stem: &str) -> Option<Self> {
        let (name, mode) = match (stem.strip_suffix("_init"), stem.strip_prefix('I')) {
            (Some(name), _) => (name, Mode::Persistent),
            (_, Some(name)) => (name, Mode::NonBlocking),
            _ => (stem, Mode::Blocking),
        };
        let operation = match &*name.to_ascii_lowercase() {
            "barrier" => Barrier,
            "bcast" => Bcast,
            "gather" => Gather,
            "gatherv" => Gatherv,
            "scatter" => Scatter,
            "scatterv" => Scatterv,
            "allgather" => Allgather,
            "allgatherv" => Allgatherv,
            "alltoall" => Alltoall,
            "alltoallv" => Alltoallv,
            "alltoallw" => Alltoallw,
            "allreduce" => Allreduce,
            "reduce" => Reduce,
            "reduce_scatter" => ReduceScatter,
            "reduce_scatter_block" => ReduceScatterBlock,
            "scan" => Scan,
            "exscan" => Exscan,
            _ => return None,
        };
        Some(Self::Collective(operation, mode))
    }

    /// Whether the call may find nothing, and then counts as polling.
    pub fn may_poll(self) -> bool {
        matches!(
            self,
            Self::Poll(_)
                | Self::MatchedProbe { flag: Some(_), .. }
                | Self::Complete { is_test: true, .. }
        )
    }

    /// Whether the call changes what we know, so that it is followed even if it is not recorded.
    pub fn is_always_followed(self) -> bool {
        matches!(
            self,
            Self::Init
                | Self::SessionInit
                | Self::Spawn
                | Self::Abort
                | Self::Pcontrol
                | Self::Create(..)
                | Self::FreeCommunicator
        )
    }
}
