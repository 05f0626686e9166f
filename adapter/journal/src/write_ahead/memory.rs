//! The shared memory of a write-ahead log, and where its parts are.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use memmap2::MmapRaw;
use nix::sys::memfd::{MFdFlags, memfd_create};
use parking_lot::Mutex;

use crate::definitions::QueueId;
use crate::file::file_size_limit;

const VERSION: u64 = 2;
const HAS_ENDED: usize = 1;
const CHUNKS_IN_USE: usize = 2;

/// The header and each set of counts have a cache line of their own.
const LINE: usize = 8;
/// The number of queues with counts of their own. Further queues share the process's counts.
const COUNTED_QUEUES: usize = 4094;
pub(super) const CHUNK_WORDS: usize = 512;
const FIRST_CHUNK: usize = (2 + COUNTED_QUEUES) * LINE;
/// Only the chunks that are used take memory. A chunk holds about 90 operations.
const MOST_CHUNKS: usize = 4096;
const TAIL_START: usize = (FIRST_CHUNK + MOST_CHUNKS * CHUNK_WORDS) * size_of::<u64>();
pub(super) const TAIL_BYTES: usize = 48 << 20;

/// The write-ahead log of one process, mapped into that process or into its launcher.
pub struct Log {
    memory: MmapRaw,
    /// The free chunks. The last one that was freed is used first.
    free: Mutex<Vec<Chunk>>,
}

/// The index of a chunk.
pub struct Chunk(usize);

/// Counts submitted operations where the count outlasts the process.
#[derive(Clone)]
pub struct SubmissionCount(Option<Arc<Log>>, Option<QueueId>);

impl SubmissionCount {
    pub fn of(log: Option<Arc<Log>>, queue: Option<QueueId>) -> Self {
        Self(log, queue)
    }

    /// Counts `change` further submissions. A negative `change` takes submissions back.
    #[inline]
    pub fn add(&self, change: i64) {
        if let Some(log) = &self.0 {
            log.counts(self.1)[0].fetch_add(change.cast_unsigned(), Relaxed);
        }
    }
}

impl Log {
    /// Makes an empty log, and gives the file through which another process can open it.
    pub fn create() -> io::Result<(Self, File)> {
        let file = File::from(memfd_create("zescore", MFdFlags::MFD_CLOEXEC)?);
        let bytes = TAIL_START + TAIL_BYTES;
        // Past the limit on file sizes, the kernel would end the program.
        file.set_len(file_size_limit().min(bytes as u64))?;
        let log = Self::map(&file)?;
        log.words()[0].store(VERSION, Release);
        Ok((log, file))
    }

    /// Opens the log of another process.
    pub fn open(file: &File) -> io::Result<Self> {
        let log = Some(Self::map(file)?).filter(|it| it.words()[0].load(Acquire) == VERSION);
        log.ok_or_else(|| io::Error::other("it is from another version of zescore"))
    }

    fn map(file: &File) -> io::Result<Self> {
        let (memory, free) = (MmapRaw::map_raw(file)?, Mutex::default());
        let log = Some(Self { memory, free }).filter(|it| it.capacity() > 0);
        log.ok_or_else(|| io::ErrorKind::FileTooLarge.into())
    }

    /// The number of chunks.
    fn capacity(&self) -> usize {
        self.words().len().saturating_sub(FIRST_CHUNK) / CHUNK_WORDS
    }

    pub(super) fn words(&self) -> &[AtomicU64] {
        let count = self.memory.len().min(TAIL_START) / size_of::<u64>();
        // SAFETY: the mapping is aligned to a page and never shrinks, and this part of it is only
        // used through atomics.
        unsafe { std::slice::from_raw_parts(self.memory.as_ptr().cast(), count) }
    }

    /// Copies `bytes` to `offset` in the tail, if the limit on file sizes has left room for them.
    pub(super) fn write_tail(&self, offset: usize, bytes: &[u8]) -> bool {
        let (start, _only_writer) = (TAIL_START + offset, self.free.lock());
        let fits = start + bytes.len() <= self.memory.len();
        if fits {
            // SAFETY: the range is mapped, and nothing reads it while this process lives.
            unsafe { (self.memory.as_mut_ptr().add(start)).copy_from(bytes.as_ptr(), bytes.len()) };
        }
        fits
    }

    /// Copies a part of the tail of a dead process, as far as that is mapped.
    pub(super) fn read_tail(&self, range: Range<usize>) -> Vec<u8> {
        let [start, end] =
            [range.start, range.end].map(|it| self.memory.len().min(TAIL_START + it));
        // SAFETY: the range is mapped, and its writer is dead.
        unsafe { std::slice::from_raw_parts(self.memory.as_ptr().add(start), end - start) }.to_vec()
    }

    /// Notes that the journal is complete.
    pub fn end(&self) {
        self.words()[HAS_ENDED].store(1, Release);
    }

    pub fn has_ended(&self) -> bool {
        self.words()[HAS_ENDED].load(Acquire) != 0
    }

    fn counts(&self, queue: Option<QueueId>) -> &[AtomicU64] {
        let own = queue.map(QueueId::index).filter(|&it| it < COUNTED_QUEUES);
        &self.words()[own.map_or(1, |index| 2 + index) * LINE..][..2]
    }

    /// The operations that the process has submitted to its first `queues`, and to unknown ones.
    pub fn submitted(&self, queues: usize) -> u64 {
        let queues = (0..queues.min(COUNTED_QUEUES) as u32).map(|id| Some(QueueId(id)));
        let counts = queues
            .chain([None])
            .map(|it| self.counts(it)[0].load(Relaxed));
        counts.fold(0, u64::wrapping_add)
    }

    /// The count of the queue's filtered operations, if the queue has counts of its own.
    pub fn filtered(&self, queue: QueueId) -> Option<&AtomicU64> {
        (queue.index() < COUNTED_QUEUES).then(|| &self.counts(Some(queue))[1])
    }

    /// Gives an empty chunk to `queue`, unless all are in use.
    pub(super) fn take(&self, queue: QueueId) -> Option<Chunk> {
        let (mut free, in_use) = (self.free.lock(), &self.words()[CHUNKS_IN_USE]);
        let has_more = in_use.load(Relaxed) < self.capacity() as u64;
        let fresh = || has_more.then(|| Chunk(in_use.fetch_add(1, Relaxed) as usize));
        let chunk = free.pop().or_else(fresh)?;
        self.chunk(&chunk)[1].store(0, Release);
        self.chunk(&chunk)[0].store(u64::from(queue.0) + 1, Release);
        Some(chunk)
    }

    /// Takes back chunks whose operations are all in the journal.
    pub fn free(&self, chunks: impl Iterator<Item = Chunk>) {
        let chunks = chunks.inspect(|chunk| self.chunk(chunk)[0].store(0, Release));
        self.free.lock().extend(chunks);
    }

    pub(super) fn chunk(&self, Chunk(index): &Chunk) -> &[AtomicU64] {
        &self.words()[FIRST_CHUNK + index * CHUNK_WORDS..][..CHUNK_WORDS]
    }

    /// The entries of each chunk that is in use, with its queue.
    pub fn chunks(&self) -> impl Iterator<Item = (QueueId, &[AtomicU64])> {
        let in_use = self.words()[CHUNKS_IN_USE].load(Acquire) as usize;
        (0..in_use.min(self.capacity())).filter_map(|index| {
            let (owner, entries) = self.chunk(&Chunk(index)).split_first()?;
            let queue = u32::try_from(owner.load(Acquire).checked_sub(1)?).ok()?;
            Some((QueueId(queue), entries))
        })
    }
}
