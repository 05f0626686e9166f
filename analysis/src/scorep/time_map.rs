//! Converts the readings of one clock to those of another.

use serde::{Deserialize, Serialize};

/// A piecewise linear map through moments that are known on both clocks, continued at both ends. It
/// never falls. The default changes nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TimeMap(Vec<(u64, u64)>);

impl TimeMap {
    /// Makes the map from at least two moments. Those at which a clock has not advanced do not
    /// count.
    pub fn through(moments: impl IntoIterator<Item = (u64, u64)>) -> Option<Self> {
        let mut points: Vec<(u64, u64)> = Vec::new();
        for (from, to) in moments {
            if points
                .last()
                .is_none_or(|last| from > last.0 && to > last.1)
            {
                points.push((from, to));
            }
        }
        (points.len() >= 2).then_some(Self(points))
    }

    /// Gives the map from another clock, whose reading `convert` gives for each of this one's.
    pub fn rebased(&self, convert: impl Fn(u64) -> u64) -> Option<Self> {
        Self::through(self.0.iter().map(|&(from, to)| (convert(from), to)))
    }

    /// Converts a time. It rounds down, as a coarser clock does.
    #[inline]
    pub fn at(&self, time: u64) -> u64 {
        if self.0.is_empty() {
            time
        } else {
            self.interpolate(time)
        }
    }

    fn interpolate(&self, time: u64) -> u64 {
        let next = self.0.partition_point(|point| point.0 <= time);
        let next = next.clamp(1, self.0.len() - 1);
        let ((x0, y0), (x1, y1)) = (self.0[next - 1], self.0[next]);
        let rise = (i128::from(time) - i128::from(x0)).saturating_mul((y1 - y0).into());
        let mapped = rise.div_euclid((x1 - x0).into()).saturating_add(y0.into());
        mapped.clamp(0, u64::MAX.into()) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_bends_at_each_moment_and_goes_on_at_both_ends() {
        let map = TimeMap::through([(100, 1000), (200, 1010), (200, 7), (300, 1210)]).unwrap();
        let times = [0, 99, 159, 200, 250, 400].map(|time| map.at(time));
        assert_eq!(times, [990, 999, 1005, 1010, 1110, 1410]);
    }

    #[test]
    fn one_clock_maps_to_itself_exactly() {
        let start = u64::MAX / 3;
        let map = TimeMap::through([(start, start), (start + 7, start + 7)]).unwrap();
        assert_eq!(map.at(start + (1 << 60) + 1), start + (1 << 60) + 1);
    }

    #[test]
    fn one_moment_gives_no_rate() {
        assert!(TimeMap::through([(1, 1), (1, 2)]).is_none());
    }
}
