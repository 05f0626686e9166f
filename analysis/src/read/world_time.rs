//! Converts between a host's clock and world time.

use zescore_journal::clock::Alignment;

/// A linear map from a host's nanoseconds to world time, and back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct WorldTimeMap {
    pub through: Alignment,
    /// The fraction by which world time runs faster than the host's clock.
    drift: f64,
}

impl WorldTimeMap {
    /// No quartz drifts further than this. A larger drift means that the clock has been set.
    const MOST_DRIFT: f64 = 1e-3;

    /// Fits the map to two readings. A drift that their errors could explain is taken for none.
    pub fn between(first: Alignment, last: Alignment) -> Self {
        let gain = (last.offset() - first.offset()) as f64;
        let drift = gain / last.nanos.saturating_sub(first.nanos) as f64;
        let is_real = gain.abs() > first.error as f64 + last.error as f64;
        match (is_real, drift.abs() <= Self::MOST_DRIFT) {
            (true, true) => Self {
                through: first,
                drift,
            },
            (false, _) if last.error < first.error => Self {
                through: last,
                drift: 0.0,
            },
            _ => Self {
                through: first,
                drift: 0.0,
            },
        }
    }

    pub fn moved_to(self, through: Alignment) -> Self {
        Self { through, ..self }
    }

    pub fn world(&self, nanos: u64) -> i128 {
        let ahead = i128::from(nanos) - i128::from(self.through.nanos);
        i128::from(self.through.world) + ahead + (ahead as f64 * self.drift).round() as i128
    }

    /// Gives the host's time at `world`, which is negative if the host had not yet been started.
    pub fn nanos(&self, world: i128) -> i128 {
        let ahead = world - i128::from(self.through.world);
        let gain = ahead as f64 * self.drift / (1.0 + self.drift);
        i128::from(self.through.nanos) + ahead - gain.round() as i128
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: u64 = 1_000_000_000;
    const DATE: u64 = 1_800_000_000 * SECOND;

    fn map(seconds: u64, gain: u64, error: u64) -> WorldTimeMap {
        let at = |nanos, gain| Alignment {
            nanos,
            world: DATE + nanos + gain,
            error,
        };
        WorldTimeMap::between(at(0, 0), at(seconds * SECOND, gain))
    }

    #[test]
    fn drift_is_followed_to_the_nanosecond_over_a_day() {
        let (map, noon) = (map(86_400, 8_640_000_000, 500), 43_200 * SECOND);
        let world = i128::from(DATE + noon + 4_320_000_000);
        assert_eq!((map.world(noon), map.nanos(world)), (world, noon.into()));
    }

    #[test]
    fn neither_noise_nor_a_step_is_taken_for_drift() {
        for map in [map(1, 900, 500), map(10, SECOND, 0), map(0, 5, 0)] {
            assert_eq!(map.world(3_600 * SECOND), (DATE + 3_600 * SECOND).into());
        }
    }
}
