//! When a command ran, and the timestamps that its event shows for it.

use crate::clock::Clock;
use level_zero_sys::{ze_kernel_timestamp_data_t, ze_kernel_timestamp_result_t};
use std::time::Duration;

/// What Intel's driver leaves in the timestamp fields after a reset, however wide they are.
pub const CLEARED: u64 = 0xffff_ffff;
/// What Intel's driver writes to the timestamp fields for a signal that has no time.
pub const SIGNALLED: u64 = 2;

/// An appended signal writes 64 bits over the two ends, and leaves the starts as they were.
const SIGNAL_ONLY: ze_kernel_timestamp_result_t = {
    let mut result = uniform(CLEARED);
    result.context.kernelEnd = SIGNALLED;
    result.global.kernelEnd = 0;
    result
};

#[derive(Clone, Copy)]
pub struct Timing {
    /// The true time of the start, in nanoseconds like `end`.
    pub start: u64,
    pub end: u64,
    pub clock: &'static Clock,
    /// The number of tiles that shared the work.
    pub tiles: usize,
    pub distortion: Distortion,
}

#[derive(Clone, Copy)]
pub enum Distortion {
    None,
    /// The end is one tick before the start.
    Reversed,
    Early(Duration),
    /// The first tile has begun another command with the same event.
    Torn,
    /// The command only signals its event, and writes no times.
    SignalOnly,
}

impl Timing {
    pub fn whole(&self) -> ze_kernel_timestamp_result_t {
        match self.distortion {
            // Intel's driver takes that tile's new start and old end for a wrap, and so for the
            // end.
            Distortion::Torn => self.between(self.part(1).0, self.part(0).1),
            _ => self.between(self.start, self.end),
        }
    }

    /// Gives one result for each tile. The first starts first, and the last ends last and works
    /// longest.
    pub fn parts(&self) -> Vec<ze_kernel_timestamp_result_t> {
        let parts = (0..self.tiles as u64).map(|tile| self.part(tile));
        parts.map(|(start, end)| self.between(start, end)).collect()
    }

    fn part(&self, tile: u64) -> (u64, u64) {
        let (length, tiles) = (self.end - self.start, self.tiles as u64);
        let start = self.start + length * tile / (8 * tiles);
        (start, self.start + length * (tile + 1) / tiles)
    }

    fn between(&self, start: u64, end: u64) -> ze_kernel_timestamp_result_t {
        let ticks = |ns| self.clock.ticks(ns);
        let (start, end) = match self.distortion {
            Distortion::None | Distortion::Torn => (ticks(start), ticks(end)),
            Distortion::SignalOnly => return SIGNAL_ONLY,
            Distortion::Reversed => (ticks(start), ticks(start).wrapping_sub(1)),
            Distortion::Early(by) => {
                let early = |ns: u64| ticks(ns.saturating_sub(by.as_nanos() as u64));
                (early(start), early(end))
            }
        };
        self.clock.timestamps(start, end)
    }
}

/// A result with the same value in every field.
pub const fn uniform(value: u64) -> ze_kernel_timestamp_result_t {
    let data = ze_kernel_timestamp_data_t {
        kernelStart: value,
        kernelEnd: value,
    };
    ze_kernel_timestamp_result_t {
        global: data,
        context: data,
    }
}

/// Two numbers that look like a start and an end, and mean nothing.
pub fn garbage(seed: u64) -> (u64, u64) {
    let bits = seed.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (bits >> 32, (bits >> 8) & 0xffff_ffff)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::Settings;

    fn ticks(tiles: usize, distortion: Distortion) -> Vec<(u64, u64)> {
        let clock = Box::leak(Box::new(Clock::new(
            &Settings::of(&[]).unwrap().clock,
            0,
            0,
        )));
        let timing = Timing {
            start: 80_000,
            end: 208_000,
            clock,
            tiles,
            distortion,
        };
        timing
            .parts()
            .iter()
            .map(|part| (part.global.kernelStart, part.global.kernelEnd))
            .collect()
    }

    #[test]
    fn tiles_take_unequal_parts_that_span_the_whole() {
        assert_eq!(ticks(1, Distortion::None), [(1000, 2600)]);
        assert_eq!(ticks(2, Distortion::None), [(1000, 1800), (1100, 2600)]);
    }

    #[test]
    fn faults_move_the_timestamps() {
        assert_eq!(ticks(1, Distortion::Reversed), [(1000, 999)]);
        assert_eq!(
            ticks(1, Distortion::Early(Duration::from_micros(8))),
            [(900, 2500)]
        );
    }
}
