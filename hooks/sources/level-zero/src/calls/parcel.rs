//! Carries a hook's state from prologue to epilogue, for which the layer has one pointer.
//!
//! Calls hardly ever nest, so each thread uses the same box again and again.

use std::cell::Cell;
use std::ffi::c_void;
use std::mem::MaybeUninit;

type Room = MaybeUninit<[u64; 64]>;

thread_local! {
    static SPARE: Cell<Option<Box<Room>>> = const { Cell::new(None) };
}

const fn needs_room<S>() -> bool {
    assert!(size_of::<S>() <= size_of::<Room>() && align_of::<S>() <= align_of::<Room>());
    size_of::<S>() > 0
}

/// The parcel is never null, and its address is even.
#[inline]
pub fn wrap<S>(state: S) -> *mut c_void {
    let parcel: *mut S = if const { needs_room::<S>() } {
        let spare = SPARE.try_with(Cell::take).ok().flatten();
        Box::into_raw(spare.unwrap_or_else(Box::new_uninit)).cast()
    } else {
        std::ptr::dangling_mut::<Room>().cast()
    };
    // SAFETY: the state fits, or takes no room.
    unsafe { parcel.write(state) };
    parcel.cast()
}

/// # Safety
/// `parcel` is what [`wrap`] gave for an `S`, and has not been unwrapped.
#[inline]
pub unsafe fn unwrap<S>(parcel: *mut c_void) -> S {
    // SAFETY: the caller's promise.
    unsafe {
        let state = parcel.cast::<S>().read();
        if const { needs_room::<S>() } {
            let room = Box::from_raw(parcel.cast());
            _ = SPARE.try_with(|spare| spare.set(Some(room)));
        }
        state
    }
}
