//! The C boundary: the functions that Score-P calls.
//!
//! An event's function is declared with the arguments that it reads. Score-P passes more.

use std::ffi::c_uint;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use zescore_runtime::shield;

use crate::definitions::{CALLBACKS, ENDED, text};
use crate::interface::{
    self, Callbacks, Info, LocationHandle, RegionHandle, UntypedFunction, event,
};
use crate::location::LocationState;
use crate::{annotations, call_path, clock};

static PLUGIN_ID: AtomicUsize = AtomicUsize::new(0);
#[unsafe(no_mangle)]
extern "C" fn SCOREP_SubstratePlugin_zescore_get_info() -> Info {
    Info {
        plugin_version: interface::VERSION,
        init: None,
        assign_id,
        init_mpp,
        finalize: None,
        create_location: None,
        activate_cpu_location,
        deactivate_cpu_location,
        delete_location: None,
        pre_unify,
        unused: [None; 4],
        get_event_functions,
        set_callbacks,
        rest: [None; 101],
    }
}

unsafe extern "C" fn set_callbacks(callbacks: *const Callbacks, size: usize) {
    if size < size_of::<Callbacks>() {
        return;
    }
    // SAFETY: the table has that size, and Score-P has read its variables by now.
    let (scorep, directory) = unsafe { (*callbacks, text(((*callbacks).experiment_dir_name)())) };
    shield(|| {
        CALLBACKS.get_or_init(|| scorep);
        annotations::begin(directory.unwrap_or_default().as_ref());
        zescore_runtime::on_new_thread(call_path::on_new_recorder);
    });
}

extern "C" fn assign_id(id: usize) {
    PLUGIN_ID.store(id, Relaxed);
}

extern "C" fn init_mpp() {
    // SAFETY: the rank is known from this call on.
    let rank = CALLBACKS.get().map(|scorep| unsafe { (scorep.ipc_rank)() });
    shield(|| rank.map(|rank| annotations::set_rank(rank.cast_unsigned())));
}

extern "C" fn pre_unify() {
    ENDED.store(true, Relaxed);
    shield(annotations::end);
}

unsafe extern "C" fn get_event_functions(
    mode: c_uint,
    functions: *mut *mut UntypedFunction,
) -> u32 {
    // Score-P may free the table.
    // SAFETY: the call has no preconditions.
    let table =
        unsafe { libc::calloc(event::COUNT, size_of::<UntypedFunction>()) }.cast::<*const ()>();
    // SAFETY: Score-P passes a place for the table.
    unsafe { functions.write(table.cast()) };
    if table.is_null() {
        return 0;
    }
    if mode == interface::RECORDING_ENABLED {
        for (index, function) in [
            (event::PROGRAM_BEGIN, program_begin as *const ()),
            (event::ENABLE_RECORDING, enable_recording as _),
            (event::DISABLE_RECORDING, disable_recording as _),
            (event::ENTER_REGION, enter as _),
            (event::EXIT_REGION, exit as _),
            // A task's begin and end are an Enter and a Leave in the trace.
            (event::THREAD_FORK_JOIN_TASK_BEGIN, enter as _),
            (event::THREAD_FORK_JOIN_TASK_END, exit as _),
            (event::THREAD_FORK_JOIN_FORK, fork as _),
            (event::THREAD_FORK_JOIN_JOIN, join as _),
            (event::CALLING_CONTEXT_ENTER, calling_context_enter as _),
            (event::EXIT_REWIND_REGION, exit_rewind_region as _),
        ] {
            // SAFETY: each index is below the table's length.
            unsafe { table.add(index).write(function) };
        }
    }
    event::COUNT as u32
}

/// The state of a thread's location, which is made on first use and never freed.
///
/// # Safety
/// `location` is null, or one that Score-P has passed to the running call.
unsafe fn state_of(location: LocationHandle) -> Option<&'static LocationState> {
    let scorep = CALLBACKS.get().filter(|_| !location.is_null())?;
    let id = PLUGIN_ID.load(Relaxed);
    // SAFETY: the location is alive, and its data under our id is null or a leaked `LocationState`.
    unsafe {
        let mut state = (scorep.location_data)(location, id).cast::<LocationState>();
        if state.is_null() && (scorep.location_type)(location) == interface::CPU_THREAD {
            state = Box::into_raw(Box::new(LocationState::new((scorep.location_id)(location))));
            (scorep.location_set_data)(location, id, state.cast());
        }
        state.as_ref()
    }
}

/// Changes a location's state, and lets the recorder follow.
///
/// The change is made outside the shield, because Score-P also records calls that we make.
///
/// # Safety
/// As for [`state_of`].
#[inline]
unsafe fn update(location: LocationHandle, change: impl FnOnce(&'static LocationState)) {
    // SAFETY: the caller's promise.
    if let Some(state) = unsafe { state_of(location) } {
        _ = catch_unwind(AssertUnwindSafe(|| change(state)));
        shield(|| call_path::follow(state));
    }
}

unsafe extern "C" fn activate_cpu_location(
    location: LocationHandle,
    parent: LocationHandle,
    fork: u32,
) {
    // SAFETY: the locations come from Score-P.
    unsafe {
        let parent = state_of(parent);
        update(location, |state| {
            call_path::set_current(state);
            state.clear();
        });
        update(location, |state| state.continue_from(parent, fork));
    }
}

unsafe extern "C" fn deactivate_cpu_location(location: LocationHandle, _parent: LocationHandle) {
    // SAFETY: the location comes from Score-P.
    unsafe { update(location, LocationState::clear) }
}

unsafe extern "C" fn enter(location: LocationHandle, time: u64, region: RegionHandle) {
    // SAFETY: the location comes from Score-P.
    unsafe { update(location, |state| state.enter(time, region)) };
    shield(|| call_path::note_entry(region));
}

unsafe extern "C" fn exit(location: LocationHandle) {
    // SAFETY: the location comes from Score-P.
    unsafe { update(location, LocationState::leave) }
}

unsafe extern "C" fn fork(
    location: LocationHandle,
    _time: u64,
    _kind: c_uint,
    _size: u32,
    fork: u32,
) {
    // SAFETY: the location comes from Score-P.
    unsafe { update(location, |state| state.fork(fork)) }
}

unsafe extern "C" fn join(location: LocationHandle) {
    // SAFETY: the location comes from Score-P.
    unsafe { update(location, LocationState::join) }
}

unsafe extern "C" fn calling_context_enter(location: LocationHandle) {
    // SAFETY: the location comes from Score-P.
    unsafe { update(location, LocationState::lose_count) }
}

unsafe extern "C" fn exit_rewind_region(
    location: LocationHandle,
    _: u64,
    _: RegionHandle,
    rewind: bool,
) {
    if rewind {
        // SAFETY: the location comes from Score-P.
        unsafe { update(location, LocationState::lose_count) }
    }
}

extern "C" fn program_begin(_location: LocationHandle, time: u64) {
    shield(|| {
        clock::observe(time);
        annotations::set_begin(time);
    });
}

extern "C" fn enable_recording() {
    shield(|| annotations::set_recording(true));
}

extern "C" fn disable_recording() {
    shield(|| annotations::set_recording(false));
}
