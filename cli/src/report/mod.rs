//! `zescore report`: a measurement in a few tables, as text or as JSON.

mod counters;
mod excerpt;
mod model;
mod paths;
mod proposal;
mod remarks;
mod tally;
mod text;
mod trace_size;
pub mod units;

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use zescore_adapter::experiment::Experiment;
use zescore_adapter::read::Recording;

pub use model::Report;
pub use tally::NOTHING_MEASURED;

use crate::finalize::Summary;
use crate::message::say;

#[derive(clap::Args)]
pub struct Options {
    /// Print JSON, with every row and whole names
    #[arg(long)]
    json: bool,
    /// Print a filter file that leaves frequent, short regions out of a trace
    #[arg(long, conflicts_with = "json")]
    propose_filter: bool,
    /// The experiment directory
    #[arg(value_name = "DIR")]
    directory: PathBuf,
}

pub fn main(options: &Options) -> Result<()> {
    let directory = &options.directory;
    let report = match Summary::if_finished(directory)? {
        Some(summary) => summary.report,
        None => {
            let recording = Recording::open(&Experiment::open(directory)?)?;
            say(format_args!(
                "this report is from the journals; to write the results: zescore finalize {}",
                directory.display()
            ));
            Report::of(&recording)
        }
    };
    let text = if options.json {
        serde_json::to_string_pretty(&report)?
    } else if options.propose_filter {
        proposed_filter(report, directory)?
    } else {
        text::render(&report)
    };
    match writeln!(io::stdout(), "{text}") {
        // The reader has seen all that it wanted.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot print the report"),
    }
}

fn proposed_filter(mut report: Report, directory: &Path) -> Result<String> {
    // The summary is from a zescore that made no estimate.
    if report.trace_estimate.is_none() && !report.is_empty() {
        report = Report::of(&Recording::open(&Experiment::open(directory)?)?);
    }
    let estimate = report.trace_estimate;
    let estimate = estimate.context("cannot propose a filter: nothing was recorded, or the program has Score-P; for that, use scorep-score on profile.cubex")?;
    Ok(estimate.filter)
}
