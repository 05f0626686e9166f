//! The space on a file system that a trace leaves to the program.

use nix::sys::statvfs::fstatvfs;
use zescore_journal::file::JournalWriter;

#[derive(Default)]
pub(super) struct DiskReserve {
    /// The size of the reserve, which is set at the first check.
    bytes: Option<u64>,
    /// The journal's length at which the free space is checked again.
    next_check: u64,
}

impl DiskReserve {
    const LEAST: u64 = 1 << 20;
    const MOST: u64 = 16 << 30;
    /// The least and the most bytes that are written between two checks.
    const STEP: (u64, u64) = (64 << 10, 4 << 20);

    /// Gives the size of the reserve if no more than that is free.
    #[inline]
    pub fn is_reached_by(&mut self, journal: &mut JournalWriter) -> Option<u64> {
        (journal.length() >= self.next_check).then(|| self.check(journal))?
    }

    #[cold]
    fn check(&mut self, journal: &mut JournalWriter) -> Option<u64> {
        self.next_check = journal.length() + Self::STEP.1;
        let system = fstatvfs(journal.file.descriptor().ok()?).ok()?;
        let [capacity, free] = [system.blocks(), system.blocks_available()]
            .map(|blocks| blocks.saturating_mul(system.fragment_size()));
        let reserve = *self.bytes.get_or_insert(Self::size(capacity, free));
        let spare = free.saturating_sub(reserve + journal.unwritten().0.len() as u64);
        // Other ranks write meanwhile.
        self.next_check = journal.length() + (spare / 64).clamp(Self::STEP.0, Self::STEP.1);
        // A file system without a limit has no capacity.
        (capacity > 0 && spare == 0).then_some(reserve)
    }

    /// Sizes the reserve so that a disk that is nearly full from the start still gets a short trace.
    fn size(capacity: u64, free: u64) -> u64 {
        (capacity / 10).min(free / 2).clamp(Self::LEAST, Self::MOST)
    }
}
