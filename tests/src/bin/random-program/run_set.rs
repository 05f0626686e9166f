//! A set of runs.

use std::ops::{BitOr, BitOrAssign};

/// A position in the program's list of runs.
pub type RunId = usize;

#[derive(Clone, Copy, Default)]
pub struct RunSet([u128; RunSet::CAPACITY / 128]);

impl RunSet {
    pub const CAPACITY: usize = 1024;

    pub fn with(mut self, run: RunId) -> Self {
        self.0[run / 128] |= 1 << (run % 128);
        self
    }

    pub fn has(&self, run: RunId) -> bool {
        self.0[run / 128] >> (run % 128) & 1 == 1
    }

    pub fn covers(&self, other: &Self) -> bool {
        (*self | *other).0 == self.0
    }

    pub fn is_empty(&self) -> bool {
        Self::default().covers(self)
    }
}

impl BitOrAssign for RunSet {
    fn bitor_assign(&mut self, other: Self) {
        for (word, other) in self.0.iter_mut().zip(other.0) {
            *word |= other;
        }
    }
}

impl BitOr for RunSet {
    type Output = Self;

    fn bitor(mut self, other: Self) -> Self {
        self |= other;
        self
    }
}
