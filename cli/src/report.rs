//! `zescore report`: a measurement in a few tables and findings, as text, JSON, CSV or a page.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use zescore_analysis::findings::Findings;
use zescore_analysis::read::Recording;
use zescore_analysis::summary::Summary;
use zescore_analysis::trace::{self, MissingTrace, TraceResult};
use zescore_experiment::Experiment;
use zescore_report::{csv, html, json, tables, text};

use crate::destination::Destination;
use crate::finalize::SummaryFile;
use crate::message::say;
use crate::selection::SelectionOptions;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("part").args(["from", "to", "ranks"]).multiple(true).requires("html").conflicts_with_all(["json", "csv", "propose_filter"]))]
pub struct Options {
    /// Print JSON, with every row and whole names
    #[arg(long, group = "format")]
    json: bool,
    /// Write one page with a timeline, by default DIR/report.html
    #[arg(long, group = "format")]
    html: bool,
    /// Print the tables as CSV; into a folder, as a file for each
    #[arg(long, group = "format")]
    csv: bool,
    /// Print a filter file that leaves frequent, short regions out of a trace
    #[arg(long, group = "format")]
    propose_filter: bool,
    /// Write to this file or into this folder; - is standard output
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Show every table, and examine the trace of every process, however long that takes
    #[arg(long)]
    all: bool,
    /// With --csv: only this table, such as kernels
    #[arg(long, value_name = "NAME", requires = "csv", conflicts_with_all = ["json", "html", "propose_filter"])]
    table: Option<String>,
    #[command(flatten)]
    selection: SelectionOptions,
    /// The experiment directory
    #[arg(value_name = "DIR")]
    directory: PathBuf,
}

pub fn main(options: &Options) -> Result<()> {
    let directory = &options.directory;
    let output = Destination::named(options.output.as_deref());
    let (report, trace) = read(options)?;
    if options.propose_filter {
        let filter = proposed_filter(report, directory)?;
        return output.write_text("report.filter", &filter).map(drop);
    }
    let findings = Findings::of(&report, &trace)?;
    if options.html {
        let page = html::render(&report, &findings, &trace, &options.selection.selection())?;
        write_page(&page, options, &output)
    } else if options.csv {
        findings.limits.iter().for_each(say);
        write_tables(&report, &findings, options.table.as_deref(), &output)
    } else if options.json {
        let json = json::render(&report, &findings)?;
        output.write_text("report.json", &json).map(drop)
    } else {
        let text = text::render(&report, &findings, output.layout(), options.all);
        output.write_text("report.txt", &text).map(drop)
    }
}

fn read(options: &Options) -> Result<(Summary, TraceResult)> {
    let directory = &options.directory;
    let Some(summary) = SummaryFile::if_finished(directory)? else {
        let recording = unfinished(directory)?;
        return Ok((Summary::of(&recording), trace::of(recording)));
    };
    let trace = match summary.files.iter().any(|name| name.ends_with(".otf2")) {
        true if !options.propose_filter => trace::open(directory, options.all || options.html),
        _ => Err(MissingTrace::NotTraced),
    };
    Ok((summary.report, trace))
}

/// Reads an experiment whose results have not been written.
pub fn unfinished(directory: &Path) -> Result<Recording> {
    let recording = Recording::open(&Experiment::open(directory)?)?;
    say(format_args!(
        "this report is from the journals; to write the results: zescore finalize {}",
        directory.display()
    ));
    Ok(recording)
}

/// Writes the page where the user has said, or else into the experiment or, if that fails, the
/// working directory.
fn write_page(page: &str, options: &Options, output: &Destination) -> Result<()> {
    const NAME: &str = "report.html";
    let written = match options.output {
        Some(_) => output.write_text(NAME, page)?,
        None => {
            let beside = Destination::Folder(options.directory.clone()).write_text(NAME, page);
            beside.or_else(|error| {
                say(format_args!("{error:#}"));
                let experiment = options.directory.canonicalize()?;
                let mut name = experiment.file_name().unwrap_or_default().to_owned();
                name.push(format!("-{NAME}"));
                Destination::File(name.into()).write_text(NAME, page)
            })?
        }
    };
    if let Some(path) = written {
        say(format_args!("the page is {}", path.display()));
    }
    Ok(())
}

fn write_tables(
    report: &Summary,
    findings: &Findings,
    only: Option<&str>,
    output: &Destination,
) -> Result<()> {
    let mut tables = tables::all(report, findings);
    if let Some(name) = only {
        let names: Vec<_> = tables.iter().map(|table| table.name).collect();
        let unknown = format!("there is no table {name:?}, only {}", names.join(", "));
        anyhow::ensure!(names.contains(&name), unknown);
        tables.retain(|table| table.name == name);
    } else if !matches!(output, Destination::Folder(_)) {
        return output.write("", |out| csv::all(&tables, out)).map(drop);
    }
    for table in &tables {
        output.write(&format!("{}.csv", table.name), |out| csv::one(table, out))?;
    }
    Ok(())
}

fn proposed_filter(mut report: Summary, directory: &Path) -> Result<String> {
    // The summary is from a zescore that made no estimate.
    if report.trace_estimate.is_none() && !report.is_empty() {
        report = Summary::of(&Recording::open(&Experiment::open(directory)?)?);
    }
    let estimate = report.trace_estimate;
    let estimate = estimate.context("cannot propose a filter: nothing was recorded, or the program has Score-P; for that, use scorep-score on profile.cubex")?;
    Ok(estimate.filter)
}
