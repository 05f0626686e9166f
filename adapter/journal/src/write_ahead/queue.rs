//! One queue's entries in the write-ahead log.

use std::collections::VecDeque;
use std::num::NonZeroU16;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::memory::{CHUNK_WORDS, Chunk, Log};
use crate::clock::Timestamp;
use crate::definitions::QueueId;
use crate::event::{Operation, Span};
use crate::file::fast_path::{Room, write_span};

const LENGTH_BITS: u32 = 8;

/// Appends one queue's finished work to the log.
pub struct QueueLog {
    log: Arc<Log>,
    queue: QueueId,
    /// The queue's chunks, the oldest first, each with its number of entries without an ordinal.
    chunks: VecDeque<(Chunk, u32)>,
    /// The number of chunks that have been [taken as spent](Self::take_spent).
    spent: u32,
    /// The next word of the last chunk.
    next: usize,
}

/// Where an entry is in its queue's part of the log.
#[derive(Clone, Copy)]
pub struct EntryPosition {
    /// The number of the chunk among all that the queue has had.
    chunk: u32,
    word: NonZeroU16,
}

impl QueueLog {
    pub fn new(log: Arc<Log>, queue: QueueId) -> Self {
        Self {
            log,
            queue,
            chunks: VecDeque::new(),
            spent: 0,
            next: CHUNK_WORDS,
        }
    }

    pub fn set_filtered(&self, count: u64) {
        self.log
            .filtered(self.queue)
            .inspect(|it| it.store(count, Relaxed));
    }

    /// Adds an entry for `span`. Gives `None` if the log is full.
    pub fn append(&mut self, span: &Span) -> Option<EntryPosition> {
        let mut bytes = [0; size_of::<Room>()];
        let length = write_span(&mut bytes, [span.start.0, span.ticks()], &span.operation);
        let payload = &bytes.as_chunks().0[..length.div_ceil(8)];
        if self.next + payload.len() + 2 > CHUNK_WORDS {
            self.chunks.push_back((self.log.take(self.queue)?, 0));
            self.next = 1;
        }
        let number = self.spent.wrapping_add(self.chunks.len() as u32 - 1);
        let (chunk, open) = self.chunks.back_mut()?;
        let (head, rest) = self.log.chunk(chunk)[self.next..].split_first()?;
        for (word, &value) in rest.iter().zip(payload) {
            word.store(u64::from_le_bytes(value), Relaxed);
        }
        rest[payload.len()].store(0, Relaxed);
        head.store(length as u64, Release);
        *open += 1;
        let word = NonZeroU16::new(self.next as u16)?;
        self.next += 1 + payload.len();
        Some(EntryPosition {
            chunk: number,
            word,
        })
    }

    /// Notes that the entry's span is about to be passed to the journal, after `ordinal` others.
    pub fn set_ordinal(&mut self, entry: EntryPosition, ordinal: u64) {
        let (chunk, open) = &mut self.chunks[entry.chunk.wrapping_sub(self.spent) as usize];
        let head = &self.log.chunk(chunk)[usize::from(entry.word.get())];
        head.store(head.load(Relaxed) | (ordinal + 1) << LENGTH_BITS, Release);
        *open -= 1;
    }

    /// Lets no entry follow in the present chunk.
    pub fn close(&mut self) {
        self.next = CHUNK_WORDS;
    }

    /// Takes the chunks that are full, and whose entries all have their ordinals.
    pub fn take_spent(&mut self) -> impl Iterator<Item = Chunk> {
        let full = self
            .chunks
            .len()
            .saturating_sub((self.next < CHUNK_WORDS).into());
        let count = self.chunks.range(..full).take_while(|it| it.1 == 0).count();
        self.spent = self.spent.wrapping_add(count as u32);
        self.chunks.drain(..count).map(|(chunk, _)| chunk)
    }
}

/// The spans in the `words` of a chunk, each with its ordinal if it has one.
pub fn entries(mut words: &[AtomicU64]) -> impl Iterator<Item = (Span, Option<u64>)> {
    std::iter::from_fn(move || {
        let (head, rest) = words.split_first()?;
        let head = head.load(Acquire);
        let payload;
        (payload, words) = rest.split_at_checked(usize::from(head as u8).div_ceil(8))?;
        let bytes: Vec<_> = payload
            .iter()
            .flat_map(|it| it.load(Relaxed).to_le_bytes())
            .collect();
        let (start, ticks, operation): (Timestamp, u64, Operation) =
            postcard::from_bytes(&bytes).ok()?;
        let end = Timestamp(start.0.saturating_add(ticks));
        Some((
            Span {
                start,
                end,
                operation,
            },
            (head >> LENGTH_BITS).checked_sub(1),
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::definitions::{GraphId, LocationId, RegionId};
    use crate::event::{Callsite, Detail, GraphNode, Origin, Shape};

    /// A span with the longest encoding that there is.
    fn span(serial: u64) -> Span {
        const MOST: u32 = u32::MAX;
        let shape = Shape {
            groups: [MOST; 3],
            group_size: [MOST; 3],
            local_memory: MOST,
        };
        let origin = Origin {
            thread: LocationId(MOST),
            serial: !serial,
            callsite: Some(Callsite(MOST)),
        };
        let node = Some(GraphNode {
            graph: GraphId(MOST),
            index: MOST,
        });
        let operation = Operation {
            region: RegionId(MOST),
            detail: Detail::Kernel(shape),
            origin,
            node,
        };
        Span {
            start: Timestamp(1 << 63),
            end: Timestamp::MAX,
            operation,
        }
    }

    #[test]
    fn entries_stay_until_their_chunk_is_spent_and_then_make_room() {
        let log = Arc::new(Log::create().unwrap().0);
        let mut queue = QueueLog::new(log.clone(), QueueId(7));
        let found = || -> Vec<_> { log.chunks().flat_map(|(_, words)| entries(words)).collect() };
        let written: Vec<_> = (0..100)
            .map(|it| queue.append(&span(it)).unwrap())
            .collect();
        (1..100).for_each(|it| queue.set_ordinal(written[it], it as u64 - 1));
        assert_eq!(
            queue.take_spent().count(),
            0,
            "the first entry has no ordinal"
        );
        let expected = (0..100).map(|it| (span(it), it.checked_sub(1)));
        assert_eq!(found(), expected.collect::<Vec<_>>());

        queue.set_ordinal(written[0], 99);
        queue.close();
        log.free(queue.take_spent());
        queue.append(&span(100)).unwrap();
        assert_eq!(found(), [(span(100), None)]);
    }
}
