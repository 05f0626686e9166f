//! `zescore report`: a measurement in a few tables, as text or as JSON.

mod model;
mod tally;
mod text;
pub mod units;

use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;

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
    /// The experiment directory
    #[arg(value_name = "DIR")]
    directory: PathBuf,
}

pub fn main(Options { json, directory }: &Options) -> Result<()> {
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
    let text = if *json {
        serde_json::to_string_pretty(&report)?
    } else {
        text::render(&report)
    };
    match writeln!(io::stdout(), "{text}") {
        // The reader has seen all that it wanted.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot print the report"),
    }
}
