//! The operations that the program's requests stand for.

use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use parking_lot::Mutex;
use smallvec::SmallVec;
use zescore_adapter::communication::{Collective, Communication, Message, RequestId};

use crate::abi::{MpiHandle, Status};
use crate::communicators::Communicator;

#[derive(Clone, Copy)]
pub enum Operation {
    Send(Message),
    Receive(Communicator),
    Collective(Collective),
}

#[derive(Clone, Copy)]
pub struct Request {
    pub operation: Operation,
    pub is_persistent: bool,
    pub state: State,
}

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Inactive,
    /// The operation is under way. It has no id if recording was off at its start.
    Active(Option<RequestId>),
}

impl Operation {
    /// The record of the operation's start.
    #[inline(always)]
    pub fn start(self, request: RequestId) -> Communication {
        match self {
            Self::Send(message) => Communication::Send(Message {
                request: Some(request),
                ..message
            }),
            Self::Receive(_) => Communication::ReceivePosted(request),
            Self::Collective(_) => Communication::CollectiveBegin(Some(request)),
        }
    }

    /// The record of the operation's completion. That of a receive stands by itself too.
    #[inline(always)]
    pub fn completion(self, request: Option<RequestId>, status: &Status) -> Option<Communication> {
        match self {
            Self::Collective(collective) => request.map(|_| {
                Communication::CollectiveEnd(Collective {
                    request,
                    ..collective
                })
            }),
            _ if status.is_cancelled => request.map(Communication::Cancelled),
            Self::Send(_) => request.map(Communication::SendCompleted),
            Self::Receive(communicator) => {
                let message = communicator.message(status.source, status.tag, status.bytes)?;
                Some(Communication::Receive(Message { request, ..message }))
            }
        }
    }
}

#[derive(Default)]
pub struct Requests {
    /// The requests with each handle, the oldest first. All sends that complete at once get the same
    /// handle, and another thread may get a freed one before we have seen it complete.
    by_handle: Mutex<HashMap<MpiHandle, SmallVec<[Request; 1]>>>,
    last_id: AtomicU32,
}

impl Requests {
    #[inline(always)]
    pub fn fresh_id(&self) -> RequestId {
        let id = self.last_id.fetch_add(1, Relaxed).wrapping_add(1);
        NonZeroU32::new(id).map_or_else(|| self.fresh_id(), RequestId)
    }

    #[inline(always)]
    pub fn add(&self, handle: MpiHandle, request: Request) {
        self.by_handle
            .lock()
            .entry(handle)
            .or_default()
            .push(request);
    }

    /// Makes a persistent request active, and gives its operation.
    pub fn start(&self, handle: MpiHandle, id: Option<RequestId>) -> Option<Operation> {
        let by_handle = &mut self.by_handle.lock();
        let request = by_handle.get_mut(&handle)?.last_mut()?;
        request.state = State::Active(id);
        Some(request.operation)
    }

    /// Ends a request's operation, and forgets the request unless it is persistent and not `freed`.
    /// Gives the request as it was.
    #[inline(always)]
    pub fn end(&self, handle: MpiHandle, is_freed: bool) -> Option<Request> {
        let by_handle = &mut self.by_handle.lock();
        let Entry::Occupied(mut entry) = by_handle.entry(handle) else {
            return None;
        };
        let all = entry.get_mut();
        let request = all[0];
        match all.len() {
            _ if request.is_persistent && !is_freed => all[0].state = State::Inactive,
            1 => drop(entry.remove()),
            _ => drop(all.remove(0)),
        }
        Some(request)
    }
}
