//! What a unit counts.

use crate::memory::MEMORY;

use crate::ffi::Address;
use level_zero_sys::*;
use std::array::from_fn;
use std::ops::{Add, Index, IndexMut, Sub};

#[derive(Clone, Copy)]
pub enum Total {
    /// The true time, in nanoseconds.
    Time,
    Busy,
    Threads,
    /// The bytes that were read from device and shared memory.
    Read,
    Written,
    /// The bytes that were read from other memory.
    HostRead,
    HostWritten,
    /// The floating-point operations.
    Float,
    Atomics,
}

#[derive(Clone, Copy, Default)]
pub struct Totals(pub [u64; Self::COUNT]);

impl Totals {
    pub const COUNT: usize = Total::Atomics as usize + 1;

    pub fn reading(from: Address, bytes: u64) -> Self {
        Self::moving(from, bytes, Total::Read, Total::HostRead)
    }

    pub fn writing(to: Address, bytes: u64) -> Self {
        Self::moving(to, bytes, Total::Written, Total::HostWritten)
    }

    fn moving(at: Address, bytes: u64, on_device: Total, on_host: Total) -> Self {
        let total = match MEMORY.kind(at) {
            ZE_MEMORY_TYPE_DEVICE | ZE_MEMORY_TYPE_SHARED => on_device,
            _ => on_host,
        };
        Self::default().with(total, bytes)
    }

    pub fn with(mut self, total: Total, value: u64) -> Self {
        self[total] = value;
        self
    }

    /// The part of one tile, if the first `tiles` share the work.
    pub fn share(self, tile: usize, tiles: usize) -> Self {
        let (tile, tiles) = (tile as u64, tiles as u64);
        let part = |whole: u64| whole / tiles + u64::from(tile < whole % tiles);
        Self(
            self.0
                .map(|whole| if tile < tiles { part(whole) } else { 0 }),
        )
    }
}

impl Index<Total> for Totals {
    type Output = u64;

    fn index(&self, total: Total) -> &u64 {
        &self.0[total as usize]
    }
}

impl IndexMut<Total> for Totals {
    fn index_mut(&mut self, total: Total) -> &mut u64 {
        &mut self.0[total as usize]
    }
}

impl Add for Totals {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(from_fn(|index| self.0[index].wrapping_add(other.0[index])))
    }
}

impl Sub for Totals {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(from_fn(|index| self.0[index].wrapping_sub(other.0[index])))
    }
}
