//! Keeps Score-P's call path open in the thread's recorder.
//!
//! A thread gets a recorder with its first event of ours, and catches up then. One that never
//! has such an event gets none.

use std::cell::Cell;
use std::ptr;

use zescore_adapter::record::ThreadRecorder;
use zescore_runtime::Session;

use crate::track::{Mirror, Track};
use crate::{definitions, notes};

thread_local! {
    /// The location that Score-P has last activated on this thread.
    static OWN: Cell<Option<&'static Track>> = const { Cell::new(None) };
    /// The one that the recorder has been told of.
    static SHOWN: Cell<Option<&'static Track>> = const { Cell::new(None) };
}

/// Makes `track` the calling thread's.
pub fn adopt(track: &'static Track) {
    OWN.set(Some(track));
}

/// Brings the recorder up to date, if `track` is the calling thread's and that has a recorder.
#[inline]
pub fn follow(track: &'static Track) {
    if ptr::eq(OWN.get().unwrap_or(track), track) {
        adopt(track);
        Session::if_on_thread(|session, recorder| show(track, session, recorder));
    }
}

/// Brings a new recorder up to date.
pub fn greet(session: &'static Session, recorder: &mut ThreadRecorder) {
    SHOWN.set(None);
    match OWN.get() {
        Some(track) => show(track, session, recorder),
        None => notes::introduce(session, recorder.location(), None),
    }
}

fn show(track: &'static Track, session: &'static Session, recorder: &mut ThreadRecorder) {
    let mirror = &mut *track.mirror.lock();
    let shown = SHOWN.replace(Some(track));
    if !shown.is_some_and(|shown| ptr::eq(shown, track)) {
        *mirror = Mirror::default();
        notes::introduce(session, recorder.location(), Some(track.number));
    }

    let (depth, entered) = track.beyond(mirror.open.len());
    // Calls of ours that end with a region have to come before its Leave, so the position is last.
    for region in mirror.open.drain(depth.min(mirror.open.len())..).rev() {
        recorder.leave_region(region);
    }
    for region in entered.into_iter().map_while(|handle| {
        let known = mirror.defined.get(&handle).copied();
        known.or_else(|| {
            let region = session.measurement.region(definitions::region(handle)?);
            mirror.defined.insert(handle, region);
            Some(region)
        })
    }) {
        recorder.enter_deferred(region);
        mirror.open.push(region.id);
    }
    recorder.set_position(track.position());
}
