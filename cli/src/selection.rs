//! The options that choose a part of the timeline.

use std::ops::RangeInclusive;

use zescore_analysis::trace::Nanos;
use zescore_report::selection::TimelineSelection;

#[derive(clap::Args)]
pub struct SelectionOptions {
    /// Start the timeline so many seconds into the run
    #[arg(long, value_name = "SECONDS", value_parser = moment)]
    from: Option<Nanos>,
    /// End the timeline so many seconds into the run
    #[arg(long, value_name = "SECONDS", value_parser = moment)]
    to: Option<Nanos>,
    /// The ranks whose threads and queues are in the timeline, such as 0,8-11
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = ranks)]
    ranks: Vec<RangeInclusive<usize>>,
}

impl SelectionOptions {
    pub fn selection(&self) -> TimelineSelection {
        TimelineSelection {
            from: self.from,
            to: self.to,
            ranks: self.ranks.clone(),
        }
    }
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
