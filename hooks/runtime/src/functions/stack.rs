//! Where in the program a call is made, by the stack.

use std::ffi::{c_int, c_void};

use smallvec::SmallVec;
use zescore_adapter::event::Note;
use zescore_adapter::record::{RegionRef, ThreadRecorder};

use super::cache;
use super::module::Code;
use crate::Session;

/// Only this many of the innermost frames are looked at.
const MOST_FRAMES: usize = 512;

type CallAddresses = SmallVec<[usize; 64]>;

// The unwinder of C++ exceptions, which needs no frame pointers. Rust's own library links it.
unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        data: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIP(frame: *mut c_void) -> usize;
}

/// Has `enter` enter `region`. If the user has asked for unwinding, the program's functions on the
/// stack are entered first, and a call gets a region with its file and line.
#[inline(always)]
pub fn enter_call<R>(
    session: &'static Session,
    region: Option<RegionRef>,
    enter: impl FnOnce(&mut ThreadRecorder, Option<RegionRef>) -> R,
) -> R {
    let placed = (session.config.unwinding)
        .then(|| enter_callers(session, region))
        .flatten();
    session.on_thread(
        #[inline(always)]
        |thread| {
            let entered = enter(thread, placed.or(region));
            if let Some(region) = placed.and(region) {
                thread.leave_innermost_as(region);
            }
            entered
        },
    )
}

/// Enters a region of the program's, or a call that submits nothing, as [`enter_call`] does.
#[inline(always)]
pub fn enter(session: &'static Session, region: RegionRef, note: Note) {
    enter_call(
        session,
        Some(region),
        #[inline(always)]
        |thread, placed| _ = thread.enter(placed.unwrap_or(region), note),
    );
}

/// Gives the region that has the place of the call `region`, if that is known.
#[cold]
fn enter_callers(session: &'static Session, region: Option<RegionRef>) -> Option<RegionRef> {
    if !session.measurement.is_recording() || session.on_thread(|it| it.is_in_runtime_call()) {
        return None;
    }
    let (calls, mut callers) = (calls(), Vec::new());
    for &address in calls.iter().rev() {
        cache::with(session, Code::Call(address), |it| {
            callers.extend_from_slice(it)
        });
    }
    let call = region.filter(RegionRef::is_call);
    let placed = |&address: &usize| {
        cache::with(session, Code::Place(address, call?.id), |it| {
            it.first().copied()
        })
    };
    let placed = calls.iter().find_map(placed);
    session.on_thread(|thread| thread.enter_callers(&callers));
    placed
}

/// The file and the line of the innermost call on this thread that the program's own source makes.
pub fn place_in_program() -> Option<(String, u32)> {
    calls().into_iter().find_map(cache::place_in_program)
}

/// An address in each call that is under way on this thread, innermost first.
fn calls() -> CallAddresses {
    const GO_ON: c_int = 0;
    const STOP: c_int = 5;

    unsafe extern "C" fn visit(frame: *mut c_void, addresses: *mut c_void) -> c_int {
        // SAFETY: the frame is the unwinder's, and `addresses` is the list below.
        let (address, addresses) = unsafe {
            (
                _Unwind_GetIP(frame),
                &mut *addresses.cast::<CallAddresses>(),
            )
        };
        // A call may be the last instruction of its function.
        addresses.extend(address.checked_sub(1));
        if addresses.len() < MOST_FRAMES {
            GO_ON
        } else {
            STOP
        }
    }

    let mut addresses = CallAddresses::new();
    // SAFETY: `addresses` outlives the call.
    unsafe { _Unwind_Backtrace(visit, (&raw mut addresses).cast()) };
    addresses
}
