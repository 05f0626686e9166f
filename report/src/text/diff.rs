//! Two measurements side by side.

use zescore_analysis::diff::{Change, Diff, RunRow, Verdict};
use zescore_analysis::units::{percent, seconds};
use zescore_analysis::words::counted;

use super::layout::{Layout, cell, paragraphs};
use super::report::TOP;

pub fn render(diff: &Diff, layout: Layout) -> String {
    let run = |run: &RunRow| {
        let state = if run.complete { "" } else { ", incomplete" };
        format!(
            "{} ({}{state})",
            seconds(run.seconds),
            counted(run.processes as u64, "process", "processes")
        )
    };
    let change = relative(diff.a.seconds, diff.b.seconds);
    let headline = format!("A: {}; B: {}; {change}", run(&diff.a), run(&diff.b));
    let tables = [
        ("Kernel", &diff.kernels),
        ("Copy", &diff.copies),
        ("API call", &diff.calls),
        ("MPI call", &diff.mpi),
        ("Call path", &diff.call_paths),
    ];
    let tables = tables.map(|(title, changes)| table(layout, title, changes));
    let key =
        "Times are sums over all processes. A change that is marked ~ lies within the spread.";
    paragraphs(
        [Some(headline)]
            .into_iter()
            .chain(tables)
            .chain([Some(layout.wrapped(key, ""))]),
    )
}

fn table(layout: Layout, title: &str, changes: &[Change]) -> Option<String> {
    // A change that is real comes before a larger one that may be chance.
    let is_real = |change: &&Change| change.verdict != Verdict::WithinSpread;
    let (mut shown, unsure): (Vec<_>, Vec<_>) = changes.iter().partition(is_real);
    shown.extend(unsure);
    let rows = shown.into_iter().map(|change| {
        let [a, b] = [change.a, change.b];
        let counts = match [a, b].map(|it| it.map_or(0, |it| it.count)) {
            [a, b] if a == b => a.to_string(),
            [a, b] => format!("{a} → {b}"),
        };
        let verdict = match change.verdict {
            Verdict::New => "new",
            Verdict::Gone => "gone",
            Verdict::Slower => "slower",
            Verdict::Faster => "faster",
            Verdict::WithinSpread => "~",
        };
        let by = cell(a.zip(b), |(a, b)| relative(a.seconds, b.seconds));
        let [a, b] = [a, b].map(|side| cell(side, |it| seconds(it.seconds)));
        let difference = signed(change.change_seconds, seconds);
        (
            [counts, a, b, difference, by, verdict.to_owned()],
            change.short_name.clone(),
        )
    });
    layout.table(["Count", "A", "B", "Change", "By", "Is"], title, rows, TOP)
}

fn relative(a: f64, b: f64) -> String {
    cell((a > 0.0).then(|| b / a - 1.0), |it| signed(it, percent))
}

fn signed(value: f64, format: fn(f64) -> String) -> String {
    format!(
        "{}{}",
        if value < 0.0 { "-" } else { "+" },
        format(value.abs())
    )
}
