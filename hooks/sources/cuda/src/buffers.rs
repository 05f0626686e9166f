//! The memory that CUPTI writes its records into.

use std::ptr::NonNull;

use parking_lot::Mutex;
use zescore_adapter::clock::{HostClock, Timestamp, monotonic_nanos};
use zescore_cupti::{Cupti, Record};

use crate::ledger::{Delivery, Done};
use crate::regions::Regions;

#[derive(Default)]
pub struct Buffers(Mutex<Stock>);

#[derive(Default)]
struct Stock {
    /// The oldest first.
    lent: Vec<Loan>,
    /// All zeros, so that no old record is peeked at.
    spare: Vec<Box<[u64]>>,
    done: Vec<Done>,
    dropped: u64,
}

struct Loan {
    buffer: NonNull<[u64]>,
    since: Timestamp,
    since_nanos: u64,
    /// The offset of the last record that has been peeked at.
    taken: Option<usize>,
}

// SAFETY: the buffer belongs to no thread.
unsafe impl Send for Loan {}

impl Buffers {
    /// About 1,200 kernels. Changing buffers costs the launching thread some 20 µs.
    const WORDS: usize = (256 << 10) / size_of::<u64>();
    /// Beyond this many, CUPTI has to drop records. Each launching thread holds at least one.
    const MOST_LENT: usize = 2048;
    const MOST_SPARE: usize = 8;

    pub fn are_all_back(&self) -> bool {
        self.0.lock().lent.is_empty()
    }

    /// Adds what has come since the last time to `delivery`.
    pub fn hand_over(&self, delivery: &mut Delivery, clock: &HostClock) {
        let stock = &mut *self.0.lock();
        delivery.done.append(&mut stock.done);
        delivery.dropped += std::mem::take(&mut stock.dropped);
        delivery.all_until = stock
            .lent
            .first()
            .map_or_else(|| clock.now(), |loan| loan.since);
    }

    /// Takes the finished records out of the buffers that CUPTI withholds. It should have been
    /// flushed just before.
    pub fn peek(&self, cupti: &Cupti, regions: &Regions) {
        /// CUPTI's times are never further off.
        const SLACK: u64 = 1_000_000;
        let (stock, now) = (&mut *self.0.lock(), monotonic_nanos());
        for loan in &mut stock.lent {
            let since = loan.since_nanos.saturating_sub(SLACK);
            let finished = |(start, end)| since <= start && start <= end && end <= now + SLACK;
            // SAFETY: it was all zeros, and while we hold the lock it cannot come back.
            for (offset, record) in unsafe { cupti.peek(loan.buffer, loan.taken, finished) } {
                loan.taken = Some(offset);
                stock.done.push(Done::new(record, regions));
            }
        }
    }

    pub fn lend(&self, clock: &HostClock) -> Option<NonNull<[u64]>> {
        let stock = &mut *self.0.lock();
        (stock.lent.len() < Self::MOST_LENT).then(|| {
            let buffer = stock
                .spare
                .pop()
                .unwrap_or_else(|| vec![0; Self::WORDS].into());
            let buffer = NonNull::from(Box::leak(buffer));
            stock.lent.push(Loan {
                buffer,
                since: clock.now(),
                since_nanos: monotonic_nanos(),
                taken: None,
            });
            buffer
        })
    }

    pub fn take_back(
        &self,
        used: NonNull<[u8]>,
        records: &mut dyn Iterator<Item = (usize, Record)>,
        dropped: u64,
        regions: &Regions,
    ) -> Option<()> {
        // Outside the lock, which a launch may be waiting for.
        let done = records.map(|(offset, record)| (offset, Done::new(record, regions)));
        let done: Vec<_> = done.collect();

        let mut stock = self.0.lock();
        let index = stock
            .lent
            .iter()
            .position(|loan| loan.buffer.addr() == used.addr())?;
        let Loan { buffer, taken, .. } = stock.lent.remove(index);
        let new = done.into_iter().filter(|(offset, _)| Some(*offset) > taken);
        stock.done.extend(new.map(|(_, done)| done));
        stock.dropped += dropped;
        let is_kept = stock.spare.len() < Self::MOST_SPARE;
        drop(stock);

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
