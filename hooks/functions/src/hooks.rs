//! What `-finstrument-functions` calls.

use std::ffi::{c_int, c_void};

use zescore_adapter::record::RegionRef;
use zescore_process::{Rival, RivalOf, Session, shield};

use crate::cache;

type Hook = unsafe extern "C" fn(*mut c_void, *mut c_void);

/// # Safety
/// Only for the compiler to call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn __cyg_profile_func_enter(function: *mut c_void, caller: *mut c_void) {
    static RIVAL: RivalOf = RivalOf::new(c"__cyg_profile_func_enter");
    // SAFETY: these are the compiler's arguments.
    if unsafe { pass_on(&RIVAL, function, caller) } {
        with_region(function, |session, region| {
            session.on_thread(|thread| thread.enter_function(region, function.addr()))
        });
    }
}

/// # Safety
/// Only for the compiler to call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn __cyg_profile_func_exit(function: *mut c_void, caller: *mut c_void) {
    static RIVAL: RivalOf = RivalOf::new(c"__cyg_profile_func_exit");
    // SAFETY: these are the compiler's arguments.
    if unsafe { pass_on(&RIVAL, function, caller) } {
        let mut has_left = false;
        shield(|| {
            Session::if_on_thread(|_, thread| has_left = thread.leave_function(function.addr()))
        });
        if !has_left {
            leave_outer(function);
        }
    }
}

/// For a function that is filtered, or has others open inside it after a `longjmp`.
#[inline(never)]
fn leave_outer(function: *mut c_void) {
    with_region(function, |session, region| {
        _ = session.on_thread(|thread| thread.leave_region(region.id))
    });
}

/// Calls the hook that ours hides, and says whether the function is still ours to record.
#[inline]
unsafe fn pass_on(rival: &RivalOf, function: *mut c_void, caller: *mut c_void) -> bool {
    let rival = rival.get();
    if let Rival::ScoreP(hook) | Rival::Other(hook) = rival {
        // SAFETY: a function by this name has this type.
        unsafe { std::mem::transmute::<*mut c_void, Hook>(hook)(function, caller) };
    }
    !matches!(rival, Rival::ScoreP(_))
}

#[inline(always)]
fn with_region(function: *mut c_void, record: impl FnOnce(&'static Session, RegionRef)) {
    shield(|| {
        let session = Session::unless_forked()?;
        let region = cache::function(session, function.addr())?;
        record(session, region);
        Some(())
    });
}

/// Another library may come to lie where this one was.
///
/// # Safety
/// As for the C library's `dlclose`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dlclose(library: *mut c_void) -> c_int {
    type Close = unsafe extern "C" fn(*mut c_void) -> c_int;
    // SAFETY: the name is terminated, and a function by this name has this type.
    let result = unsafe {
        let real = libc::dlsym(libc::RTLD_NEXT, c"dlclose".as_ptr());
        std::mem::transmute::<*mut c_void, Option<Close>>(real).map_or(-1, |close| close(library))
    };
    cache::forget_addresses();
    result
}
