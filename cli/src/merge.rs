//! `zescore merge`: one trace and one profile from Score-P's experiment and ours.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use zescore_analysis::read::Recording;
use zescore_experiment::Experiment;

use crate::finalize::{self, JournalSizes, Staging, SummaryFile};
use crate::message::say;
use crate::scorep::ScorepExperiment;

/// The files in which Score-P describes its run.
const DESCRIPTIONS: [&str; 3] = ["scorep.cfg", "scorep.filter", "MANIFEST.md"];

#[derive(clap::Args)]
pub struct Options {
    /// Score-P's experiment directory
    #[arg(value_name = "SCOREP_DIR")]
    theirs: PathBuf,
    /// Our directory of the same run; without it, Score-P's results are only passed through
    #[arg(value_name = "DIR")]
    ours: Option<PathBuf>,
    /// Put the results here; the directory must be new or empty
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
}

pub fn main(
    Options {
        theirs,
        ours,
        output,
    }: &Options,
) -> Result<()> {
    let scorep = ScorepExperiment::open(theirs)?;
    let experiment = ours.as_deref().map(Experiment::open).transpose()?;
    let target = std::path::absolute(output)?;
    let existing = target.ancestors().find_map(|path| path.canonicalize().ok());
    for input in [Some(theirs), ours.as_ref()].into_iter().flatten() {
        ensure!(
            !existing.as_ref().is_some_and(|target| input
                .canonicalize()
                .is_ok_and(|input| target.starts_with(input))),
            "the inputs are never changed, so {output:?} cannot lie in {input:?}"
        );
    }
    let is_new = !output.exists();
    let unwritable = || format!("cannot write into {output:?}");
    fs::create_dir_all(output).with_context(unwritable)?;
    ensure!(
        fs::read_dir(output)
            .with_context(unwritable)?
            .next()
            .is_none(),
        "{output:?} is not empty: name a new directory"
    );

    let staging = Staging::new(output).with_context(unwritable);
    let outcome = staging.and_then(|staging| match &experiment {
        Some(experiment) => join(&scorep, experiment, staging, output),
        None => pass_through(&scorep, staging, output),
    });
    if outcome.is_err() && is_new {
        _ = fs::remove_dir(output);
    }
    outcome
}

fn join(
    scorep: &ScorepExperiment,
    experiment: &Experiment,
    staging: Staging,
    output: &Path,
) -> Result<()> {
    let journals = JournalSizes::of(experiment)?;
    let recording = Recording::open(experiment)?;
    let (theirs, ours) = (scorep.directory(), experiment.directory());
    let earlier = SummaryFile::read(ours)?.and_then(|summary| summary.scorep);
    let processes = scorep.processes_in(&recording, earlier.as_ref());
    let (files, status) = processes
        .and_then(|processes| scorep.merge(&recording, &processes, staging.path(), &mut None))
        .with_context(|| format!("cannot merge {theirs:?} and {ours:?}"))?;
    let summary = finalize::complete(&recording, journals, files.into(), Some(status), staging)?;
    finalize::announce(&summary, output);
    Ok(())
}

fn pass_through(scorep: &ScorepExperiment, staging: Staging, output: &Path) -> Result<()> {
    let theirs = scorep.directory();
    let results = scorep.pass_through(staging.path());
    let results = results.with_context(|| format!("cannot pass {theirs:?} through"))?;
    let mut files = Vec::new();
    for name in DESCRIPTIONS
        .into_iter()
        .filter(|name| theirs.join(name).exists())
    {
        let text = fs::read(theirs.join(name));
        let copied = text.and_then(|text| fs::write(staging.path().join(name), text));
        copied.with_context(|| format!("cannot copy {:?}", theirs.join(name)))?;
        files.push(name.to_owned());
    }
    files.extend_from_slice(&results);
    staging.publish(&files)?;
    let results = finalize::for_viewers(&results)
        .collect::<Vec<_>>()
        .join(", ");
    say(format_args!("results in {}: {results}", output.display()));
    Ok(())
}
