//! `zescore diff`: what has changed between two measurements.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use zescore_analysis::diff::Diff;
use zescore_analysis::summary::Summary;
use zescore_report::{json, text};

use crate::destination::Destination;
use crate::finalize::SummaryFile;

#[derive(clap::Args)]
pub struct Options {
    /// Print JSON, with every row and whole names
    #[arg(long)]
    json: bool,
    /// The experiment directory from before the change
    a: PathBuf,
    /// The experiment directory from after it
    b: PathBuf,
}

pub fn main(options: &Options) -> Result<()> {
    let (diff, output) = (
        Diff::of(&read(&options.a)?, &read(&options.b)?),
        Destination::Standard,
    );
    let text = match options.json {
        true => json::pretty(&diff)?,
        false => text::render_diff(&diff, output.layout()),
    };
    output.write_text("", &text).map(drop)
}

fn read(directory: &Path) -> Result<Summary> {
    let summary = match SummaryFile::if_finished(directory)? {
        Some(file) => file.report,
        None => Summary::of(&crate::report::unfinished(directory)?),
    };
    ensure!(
        !summary.is_empty(),
        "{directory:?} has nothing to compare: {}",
        summary.notices.join("; ")
    );
    Ok(summary)
}
