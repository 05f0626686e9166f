//! Finds the stretches in which a device ran work as fast as the host could submit it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use zescore_journal::definitions::RegionId;

use crate::trace::Nanos;

/// A longer gap or operation than this ends a stretch: in such a gap the host did something else,
/// and during such an operation it had time enough to submit the next.
const LONGEST_PAUSE: Nanos = 200_000;
const FEWEST_LAUNCHES: u64 = 16;
/// The device is idle for at least the length of a stretch divided by this.
const IDLE_DIVISOR: Nanos = 4;
const MOST_KEPT: usize = 5;

/// A time in which the device repeatedly waited for the host's next launch.
#[derive(Default)]
pub struct LaunchBoundStretch {
    pub start: Nanos,
    pub end: Nanos,
    pub idle: Nanos,
    /// How often the device waited for an operation of each region.
    awaited: BTreeMap<RegionId, u64>,
}

impl LaunchBoundStretch {
    pub fn length(&self) -> Nanos {
        self.end - self.start
    }

    pub fn launches(&self) -> u64 {
        self.awaited.values().sum()
    }

    /// The region that was awaited most often, and how often that was.
    pub fn commonest(&self) -> Option<(RegionId, u64)> {
        let commonest = self.awaited.iter().max_by_key(|&(_, count)| count);
        commonest.map(|(&region, &count)| (region, count))
    }
}

/// The launch-bound stretches of one device: their totals, and the longest few.
#[derive(Default)]
pub struct LaunchBoundStretches {
    pub count: u64,
    pub time: Nanos,
    pub longest: Vec<LaunchBoundStretch>,
    present: Option<LaunchBoundStretch>,
}

impl LaunchBoundStretches {
    /// Notes a gap in which the device waited for the call that submitted `region`.
    pub fn add_wait(&mut self, (start, end): (Nanos, Nanos), region: RegionId) {
        if end - start > LONGEST_PAUSE {
            return;
        }
        if self
            .present
            .as_ref()
            .is_some_and(|s| start - s.end > LONGEST_PAUSE)
        {
            self.close();
        }
        let stretch = self.present.get_or_insert_with(|| LaunchBoundStretch {
            start,
            ..LaunchBoundStretch::default()
        });
        stretch.end = end;
        stretch.idle += end - start;
        *stretch.awaited.entry(region).or_default() += 1;
    }

    pub fn close(&mut self) {
        let counts = |s: &LaunchBoundStretch| {
            s.launches() >= FEWEST_LAUNCHES && s.idle >= s.length() / IDLE_DIVISOR
        };
        if let Some(stretch) = self.present.take().filter(counts) {
            self.count += 1;
            self.time += stretch.length();
            self.longest.push(stretch);
            self.longest
                .sort_by_key(|stretch| Reverse(stretch.length()));
            self.longest.truncate(MOST_KEPT);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives the launches and the microseconds of each stretch in `runs`. A run is a number of
    /// launches, each with its microseconds of gap and of work.
    fn found(runs: &[(u64, Nanos, Nanos)]) -> Vec<(u64, Nanos)> {
        let (mut stretches, mut now) = (LaunchBoundStretches::default(), 0);
        for &(launches, gap, work) in runs {
            for _ in 0..launches {
                stretches.add_wait((now, now + gap * 1_000), RegionId(0));
                now += (gap + work) * 1_000;
            }
        }
        stretches.close();
        let longest = stretches.longest.iter();
        longest
            .map(|s| (s.launches(), s.length() / 1_000))
            .collect()
    }

    #[test]
    fn a_stretch_is_many_short_waits_close_together() {
        assert_eq!(found(&[(100, 8, 2)]), [(100, 998)]);
        assert_eq!(found(&[(15, 8, 2)]), []);
        // The device is busy nearly all the time, or the host has other things to do.
        assert_eq!(found(&[(100, 5, 95)]), []);
        assert_eq!(found(&[(100, 500, 2)]), []);
        for pause in [(1, 300, 2), (1, 300, 5_000)] {
            let runs = [(20, 8, 2), pause, (50, 8, 2)];
            assert_eq!(found(&runs), [(50, 498), (20, 198)]);
        }
    }
}
