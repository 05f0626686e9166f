//! Looks behind the pointers among a call's arguments.

use std::ffi::c_void;

use level_zero_sys::ze_base_desc_t;

/// A pointer that the program has passed to the call that is being traced.
///
/// It is implemented for the fields of the `*_params_t` types. There, the API's own rules make a
/// pointer either null or valid, for as many items as the call says.
pub trait Pointer<T> {
    fn address(&self) -> *const T;

    fn pointee(&self) -> Option<&T> {
        // SAFETY: the API's rules make the pointer null or valid.
        unsafe { self.address().as_ref() }
    }

    /// # Safety
    /// `count` is the argument that tells this array's length.
    unsafe fn items(&self, count: u32) -> &[T] {
        match self.address() {
            first if first.is_null() => &[],
            // SAFETY: the caller's promise.
            first => unsafe { std::slice::from_raw_parts(first, count as usize) },
        }
    }

    fn value(&self) -> Option<T>
    where
        T: Copy,
    {
        self.pointee().copied()
    }
}

impl<T> Pointer<T> for &mut *const T {
    fn address(&self) -> *const T {
        **self
    }
}

impl<T> Pointer<T> for &mut *mut T {
    fn address(&self) -> *const T {
        **self
    }
}

/// The structures that are chained to a descriptor, from its `pNext` on.
///
/// # Safety
/// `first` must be the `pNext` of an argument, and the items must not outlive the call.
pub unsafe fn chain<'a>(first: *const c_void) -> impl Iterator<Item = &'a ze_base_desc_t> {
    // SAFETY: every structure in a chain begins like `ze_base_desc_t`.
    let link = |next: *const c_void| unsafe { next.cast::<ze_base_desc_t>().as_ref() };
    std::iter::successors(link(first), move |desc| link(desc.pNext))
}
