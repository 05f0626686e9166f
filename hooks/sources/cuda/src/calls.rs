//! The callbacks: a region for each call, and what else some calls mean to us.

use std::ffi::CString;
use std::sync::atomic::Ordering::Relaxed;

use zescore_adapter::clock::Timestamp;
use zescore_adapter::config::Classes;
use zescore_adapter::event::Note;
use zescore_adapter::record::RegionRef;
use zescore_callbacks::CallReport;
use zescore_cupti::{Api, Call, Event, Function, Memory, Purpose, StreamId, Subscriber};
use zescore_runtime::device::Allocation;
use zescore_runtime::functions::callers;
use zescore_runtime::shield;

use crate::desk::Submitting;
use crate::ledger::{Kind, Launch};
use crate::plan::{Part, Plan};
use crate::tool::Tool;

impl Subscriber for Tool {
    #[inline(always)]
    fn enter(call: Call) {
        shield(
            #[inline(always)]
            || {
                if let Some(tool) = Self::get() {
                    tool.begin(call)
                }
            },
        );
    }

    #[inline(always)]
    fn exit(call: Call) {
        shield(
            #[inline(always)]
            || {
                if let Some(tool) = Self::get() {
                    tool.end(call)
                }
            },
        );
    }

    fn hear(event: Event) {
        shield(|| {
            let tool = Self::get()?;
            match event {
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
    #[inline(always)]
    fn begin(&'static self, call: Call) {
        if zescore_callbacks::is_wanted() {
            self.report_entry(call);
        }
        let (session, plan) = (self.session, self.plan(call.function));
        match (plan.part, plan.region) {
            (Part::Submits(kind), region) => self.begin_submitting(call, kind, region),
            (Part::Source, Some(region)) => {
                let (callers, callsite) =
                    (callers(session), self.records(Classes::KERNEL_CALLSITE));
                session.on_thread(
                    #[inline(always)]
                    |thread| thread.enter_runtime_call(region, &callers, callsite),
                );
            }
            (Part::Watched, region) => self.enter_region(region, self.before(call)),
            (_, region) => self.enter_region(region, Note::None),
        }
    }

    #[inline(never)]
    fn enter_region(&'static self, region: Option<RegionRef>, note: Note) {
        if let Some(region) = region {
            self.session.on_thread(|thread| thread.enter(region, note));
        }
    }

    #[inline(always)]
    fn end(&'static self, call: Call) {
        let plan = self.plan(call.function);
        if let Part::Watched = plan.part {
            self.end_watched(call, plan.region);
        } else {
            let left = self.leave(plan.region);
            if let Part::Submits(kind) = plan.part {
                self.end_submitting(call, kind, left);
            }
        }
        if plan.may_wait {
            self.after_wait(plan.waits && call.succeeded());
        }
        if self.has_reported.load(Relaxed) {
            self.report_exit(call);
        }
    }

    #[cold]
    fn report_entry(&'static self, call: Call) {
        self.has_reported.store(true, Relaxed);
        let report = CallReport::begin(&self.plan(call.function).name, call.arguments());
        (self.desks).at(|desk| desk.reports.push((call.function.index, report)));
    }

    /// A subscriber may have come in the middle of the call, which then has no report.
    #[cold]
    fn report_exit(&self, call: Call) {
        let is_its = |(function, _): &mut (usize, _)| *function == call.function.index;
        if let Some((_, report)) = self.desks.at(|desk| desk.reports.pop_if(is_its)) {
            report.end(call.result().unwrap_or_default());
        }
    }

    #[inline(never)]
    fn end_watched(&'static self, call: Call, region: Option<RegionRef>) {
        match (self.after(call), region) {
            (Note::None, _) | (_, None) => _ = self.leave(region),
            (note, Some(_)) => self.session.on_thread(|thread| thread.leave(note)),
        }
    }

    /// We subscribe in the middle of a call, so the region need not be open. Gives the time, if
    /// that has been read anyway.
    #[inline(always)]
    fn leave(&'static self, region: Option<RegionRef>) -> Option<Timestamp> {
        let region = region?;
        self.session.on_thread(
            #[inline(always)]
            |thread| {
                let before = thread.latest();
                thread.leave_runtime_call(region);
                Some(thread.latest()).filter(|&time| time > before)
            },
        )
    }

    #[inline(always)]
    fn begin_submitting(&'static self, call: Call, kind: Kind, region: Option<RegionRef>) {
        let (callers, callsite) = (
            callers(self.session),
            self.records(Classes::KERNEL_CALLSITE),
        );
        let submission = self.session.on_thread(
            #[inline(always)]
            |thread| {
                thread.prefetch();
                thread.enter_submitting(region, &callers, callsite)
            },
        );
        self.desks.at(
            #[inline(always)]
            |desk| {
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
                    desk.turn = counting.take_turn(&self.client, call, kind, is_wanted);
                }
            },
        );
    }

    #[inline(always)]
    fn end_submitting(&'static self, call: Call, kind: Kind, left: Option<Timestamp>) {
        self.desks.at(
            #[inline(always)]
            |desk| {
                let Some(submitting) = desk
                    .submitting
                    .take_if(|open| open.function == call.function.index)
                else {
                    return;
                };
                let counted = desk
                    .turn
                    .take()
                    .and_then(|turn| turn.end(&self.client, call));
                let handle = call.stream().filter(|_| !submitting.is_captured);
                let stream =
                    handle.and_then(|handle| desk.streams.get(handle, || self.open_stream(call)));
                if let Some(stream) = stream {
                    let launch = Launch {
                        correlation: call.correlation(),
                        kind,
                        stream,
                        submission: submitting.submission,
                        returned: left.unwrap_or_else(|| self.clock().now()),
                        region: submitting.work,
                        is_wanted: self.measurement().is_recording(),
                    };
                    self.submissions.add(1);
                    desk.hand_in(launch, counted);
                }
                desk.end_submitting();
            },
        );
    }

    /// A stream gets its location with its first work, since libraries create them by the hundred.
    #[cold]
    fn open_stream(&self, call: Call) -> Option<StreamId> {
        zescore_runtime::watch_this_thread();
        let (id, properties) = call.identify_stream(&self.client.contexts.driver)?;
        let device = call.context()?.device();
        self.ledger.lock().open_stream(id, device, properties);
        Some(id)
    }

    #[inline(never)]
    fn before(&self, call: Call) -> Note {
        match (call.function.purpose, &self.counting) {
            (Purpose::Allocate(_), _) => return call.size().map_or(Note::None, Note::Allocates),
            (Purpose::Free, _) => {
                let allocation = call
                    .address()
                    .and_then(|address| self.allocations.begin_free(address));
                self.desks.at(|desk| desk.freeing = allocation);
            }
            (Purpose::BeginCapture, Some(counting)) => counting.count_captures(&self.client, 1),
            _ => {}
        }
        Note::None
    }

    #[inline(never)]
    fn after(&self, call: Call) -> Note {
        match (call.function.purpose, &self.counting) {
            (Purpose::Free, _) => return self.after_free(call).unwrap_or(Note::None),
            (Purpose::Allocate(memory), _) => {
                if let (Some(address), Some(bytes)) = (call.address(), call.size()) {
                    let (context, contexts) = (call.context(), &self.client.contexts);
                    let on_device = context.filter(|_| memory != Memory::Host);
                    let allocation = Allocation {
                        address,
                        bytes,
                        device: on_device.map(|it| contexts.get(it.id, it.device())),
                        owner: context.map(|context| context.id),
                    };
                    self.allocations.add(self.measurement(), allocation);
                }
            }
            (Purpose::BeginCapture, Some(counting)) if !call.succeeded() => {
                counting.count_captures(&self.client, -1)
            }
            (Purpose::EndCapture, Some(counting)) if call.ended_capture() => {
                counting.count_captures(&self.client, -1)
            }
            _ => {}
        }
        Note::None
    }

    fn after_free(&self, call: Call) -> Option<Note> {
        let allocation = self.desks.at(|desk| desk.freeing.take())?;
        (self.allocations).end_free(self.measurement(), allocation, call.succeeded());
        call.succeeded().then_some(Note::Frees(allocation.bytes))
    }
}

impl Tool {
    #[inline(always)]
    fn plan(&self, function: &Function) -> &Plan {
        self.plans.get(function, || Plan {
            name: CString::new(&*function.name).unwrap_or_default(),
            region: self.regions.call(function),
            part: self.part(function),
            may_wait: function.api == Api::Driver
                && matches!(
                    function.purpose,
                    Purpose::Wait | Purpose::Transfer | Purpose::Free
                ),
            waits: match function.purpose {
                Purpose::Transfer => {
                    function.name.contains("DtoH") && !function.name.contains("Async")
                }
                purpose => purpose == Purpose::Wait,
            },
        })
    }

    /// Whether the calls of `function` are recorded, or mean something to us even if they are not.
    pub fn needs(&self, function: &Function) -> bool {
        self.regions.is_on(function)
            || matches!(self.part(function), Part::Submits(_) | Part::Watched)
    }

    fn part(&self, function: &Function) -> Part {
        let records = |classes| self.records(classes);
        let part = match function.purpose {
            Purpose::Launch if records(Classes::KERNEL) => Part::Submits(Kind::Kernel),
            Purpose::Transfer if records(Classes::MEMCPY) => Part::Submits(Kind::Transfer),
            Purpose::Replay if records(Classes::KERNEL | Classes::MEMCPY) => {
                Part::Submits(Kind::Graph)
            }
            Purpose::Allocate(_) | Purpose::Free if records(Classes::MALLOC) => Part::Watched,
            Purpose::BeginCapture | Purpose::EndCapture if self.counting.is_some() => Part::Watched,
            Purpose::Wait => Part::Watched,
            _ => Part::Plain,
        };
        match (function.api, part) {
            (Api::Driver, part) => part,
            (Api::Runtime, Part::Submits(_)) => Part::Source,
            (Api::Runtime, _) => Part::Plain,
        }
    }
}
