//! What the sentences of all findings share.

use crate::findings::model::Findings;
use crate::names::ShortNames;
use crate::summary::Summary;
use crate::units::{percent, seconds};
use crate::words::shortened;

/// What takes a smaller share of the run than this is in the tables only.
pub const LEAST_SHARE: f64 = 0.01;

pub struct Wording<'a> {
    pub summary: &'a Summary,
    pub findings: &'a Findings,
    names: ShortNames<'a>,
}

impl<'a> Wording<'a> {
    pub fn new(summary: &'a Summary, findings: &'a Findings) -> Self {
        let names = summary.short_names();
        Self {
            summary,
            findings,
            names,
        }
    }

    pub fn share(&self, time: f64) -> f64 {
        let run = self
            .summary
            .time
            .as_ref()
            .map_or(self.summary.seconds, |it| it.seconds);
        (time / run.max(f64::MIN_POSITIVE)).min(1.0)
    }

    /// Gives a time with its share, as in "2.00 s, 5 % of the run".
    pub fn of_the_run(&self, time: f64) -> String {
        format!(
            "{}, {} of the run",
            seconds(time),
            percent(self.share(time))
        )
    }

    pub fn name(&self, region: &str) -> String {
        shortened(self.names.of(region))
    }
}

pub fn largest<T>(rows: &[T], by: impl Fn(&T) -> f64) -> Option<&T> {
    rows.iter().max_by(|a, b| by(a).total_cmp(&by(b)))
}
