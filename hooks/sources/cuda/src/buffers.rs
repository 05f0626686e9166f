//! The memory that CUPTI writes its records into.

use std::ptr::NonNull;

use parking_lot::Mutex;
use zescore_adapter::clock::{HostClock, Timestamp, monotonic_nanos};
use zescore_cupti::{ActivityRecord, Cupti};

use crate::matcher::{FinishedWork, MatcherInput};
use crate::regions::CudaRegions;

#[derive(Default)]
pub struct Buffers(Mutex<BufferPool>);

#[derive(Default)]
struct BufferPool {
    /// The buffers that CUPTI has, the oldest first.
    lent: Vec<LentBuffer>,
    /// The free buffers. They are all zeros, so that no old record is peeked at.
    spare: Vec<Box<[u64]>>,
    done: Vec<FinishedWork>,
    dropped: u64,
}

struct LentBuffer {
    buffer: NonNull<[u64]>,
    since: Timestamp,
    since_nanos: u64,
    /// The offset of the last record that has been peeked at.
    last_peeked: Option<usize>,
}

// SAFETY: the buffer belongs to no thread.
unsafe impl Send for LentBuffer {}

impl Buffers {
    /// A buffer holds about 1,200 kernels. Changing buffers costs the launching thread some 20 µs.
    const WORDS: usize = (256 << 10) / size_of::<u64>();
    /// Beyond this many buffers, CUPTI has to drop records. Each launching thread holds at least
    /// one.
    const MOST_LENT: usize = 2048;
    const MOST_SPARE: usize = 8;

    pub fn are_all_back(&self) -> bool {
        self.0.lock().lent.is_empty()
    }

    /// Moves the records that have come since the last time to `input`.
    pub fn drain_into(&self, input: &mut MatcherInput, clock: &HostClock) {
        let pool = &mut *self.0.lock();
        input.done.append(&mut pool.done);
        input.dropped += std::mem::take(&mut pool.dropped);
        input.all_until = pool
            .lent
            .first()
            .map_or_else(|| clock.now(), |lent| lent.since);
    }

    /// Takes the finished records out of the buffers that CUPTI withholds. CUPTI should have been
    /// flushed just before.
    pub fn peek(&self, cupti: &Cupti, regions: &CudaRegions) {
        /// CUPTI's times are never further off.
        const SLACK: u64 = 1_000_000;
        let (pool, now) = (&mut *self.0.lock(), monotonic_nanos());
        for lent in &mut pool.lent {
            let since = lent.since_nanos.saturating_sub(SLACK);
            let finished = |(start, end)| since <= start && start <= end && end <= now + SLACK;
            // SAFETY: it was all zeros, and while we hold the lock it cannot come back.
            for (offset, record) in unsafe { cupti.peek(lent.buffer, lent.last_peeked, finished) } {
                lent.last_peeked = Some(offset);
                pool.done.push(FinishedWork::new(record, regions));
            }
        }
    }

    pub fn lend(&self, clock: &HostClock) -> Option<NonNull<[u64]>> {
        let pool = &mut *self.0.lock();
        (pool.lent.len() < Self::MOST_LENT).then(|| {
            let buffer = pool
                .spare
                .pop()
                .unwrap_or_else(|| vec![0; Self::WORDS].into());
            let buffer = NonNull::from(Box::leak(buffer));
            pool.lent.push(LentBuffer {
                buffer,
                since: clock.now(),
                since_nanos: monotonic_nanos(),
                last_peeked: None,
            });
            buffer
        })
    }

    pub fn take_back(
        &self,
        used: NonNull<[u8]>,
        records: &mut dyn Iterator<Item = (usize, ActivityRecord)>,
        dropped: u64,
        regions: &CudaRegions,
    ) -> Option<()> {
        // The records are converted outside the lock, which a launch may be waiting for.
        let done = records.map(|(offset, record)| (offset, FinishedWork::new(record, regions)));
        let done: Vec<_> = done.collect();

        let mut pool = self.0.lock();
        let index = pool
            .lent
            .iter()
            .position(|lent| lent.buffer.addr() == used.addr())?;
        let LentBuffer {
            buffer,
            last_peeked,
            ..
        } = pool.lent.remove(index);
        let new = done
            .into_iter()
            .filter(|(offset, _)| Some(*offset) > last_peeked);
        pool.done.extend(new.map(|(_, done)| done));
        pool.dropped += dropped;
        let is_kept = pool.spare.len() < Self::MOST_SPARE;
        drop(pool);

        // SAFETY: it is the box that was leaked, and CUPTI is done with it.
        let mut buffer = unsafe { Box::from_raw(buffer.as_ptr()) };
        is_kept.then(|| {
            // After each wait a buffer comes back that is nearly empty. The margin is for a
            // record that CUPTI has begun and taken back.
            let words = (used.len() + 4096) / size_of::<u64>();
            buffer[..words.min(Self::WORDS)].fill(0);
            self.0.lock().spare.push(buffer);
        })
    }
}
