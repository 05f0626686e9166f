//! The first screen, and the last lines.

use zescore_analysis::summary::{TimeSpent, TraceEstimate};
use zescore_analysis::units::{bytes, percent, seconds};
use zescore_analysis::words::printable;

use super::layout::lines;
use super::report::TextReport;

impl TextReport<'_> {
    /// The headline, and where the time went.
    pub fn overview(&self) -> Option<String> {
        let summary = self.summary;
        let state = if summary.complete {
            ""
        } else {
            " (incomplete)"
        };
        let headline = format!(
            "{}: {}{state}",
            summary.subject()?,
            seconds(summary.seconds)
        );
        let time = summary.time.as_ref().filter(|_| !summary.is_empty());
        Some(lines([
            Some(headline),
            time.map(|time| self.time_spent(time)),
        ]))
    }

    fn time_spent(&self, time: &TimeSpent) -> String {
        let line = |side: &str, count: usize, parts: &[(&str, f64)]| {
            let mut parts: Vec<_> = parts.iter().filter(|(_, part)| *part > 0.0).collect();
            parts.sort_by(|a, b| b.1.total_cmp(&a.1));
            let described = |&(name, part): &(&str, f64)| {
                format!(
                    "{name} {} ({})",
                    seconds(part),
                    percent(part / time.seconds)
                )
            };
            let parts: Vec<_> = parts.into_iter().map(described).collect();
            let mean = if count > 1 {
                format!(", mean of {count}")
            } else {
                String::new()
            };
            let text = format!(" {side}{mean}: {}", parts.join(", "));
            (!parts.is_empty()).then(|| self.layout.wrapped(&text, "   "))
        };
        let is_partial = time.seconds < self.summary.seconds;
        lines([
            is_partial.then(|| {
                format!(
                    " Shares are of the {} that were recorded.",
                    seconds(time.seconds)
                )
            }),
            line("Host", time.processes, &time.of_host()),
            line("Device", time.devices, &time.of_device()),
        ])
    }

    pub fn advice(&self) -> Option<String> {
        let advice = self.findings.advice.iter();
        let advice = advice.map(|advice| format!(" - {}. {}", advice.title, advice.text));
        let limits = self
            .findings
            .limits
            .iter()
            .map(|limit| format!(" ({limit})"));
        let all: Vec<_> = advice
            .chain(limits)
            .map(|it| self.layout.wrapped(&it, "   "))
            .collect();
        (!all.is_empty()).then(|| format!("What to look at\n{}", all.join("\n")))
    }

    pub fn accounting(&self) -> Option<String> {
        let summary = self.summary;
        let size = summary.trace_estimate.as_ref().map(trace_size);
        let operations = (!summary.is_empty()).then(|| summary.operations.to_string());
        let remarks = summary.remarks().into_iter().map(|it| Some(printable(&it)));
        Some(lines([size, operations].into_iter().chain(remarks)))
    }
}

fn trace_size(estimate: &TraceEstimate) -> String {
    let [whole, filtered] = [estimate.bytes, estimate.filtered_bytes].map(bytes);
    if whole == filtered {
        format!("A trace takes about {whole}")
    } else {
        format!("A trace takes about {whole}, or {filtered} with the filter from --propose-filter")
    }
}
