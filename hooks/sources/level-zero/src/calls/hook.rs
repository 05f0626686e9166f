//! How code is tied to a call, with the call's own types.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr::null_mut;

use level_zero_sys::*;
use zescore_adapter::config::Classes;
use zescore_adapter::event::Note;
use zescore_adapter::record::{RegionRef, Submission};
use zescore_callbacks::CallReport;
use zescore_runtime::{functions, without_cancellation};

use super::{Arguments, hook_state};
use crate::driver;
use crate::state::LevelZeroState;

/// One end of a call of the program's.
pub struct Call {
    pub ze: &'static LevelZeroState,
    /// The call's result, which is known in the epilogue.
    pub result: ze_result_t,
    /// The note for the Enter or Leave event at this end.
    pub note: Note,
    /// The report to the callback API, which the prologue has if there may be subscribers.
    pub report: Option<Box<CallReport>>,
    /// The call's region, until its event at this end has been recorded.
    region: Option<RegionRef>,
}

impl Call {
    #[inline(always)]
    pub(super) fn new(ze: &'static LevelZeroState, index: usize) -> Self {
        Self {
            ze,
            result: ZE_RESULT_SUCCESS,
            note: Note::None,
            report: None,
            region: ze.regions.call(index),
        }
    }

    /// Makes the call from its arguments. A wait that only polls is recorded only with the class
    /// for polling.
    ///
    /// # Safety
    /// `arguments` must point at the [`Arguments`] with this index.
    #[inline(always)]
    pub(super) unsafe fn with_arguments(
        ze: &'static LevelZeroState,
        index: usize,
        arguments: *mut c_void,
    ) -> Self {
        let mut call = Self::new(ze, index);
        // SAFETY: the caller's promise.
        if unsafe { is_poll(index, arguments) } && !ze.records(Classes::POLLING) {
            call.region = None;
        }
        call
    }

    pub fn succeeded(&self) -> bool {
        self.result == ZE_RESULT_SUCCESS
    }

    /// Enters the call as one that submits device work.
    pub fn submit(&mut self) -> Submission {
        let (region, callsite) = (
            self.region.take(),
            self.ze.records(Classes::KERNEL_CALLSITE),
        );
        let session = self.ze.session;
        zescore_runtime::watch_this_thread();
        functions::enter_call(session, region, |thread, region| {
            thread.enter_submitting(region, callsite)
        })
    }

    /// Has the call recorded as one that compiles kernels.
    pub fn compiles(&mut self) {
        self.region = self.region.map(|call| self.ze.regions.compiling(call));
    }

    #[inline(always)]
    pub(super) fn enter(self) {
        if let Some(region) = self.region {
            functions::enter(self.ze.session, region, self.note);
        }
    }

    #[inline(always)]
    pub(super) fn leave(self) {
        match (self.result, &self.note) {
            _ if self.region.is_none() => {}
            // Copying a note that has just been written would stall the processor.
            (ZE_RESULT_SUCCESS | ZE_RESULT_NOT_READY, Note::None) => {
                self.ze.session.on_thread(|thread| thread.leave(Note::None));
            }
            _ => self.leave_with_note(),
        }
    }

    #[cold]
    fn leave_with_note(&self) {
        let note = match self.result {
            ZE_RESULT_SUCCESS | ZE_RESULT_NOT_READY => self.note,
            error => self.ze.measurement().failure(&driver::result_name(error)),
        };
        self.ze.session.on_thread(|thread| thread.leave(note));
    }
}

/// Whether the call with this index is a wait whose timeout is so short that it is a poll.
///
/// # Safety
/// `arguments` must point at the [`Arguments`] with this index.
#[inline(always)]
unsafe fn is_poll(index: usize, arguments: *mut c_void) -> bool {
    const SHORTEST_WAIT: u64 = 10_000;
    macro_rules! timeout_of {
        ($($type:ident),*) => {
            match index {
                // SAFETY: the caller's promise.
                $($type::INDEX => unsafe { *(*arguments.cast::<$type>()).ptimeout },)*
                _ => u64::MAX,
            }
        };
    }
    let timeout = timeout_of!(
        ze_event_host_synchronize_params_t,
        ze_fence_host_synchronize_params_t,
        ze_command_queue_synchronize_params_t,
        ze_command_list_host_synchronize_params_t
    );
    timeout < SHORTEST_WAIT
}

pub(super) trait Hook: Send + Sync {
    /// # Safety
    /// `arguments` must be of the type that the hook was made for.
    unsafe fn before(&self, arguments: *mut c_void, call: &mut Call) -> *mut c_void;

