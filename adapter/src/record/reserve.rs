//! The space on a file system that a trace leaves to the program.

use std::path::Path;

use nix::sys::statvfs::{Statvfs, fstatvfs, statvfs};
use zescore_journal::file::JournalWriter;

#[derive(Default)]
pub(super) struct DiskReserve {
    /// The size of the reserve on the journal's file system and on its destination's, which is set at
    /// the first check.
    bytes: [Option<u64>; 2],
    /// The journal's length at which the free space is checked again.
    next_check: u64,
}

impl DiskReserve {
    const LEAST: u64 = 1 << 20;
    const MOST: u64 = 16 << 30;
    /// The least and the most bytes that are written between two checks.
    const STEP: (u64, u64) = (64 << 10, 4 << 20);

    /// Gives the size of a reserve if no more than that is free. A journal on the node has to fit
    /// into its `destination` too.
    #[inline]
    pub fn is_reached_by(
        &mut self,
        journal: &mut JournalWriter,
        destination: Option<&Path>,
    ) -> Option<u64> {
        (journal.length() >= self.next_check).then(|| self.check(journal, destination))?
    }

    #[cold]
    fn check(&mut self, journal: &mut JournalWriter, destination: Option<&Path>) -> Option<u64> {
        let (length, unwritten) = (journal.length(), journal.unwritten().0.len() as u64);
        let own = journal
            .file
            .descriptor()
            .ok()
            .and_then(|it| fstatvfs(it).ok());
        let systems = [
            (own, unwritten),
            (destination.and_then(|it| statvfs(it).ok()), length),
        ];
        let spare = |((system, to_come), bytes): ((Option<Statvfs>, u64), &mut Option<u64>)| {
            // A file system without a limit has no capacity.
            let system = system.filter(|it| it.blocks() > 0)?;
            let [capacity, free] = [system.blocks(), system.blocks_available()]
                .map(|blocks| blocks.saturating_mul(system.fragment_size()));
            let reserve = *bytes.get_or_insert(Self::size(capacity, free));
            Some((free.saturating_sub(reserve + to_come), reserve))
        };
        let least = systems
            .into_iter()
            .zip(&mut self.bytes)
            .filter_map(spare)
            .min();
        let (spare, reserve) = least.unwrap_or((u64::MAX, 0));
        // Other ranks write meanwhile.
        self.next_check = length + (spare / 64).clamp(Self::STEP.0, Self::STEP.1);
        (spare == 0).then_some(reserve)
    }

    /// Sizes the reserve so that a disk that is nearly full from the start still gets a short trace.
    fn size(capacity: u64, free: u64) -> u64 {
        (capacity / 10).min(free / 2).clamp(Self::LEAST, Self::MOST)
    }
}
