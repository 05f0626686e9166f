//! Our memory is apart from the program's. Our code may run inside the program's allocator, or in a
//! signal handler that has interrupted it.

use std::alloc::{GlobalAlloc, Layout, System};

use dlmalloc::GlobalDlmalloc;

use crate::sanitizer::is_sanitized;

struct Heap;

#[global_allocator]
static HEAP: Heap = Heap;

/// A sanitizer has to see all memory, or it takes what only we point to for a leak.
fn chosen() -> &'static dyn GlobalAlloc {
    match is_sanitized() {
        true => &System,
        false => &GlobalDlmalloc,
    }
}

// SAFETY: every call goes to the same allocator, since the choice never changes.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { chosen().alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { chosen().alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { chosen().realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { chosen().dealloc(block, layout) }
    }
}

/// Has every `fork` lock the heap. Handlers that are registered later run outside of that.
pub fn survive_forks() {
    // SAFETY: this only registers handlers, and the library is never unloaded.
    unsafe { dlmalloc::enable_alloc_after_fork() };
}
