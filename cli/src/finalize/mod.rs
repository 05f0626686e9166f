//! `zescore finalize`: from journals to results, at the end of a run or any time after.

mod manifest;
mod staging;
mod summary;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use zescore_adapter::experiment::Experiment;
use zescore_adapter::read::Recording;

pub use summary::Summary;

use crate::message::{counted, say};
use crate::report::Report;
use staging::Staging;
use summary::Journals;

#[derive(clap::Args)]
pub struct Options {
    /// The experiment directory
    #[arg(value_name = "DIR")]
    directory: PathBuf,
}

pub enum Outcome {
    Written(Summary),
    AlreadyFinished(Summary),
}

impl Outcome {
    pub fn summary(&self) -> &Summary {
        let (Self::Written(summary) | Self::AlreadyFinished(summary)) = self;
        summary
    }
}

pub fn main(Options { directory }: &Options) -> Result<()> {
    let outcome = match Summary::if_finished(directory)? {
        Some(summary) => Outcome::AlreadyFinished(summary),
        None => finalize(&Experiment::open(directory)?)?,
    };
    match outcome {
        Outcome::Written(summary) => announce(&summary, directory, None),
        Outcome::AlreadyFinished(_) => {
            say(format_args!("{} is already finished", directory.display()))
        }
    }
    Ok(())
}

pub fn finalize(experiment: &Experiment) -> Result<Outcome> {
    let directory = experiment.directory();
    let unwritable = || format!("cannot write into {directory:?}");
    let staging = Staging::new(directory).with_context(unwritable)?;
    // Another finalizer may have done the work while this one waited for its turn.
    if let Some(summary) = Summary::if_finished(directory)? {
        return Ok(Outcome::AlreadyFinished(summary));
    }

    // Measured before they are read, so that whatever comes in between counts as growth.
    let journals = Journals::of(experiment)?;
    let recording = Recording::open(experiment)?;
    let report = Report::of(&recording);
    let mut files = write_results(&recording, staging.path())?;
    files.extend(
        manifest::write(&recording, &report, &files, staging.path()).with_context(unwritable)?,
    );
    let summary = Summary {
        report,
        files,
        journals,
    };
    let text = serde_json::to_string_pretty(&summary)? + "\n";
    fs::write(staging.path().join(Summary::FILE), text).with_context(unwritable)?;
    staging
        .publish(&summary.files, Summary::FILE)
        .with_context(unwritable)?;
    Ok(Outcome::Written(summary))
}

/// Writes the trace and the profile, as far as they were asked for, and names their files.
fn write_results(recording: &Recording, folder: &Path) -> Result<Vec<String>> {
    let mut files = Vec::new();
    // Empty results would look like those of a program that did nothing.
    if recording.is_empty() {
        return Ok(files);
    }
    if recording.config.tracing {
        log::info!("writing the trace");
        zescore_otf2_writer::write(recording, folder).context("cannot write the trace")?;
        files.extend(zescore_otf2_writer::FILES.map(String::from));
    }
    if recording.config.profiling {
        log::info!("writing the profile");
        let name = format!("{}.cubex", recording.config.profile_name);
        let path = folder.join(&name);
        zescore_cube_writer::write(recording, &path).context("cannot write the profile")?;
        files.push(name);
    }
    Ok(files)
}

/// Prints the closing lines of a measurement.
pub fn announce(summary: &Summary, directory: &Path, moved_aside: Option<&Path>) {
    let report = &summary.report;
    let moved = moved_aside.map(|old| format!(" (the old directory is now {})", old.display()));
    let moved = moved.unwrap_or_default();
    if report.is_empty() {
        return say(report.notices.join("; ") + &moved);
    }

    let is_result = |name: &&str| name.ends_with(".otf2") || name.ends_with(".cubex");
    let files = summary.files.iter().map(String::as_str);
    let results: Vec<_> = files.filter(is_result).chain([Summary::FILE]).collect();
    let directory = directory.display();
    say(format_args!(
        "results in {directory}: {}{moved}",
        results.join(", ")
    ));
    let processes = counted(report.processes.len() as u64, "process", "processes");
    say(format_args!("{processes}; {}", report.operations));
    report.remarks().into_iter().for_each(say);
    say(format_args!("for a summary: zescore report {directory}"));
}
