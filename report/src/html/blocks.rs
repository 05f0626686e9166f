//! One location's visits in bounded memory.
//!
//! All visits are kept as they are while they fit. Beyond that the track has a *resolution*, a
//! power of two: neighbours that are shorter, and start in the same multiple of it, become one
//! block. The resolution doubles whenever the track is full, so that what is long stays exact.

use zescore_analysis::read::FlowEnd;
use zescore_analysis::trace::Nanos;
use zescore_journal::definitions::RegionId;
use zescore_journal::event::Detail;

/// Visits that are nested more deeply than this are left out.
pub const MOST_ROWS: usize = 64;

/// A visit, or several. The region and the detail are those of the longest.
#[derive(Clone, Copy)]
pub struct Block {
    pub start: Nanos,
    pub end: Nanos,
    pub region: RegionId,
    pub detail: Detail,
    /// The block's part in a flow. A block of several visits has none.
    pub flow: FlowEnd,
    /// Whether the visit had not ended when its journal broke off.
    pub is_open: bool,
    pub count: u64,
    /// The visits' own time, without the gaps between them.
    pub busy: Nanos,
    longest: Nanos,
}

impl Block {
    pub fn new(
        (start, end): (Nanos, Nanos),
        region: RegionId,
        detail: Detail,
        flow: FlowEnd,
    ) -> Self {
        let length = end.saturating_sub(start);
        Self {
            start,
            end: start + length,
            region,
            detail,
            flow,
            is_open: false,
            count: 1,
            busy: length,
            longest: length,
        }
    }

    /// Merges the block that follows into this one, if the resolution allows.
    fn absorb(&mut self, next: &Self, resolution: Nanos) -> bool {
        if next.is_open
            || self.longest.max(next.longest) >= resolution
            || (self.start ^ next.start) >= resolution
        {
            return false;
        }
        if next.longest > self.longest {
            (self.region, self.detail, self.longest) = (next.region, next.detail, next.longest);
        }
        (self.end, self.flow) = (next.end.max(self.end), FlowEnd::None);
        self.count += next.count;
        self.busy += next.busy;
        true
    }
}

pub struct BlockTrack {
    /// The blocks at each depth, in time order.
    pub rows: Vec<Vec<Block>>,
    /// The length below which neighbours are merged, or 0 while nothing has been merged.
    pub resolution: Nanos,
    /// The number of visits that were nested too deeply to be kept.
    pub too_deep: u64,
    blocks: usize,
    most_blocks: usize,
}

impl BlockTrack {
    pub fn new(most_blocks: usize) -> Self {
        Self {
            rows: Vec::new(),
            resolution: 0,
            too_deep: 0,
            blocks: 0,
            most_blocks,
        }
    }

    pub fn add(&mut self, depth: usize, block: Block) {
        if depth >= MOST_ROWS {
            self.too_deep += 1;
            return;
        }
        if self.rows.len() <= depth {
            self.rows.resize_with(depth + 1, Vec::new);
        }
        let row = &mut self.rows[depth];
        if !row
            .last_mut()
            .is_some_and(|last| last.absorb(&block, self.resolution))
        {
            row.push(block);
            self.blocks += 1;
        }
        while self.blocks > self.most_blocks
            && let Some(resolution) = self.resolution.max(1).checked_mul(2)
        {
            self.coarsen(resolution);
        }
    }

    fn coarsen(&mut self, resolution: Nanos) {
        for row in &mut self.rows {
            row.dedup_by(|next, last| last.absorb(next, resolution));
        }
        (self.resolution, self.blocks) = (resolution, self.rows.iter().map(Vec::len).sum());
    }
}

/// Gives the highest limit on each of `wants` with which all of them fit into `room`.
pub fn fair_share(mut wants: Vec<u64>, mut room: u64) -> u64 {
    wants.sort();
    for (want, others) in wants.iter().zip((1..=wants.len() as u64).rev()) {
        if *want > room / others {
            return room / others;
        }
        room -= want;
    }
    u64::MAX
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merging_keeps_the_count_the_time_and_every_long_visit() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut track, mut visits, mut now) = (BlockTrack::new(500), Vec::new(), 0);
        for index in 0..100_000 {
            let length = match index % 10_000 {
                0 => 5_000_000,
                _ => random.u64(0..1_000),
            };
            visits.push((now, now + length));
            track.add(
                0,
                Block::new(visits[index], RegionId(0), Detail::None, FlowEnd::None),
            );
            assert!(track.blocks <= 500 && (track.resolution == 0) == (index < 500));
            now += length + random.u64(0..100);
        }
        let row = &track.rows[0];
        assert!(row.len() > 200 && row.is_sorted_by(|a, b| a.end <= b.start));
        assert_eq!(row.iter().map(|block| block.count).sum::<u64>(), 100_000);
        let busy: Nanos = visits.iter().map(|(start, end)| end - start).sum();
        assert_eq!(row.iter().map(|block| block.busy).sum::<Nanos>(), busy);
        let is_kept = |&visit| {
            row.iter()
                .any(|b| (b.start, b.end) == visit && b.count == 1)
        };
        assert!(visits.iter().step_by(10_000).all(is_kept));
    }

    #[test]
    fn what_small_tracks_leave_goes_to_the_large_ones() {
        assert_eq!(fair_share(vec![900, 10, 500, 20], 100), 35);
        assert_eq!(fair_share(vec![80, 20], 100), u64::MAX);
    }
}
