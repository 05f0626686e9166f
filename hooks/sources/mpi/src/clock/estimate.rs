//! What round trips say about another clock.

use zescore_adapter::clock::Alignment;

/// Two clocks are taken to drift apart by at most one nanosecond in this many.
const STEADY_NANOS: u64 = 10_000;

/// What the round trips so far say about another clock.
///
/// Each round trip brackets the other clock's reading. The brackets are intersected, so the fastest
/// question and the fastest answer count even if they belong to different trips.
pub struct Estimate {
    latest: Alignment,
    pub best: Alignment,
}

/// Gives the alignment of a clock that has read `nanos` between two moments in world time.
pub fn bracket(nanos: u64, earliest: u64, latest: u64) -> Alignment {
    let error = (latest - earliest).div_ceil(2);
    let world = earliest + error;
    Alignment {
        nanos,
        world,
        error,
    }
}

impl Estimate {
    pub fn new(first: Alignment) -> Self {
        Self {
            latest: first,
            best: first,
        }
    }

    pub fn add(&mut self, trip: Alignment) {
        let age = trip.nanos.saturating_sub(self.latest.nanos);
        let (expected, error) = (
            self.latest.world + age,
            self.latest.error + age / STEADY_NANOS,
        );
        let earliest = expected.saturating_sub(error).max(trip.world - trip.error);
        let latest = (expected + error).min(trip.world + trip.error);
        self.latest = match earliest <= latest {
            true => bracket(trip.nanos, earliest, latest),
            false => trip,
        };
        if self.latest.error <= self.best.error {
            self.best = self.latest;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const AHEAD: u64 = 5_000_000_000;

    /// How far off the result of these trips is, and claims to be. Each has the time of its reading,
    /// and how long its question and its answer take.
    fn errors(ppm: u64, trips: &[[u64; 3]]) -> (u64, u64) {
        let world = |nanos: u64| AHEAD + nanos + nanos * ppm / 1_000_000;
        let trip = |&[at, there, back]: &[u64; 3]| bracket(at, world(at) - there, world(at) + back);
        let mut estimate = Estimate::new(trip(&trips[0]));
        trips[1..].iter().for_each(|next| estimate.add(trip(next)));
        let best = estimate.best;
        (best.world.abs_diff(world(best.nanos)), best.error)
    }

    #[test]
    fn a_fast_question_and_a_fast_answer_of_different_trips_add_up() {
        let (off, claimed) = errors(0, &[[0, 500, 90_000], [200_000, 90_000, 500]]);
        assert!(off <= 20 && claimed <= 520, "{off} {claimed}");
    }

    #[test]
    fn drift_does_not_pass_for_accuracy() {
        for ppm in [0, 50, 100] {
            let (off, claimed) = errors(ppm, &[[0, 90_000, 500], [500_000_000, 500, 90_000]]);
            assert!(off <= claimed, "{ppm}: {off} {claimed}");
        }
    }
}
