//! The times at which a device's work is not known, because recording was off.

use crate::trace::Nanos;

/// Intervals in order, none of which overlaps another.
#[derive(Default)]
pub struct Pauses(Vec<(Nanos, Nanos)>);

impl FromIterator<(Nanos, Nanos)> for Pauses {
    fn from_iter<I: IntoIterator<Item = (Nanos, Nanos)>>(pauses: I) -> Self {
        let mut all: Vec<_> = pauses.into_iter().collect();
        all.sort_unstable();
        all.dedup_by(|later, earlier| {
            let overlaps = later.0 <= earlier.1;
            if overlaps {
                earlier.1 = earlier.1.max(later.1);
            }
            overlaps
        });
        Self(all)
    }
}

impl Pauses {
    /// Gives the parts of an interval during which recording was on.
    pub fn recorded_parts(
        &self,
        (start, end): (Nanos, Nanos),
    ) -> impl Iterator<Item = (Nanos, Nanos)> {
        let later = &self.0[self.0.partition_point(|pause| pause.1 <= start)..];
        let inside = later.iter().take_while(move |pause| pause.0 < end);
        let starts = [start].into_iter().chain(inside.clone().map(|it| it.1));
        let ends = inside.map(|it| it.0).chain([end]);
        starts.zip(ends).filter(|(start, end)| start < end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pauses_of_several_processes_are_cut_out_of_an_interval() {
        let pauses: Pauses = [(40, 50), (10, 20), (15, 18), (17, 30)]
            .into_iter()
            .collect();
        let parts = |interval| pauses.recorded_parts(interval).collect::<Vec<_>>();
        assert_eq!(parts((0, 60)), [(0, 10), (30, 40), (50, 60)]);
        assert_eq!(parts((12, 45)), [(30, 40)]);
        assert_eq!((parts((41, 49)), parts((35, 31))), (vec![], vec![]));
    }
}
