//! The callers of a launch, for a program without instrumentation.

use std::ffi::{c_int, c_void};

use smallvec::SmallVec;
use zescore_adapter::record::RegionRef;

use super::cache;
use super::module::Code;
use crate::Session;

/// Only this many of the innermost frames are looked at.
const MOST_FRAMES: usize = 512;

type ReturnAddresses = SmallVec<[usize; 64]>;

// The unwinder of C++ exceptions, which needs no frame pointers. Rust's own library links it.
unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        data: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIP(frame: *mut c_void) -> usize;
}

/// The program's functions on this thread's stack, outermost first. There are none unless the
/// user has asked for them, and the thread's call path is not known already.
#[inline(always)]
pub fn callers(session: &'static Session) -> Vec<RegionRef> {
    match session.config.unwinding {
        true => walk(session),
        false => Vec::new(),
    }
}

#[cold]
fn walk(session: &'static Session) -> Vec<RegionRef> {
    if session.on_thread(|thread| thread.knows_call_path()) {
        return Vec::new();
    }
    let addresses = return_addresses();
    let mut regions = Vec::with_capacity(addresses.len());
    for address in addresses.into_iter().rev() {
        // A call may be the last instruction of its function.
        cache::with(session, Code::Call(address - 1), |found| {
            regions.extend_from_slice(found)
        });
    }
    regions
}

fn return_addresses() -> ReturnAddresses {
    const GO_ON: c_int = 0;
    const STOP: c_int = 5;

    unsafe extern "C" fn visit(frame: *mut c_void, addresses: *mut c_void) -> c_int {
        // SAFETY: the frame is the unwinder's, and `addresses` is the list below.
        let (address, addresses) = unsafe {
            (
                _Unwind_GetIP(frame),
                &mut *addresses.cast::<ReturnAddresses>(),
            )
        };
        addresses.extend((address > 0).then_some(address));
        if addresses.len() < MOST_FRAMES {
            GO_ON
        } else {
            STOP
        }
    }

    let mut addresses = ReturnAddresses::new();
    // SAFETY: `addresses` outlives the call.
    unsafe { _Unwind_Backtrace(visit, (&raw mut addresses).cast()) };
    addresses
}
