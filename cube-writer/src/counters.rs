//! The metrics of kernels' hardware counters.
//!
//! Cube must not add up means, and pycubexr cannot open a profile that has a derived metric. So a
//! mean `X` is a metric of which Cube takes the maximum, and the hidden `X_integral` and
//! `X_seconds`, whose quotient is the mean of whatever has been aggregated.

use std::collections::BTreeSet;

use zescore_analysis::read::Recording;
use zescore_journal::counters::{Aggregation, CounterTotal, Number};

use crate::metrics::{Legend, Metric, Quantity, add};

const OF_A_MEAN: &str = "the mean by time; of several call paths or streams, the highest";

/// What a metric takes from a counter's tallies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Aspect {
    /// With the zero of its type.
    Sum(Number),
    Mean,
    Seconds {
        ticks_per_second: u64,
    },
    Integral {
        ticks_per_second: u64,
    },
}

impl Aspect {
    pub fn of(self, tally: &CounterTotal) -> Number {
        let seconds = |ticks_per_second: u64| tally.time as f64 / ticks_per_second.max(1) as f64;
        match self {
            Self::Sum(zero) => zero.plus(tally.sum),
            Self::Mean => Number::real(tally.mean),
            Self::Seconds { ticks_per_second } => Number::real(seconds(ticks_per_second)),
            Self::Integral { ticks_per_second } => {
                Number::real(tally.mean * seconds(ticks_per_second))
            }
        }
    }
}

pub fn add_all<'a>(metrics: &mut Vec<Metric<'a>>, recording: &'a Recording) {
    let tallies = recording.processes.iter().map(|p| &p.profile.counters);
    let of_kernels = tallies.flat_map(|tallies| tallies.kernels.values());
    let ids: BTreeSet<_> = of_kernels.flat_map(|kernel| kernel.keys()).collect();
    let (zeros, ticks_per_second) = (recording.counter_zeros(), recording.clock.ticks_per_second);

    for &id in ids {
        let counter = recording.counter(id);
        let legend = Legend::new(&counter.name, &counter.unit, &counter.description);
        let mut store = |suffix: &str, aspect, legend| {
            let data_type = match aspect {
                Aspect::Sum(Number::Unsigned(_)) => "UINT64",
                Aspect::Mean => "MAXDOUBLE",
                _ => "DOUBLE",
            };
            let (name, quantity) = (counter.name.clone() + suffix, Quantity::Counted(id, aspect));
            add(metrics, &name, data_type, quantity, legend);
        };
        if counter.rule == Aggregation::Sum {
            store("", Aspect::Sum(zeros[id.index()]), legend);
            continue;
        }
        let hidden = |unit, description| Legend {
            is_hidden: true,
            ..Legend::new(&counter.name, unit, description)
        };
        let description = format!("{} ({OF_A_MEAN})", counter.description).into();
        store(
            "",
            Aspect::Mean,
            Legend {
                description,
                ..legend
            },
        );
        let legend = hidden("sec", "Time of the launches that have a value");
        store("_seconds", Aspect::Seconds { ticks_per_second }, legend);
        let legend = hidden("", "Sum of each launch's value times its seconds");
        store("_integral", Aspect::Integral { ticks_per_second }, legend);
    }
}
