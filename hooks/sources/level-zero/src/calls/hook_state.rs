//! Carries a hook's state from prologue to epilogue, for which the layer has one pointer.
//!
//! Calls hardly ever nest, so each thread uses the same box again and again.

use std::cell::Cell;
use std::ffi::c_void;
use std::mem::MaybeUninit;

type Storage = MaybeUninit<[u64; 64]>;

thread_local! {
    static SPARE: Cell<Option<Box<Storage>>> = const { Cell::new(None) };
}

const fn needs_storage<S>() -> bool {
    assert!(size_of::<S>() <= size_of::<Storage>() && align_of::<S>() <= align_of::<Storage>());
    size_of::<S>() > 0
}

/// Stores `state`, and gives a pointer to it. That is never null, and its address is even.
#[inline]
pub fn store<S>(state: S) -> *mut c_void {
    let pointer: *mut S = if const { needs_storage::<S>() } {
        let spare = SPARE.try_with(Cell::take).ok().flatten();
        Box::into_raw(spare.unwrap_or_else(Box::new_uninit)).cast()
    } else {
        std::ptr::dangling_mut::<Storage>().cast()
    };
    // SAFETY: the state fits, or takes no room.
    unsafe { pointer.write(state) };
    pointer.cast()
}

/// # Safety
/// `pointer` is what [`store`] gave for an `S`, and has not been taken yet.
#[inline]
pub unsafe fn take<S>(pointer: *mut c_void) -> S {
    // SAFETY: the caller's promise.
    unsafe {
        let state = pointer.cast::<S>().read();
        if const { needs_storage::<S>() } {
            let storage = Box::from_raw(pointer.cast());
            _ = SPARE.try_with(|spare| spare.set(Some(storage)));
        }
        state
    }
}
