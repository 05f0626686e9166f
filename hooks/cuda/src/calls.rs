//! The callbacks: a region for each call, and what else some calls mean to us.
//!
//! The runtime does all its work through the driver, so only the driver's calls are looked into.

use zescore_adapter::config::Classes;
use zescore_adapter::definitions::RegionId;
use zescore_adapter::event::Note;
use zescore_adapter::record::{RegionRef, Submission};
use zescore_cupti::{Api, Call, Event, Function, Memory, Purpose, StreamId, Subscriber};
use zescore_functions::callers;
use zescore_process::shield;

use crate::counting::Turn;
use crate::desk::Desk;
use crate::ledger::{Kind, Launch};
use crate::places::Allocation;
use crate::tool::Tool;

/// What the exit of a driver's call needs from its entry.
pub enum Open {
    Submitting(Submitting),
    Freeing(u64, Allocation),
}

pub struct Submitting {
    kind: Kind,
    submission: Submission,
    region: Option<RegionId>,
    turn: Option<Turn>,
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
                    if let Some((_, Open::Submitting(submitting))) = &mut desk.open {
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

    fn enter(&'static self, call: Call) {
        let (session, region) = (self.session, self.regions.call(call.function));
        let callsite = self.records(Classes::KERNEL_CALLSITE);
        match (self.kind_of(call.function), call.function.api, region) {
            (Some(kind), Api::Driver, _) => {
                let callers = callers(session);
                let submission =
                    session.on_thread(|thread| thread.enter_submitting(region, &callers, callsite));
                self.desks
                    .at(|desk| self.begin_submitting(desk, call, kind, submission));
            }
            (Some(_), Api::Runtime, Some(region)) => {
                let callers = callers(session);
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

    fn exit(&'static self, call: Call) {
        let (function, region) = (call.function, self.regions.call(call.function));
        if function.api == Api::Runtime {
            return self.leave(region, Note::None);
        }
        // We subscribe in the middle of a call, so an exit may come without its entry.
        let note =
            self.desks.at(
                |desk| match desk.open.take_if(|(index, _)| *index == function.index) {
                    Some((_, Open::Submitting(submitting))) => {
                        let launch = self.launch(desk, call, submitting);
                        desk.end_submitting(launch);
                        Note::None
                    }
                    Some((_, Open::Freeing(address, allocation))) => {
                        self.after_free(call, address, allocation)
                    }
                    None => {
                        self.after(call);
                        Note::None
                    }
                },
            );
        self.leave(region, note);
        if matches!(
            function.purpose,
            Purpose::Wait | Purpose::Transfer | Purpose::Free
        ) {
            self.after_wait();
        }
    }

    #[inline(always)]
    fn leave(&'static self, region: Option<RegionRef>, note: Note) {
        if let Some(region) = region {
            self.session.on_thread(|thread| match note {
                Note::None => thread.leave_runtime_call(region),
                note => thread.leave(note),
            });
        }
    }

    #[inline(always)]
    fn begin_submitting(
        &'static self,
        desk: &mut Desk,
        call: Call,
        kind: Kind,
        submission: Submission,
    ) {
        if desk.open.is_some() {
            return;
        }
        let region = match kind {
            Kind::Kernel => {
                let find = || self.regions.kernel(call.kernel()?);
                *desk.kernels.entry(call.kernel_key()).or_insert_with(find)
            }
            Kind::Graph => Some(self.regions.replay()),
            Kind::Transfer => None,
        };
        desk.begin_submitting(call.correlation());
        let counting = self.counting.as_ref().filter(|_| kind != Kind::Transfer);
        let is_wanted = region.is_some() && self.measurement().is_recording();
        let submitting = Submitting {
            kind,
            submission,
            region,
            turn: counting.and_then(|counting| counting.take_turn(self, call, kind, is_wanted)),
            is_captured: false,
        };
        desk.open = Some((call.function.index, Open::Submitting(submitting)));
    }

    #[inline(always)]
    fn launch(&self, desk: &mut Desk, call: Call, submitting: Submitting) -> Option<Launch> {
        let counted = submitting.turn.and_then(|turn| turn.end(self));
        let handle = call.stream().filter(|_| !submitting.is_captured)?;
        let stream = match desk.streams.get(&handle) {
            Some(&stream) => stream,
            None => *desk
                .streams
                .entry(handle)
                .or_insert(self.open_stream(call)?),
        };
        Some(Launch {
            correlation: call.correlation(),
            kind: submitting.kind,
            stream,
            submission: submitting.submission,
            returned: self.clock().now(),
            region: submitting.region,
            is_wanted: self.measurement().is_recording(),
            counted,
        })
    }

    /// A stream gets its location with its first work, since libraries create them by the hundred.
    #[cold]
    fn open_stream(&self, call: Call) -> Option<StreamId> {
        let (id, properties) = call.identify_stream(&self.places.driver)?;
        let device = call.context()?.device();
        self.ledger.lock().open_stream(id, device, properties);
        Some(id)
    }

    fn before(&self, call: Call) -> Note {
        match (call.function.purpose, &self.counting) {
            (Purpose::Allocate(_), _) if self.records(Classes::MALLOC) => {
                return call.size().map_or(Note::None, Note::Allocates);
            }
            (Purpose::Free, _) => self.desks.at(|desk| {
                if let Some(address) = call.address().filter(|_| desk.open.is_none())
                    && let Some(allocation) = self.places.take(address)
                {
                    desk.open = Some((call.function.index, Open::Freeing(address, allocation)));
                }
            }),
            (Purpose::BeginCapture, Some(counting)) => counting.count_captures(self, 1),
            _ => {}
        }
        Note::None
    }

    fn after(&self, call: Call) {
        match (call.function.purpose, &self.counting) {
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
    }

    fn after_free(&self, call: Call, address: u64, allocation: Allocation) -> Note {
        if call.succeeded() {
            self.places.free(allocation);
            Note::Frees(allocation.bytes)
        } else {
            self.places.put_back(address, allocation);
            Note::None
        }
    }
}
