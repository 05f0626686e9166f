//! The report for people: what to look at, and then the largest rows of each table.

mod counters;
mod device_work;
mod diff;
mod host;
mod hot_paths;
mod layout;
mod overview;
mod places;
mod report;

use zescore_analysis::findings::Findings;
use zescore_analysis::summary::Summary;

pub use diff::render as render_diff;
pub use layout::Layout;
use layout::paragraphs;
use report::TextReport;

/// With `all`, the text also has the queues, the graphs and the calls that only repeat others.
pub fn render(summary: &Summary, findings: &Findings, layout: Layout, all: bool) -> String {
    let names = summary.short_names();
    let report = TextReport {
        summary,
        findings,
        names,
        layout,
        all,
    };
    let mut sections = vec![
        report.overview(),
        report.advice(),
        report.kernels(),
        report.resources(),
        report.copies(),
        report.commands(),
        report.calls(),
        report.failures(),
        report.functions(),
        report.call_tree(),
        report.placements(),
        report.energy(),
    ];
    if all {
        sections.extend([report.processes(), report.queues(), report.devices()]);
        sections.extend(report.graphs());
    }
    sections.extend(report.counters());
    sections.push(report.accounting());
    paragraphs(sections)
}
