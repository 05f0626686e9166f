//! Which time and which processes the timeline shows.

use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use zescore_analysis::read::{Process, Recording};

use crate::report::trace::{Nanos, in_seconds, spread};
use crate::report::units::seconds;

/// Unless the user names others.
const MOST_PROCESSES: usize = 32;

#[derive(clap::Args)]
#[group(requires = "html", conflicts_with_all = ["json", "csv", "propose_filter"])]
pub struct Excerpt {
    /// With --html: start the timeline so many seconds into the run
    #[arg(long, value_name = "SECONDS", value_parser = moment)]
    from: Option<Nanos>,
    /// With --html: end the timeline so many seconds into the run
    #[arg(long, value_name = "SECONDS", value_parser = moment)]
    to: Option<Nanos>,
    /// With --html: the ranks whose threads and queues are drawn, such as 0,8-11
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = ranks)]
    ranks: Vec<RangeInclusive<usize>>,
}

impl Excerpt {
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

    /// In order. Unasked, they are spread over the job, with the busiest and the least busy one.
    pub fn processes(&self, recording: &Recording) -> Result<Vec<usize>> {
        let all = recording.processes.iter().enumerate();
        if !self.ranks.is_empty() {
            let is_named = |number| self.ranks.iter().any(|ranks| ranks.contains(&number));
            let named = all.filter(|&(index, process)| is_named(number(index, process)));
            let named: Vec<_> = named.map(|(index, _)| index).collect();
            ensure!(!named.is_empty(), "the trace has none of those ranks");
            return Ok(named);
        }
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

/// A process outside of a job goes by its place among the others.
pub fn number(index: usize, process: &Process) -> usize {
    process.job.as_ref().map_or(index, |job| job.rank as usize)
}

fn moment(text: &str) -> Result<Nanos, &'static str> {
    let seconds = text.parse().ok().filter(|&seconds: &f64| seconds >= 0.0);
    let nanos = seconds.map(|seconds| (seconds * 1e9).round() as Nanos);
    nanos.ok_or("expected seconds, such as 1.25")
}

fn ranks(text: &str) -> Result<RangeInclusive<usize>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (first.parse(), last.parse()) {
        (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err("expected a rank or a range, such as 8-11"),
    }
}
