//! Which time and which processes the timeline shows, or an export has.

use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use zescore_analysis::read::{Process, Recording};
use zescore_analysis::trace::{Nanos, in_seconds, spread};
use zescore_analysis::units::seconds;

/// The timeline shows at most this many processes, unless the user names them.
const MOST_PROCESSES: usize = 32;

/// The part of a trace that the user has asked for.
pub struct TimelineSelection {
    pub from: Option<Nanos>,
    pub to: Option<Nanos>,
    /// The ranks that the user has named, if any.
    pub ranks: Vec<RangeInclusive<usize>>,
}

impl TimelineSelection {
    pub fn window(&self, recording: &Recording) -> Result<(Nanos, Nanos)> {
        let clock = recording.clock;
        let length = clock.seconds(clock.end.since(clock.start));
        let end = ((length * 1e9).ceil() as Nanos).max(1);
        let (from, to) = (self.from.unwrap_or(0), self.to.unwrap_or(end));
        ensure!(
            from < to.min(end),
            "there is no time from {} to {} in a run of {}",
            seconds(in_seconds(from)),
            seconds(in_seconds(to)),
            seconds(length)
        );
        Ok((from, to.min(end)))
    }

    /// Gives the indices of the processes that the user has named, or else of all, in order.
    pub fn processes(&self, recording: &Recording) -> Result<Vec<usize>> {
        let is_named = |number| {
            self.ranks.is_empty() || self.ranks.iter().any(|ranks| ranks.contains(&number))
        };
        let all = recording.processes.iter().enumerate();
        let named = all.filter(|&(index, process)| is_named(number(index, process)));
        let named: Vec<_> = named.map(|(index, _)| index).collect();
        ensure!(!named.is_empty(), "the trace has none of those ranks");
        Ok(named)
    }

    /// Gives the processes to draw. Unless the user has named them, they are spread over the job,
    /// and include the busiest and the least busy one.
    pub fn sample(&self, recording: &Recording) -> Result<Vec<usize>> {
        if !self.ranks.is_empty() {
            return self.processes(recording);
        }
        let all = recording.processes.iter().enumerate();
        let busy = |(_, process): &(usize, &Process)| -> u128 {
            process.totals.iter().map(|q| u128::from(q.busy)).sum()
        };
        let extremes = [all.clone().max_by_key(busy), all.min_by_key(busy)];
        let extremes = extremes.into_iter().flatten().map(|(index, _)| index);
        let mut chosen = std::collections::BTreeSet::from_iter(extremes);
        for index in spread(recording.processes.len()) {
            if chosen.len() < MOST_PROCESSES {
                chosen.insert(index);
            }
        }
        Ok(chosen.into_iter().collect())
    }
}

/// Gives a process's rank or, outside of a job, its index.
pub fn number(index: usize, process: &Process) -> usize {
    process.job.as_ref().map_or(index, |job| job.rank as usize)
}
