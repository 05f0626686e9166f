//! A ring for one writing and one reading thread.
//!
//! It is our own since every event passes through it. A push is a dozen instructions that are always
//! inlined, against some fifty with the crate `rtrb`, and the writer can have its memory prefetched.

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::cache::{LINE, prefetch};

/// Makes a ring that holds `capacity` items.
pub fn ring<T: Copy + Send>(capacity: usize) -> (Producer<T>, Consumer<T>) {
    assert!(capacity > 0);
    // SAFETY: a slot need not be initialised.
    let slots = unsafe { Box::new_uninit_slice(capacity).assume_init() };
    let shared = Arc::new(Shared {
        slots,
        written: PaddedCount::default(),
        read: PaddedCount::default(),
    });
    let producer = Producer {
        shared: shared.clone(),
        next: 0,
        written: 0,
        limit: capacity,
    };
    (producer, Consumer(shared))
}

/// The item with a number is in the slot of that number modulo the capacity. Those from `read` up
/// to `written` are the consumer's, and all other slots are the producer's.
struct Shared<T> {
    slots: Box<[UnsafeCell<MaybeUninit<T>>]>,
    written: PaddedCount,
    read: PaddedCount,
}

// SAFETY: each slot belongs to one end at a time, and is handed over through the counts.
unsafe impl<T: Send> Sync for Shared<T> {}

/// A count with two cache lines of its own, since processors fetch lines in pairs.
#[derive(Default)]
#[repr(align(128))]
struct PaddedCount(AtomicUsize);

/// The writing end of a ring.
pub struct Producer<T> {
    shared: Arc<Shared<T>>,
    next: usize,
    written: usize,
    /// `written` can go up to this without a look at the other end.
    limit: usize,
}

impl<T: Copy> Producer<T> {
    /// Whether `count` more items fit.
    #[inline(always)]
    pub fn has_room_for(&mut self, count: usize) -> bool {
        if self.limit - self.written < count {
            self.limit = self.shared.read.0.load(Acquire) + self.shared.slots.len();
            return self.limit - self.written >= count;
        }
        true
    }

    /// Adds `item` if there is room, and says whether there was.
    #[inline(always)]
    #[must_use]
    pub fn push(&mut self, item: T) -> bool {
        if !self.has_room_for(1) {
            return false;
        }
        let Shared { slots, written, .. } = &*self.shared;
        // SAFETY: there is room, so the slot is not the consumer's.
        unsafe { slots[self.next].get().write(MaybeUninit::new(item)) };
        self.next += 1;
        if self.next == slots.len() {
            self.next = 0;
        }
        self.written += 1;
        written.0.store(self.written, Release);
        true
    }

    /// Has the processor fetch the next `SLOTS` slots for writing, in the background, since another
    /// core has read them last.
    ///
    /// That pays just before a slow call, whose own locks would otherwise wait for our stores.
    #[inline(always)]
    pub fn prefetch<const SLOTS: usize>(&self) {
        let next = self.shared.slots.as_ptr().wrapping_add(self.next);
        // The line in which the slots begin has just been written to.
        prefetch(next.wrapping_byte_add(LINE - 1), size_of::<[T; SLOTS]>());
    }
}

/// The reading end of a ring.
pub struct Consumer<T>(Arc<Shared<T>>);

impl<T: Copy> Consumer<T> {
    /// Gives `take` all that has been pushed so far, in at most two parts, neither of them empty.
    pub fn drain(&mut self, mut take: impl FnMut(&[T])) {
        let Shared {
            slots,
            written,
            read,
        } = &*self.0;
        let (mut from, to) = (read.0.load(Relaxed), written.0.load(Acquire));
        while from < to {
            let rest = &slots[from % slots.len()..];
            let count = rest.len().min(to - from);
            // SAFETY: these slots have been written, and stay as they are until `read` passes them.
            take(unsafe { std::slice::from_raw_parts(rest.as_ptr().cast(), count) });
            from += count;
            read.0.store(from, Release);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_ring_refuses_an_item_until_it_is_drained() {
        let (mut producer, mut consumer) = ring(3);
        assert!(producer.push(1) && producer.push(2));
        consumer.drain(|items| assert_eq!(items, [1, 2]));
        assert!(producer.has_room_for(3) && !producer.has_room_for(4));
        assert_eq!(
            [3, 4, 5, 6].map(|n| producer.push(n)),
            [true, true, true, false]
        );
        let mut parts = Vec::new();
        consumer.drain(|items| parts.push(items.to_vec()));
        assert_eq!(parts, [vec![3], vec![4, 5]]);
        assert!(producer.push(6));
    }

    #[test]
    fn items_reach_another_thread_whole_and_in_order() {
        const COUNT: u64 = 50_000;
        let (mut producer, mut consumer) = ring(97);
        std::thread::spawn(move || {
            for number in 0..COUNT {
                producer.prefetch::<2>();
                while !producer.push([number; 5]) {
                    std::thread::yield_now();
                }
            }
        });
        let (mut expected, began) = (0, std::time::Instant::now());
        while expected < COUNT {
            assert!(
                began.elapsed().as_secs() < 300,
                "only {expected} items came"
            );
            consumer.drain(|items| {
                for &item in items {
                    assert_eq!(item, [expected; 5]);
                    expected += 1;
                }
            });
            std::thread::yield_now();
        }
    }
}
