//! The path that a call takes when the callback API has subscribers, or the call makes or ends an
//! object that a later subscriber would have to be told of.
//!
//! Subscribers come before our hooks and after them. So their time is not part of the call's, and
//! they see the program's arguments, not what we put in their place.

mod objects;
mod operations;
mod waits;

use std::ffi::c_void;
use std::sync::LazyLock;

use level_zero_sys::*;
use smallvec::SmallVec;
use zescore_callbacks::CallReport;
use zescore_runtime::shield;

pub use self::objects::is_always_observed;
pub use self::operations::Runner;
use super::hook::{Call, Hooks};
use super::{C_NAMES, SIZES};
use crate::state::LevelZeroState;

/// The hooks that report to subscribers. They run around the other hooks, and find the
/// [`CallReport`] in their [`Call`].
static OBSERVERS: LazyLock<Hooks> = LazyLock::new(|| {
    let mut observers = Hooks::new(C_NAMES.len());
    objects::observe(&mut observers);
    waits::observe(&mut observers);
    observers
});

/// The state that goes from prologue to epilogue in place of a hook's state, which has no odd
/// address.
struct Observation {
    report: Option<Box<CallReport>>,
    observer_state: *mut c_void,
    hook_state: *mut c_void,
    arguments: OriginalArguments,
}

#[inline(always)]
pub fn is_observation(state: *mut c_void) -> bool {
    state.addr() & 1 != 0
}

/// # Safety
/// As for [`super::enter`].
#[cold]
pub unsafe fn enter(index: usize, arguments: *mut c_void) -> *mut c_void {
    let observation = shield(|| {
        let mut call = Call::new(LevelZeroState::get()?, index);
        call.report = Some(Box::new(CallReport::begin(C_NAMES[index], arguments)));
        // SAFETY: the sizes, the observer and the hook at an index are for these arguments.
        let (originals, observer_state, hook_state) = unsafe {
            let originals = OriginalArguments::of(arguments, SIZES[index]);
            let mut before =
                |hooks: &Hooks| hooks.get(index).map(|it| it.before(arguments, &mut call));
            (originals, before(&OBSERVERS), before(&super::HOOKS))
        };
        let report = call.report.take();
        call.enter();
        Some(Box::new(Observation {
            report,
            observer_state: observer_state.unwrap_or_default(),
            hook_state: hook_state.unwrap_or_default(),
            arguments: originals,
        }))
    });
    let tagged = |it: Box<Observation>| Box::into_raw(it).cast::<c_void>().map_addr(|at| at | 1);
    observation.flatten().map(tagged).unwrap_or_default()
}

/// # Safety
/// As for [`super::leave`], with a `state` from [`enter`].
#[cold]
pub unsafe fn leave(index: usize, arguments: *mut c_void, result: ze_result_t, state: *mut c_void) {
    // SAFETY: that is the box from `enter`.
    let observation = unsafe { Box::from_raw(state.map_addr(|at| at & !1).cast::<Observation>()) };
    // SAFETY: the caller's promise.
    unsafe { super::leave(index, arguments, result, observation.hook_state) };
    shield(|| {
        let mut call = Call::new(LevelZeroState::get()?, index);
        (call.result, call.report) = (result, observation.report);
        // SAFETY: these are the arguments that `enter` had.
        unsafe {
            observation.arguments.restore();
            if let Some(observer) = OBSERVERS.get(index) {
                observer.after(arguments, &mut call, observation.observer_state);
            }
        }
        call.report.map(|report| report.end(result))
    });
}

/// The bytes of a call's arguments. A call's structure holds a pointer to each.
struct OriginalArguments {
    pointers: *const *mut u8,
    sizes: &'static [usize],
    bytes: SmallVec<[std::mem::MaybeUninit<u8>; 128]>,
}

impl OriginalArguments {
    unsafe fn of(arguments: *mut c_void, sizes: &'static [usize]) -> Self {
        let (pointers, mut bytes) = (arguments.cast::<*mut u8>(), SmallVec::new());
        for (index, &size) in sizes.iter().enumerate() {
            // SAFETY: the caller vouches for the sizes.
            bytes.extend_from_slice(unsafe {
                std::slice::from_raw_parts(pointers.add(index).read().cast(), size)
            });
        }
        Self {
            pointers,
            sizes,
            bytes,
        }
    }

    /// Writes the original arguments back. The call must not have returned to the program yet.
    unsafe fn restore(&self) {
        let mut source = self.bytes.as_ptr().cast::<u8>();
        for (index, &size) in self.sizes.iter().enumerate() {
            // SAFETY: each pointer leads to the tracing layer's own copy of an argument of that
            // size.
            unsafe {
                self.pointers.add(index).read().copy_from(source, size);
                source = source.add(size);
            }
        }
    }
}
