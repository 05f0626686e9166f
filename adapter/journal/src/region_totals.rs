//! What a profile keeps for each region, whatever the call path.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::definitions::{RegionId, TextId};
use crate::event::Shape;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RegionTotals {
    pub launches: BTreeMap<RegionId, LaunchSizes>,
    /// How often each call has returned the error with each name.
    pub failures: BTreeMap<(RegionId, TextId), u64>,
}

/// The range of a kernel's launches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LaunchSizes {
    /// The launch with the fewest work items, of those whose sizes are known.
    pub smallest: Shape,
    pub largest: Shape,
    /// The most local memory of any launch, in bytes.
    pub local_memory: u32,
}

impl LaunchSizes {
    #[inline]
    pub fn add(&mut self, shape: &Shape) {
        if *shape == self.largest {
            return;
        }
        self.local_memory = self.local_memory.max(shape.local_memory);
        let (items, fewest) = (shape.items(), self.smallest.items());
        if items > self.largest.items() {
            self.largest = *shape;
        }
        if items > 0 && (items < fewest || fewest == 0) {
            self.smallest = *shape;
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.add(&other.smallest);
        self.add(&other.largest);
        self.local_memory = self.local_memory.max(other.local_memory);
    }
}

impl RegionTotals {
    pub fn is_empty(&self) -> bool {
        self.launches.is_empty() && self.failures.is_empty()
    }

    /// Replaces each id by its entry of `regions` or `texts`, and drops what has none.
    pub fn translate(&mut self, regions: &[RegionId], texts: &[TextId]) {
        let Self { launches, failures } = std::mem::take(self);
        for (region, sizes) in launches {
            if let Some(&region) = regions.get(region.index()) {
                self.launches.entry(region).or_default().merge(&sizes);
            }
        }
        let translated = |((region, error), count): ((RegionId, TextId), u64)| {
            Some((
                (*regions.get(region.index())?, *texts.get(error.index())?),
                count,
            ))
        };
        self.failures
            .extend(failures.into_iter().filter_map(translated));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launch_of_unknown_size_is_neither_the_smallest_nor_the_largest() {
        let shape = |groups, local_memory| Shape {
            groups: [groups, 1, 1],
            group_size: [32, 1, 1],
            local_memory,
        };
        let mut sizes = LaunchSizes::default();
        for launch in [
            shape(0, 64),
            shape(8, 0),
            shape(2, 0),
            shape(0, 0),
            shape(9, 0),
            shape(4, 0),
        ] {
            sizes.add(&launch);
        }
        assert_eq!(
            (sizes.smallest, sizes.largest, sizes.local_memory),
            (shape(2, 0), shape(9, 0), 64)
        );
    }
}
