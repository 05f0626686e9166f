//! Our heap is separate from the program's. Our code may run inside the program's allocator, or in
//! a signal handler that has interrupted it.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use dlmalloc::Dlmalloc;

use crate::sanitizer::is_sanitized;

/// The global allocator. A sanitizer has to see all memory, or it takes what only we point to for a
/// leak. So in a program that has one, this only passes calls on to `malloc`.
struct Heap {
    blocks: UnsafeCell<Dlmalloc>,
    /// The thread that has locked the heap, or 0.
    owner: AtomicU64,
    is_locked_for_fork: AtomicBool,
}

// SAFETY: only the owner touches the blocks.
unsafe impl Sync for Heap {}

#[global_allocator]
static HEAP: Heap = Heap {
    blocks: UnsafeCell::new(Dlmalloc::new()),
    owner: AtomicU64::new(0),
    is_locked_for_fork: AtomicBool::new(false),
};

fn this_thread() -> u64 {
    // SAFETY: the call has no conditions.
    unsafe { libc::pthread_self() }
}

impl Heap {
    fn lock(&self) {
        for attempt in 0u64.. {
            let taken = self
                .owner
                .compare_exchange(0, this_thread(), Acquire, Relaxed);
            match (taken, attempt) {
                (Ok(_), _) => break,
                (_, ..200) => std::hint::spin_loop(),
                _ => std::thread::sleep(Duration::from_micros(20)),
            }
        }
    }

    fn unlock(&self) {
        self.owner.store(0, Release);
    }

    fn with<R>(&self, work: impl FnOnce(&mut Dlmalloc) -> R) -> R {
        self.lock();
        // SAFETY: this thread is the owner.
        let result = work(unsafe { &mut *self.blocks.get() });
        self.unlock();
        result
    }
}

/// Implements each method by the sanitizer's allocator, or by the call that is given for ours.
macro_rules! by_either {
    ($($method:ident($($name:ident: $type:ty),*) $(-> $result:ty)? = $ours:expr;)*) => {$(
        unsafe fn $method(&self, $($name: $type),*) $(-> $result)? {
            // SAFETY: the caller's promise.
            unsafe {
                match is_sanitized() {
                    true => System.$method($($name),*),
                    false => self.with($ours),
                }
            }
        }
    )*};
}

// SAFETY: every call goes to the same allocator, since the choice never changes.
unsafe impl GlobalAlloc for Heap {
    by_either! {
        alloc(layout: Layout) -> *mut u8 = |it| it.malloc(layout.size(), layout.align());
        alloc_zeroed(layout: Layout) -> *mut u8 = |it| it.calloc(layout.size(), layout.align());
        realloc(block: *mut u8, layout: Layout, size: usize) -> *mut u8 =
            |it| it.realloc(block, layout.size(), layout.align(), size);
        dealloc(block: *mut u8, layout: Layout) = |it| it.free(block, layout.size(), layout.align());
    }
}

/// Has every `fork` lock the heap. Handlers that are registered later run outside of that.
pub fn lock_at_forks() {
    extern "C" fn before() {
        // A signal handler that forks may have interrupted this thread in the heap.
        let must_lock = HEAP.owner.load(Relaxed) != this_thread();
        if must_lock {
            HEAP.lock();
        }
        HEAP.is_locked_for_fork.store(must_lock, Relaxed);
    }
    extern "C" fn after() {
        if HEAP.is_locked_for_fork.load(Relaxed) {
            HEAP.unlock();
        }
    }
    // SAFETY: this only registers handlers, and the library is never unloaded.
    unsafe { libc::pthread_atfork(Some(before), Some(after), Some(after)) };
}
