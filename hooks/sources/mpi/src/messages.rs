//! The records of a call: what is noted before MPI gets it, and what after it has returned.

use smallvec::SmallVec;
use zescore_adapter::communication::{Collective, CollectiveOperation, Communication, RequestId};
use zescore_adapter::definitions::CommunicatorId;
use zescore_adapter::record::RegionRef;

use crate::abi::MpiHandle;
use crate::action::{Action, Creation, Mode};
use crate::arguments::Arguments;
use crate::collectives::{CollectiveCall, communicator_position};
use crate::completions;
use crate::requests::{Operation, Request, State};
use crate::world::World;

/// A call in C whose action is being followed.
pub struct Followed<'a> {
    world: &'static World,
    action: Action,
    /// Whether the call's group is enabled.
    is_recorded: bool,
    pub arguments: Arguments<'a>,
    /// The handles that the call overwrites, as they were before.
    handles: SmallVec<[MpiHandle; 8]>,
    /// The operation that the call starts, as far as it is known beforehand.
    operation: Option<Operation>,
    request: Option<RequestId>,
}

impl<'a> Followed<'a> {
    #[inline(always)]
    pub fn new(
        world: &'static World,
        action: Action,
        is_recorded: bool,
        arguments: Arguments<'a>,
    ) -> Self {
        Self {
            world,
            action,
            is_recorded,
            arguments,
            handles: SmallVec::new(),
            operation: None,
            request: None,
        }
    }

    /// A send is recorded here, since its message may be received before the call returns.
    #[inline(always)]
    pub fn before(&mut self) {
        // These are apart from the others since they lie on a message's way, and a jump table is slow.
        match self.action {
            Action::Send(Mode::Blocking) => self.begin_send(Mode::Blocking, 5),
            Action::Receive(Mode::Blocking) => self.begin_plain_receive(Mode::Blocking),
            _ => self.before_any(),
        }
    }

    #[inline(never)]
    fn before_any(&mut self) {
        let (world, last) = (self.world, self.arguments.last());
        match self.action {
            Action::Pcontrol if matches!(self.arguments.int(0), 0 | 1) => {
                (world.session.measurement).set_recording(self.arguments.int(0) == 1);
            }
            Action::Send(mode) => self.begin_send(mode, 5),
            Action::SendReceive => {
                self.begin_send(Mode::Blocking, last - 1);
                self.arguments.ask_for_statuses(1);
            }
            Action::Receive(mode) => self.begin_plain_receive(mode),
            Action::MatchedReceive(mode) => {
                let communicator = world.matched.lock().remove(&self.arguments.handle_in(3, 0));
                self.begin_receive(mode, communicator.map(Operation::Receive));
            }
            Action::Start { is_array } => completions::start(world, &self.arguments, is_array),
            Action::Complete { which, .. } => {
                self.handles = completions::prepare(&mut self.arguments, which)
            }
            Action::FreeRequest => completions::free(world, self.arguments.handle_in(0, 0)),
            Action::Collective(operation, mode) => {
                self.begin_collective(
                    self.arguments.handle(communicator_position(operation)),
                    mode,
                );
            }
            Action::Create(Creation::Duplicate(mode), _) => {
                self.begin_collective(self.arguments.handle(0), mode)
            }
            Action::Create(Creation::Derive, _) => {
                self.begin_collective(self.arguments.handle(0), Mode::Blocking)
            }
            Action::FreeCommunicator => {
                let handle = self.arguments.handle_in(0, 0);
                self.begin_collective(handle, Mode::Blocking);
                // Once the call has freed the handle, another thread may get it.
                world.communicators.free(handle);
            }
            _ => {}
        }
    }

    #[inline(always)]
    pub fn after(&mut self, is_success: bool, region: &mut Option<RegionRef>) {
        match self.action {
            Action::Send(Mode::Blocking) => {}
            Action::Receive(Mode::Blocking) if is_success => self.end_receive(region),
            _ => self.after_any(is_success, region),
        }
    }

