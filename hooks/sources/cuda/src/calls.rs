//! The callbacks: a region for each call, and what else some calls mean to us.

use std::ffi::CString;
use std::sync::atomic::Ordering::Relaxed;

use zescore_adapter::clock::Timestamp;
use zescore_adapter::config::Classes;
use zescore_adapter::event::Note;
use zescore_adapter::record::RegionRef;
use zescore_callbacks::CallReport;
use zescore_cupti::{
    Call, CudaApi, CuptiSubscriber, Driver, Function, Memory, Notification, Purpose, StreamId,
};
use zescore_runtime::device::Allocation;
use zescore_runtime::functions::{self, enter_call};
use zescore_runtime::shield;

use crate::handling::{CallHandling, CallRole};
use crate::matcher::{CudaLaunch, LaunchKind};
use crate::state::CudaState;
use crate::threads::SubmittingCall;

impl CuptiSubscriber for CudaState {
    #[inline(always)]
    fn enter(call: Call) {
        shield(
            #[inline(always)]
            || {
                if let Some(cuda) = Self::get() {
                    cuda.begin(call)
                }
            },
        );
    }

    #[inline(always)]
    fn exit(call: Call) {
        shield(
            #[inline(always)]
            || {
                if let Some(cuda) = Self::get() {
                    cuda.end(call)
                }
            },
        );
    }

    fn notify(event: Notification) {
        shield(|| {
            let cuda = Self::get()?;
            match event {
                Notification::NodeCreated => cuda.threads.with_current(|state| {
                    if let Some(submitting) = &mut state.submitting {
                        submitting.is_captured = true;
                    }
                }),
                Notification::ContextCreated(context) => cuda.open_context(context),
                Notification::ContextEnds(context) => cuda.close_context(context),
                Notification::StreamEnds(stream) => cuda.close_streams(|id| id == stream),
                Notification::ModuleEnds => cuda.threads.forget_handles(),
                Notification::Fatal(reason) => cuda.give_up(&reason),
            }
            Some(())
        });
    }
}

impl CudaState {
    #[inline(always)]
    fn begin(&'static self, call: Call) {
        if zescore_callbacks::is_wanted() {
            self.report_entry(call);
        }
        let (session, handling) = (self.session, self.handling(call.function));
        match (handling.role, handling.region) {
            (CallRole::Submits(kind), region) => self.begin_submitting(call, kind, region),
            (CallRole::RuntimeSubmits, Some(region)) => {
                let callsite = self.records(Classes::KERNEL_CALLSITE);
                enter_call(
                    session,
                    Some(region),
                    #[inline(always)]
                    |thread, placed| thread.enter_runtime_call(placed.unwrap_or(region), callsite),
                );
            }
            (CallRole::Watched, region) => self.enter_region(region, self.before(call)),
            (_, region) => self.enter_region(region, Note::None),
        }
    }

    #[inline(never)]
    fn enter_region(&'static self, region: Option<RegionRef>, note: Note) {
        if let Some(region) = region {
            functions::enter(self.session, region, note);
        }
    }

    #[inline(always)]
    fn end(&'static self, call: Call) {
        let handling = self.handling(call.function);
        if let CallRole::Watched = handling.role {
            self.end_watched(call, handling.region);
        } else {
            let left = self.leave(call, handling.region, Note::None);
            if let CallRole::Submits(kind) = handling.role {
                self.end_submitting(call, kind, left);
            }
        }
        if handling.may_wait {
            self.after_wait(handling.waits && call.succeeded());
        }
        if self.has_reported.load(Relaxed) {
            self.report_exit(call);
        }
    }

    #[cold]
    fn report_entry(&'static self, call: Call) {
        self.has_reported.store(true, Relaxed);
        let handling = self.handling(call.function);
        if let CallRole::Submits(_) = handling.role {
            zescore_callbacks::await_backlog();
        }
        let report = CallReport::begin(&handling.name, call.arguments());
        (self.threads).with_current(|state| state.reports.push((call.function.index, report)));
    }

    /// Ends the call's report. A subscriber may have come in the middle of the call, which then has
    /// no report.
    #[cold]
    fn report_exit(&self, call: Call) {
        let is_same_function = |(function, _): &mut (usize, _)| *function == call.function.index;
        if let Some((_, report)) = self
            .threads
            .with_current(|state| state.reports.pop_if(is_same_function))
        {
            report.end(call.result().unwrap_or_default());
        }
    }

    #[inline(never)]
    fn end_watched(&'static self, call: Call, region: Option<RegionRef>) {
        self.leave(call, region, self.after(call));
    }

    /// Leaves a call's region. We subscribe in the middle of a call, so the region need not be
    /// open. Gives the time, if that has been read anyway.
    #[inline(always)]
    fn leave(
        &'static self,
        call: Call,
        region: Option<RegionRef>,
        note: Note,
    ) -> Option<Timestamp> {
        let region = region?;
        let note = call.error().map_or(note, |code| {
            self.measurement().failure(&Driver::error_name(code))
        });
        self.session.on_thread(
            #[inline(always)]
            |thread| {
                let before = thread.latest();
                thread.leave_call(region, note);
                Some(thread.latest()).filter(|&time| time > before)
            },
        )
    }

