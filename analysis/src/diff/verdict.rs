//! Tells a change from the spread.

use serde::Serialize;

use crate::summary::TimeStatistics;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    New,
    Gone,
    Slower,
    Faster,
    WithinSpread,
}

/// How much a total may differ between two runs of one program, though its visits are all alike.
#[derive(Clone, Copy)]
pub struct Noise {
    /// The seconds of all processes of the longer run.
    run: f64,
    is_of_device: bool,
}

impl Noise {
    /// Fewer visits than this say nothing of their spread.
    const TELLING_VISITS: u64 = 3;

    /// `runs` are the seconds of all processes of A, and of B.
    pub fn of_host([a, b]: [f64; 2]) -> Self {
        let (run, is_of_device) = (a.max(b), false);
        Self { run, is_of_device }
    }

    pub fn of_device(runs: [f64; 2]) -> Self {
        Self {
            is_of_device: true,
            ..Self::of_host(runs)
        }
    }

    /// A device is steadier than the host, which also runs other things.
    fn seconds(self, a: TimeStatistics, b: TimeStatistics) -> f64 {
        let total = a.seconds.max(b.seconds);
        match self.is_of_device && a.count.max(b.count) >= Self::TELLING_VISITS {
            true => 0.05 * total,
            false => (0.2 * total).max(0.01 * self.run),
        }
    }
}

impl Verdict {
    pub(super) fn of(a: Option<TimeStatistics>, b: Option<TimeStatistics>, noise: Noise) -> Self {
        let (a, b) = match (a, b) {
            (None, _) => return Self::New,
            (_, None) => return Self::Gone,
            (Some(a), Some(b)) => (a, b),
        };
        // No visits with this mean and these extremes can have a larger variance.
        let variance = |it: TimeStatistics| {
            let of_a_visit =
                (it.max_seconds - it.mean_seconds) * (it.mean_seconds - it.min_seconds);
            it.count as f64 * of_a_visit.max(0.0)
        };
        let spread = match noise.is_of_device && has_shifted(a, b) {
            true => 0.0,
            false => 3.0 * (variance(a) + variance(b)).sqrt(),
        };
        let least = spread.max(noise.seconds(a, b));
        match b.seconds - a.seconds {
            change if change > least => Self::Slower,
            change if change < -least => Self::Faster,
            _ => Self::WithinSpread,
        }
    }
}

/// Whether the same visits, which may be of different sizes, have changed together. The longest has to
/// move with the total, and either the shortest too, or more visits than an outlier or two.
fn has_shifted(a: TimeStatistics, b: TimeStatistics) -> bool {
    const LEAST_RATIO: f64 = 1.2;
    let (low, high) = if a.seconds < b.seconds {
        (a, b)
    } else {
        (b, a)
    };
    let moves = |of: fn(TimeStatistics) -> f64| of(high) > LEAST_RATIO * of(low);
    let are_several = high.seconds - low.seconds > 3.0 * (high.max_seconds - low.max_seconds);
    a.count == b.count
        && moves(|it| it.seconds)
        && moves(|it| it.max_seconds)
        && (moves(|it| it.min_seconds) || are_several)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn visits(seconds: &[f64]) -> Option<TimeStatistics> {
        let mut all = TimeStatistics::default();
        for &it in seconds {
            all.add(&TimeStatistics {
                count: 1,
                seconds: it,
                mean_seconds: it,
                min_seconds: it,
                max_seconds: it,
            });
        }
        Some(all)
    }

    #[test]
    fn an_outlier_is_no_change_and_a_shift_or_a_further_visit_is() {
        let verdict = |b: &[f64]| {
            Verdict::of(
                visits(&[1.0, 1.02, 0.98, 1.0]),
                visits(b),
                Noise::of_device([9.0; 2]),
            )
        };
        assert_eq!(verdict(&[1.0, 1.0, 1.0, 3.0]), Verdict::WithinSpread);
        assert_eq!(verdict(&[1.03; 4]), Verdict::WithinSpread);
        assert_eq!(verdict(&[0.8, 0.81, 0.8, 0.79]), Verdict::Faster);
        assert_eq!(verdict(&[1.0; 5]), Verdict::Slower);
    }

    #[test]
    fn launches_of_different_sizes_are_no_spread_if_they_change_together() {
        let cycles = |sizes: [f64; 4], count| visits(&sizes.repeat(count));
        let verdict = |b, count| {
            let (a, b) = (cycles([1.0, 4.0, 16.0, 64.0], count), cycles(b, count));
            Verdict::of(a, b, Noise::of_device([900.0; 2]))
        };
        assert_eq!(verdict([2.0, 8.0, 32.0, 128.0], 1), Verdict::Slower);
        assert_eq!(verdict([1.0, 3.0, 8.0, 32.0], 5), Verdict::Faster);
        assert_eq!(verdict([1.0, 4.0, 16.0, 128.0], 1), Verdict::WithinSpread);
    }

    #[test]
    fn a_single_visit_has_changed_only_by_much_and_by_a_part_of_the_run() {
        let verdict = |a, b| Verdict::of(visits(&[a]), visits(&[b]), Noise::of_device([9.0; 2]));
        assert_eq!(verdict(1.0, 1.06), Verdict::WithinSpread);
        assert_eq!(verdict(0.002, 0.001), Verdict::WithinSpread);
        assert_eq!(verdict(1.0, 0.5), Verdict::Faster);
    }
}
