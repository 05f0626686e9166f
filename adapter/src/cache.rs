//! Hints to the processor's caches.
//!
//! A driver call touches so much memory that our objects are seldom cached afterwards. A hint before
//! the call, or some entries ahead in a loop, lets them arrive meanwhile.

use std::sync::Arc;

pub const LINE: usize = 64;
/// A loop fetches the entry that is so far ahead.
pub const LOOKAHEAD: usize = 3;

/// Has the `bytes` from `start` on fetched for writing. The address need not be valid.
#[inline(always)]
pub fn prefetch<T>(start: *const T, bytes: usize) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..bytes).step_by(LINE) {
        let line = start.wrapping_byte_add(offset);
        // SAFETY: it is only a hint, whatever the address, and ignored where it is unknown.
        unsafe {
            std::arch::asm!("prefetchw [{}]", in(reg) line, options(nostack, readonly, preserves_flags));
        }
    }
}

/// Has a shared object fetched for writing, with the reference counts in front of it.
#[inline(always)]
pub fn prefetch_shared<T>(object: &Arc<T>) {
    const COUNTS: usize = 2 * size_of::<usize>();
    let start = Arc::as_ptr(object).wrapping_byte_sub(COUNTS);
    prefetch(start, COUNTS + size_of::<T>() + LINE - 1);
}
