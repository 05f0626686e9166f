//! Keeps Score-P's call path open in the thread's recorder.
//!
//! A thread gets a recorder with its first event of ours or its first call of MPI, and catches up then.
//! One that has neither gets none.

use std::cell::Cell;
use std::ptr;

use zescore_adapter::definitions::Role;
use zescore_adapter::record::ThreadRecorder;
use zescore_runtime::Session;

use crate::interface::RegionHandle;
use crate::location::{LocationState, RecordedPath};
use crate::{annotations, definitions};

thread_local! {
    /// The location that Score-P has last activated on this thread.
    static CURRENT: Cell<Option<&'static LocationState>> = const { Cell::new(None) };
    /// The location that the recorder has been told of.
    static RECORDED: Cell<Option<&'static LocationState>> = const { Cell::new(None) };
}

/// Makes `state` the calling thread's.
pub fn set_current(state: &'static LocationState) {
    CURRENT.set(Some(state));
}

/// Brings the recorder up to date, if `state` is the calling thread's and that has a recorder.
#[inline]
pub fn follow(state: &'static LocationState) {
    if ptr::eq(CURRENT.get().unwrap_or(state), state) {
        set_current(state);
        Session::if_on_thread(|session, recorder| synchronize(state, session, recorder));
    }
}

/// Gives the calling thread a recorder, if it has entered a call of MPI.
#[inline]
pub fn note_entry(region: RegionHandle) {
    if RECORDED.get().is_none()
        && definitions::is_mpi(region)
        && let Some(session) = Session::get()
    {
        session.on_thread(|_| ());
    }
}

/// Brings a new recorder up to date.
pub fn on_new_recorder(session: &'static Session, recorder: &mut ThreadRecorder) {
    RECORDED.set(None);
    match CURRENT.get() {
        Some(state) => synchronize(state, session, recorder),
        None => annotations::note_location(session, recorder.location(), None),
    }
}

fn synchronize(
    state: &'static LocationState,
    session: &'static Session,
    recorder: &mut ThreadRecorder,
) {
    let path = &mut *state.recorded.lock();
    let recorded = RECORDED.replace(Some(state));
    if !recorded.is_some_and(|recorded| ptr::eq(recorded, state)) {
        *path = RecordedPath::default();
        annotations::note_location(session, recorder.location(), Some(state.number));
    }

    let (depth, entered) = state.beyond(path.open.len());
    // Calls of ours that end with a region have to come before its Leave, so the position is last.
    for region in path.open.drain(depth.min(path.open.len())..).rev() {
        recorder.leave_region(region);
    }
    for (region, is_kept) in entered.into_iter().map_while(|handle| {
        let known = path.defined.get(&handle).copied();
        known.or_else(|| {
            let region = definitions::region(handle)?;
            let is_kept = region.role == Role::ForeignCall && !definitions::may_poll(&region);
            let defined = (session.measurement.region(region), is_kept);
            path.defined.insert(handle, defined);
            Some(defined)
        })
    }) {
        recorder.enter_deferred(region);
        if is_kept {
            recorder.confirm();
        }
        path.open.push(region.id);
    }
    recorder.set_position(state.position());
}
