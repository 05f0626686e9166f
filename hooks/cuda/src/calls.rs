//! The callbacks: a region for each call, and what else some calls mean to us.
//!
//! The runtime does all its work through the driver, so only the driver's calls are looked into.

use zescore_adapter::clock::Timestamp;
use zescore_adapter::config::Classes;
use zescore_adapter::definitions::RegionId;
use zescore_adapter::event::Note;
use zescore_adapter::record::{RegionRef, Submission};
use zescore_cupti::{Api, Call, Event, Function, Memory, Purpose, StreamId, Subscriber};
use zescore_functions::callers;
use zescore_process::shield;

use crate::ledger::{Kind, Launch};
use crate::places::Allocation;
use crate::tool::Tool;

/// What the exit of a driver's call that submits work needs from its entry.
#[derive(Clone, Copy)]
pub struct Submitting {
    function: usize,
    submission: Submission,
    work: Option<RegionId>,
    /// The work has gone into a graph, and not to the device.
    is_captured: bool,
}

impl Subscriber for Tool {
    #[inline(always)]
    fn hear(event: Event) {
        shield(|| {
            let tool = Self::get()?;
            match event {
                Event::Enter(call) => tool.enter(call),
                Event::Exit(call) => tool.exit(call),
                Event::NodeCreated => tool.desks.at(|desk| {
                    if let Some(submitting) = &mut desk.submitting {
                        submitting.is_captured = true;
                    }
                }),
                Event::ContextCreated(context) => tool.open_context(context),
                Event::ContextEnds(context) => tool.close_context(context),
                Event::StreamEnds(stream) => tool.close_streams(|id| id == stream),
                Event::ModuleEnds => tool.desks.forget_handles(),
                Event::Fatal(reason) => tool.give_up(&reason),
            }
            Some(())
        });
    }
}

impl Tool {
    /// Whether the calls of `function` are recorded, or mean something to us even if they are not.
    pub fn needs(&self, function: &Function) -> bool {
        let means_something = match function.purpose {
            Purpose::Allocate(_) | Purpose::Free => self.records(Classes::MALLOC),
            Purpose::BeginCapture | Purpose::EndCapture => self.counting.is_some(),
            Purpose::Wait => true,
            _ => self.kind_of(function).is_some(),
        };
        self.regions.is_on(function) || (function.api == Api::Driver && means_something)
    }

    /// What a call submits, if that is recorded.
    #[inline]
    fn kind_of(&self, function: &Function) -> Option<Kind> {
        let (kind, classes) = match function.purpose {
            Purpose::Launch => (Kind::Kernel, Classes::KERNEL),
            Purpose::Transfer => (Kind::Transfer, Classes::MEMCPY),
            Purpose::Replay => (Kind::Graph, Classes::KERNEL | Classes::MEMCPY),
            _ => return None,
        };
        self.records(classes).then_some(kind)
    }

    #[inline(always)]
    fn enter(&'static self, call: Call) {
        let (session, region) = (self.session, self.regions.call(call.function));
        match (self.kind_of(call.function), call.function.api, region) {
            (Some(kind), Api::Driver, _) => self.begin_submitting(call, kind, region),
            (Some(_), Api::Runtime, Some(region)) => {
                let (callers, callsite) =
                    (callers(session), self.records(Classes::KERNEL_CALLSITE));
                session.on_thread(|thread| thread.enter_runtime_call(region, &callers, callsite));
            }
            _ => {
                let note = self.before(call);
                if let Some(region) = region {
                    session.on_thread(|thread| thread.enter(region, note));
                }
            }
        }
    }

    #[inline(always)]
    fn exit(&'static self, call: Call) {
        let (function, region) = (call.function, self.regions.call(call.function));
        match (function.api, self.kind_of(function)) {
            (Api::Runtime, _) => _ = self.leave(region, Note::None),
            (Api::Driver, Some(kind)) => self.end_submitting(call, kind, region),
            (Api::Driver, None) => _ = self.leave(region, self.after(call)),
        }
        if function.api == Api::Driver
            && matches!(
                function.purpose,
                Purpose::Wait | Purpose::Transfer | Purpose::Free
            )
        {
            self.after_wait();
        }
    }

    /// We subscribe in the middle of a call, so the region need not be open. Gives the time, if
    /// that has been read anyway.
    #[inline(always)]
    fn leave(&'static self, region: Option<RegionRef>, note: Note) -> Option<Timestamp> {
        let region = region?;
        self.session.on_thread(|thread| {
            let before = thread.latest();
            match note {
                Note::None => thread.leave_runtime_call(region),
                note => thread.leave(note),
            }
            Some(thread.latest()).filter(|&time| time > before)
        })
    }