    #[inline(never)]
    fn after_any(&mut self, is_success: bool, region: &mut Option<RegionRef>) {
        let (world, arguments) = (self.world, &self.arguments);
        match self.action {
            Action::Complete { which, is_test } if is_success => {
                completions::complete(world, arguments, &self.handles, which, is_test);
            }
            Action::Complete { which, .. } => {
                completions::fail(world, arguments, &self.handles, which)
            }
            // An operation that has failed ends too, with no bytes.
            Action::Collective(operation, Mode::Blocking) if !is_success => {
                self.end_collective(operation, Mode::Blocking)
            }
            Action::Create(Creation::Derive | Creation::Duplicate(Mode::Blocking), _)
                if !is_success =>
            {
                self.end_collective(CollectiveOperation::CreateHandle, Mode::Blocking);
            }
            Action::FreeCommunicator => {
                self.end_collective(CollectiveOperation::DestroyHandle, Mode::Blocking)
            }
            _ if !is_success => {}
            Action::Send(mode) | Action::Receive(mode) | Action::MatchedReceive(mode)
                if mode != Mode::Blocking =>
            {
                self.keep_request(mode)
            }
            Action::Receive(_) | Action::MatchedReceive(_) => self.end_receive(region),
            Action::SendReceive => {
                let communicator = world
                    .communicators
                    .get(arguments.handle(arguments.last() - 1));
                self.operation = Some(Operation::Receive(communicator));
                self.end_receive(region);
            }
            Action::MatchedProbe { flag, message }
                if flag.is_none_or(|at| arguments.int_in(at, 0) != 0) =>
            {
                world.found();
                if arguments.int(0) != arguments.abi.proc_null {
                    let communicator = world.communicators.get(arguments.handle(2));
                    world
                        .matched
                        .lock()
                        .insert(arguments.handle_in(message, 0), communicator);
                }
            }
            Action::Poll(flag) if arguments.int_in(flag, 0) != 0 => world.found(),
            Action::Collective(operation, mode) => {
                let handle = arguments.handle(communicator_position(operation));
                let call = CollectiveCall {
                    mpi: &world.mpi,
                    arguments,
                    communicator: world.communicators.with_sizes(handle),
                };
                self.operation = Some(Operation::Collective(call.record(operation)));
                self.end_collective(operation, mode);
            }
            Action::Create(creation, new) => {
                (world.communicators).create(
                    creation,
                    arguments.handle(0),
                    arguments.handle_in(new, 0),
                );
                let mode = match creation {
                    Creation::Duplicate(mode) => mode,
                    _ => Mode::Blocking,
                };
                self.end_collective(CollectiveOperation::CreateHandle, mode);
            }
            _ => {}
        }
    }

    #[inline(always)]
    fn begin_send(&mut self, mode: Mode, communicator: usize) {
        let (world, arguments) = (self.world, &self.arguments);
        let bytes = world.mpi.bytes(arguments.count(1), arguments.handle(2));
        let communicator = world.communicators.get(arguments.handle(communicator));
        let message = communicator.message(arguments.int(3), arguments.int(4), bytes);
        self.operation = message.map(Operation::Send);
        match (mode, message) {
            (Mode::Blocking, Some(message)) => world.record(Communication::Send(message)),
            (Mode::NonBlocking, _) => self.start(),
            _ => {}
        }
    }

    #[inline(always)]
    fn begin_plain_receive(&mut self, mode: Mode) {
        let communicator = self.world.communicators.get(self.arguments.handle(5));
        let has_source = self.arguments.int(3) != self.arguments.abi.proc_null;
        self.begin_receive(mode, has_source.then_some(Operation::Receive(communicator)));
    }

    #[inline(always)]
    fn begin_receive(&mut self, mode: Mode, operation: Option<Operation>) {
        self.operation = operation;
        match mode {
            Mode::Blocking => {
                self.arguments.ask_for_statuses(1);
                self.world.session.on_thread(|thread| thread.prefetch());
            }
            Mode::NonBlocking => self.start(),
            Mode::Persistent => {}
        }
    }

    #[inline(always)]
    fn end_receive(&self, region: &mut Option<RegionRef>) {
        let status = self.arguments.status(0);
        if let Some(Operation::Receive(communicator)) = &self.operation
            && !status.is_cancelled
            && let Some(message) = communicator.message(status.source, status.tag, status.bytes)
        {
            self.world.session.on_thread(
                #[inline(always)]
                |thread| {
                    if thread.communicate(Communication::Receive(message)) {
                        region.take_if(|&mut it| thread.leave_with_last_event(it));
                    }
                },
            );
        }
    }

    /// Records the start of a non-blocking operation.
    #[inline(always)]
    fn start(&mut self) {
        if let Some(operation) = self.operation
            && let Some(id) = self.world.request_id()
        {
            self.request = Some(id);
            self.world.record(operation.start(id));
        }
    }

    /// Ties the operation to the request in the last argument.
    #[inline(always)]
    fn keep_request(&self, mode: Mode) {
        let Some(operation) = self.operation else {
            return;
        };
        let is_persistent = mode == Mode::Persistent;
        let request = Request {
            operation,
            is_persistent,
            state: if is_persistent {
                State::Inactive
            } else {
                State::Active(self.request)
            },
        };
        let handle = self.arguments.handle_in(self.arguments.last(), 0);
        self.world.requests.add(handle, request);
    }

    fn begin_collective(&mut self, communicator: MpiHandle, mode: Mode) {
        if !self.is_recorded {
            return;
        }
        let communicator = self.world.communicators.get(communicator).id;
        self.operation = Some(Operation::Collective(Collective {
            operation: CollectiveOperation::Barrier,
            communicator,
            root: Collective::NO_ROOT,
            sent: 0,
            received: 0,
            request: None,
        }));
        match mode {
            // A trace has no end on an unknown communicator, and so must not have the begin.
            _ if communicator == CommunicatorId::UNKNOWN => self.request = self.world.request_id(),
            Mode::Blocking => self.world.record(Communication::CollectiveBegin(None)),
            Mode::NonBlocking => self.start(),
            Mode::Persistent => {}
        }
    }

    fn end_collective(&mut self, operation: CollectiveOperation, mode: Mode) {
        let Some(Operation::Collective(collective)) = &mut self.operation else {
            return;
        };
        collective.operation = operation;
        match mode {
            Mode::Blocking => self.world.record(Communication::CollectiveEnd(*collective)),
            _ => self.keep_request(mode),
        }
    }
}
