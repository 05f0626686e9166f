//! What all sections of the text are made from.

use zescore_analysis::findings::Findings;
use zescore_analysis::names::ShortNames;
use zescore_analysis::summary::{Summary, TimeStatistics};
use zescore_analysis::units::seconds;

use super::layout::Layout;

pub const TOP: usize = 10;
/// The most rows of a table that is of use only as a whole, such as the nodes of a graph.
pub const MOST: usize = 32;
pub const TIMES: [&str; 5] = ["Count", "Total", "Mean", "Min", "Max"];

pub struct TextReport<'a> {
    pub summary: &'a Summary,
    pub findings: &'a Findings,
    pub names: ShortNames<'a>,
    pub layout: Layout,
    /// Whether the user has asked for all tables.
    pub all: bool,
}

impl TextReport<'_> {
    /// How many rows a table has, which has `few` by default.
    pub fn limit(&self, few: usize) -> usize {
        if self.all { MOST } else { few }
    }

    /// Names a process after something of its own, if there are several.
    pub fn owner(&self, process: usize) -> String {
        match self.summary.processes.len() {
            1 => String::new(),
            _ => format!(" of process {process}"),
        }
    }
}

pub fn times(times: &TimeStatistics) -> [String; 5] {
    [
        times.count.to_string(),
        seconds(times.seconds),
        seconds(times.mean_seconds),
        seconds(times.min_seconds),
        seconds(times.max_seconds),
    ]
}