    #[inline(always)]
    fn begin_submitting(&'static self, call: Call, kind: Kind, region: Option<RegionRef>) {
        let (callers, callsite) = (
            callers(self.session),
            self.records(Classes::KERNEL_CALLSITE),
        );
        let submission = self.session.on_thread(|thread| {
            thread.warm_up();
            thread.enter_submitting(region, &callers, callsite)
        });
        self.desks.at(|desk| {
            // Of nested calls, the outermost counts.
            if desk.submitting.is_some() {
                return;
            }
            let work = match kind {
                Kind::Kernel => {
                    let find = || Some(self.regions.kernel(call.kernel()?));
                    desk.kernels.get(call.kernel_key(), find).flatten()
                }
                Kind::Graph => Some(self.regions.replay()),
                Kind::Transfer => None,
            };
            desk.begin_submitting(call.correlation());
            desk.submitting = Some(Submitting {
                function: call.function.index,
                submission,
                work,
                is_captured: false,
            });
            if let Some(counting) = self.counting.as_ref().filter(|_| kind != Kind::Transfer) {
                let is_wanted = work.is_some() && self.measurement().is_recording();
                desk.turn = counting.take_turn(self, call, kind, is_wanted);
            }
        });
    }

    #[inline(always)]
    fn end_submitting(&'static self, call: Call, kind: Kind, region: Option<RegionRef>) {
        let left = self.leave(region, Note::None);
        self.desks.at(|desk| {
            let Some(submitting) = desk
                .submitting
                .take_if(|open| open.function == call.function.index)
            else {
                return;
            };
            let counted = desk.turn.take().and_then(|turn| turn.end(self, call));
            let handle = call.stream().filter(|_| !submitting.is_captured);
            let stream =
                handle.and_then(|handle| desk.streams.get(handle, || self.open_stream(call)));
            desk.end_submitting(stream.map(|stream| Launch {
                correlation: call.correlation(),
                kind,
                stream,
                submission: submitting.submission,
                returned: left.unwrap_or_else(|| self.clock().now()),
                region: submitting.work,
                is_wanted: self.measurement().is_recording(),
                counted,
            }));
        });
    }

    /// A stream gets its location with its first work, since libraries create them by the hundred.
    #[cold]
    fn open_stream(&self, call: Call) -> Option<StreamId> {
        let (id, properties) = call.identify_stream(&self.places.driver)?;
        let device = call.context()?.device();
        self.ledger.lock().open_stream(id, device, properties);
        Some(id)
    }

    #[inline(never)]
    fn before(&self, call: Call) -> Note {
        match (call.function.purpose, &self.counting) {
            (Purpose::Allocate(_), _) if self.records(Classes::MALLOC) => {
                return call.size().map_or(Note::None, Note::Allocates);
            }
            (Purpose::Free, _) => {
                let allocation = call.address().and_then(|address| self.places.take(address));
                self.desks.at(|desk| desk.freeing = allocation);
            }
            (Purpose::BeginCapture, Some(counting)) => counting.count_captures(self, 1),
            _ => {}
        }
        Note::None
    }

    #[inline(never)]
    fn after(&self, call: Call) -> Note {
        match (call.function.purpose, &self.counting) {
            (Purpose::Free, _) => return self.after_free(call).unwrap_or(Note::None),
            (Purpose::Allocate(memory), _) if self.records(Classes::MALLOC) => {
                if let (Some(address), Some(bytes)) = (call.address(), call.size()) {
                    let context = call.context();
                    let on_device = context.filter(|_| memory != Memory::Host);
                    self.places.allocate(
                        address,
                        Allocation {
                            bytes,
                            owner: context.map(|context| context.id),
                            home: on_device
                                .map(|context| self.places.context(context.id, context.device())),
                        },
                    );
                }
            }
            (Purpose::BeginCapture, Some(counting)) if !call.succeeded() => {
                counting.count_captures(self, -1)
            }
            (Purpose::EndCapture, Some(counting)) if call.ended_capture() => {
                counting.count_captures(self, -1)
            }
            _ => {}
        }
        Note::None
    }

    fn after_free(&self, call: Call) -> Option<Note> {
        let allocation = self.desks.at(|desk| desk.freeing.take())?;
        if !call.succeeded() {
            self.places.put_back(call.address()?, allocation);
            return None;
        }
        self.places.free(allocation);
        Some(Note::Frees(allocation.bytes))
    }
}
