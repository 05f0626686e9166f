//! Random numbers that depend on the seed alone, on every machine and with every compiler.

use std::ops::RangeInclusive;

/// The SplitMix64 generator.
pub struct Rng(u64);

impl Rng {
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.next() % bound as u64) as usize
    }

    pub fn within(&mut self, range: RangeInclusive<usize>) -> usize {
        range.start() + self.below(range.end() - range.start() + 1)
    }

    pub fn percent(&mut self, chance: usize) -> bool {
        self.below(100) < chance
    }

    pub fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// Picks one of `choices`, most often one of the last two: those are the ones still in flight.
    pub fn recent<T: Copy>(&mut self, choices: &[T]) -> Option<T> {
        let window = if self.percent(60) { 2 } else { usize::MAX };
        let choices = &choices[choices.len().saturating_sub(window)..];
        (!choices.is_empty()).then(|| self.one_of(choices))
    }
}
