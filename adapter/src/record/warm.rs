//! Hides the wait for memory that another core has read last.

use rtrb::Producer;

/// Has the processor fetch the next `count` slots of a ring for writing, in the background.
///
/// That pays just before a slow call, whose own locks would otherwise wait for our stores.
#[inline]
pub fn warm_up<T>(ring: &mut Producer<T>, count: usize) {
    #[cfg(target_arch = "x86_64")]
    if let Ok(mut chunk) = ring.write_chunk_uninit(count) {
        const LINE: usize = 64;
        let slots = chunk.as_mut_slices().0;
        for offset in (0..size_of_val(slots)).step_by(LINE) {
            let line = slots.as_ptr().wrapping_byte_add(offset);
            // SAFETY: it is only a hint, which a processor that lacks it ignores.
            unsafe {
                std::arch::asm!("prefetchw [{}]", in(reg) line, options(nostack, readonly, preserves_flags));
            }
        }
    }
}
