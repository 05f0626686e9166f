//! The report as one page that needs nothing else. `page/data.js` describes the data in it.
//!
//! What was measured enters the page only as JSON without a `<`, and as escaped text for readers
//! without scripts. The policy forbids every request, and every way of turning a string into markup.

mod blocks;
mod encoding;
mod load;
mod messages;
mod page_table;
mod series;
mod string_table;
mod timeline;

use anyhow::Result;
use serde::Serialize;

use super::selection::TimelineSelection;
use super::{json, tables, text};
use page_table::PageTable;
use string_table::StringTable;
use zescore_analysis::findings::{Advice, Findings};
use zescore_analysis::summary::{OperationCounts, Summary, TimeSpent};
use zescore_analysis::trace::TraceResult;
use zescore_analysis::words::{is_disruptive, printable};

const POLICY: &str = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; \
    img-src data:; base-uri 'none'; form-action 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";
const STYLE: &str = include_str!("page/style.css");
/// The scripts become one module, so no two may declare the same name, and an import takes one
/// line.
const MODULES: [&str; 16] = [
    include_str!("page/data.js"),
    include_str!("page/dom.js"),
    include_str!("page/format.js"),
    include_str!("page/search.js"),
    include_str!("page/summary.js"),
    include_str!("page/table.js"),
    include_str!("page/tree.js"),
    include_str!("page/timeline/model.js"),
    include_str!("page/timeline/view.js"),
    include_str!("page/timeline/palette.js"),
    include_str!("page/timeline/render.js"),
    include_str!("page/timeline/overview.js"),
    include_str!("page/timeline/describe.js"),
    include_str!("page/timeline/input.js"),
    include_str!("page/timeline/timeline.js"),
    include_str!("page/main.js"),
];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PageData<'a> {
    subject: String,
    creator: &'a str,
    complete: bool,
    seconds: f64,
    /// Where the time went, on the host and on the devices.
    time: Vec<TimeData>,
    operations: &'a OperationCounts,
    remarks: Vec<String>,
    advice: &'a [Advice],
    limits: &'a [String],
    tables: Vec<PageTable>,
    timeline: Option<encoding::TimelineData>,
    /// Why there is no timeline.
    missing_trace: Option<String>,
    whole_names: Vec<[usize; 2]>,
    texts: Vec<String>,
}

#[derive(Serialize)]
struct TimeData {
    side: &'static str,
    /// The parts are means over so many processes or devices.
    count: usize,
    /// The name, the seconds and the share of each part.
    parts: Vec<(&'static str, f64, f64)>,
}

fn time_data(time: &TimeSpent) -> [TimeData; 2] {
    let data = |side, count, parts: &[(&'static str, f64)]| TimeData {
        side,
        count,
        parts: parts
            .iter()
            .map(|&(name, part)| (name, part, part / time.seconds))
            .collect(),
    };
    [
        data("Host", time.processes, &time.of_host()),
        data("Device", time.devices, &time.of_device()),
    ]
}

pub fn render(
    summary: &Summary,
    findings: &Findings,
    trace: &TraceResult,
    selection: &TimelineSelection,
) -> Result<String> {
    let mut texts = StringTable::new(summary);
    let mut tables = tables::all(summary, findings);
    tables.retain(|table| table.rows > 0 && !tables::SUMMARIES.contains(&table.name));
    let tables = tables
        .iter()
        .map(|t| PageTable::of(t, &mut texts))
        .collect();
    let timeline = trace.as_ref().ok();
    let timeline = timeline.map(|recording| timeline::of(recording, selection, &mut texts));

    let data = PageData {
        subject: summary.subject().unwrap_or("No process".to_owned()),
        creator: &summary.creator,
        complete: summary.complete,
        seconds: summary.seconds,
        time: summary.time.iter().flat_map(time_data).collect(),
        operations: &summary.operations,
        remarks: summary.remarks().iter().map(|r| printable(r)).collect(),
        advice: &findings.advice,
        limits: &findings.limits,
        tables,
        timeline: timeline.transpose()?,
        missing_trace: trace
            .as_ref()
            .err()
            .map(|reason| printable(&reason.to_string())),
        whole_names: std::mem::take(&mut texts.whole_names),
        texts: texts.into_list(),
    };
    let is_unwanted = |c| c == '<' || is_disruptive(c);
    let json = json::escaped(&serde_json::to_string(&data)?, is_unwanted);

    let lines = MODULES
        .iter()
        .flat_map(|module| module.split_inclusive('\n'));
    let script: String = lines.filter(|line| !line.starts_with("import ")).collect();
    Ok(format!(
        include_str!("page/page.html"),
        policy = POLICY,
        title = as_text(&data.subject),
        style = STYLE,
        text = as_text(&text::render(
            summary,
            findings,
            text::Layout::default(),
            true
        )),
        data = json,
        script = script,
    ))
}

fn as_text(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}