    /// # Safety
    /// `arguments` must be of the type that the hook was made for, and `state` must be null or
    /// what `before` gave.
    unsafe fn after(&self, arguments: *mut c_void, call: &mut Call, state: *mut c_void);
}

struct Around<A, S, Before, After>(Before, After, PhantomData<fn(A) -> S>);

impl<A, S, Before, After> Hook for Around<A, S, Before, After>
where
    Before: Fn(&mut A, &mut Call) -> Option<S> + Send + Sync,
    After: Fn(&mut A, &mut Call, S) + Send + Sync,
{
    unsafe fn before(&self, arguments: *mut c_void, call: &mut Call) -> *mut c_void {
        // SAFETY: the caller vouches for the type.
        let arguments = unsafe { &mut *arguments.cast() };
        without_cancellation(|| (self.0)(arguments, call).map_or(null_mut(), hook_state::store))
    }

    unsafe fn after(&self, arguments: *mut c_void, call: &mut Call, state: *mut c_void) {
        if !state.is_null() {
            // SAFETY: the caller vouches for the type, and the state is the one from `before`.
            let (arguments, state) = unsafe { (&mut *arguments.cast(), hook_state::take(state)) };
            without_cancellation(|| (self.1)(arguments, call, state));
        }
    }
}

/// A hook that runs only in the epilogue, which spares the prologue the cost of disabling cancellation.
struct OnSuccess<A, Action>(Action, PhantomData<fn(A)>);

impl<A, Action> Hook for OnSuccess<A, Action>
where
    Action: Fn(&mut A, &'static LevelZeroState) -> Option<()> + Send + Sync,
{
    unsafe fn before(&self, _: *mut c_void, _: &mut Call) -> *mut c_void {
        hook_state::store(())
    }

    unsafe fn after(&self, arguments: *mut c_void, call: &mut Call, state: *mut c_void) {
        if !state.is_null() && call.succeeded() {
            // SAFETY: the caller vouches for the type.
            without_cancellation(|| (self.0)(unsafe { &mut *arguments.cast() }, call.ze));
        }
    }
}

/// The hooks by call index, with at most one hook for each call.
pub(super) struct Hooks(Vec<Option<Box<dyn Hook>>>);

impl Hooks {
    pub fn new(calls: usize) -> Self {
        Self((0..calls).map(|_| None).collect())
    }

    pub fn get(&self, index: usize) -> Option<&dyn Hook> {
        self.0[index].as_deref()
    }

    /// Runs `before` in the prologue and, if that gives a state, `after` in the epilogue.
    pub fn around<A: Arguments, S: 'static>(
        &mut self,
        before: impl Fn(&mut A, &mut Call) -> Option<S> + Send + Sync + 'static,
        after: impl Fn(&mut A, &mut Call, S) + Send + Sync + 'static,
    ) {
        self.add::<A>(Around(before, after, PhantomData));
    }

    fn add<A: Arguments>(&mut self, hook: impl Hook + 'static) {
        let earlier = self.0[A::INDEX].replace(Box::new(hook));
        assert!(
            earlier.is_none(),
            "{} is hooked twice",
            super::NAMES[A::INDEX]
        );
    }

    /// Runs `action` in the prologue. It gives an `Option` so that it can end early with `?`.
    pub fn before<A: Arguments>(
        &mut self,
        action: impl Fn(&mut A, &'static LevelZeroState) -> Option<()> + Send + Sync + 'static,
    ) {
        self.around(
            move |arguments, call| action(arguments, call.ze).and(None),
            |_, _, ()| (),
        );
    }

    /// Runs `action` in the epilogue of a call that has succeeded.
    pub fn on_success<A: Arguments>(
        &mut self,
        action: impl Fn(&mut A, &'static LevelZeroState) -> Option<()> + Send + Sync + 'static,
    ) {
        self.add::<A>(OnSuccess(action, PhantomData));
    }
}

#[cfg(test)]
mod tests {
    use super::super::{HOOKS, NAMES};

    #[test]
    fn every_append_with_a_signal_event_is_hooked() {
        let appends = NAMES
            .iter()
            .enumerate()
            .filter(|(_, name)| name.contains("Append"));
        let unhooked = appends.filter(|&(index, _)| HOOKS.get(index).is_none());
        assert_eq!(
            unhooked.map(|(_, name)| *name).collect::<Vec<_>>(),
            [
                "zeCommandListAppendMemoryPrefetch",
                "zeCommandListAppendMemAdvise"
            ]
        );
    }
}
