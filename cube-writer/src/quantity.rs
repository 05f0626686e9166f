//! What a metric takes from our call paths.

use zescore_journal::call_tree::VisitTotals;
use zescore_journal::counters::CounterTotal;
use zescore_journal::definitions::{CounterId, MetricId, Role};
use zescore_journal::event::{Direction, Number};

use crate::call_paths::CallPaths;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quantity {
    Visits,
    Time,
    MinTime,
    MaxTime,
    /// Bytes of the copies in these directions.
    Copied([Direction; 2]),
    /// Bytes of the regions with this role.
    Bytes(Role),
    /// The sum of what the program reported.
    Reported(MetricId),
    /// A statistic of a hardware counter.
    Counted(CounterId, CounterStatistic),
}

impl Quantity {
    pub fn is_time(self) -> bool {
        matches!(self, Self::Time | Self::MinTime | Self::MaxTime)
    }

    /// Whether Cube aggregates the quantity by minimum or maximum.
    pub fn is_extreme(self) -> bool {
        matches!(
            self,
            Self::MinTime | Self::MaxTime | Self::Counted(_, CounterStatistic::Mean)
        )
    }

    /// The columns in which a call path has an amount. Times are timer ticks, and what was
    /// reported or counted is the bits of its type.
    pub fn amounts(self, paths: &CallPaths, node: usize) -> impl Iterator<Item = (usize, u64)> {
        let node = &paths.nodes[node];
        let direction = node.key.as_ref().and_then(|key| key.direction);
        let role = node.key.as_ref().map(|key| paths.region(key).role);
        let amount = move |column, values: &VisitTotals| match self {
            Self::Visits => values.visits,
            Self::Time => values.time,
            Self::MinTime => values.min_time,
            Self::MaxTime => values.max_time,
            Self::Copied(ways) if direction.is_some_and(|way| ways.contains(&way)) => values.bytes,
            Self::Bytes(wanted) if role == Some(wanted) => values.bytes,
            Self::Copied(_) | Self::Bytes(_) => 0,
            Self::Reported(metric) => bits(node.reported.get(&(column, metric)).copied()),
            Self::Counted(id, statistic) => {
                bits(node.counted.get(&(column, id)).map(|t| statistic.of(t)))
            }
        };
        let cells = node.cells.iter();
        let amounts = cells.map(move |(column, values)| (*column, amount(*column, values)));
        amounts.filter(|&(_, amount)| amount != 0)
    }
}

/// What a metric takes from a counter's tallies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CounterStatistic {
    /// The sum, with the zero of the counter's type.
    Sum(Number),
    Mean,
    Seconds {
        ticks_per_second: u64,
    },
    Integral {
        ticks_per_second: u64,
    },
}

impl CounterStatistic {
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

fn bits(number: Option<Number>) -> u64 {
    match number {
        Some(Number::Unsigned(bits) | Number::Real(bits)) => bits,
        Some(Number::Signed(sum)) => sum.cast_unsigned(),
        None => 0,
    }
}