    #[inline(always)]
    fn begin_submitting(&'static self, call: Call, kind: LaunchKind, region: Option<RegionRef>) {
        let callsite = self.records(Classes::KERNEL_CALLSITE);
        let submission = enter_call(
            self.session,
            region,
            #[inline(always)]
            |thread, region| {
                thread.prefetch();
                thread.enter_submitting(region, callsite)
            },
        );
        self.threads.with_current(
            #[inline(always)]
            |state| {
                // Of nested calls, the outermost counts.
                if state.submitting.is_some() {
                    return;
                }
                let work = match kind {
                    LaunchKind::Kernel => {
                        let resources = || call.resources(&self.client.contexts.driver);
                        let find = || Some(self.regions.kernel(call.kernel()?, resources()));
                        let own = state.kernels.get(call.kernel_key(), find).flatten();
                        own.and_then(|own| self.regions.launch(own, || call.kernel()))
                    }
                    LaunchKind::Graph => Some(self.regions.replay()),
                    LaunchKind::Transfer => None,
                };
                state.begin_submitting(call.correlation());
                state.submitting = Some(SubmittingCall {
                    function: call.function.index,
                    submission,
                    work,
                    is_captured: false,
                });
                if let Some(kernel_counters) = self
                    .kernel_counters
                    .as_ref()
                    .filter(|_| kind != LaunchKind::Transfer)
                {
                    let is_wanted = work.is_some() && self.measurement().is_recording();
                    state.launch_guard =
                        kernel_counters.begin_launch(&self.client, call, kind, is_wanted);
                }
            },
        );
    }

    #[inline(always)]
    fn end_submitting(&'static self, call: Call, kind: LaunchKind, left: Option<Timestamp>) {
        self.threads.with_current(
            #[inline(always)]
            |state| {
                let Some(submitting) = state
                    .submitting
                    .take_if(|open| open.function == call.function.index)
                else {
                    return;
                };
                let counted = state
                    .launch_guard
                    .take()
                    .and_then(|launch_guard| launch_guard.end(&self.client, call));
                let handle = call.stream().filter(|_| !submitting.is_captured);
                let stream =
                    handle.and_then(|handle| state.streams.get(handle, || self.open_stream(call)));
                if let Some(stream) = stream {
                    let launch = CudaLaunch {
                        correlation: call.correlation(),
                        kind,
                        stream,
                        submission: submitting.submission,
                        returned: left.unwrap_or_else(|| self.clock().now()),
                        region: submitting.work,
                        is_wanted: self.measurement().is_recording(),
                    };
                    self.submissions.add(1);
                    state.push_launch(launch, counted);
                }
                state.end_submitting();
            },
        );
    }

    /// Defines the call's stream. A stream gets its location with its first work, since libraries
    /// create them by the hundred.
    #[cold]
    fn open_stream(&self, call: Call) -> Option<StreamId> {
        zescore_runtime::watch_this_thread();
        let (id, properties) = call.identify_stream(&self.client.contexts.driver)?;
        let device = call.context()?.device();
        self.matcher.lock().open_stream(id, device, properties);
        Some(id)
    }

    #[inline(never)]
    fn before(&self, call: Call) -> Note {
        match (call.function.purpose, &self.kernel_counters) {
            (Purpose::Allocate(_), _) => return call.size().map_or(Note::None, Note::Allocates),
            (Purpose::Profile(is_on), _) => _ = self.measurement().set_recording(is_on),
            (Purpose::Free, _) => {
                let allocation = call
                    .address()
                    .and_then(|address| self.allocations.begin_free(address));
                self.threads
                    .with_current(|state| state.freeing = allocation);
            }
            (Purpose::BeginCapture, Some(kernel_counters)) => {
                kernel_counters.count_captures(&self.client, 1)
            }
            _ => {}
        }
        Note::None
    }

    #[inline(never)]
    fn after(&self, call: Call) -> Note {
        match (call.function.purpose, &self.kernel_counters) {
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
            (Purpose::BeginCapture, Some(kernel_counters)) if !call.succeeded() => {
                kernel_counters.count_captures(&self.client, -1)
            }
            (Purpose::EndCapture, Some(kernel_counters)) if call.ended_capture() => {
                kernel_counters.count_captures(&self.client, -1)
            }
            _ => {}
        }
        Note::None
    }

    fn after_free(&self, call: Call) -> Option<Note> {
        let allocation = self.threads.with_current(|state| state.freeing.take())?;
        (self.allocations).end_free(self.measurement(), allocation, call.succeeded());
        call.succeeded().then_some(Note::Frees(allocation.bytes))
    }
}

impl CudaState {
    #[inline(always)]
    fn handling(&self, function: &Function) -> &CallHandling {
        self.handlings.get(function, || CallHandling {
            name: CString::new(&*function.name).unwrap_or_default(),
            region: self.regions.call(function),
            role: self.role(function),
            may_wait: function.api == CudaApi::Driver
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
            || matches!(
                self.role(function),
                CallRole::Submits(_) | CallRole::Watched
            )
    }

    fn role(&self, function: &Function) -> CallRole {
        let records = |classes| self.records(classes);
        let role = match function.purpose {
            Purpose::Launch if records(Classes::KERNEL) => CallRole::Submits(LaunchKind::Kernel),
            Purpose::Transfer if records(Classes::MEMCPY) => {
                CallRole::Submits(LaunchKind::Transfer)
            }
            Purpose::Replay if records(Classes::KERNEL | Classes::MEMCPY) => {
                CallRole::Submits(LaunchKind::Graph)
            }
            Purpose::Allocate(_) | Purpose::Free if records(Classes::MALLOC) => CallRole::Watched,
            Purpose::BeginCapture | Purpose::EndCapture if self.kernel_counters.is_some() => {
                CallRole::Watched
            }
            Purpose::Wait | Purpose::Profile(_) => CallRole::Watched,
            _ => CallRole::Plain,
        };
        match (function.api, role) {
            (CudaApi::Driver, role) => role,
            (CudaApi::Runtime, CallRole::Submits(_)) => CallRole::RuntimeSubmits,
            (CudaApi::Runtime, _) => CallRole::Plain,
        }
    }
}
