//! `zescore export`: the trace for Perfetto. `doc/user/export.md` has the formats.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use zescore_analysis::read::Recording;
use zescore_experiment::{DirectoryError, Experiment};
use zescore_report::export::{Export, ExportError};

use crate::finalize::{JournalSizes, SummaryFile};
use crate::message::say;
use crate::output::OutputFile;
use crate::selection::SelectionOptions;

#[derive(clap::Args)]
pub struct Options {
    /// The experiment directory
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// The file to write: Perfetto's own format if it ends in .pftrace, else JSON; - is standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    selection: SelectionOptions,
}

pub fn main(
    Options {
        directory,
        output,
        selection,
    }: &Options,
) -> Result<()> {
    let (recording, summary) = open(directory)?;
    let selection = selection.selection();
    let export = Export {
        recording: &recording,
        processes: selection.processes(&recording)?,
        window: (
            selection.window(&recording)?.0,
            selection.to.unwrap_or(u64::MAX),
        ),
    };
    let unwritable = || format!("cannot write {}", OutputFile::name(output));
    let mut file = OutputFile::create(output).with_context(unwritable)?;
    let written = match output
        .extension()
        .is_some_and(|it| it.eq_ignore_ascii_case("pftrace"))
    {
        true => export.write_perfetto(&mut file, &summary.report.short_names()),
        false => export.write_json(&mut file),
    };
    match written {
        Ok(()) => file.publish().with_context(unwritable)?,
        Err(ExportError::Output(cause)) => return Err(cause).with_context(unwritable),
        Err(other) => return Err(anyhow!("{other}")),
    }
    summary.report.remarks().into_iter().for_each(say);
    Ok(())
}

/// Reads the recording that the results in `directory` were made from, if it has a trace.
fn open(directory: &Path) -> Result<(Recording, SummaryFile)> {
    let summary = SummaryFile::if_finished(directory)?;
    let experiment = match Experiment::open(directory) {
        Err(DirectoryError::Foreign(_)) if summary.is_some() => {
            bail!("{directory:?} has results, but not the journals that an export is made from")
        }
        opened => opened?,
    };
    let Some(summary) = summary else {
        bail!(
            "the measurement is unfinished; first run: zescore finalize {}",
            directory.display()
        );
    };
    let recording = Recording::open(&experiment)?;
    let is_intact = JournalSizes::of(&experiment)? == summary.journals
        && recording.is_complete() == summary.report.complete;
    if !is_intact {
        let flaws = recording.processes.iter().filter_map(|p| p.flaw.as_ref());
        let cause = recording.unreadable.iter().chain(flaws).next();
        bail!(
            "the journals in {directory:?} have been damaged since the results were written: {}",
            cause.map_or("some are missing", String::as_str)
        );
    }
    if recording.is_empty() {
        let causes = summary.report.notices.join("; ");
        bail!("there is nothing to export: {causes}");
    }
    ensure!(
        recording.settings.tracing,
        "{directory:?} holds no trace: measure with --trace, or SCOREP_ENABLE_TRACING=true"
    );
    Ok((recording, summary))
}
