//! `zescore finalize`: from journals to results, at the end of a run or any time after.

mod manifest;
mod rank_end;
mod rank_result;
mod sharing;
mod staging;
mod summary_file;
mod users_files;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use zescore_analysis::read::Recording;
use zescore_experiment::job::Job;
use zescore_experiment::{Experiment, FinalizerLock, WorkQueue};
use zescore_otf2_writer::WrittenAhead;

pub use rank_end::finalize_rank;
pub use staging::Staging;
pub use summary_file::{JournalSizes, SummaryFile};

use crate::message::say;
use crate::scorep::{MergeStatus, ScorepExperiment};
use zescore_analysis::summary::Summary;
use zescore_analysis::words::counted;

#[derive(clap::Args)]
pub struct Options {
    /// Only fetch the journals that killed processes have left on this node
    #[arg(long)]
    gather: bool,
    /// Write only the events of the rank whose journal has this name, as it does when it ends
    #[arg(long, hide = true, value_name = "NAME")]
    journal: Option<OsString>,
    /// Only remove results that are out of date
    #[arg(long, hide = true)]
    withdraw: bool,
    /// Work for a process of the run whose journal folder has this name, and as no task of a job
    #[arg(long, hide = true, value_name = "NAME")]
    run: Option<OsString>,
    /// The experiment directory
    #[arg(value_name = "DIR")]
    directory: PathBuf,
}

enum Mode<'a> {
    Whole,
    Gather,
    Withdraw,
    Rank(&'a OsString),
}

impl Options {
    fn mode(&self) -> Mode<'_> {
        match &self.journal {
            _ if self.gather => Mode::Gather,
            _ if self.withdraw => Mode::Withdraw,
            Some(journal) => Mode::Rank(journal),
            None => Mode::Whole,
        }
    }
}

pub enum Outcome {
    Written(SummaryFile),
    AlreadyFinished(SummaryFile),
}

impl Outcome {
    pub fn summary(&self) -> &SummaryFile {
        let (Self::Written(summary) | Self::AlreadyFinished(summary)) = self;
        summary
    }
}

pub fn main(options: &Options) -> Result<()> {
    let directory = &options.directory;
    let is_task = Job::from_env().is_some_and(|job| job.has_other_ranks());
    let experiment = match &options.run {
        Some(name) => Ok(Experiment::find(directory, name)),
        None => Experiment::open(directory),
    };
    match (options.mode(), experiment) {
        (Mode::Gather, experiment) if is_task => gather_of_this_host(&experiment?),
        (Mode::Gather, experiment) => gather(&experiment?, None),
        (Mode::Withdraw, experiment) => withdraw(experiment?.directory()),
        (Mode::Rank(journal), experiment) => {
            finalize_rank(&experiment?, std::slice::from_ref(journal));
            Ok(())
        }
        (Mode::Whole, Ok(experiment)) if options.run.is_some() => {
            gather(&experiment, None)?;
            conclude(finalize(&experiment)?, experiment.follow().directory())
        }
        (Mode::Whole, Ok(experiment)) if is_task => {
            finalize_as_task(&experiment)?.map_or(Ok(()), |outcome| conclude(outcome, directory))
        }
        (Mode::Whole, experiment) => {
            experiment.iter().try_for_each(|it| gather(it, None))?;
            // Results stand by themselves once their journals have been deleted.
            if let Some(summary) = SummaryFile::if_final(directory)? {
                return conclude(Outcome::AlreadyFinished(summary), directory);
            }
            let experiment = experiment?;
            conclude(finalize(&experiment)?, experiment.follow().directory())
        }
    }
}

/// Tells the user the outcome, and fails if the results lack their trace.
fn conclude(outcome: Outcome, directory: &Path) -> Result<()> {
    match outcome {
        Outcome::Written(summary) => {
            announce(&summary, directory);
            ensure!(
                summary.trace_failure.is_none(),
                "the results lack the trace"
            );
        }
        Outcome::AlreadyFinished(_) => {
            say(format_args!("{} is already finished", directory.display()))
        }
    }
    Ok(())
}

/// Copies this node's journals into the experiment, by [`Experiment::gather`].
pub fn gather(experiment: &Experiment, folder: Option<&Path>) -> Result<()> {
    let attempt = |it: &Experiment| it.gather(folder).with_context(|| ungatherable(it));
    experiment.clone().repeat_if_moved(attempt)
}

fn gather_of_this_host(experiment: &Experiment) -> Result<()> {
    experiment
        .gather_of_this_host()
        .with_context(|| ungatherable(experiment))
}

fn ungatherable(experiment: &Experiment) -> String {
    format!(
        "cannot copy this node's journals into {:?}",
        experiment.directory()
    )
}

/// Writes an experiment's results from its journals, unless they are already up to date.
///
/// A later run may move the directory aside meanwhile. Even results that were finished by then are
/// visited again, since the lock has moved with them and has to be removed.
pub fn finalize(experiment: &Experiment) -> Result<Outcome> {
    let mut has_written = false;
    experiment.clone().repeat_if_moved(|experiment| {
        let directory = experiment.directory();
        let staging = Staging::new(directory).with_context(|| unwritable(directory))?;
        let outcome = bring_up_to_date(experiment, staging)?;
        has_written |= matches!(outcome, Outcome::Written(_));
        Ok(match outcome {
            Outcome::AlreadyFinished(summary) if has_written => Outcome::Written(summary),
            outcome => outcome,
        })
    })
}

/// Removes results that lack processes, since they may call themselves complete.
fn withdraw(directory: &Path) -> Result<()> {
    let staging = Staging::new(directory).with_context(|| unwritable(directory))?;
    if let Some(summary) = SummaryFile::read(directory)?
        && SummaryFile::if_finished(directory)?.is_none()
    {
        staging.withdraw(&summary.all_files())?;
    }
    Ok(())
}

/// [Finalizes](finalize) together with the other tasks of a job. Only one of them gets the outcome.
fn finalize_as_task(experiment: &Experiment) -> Result<Option<Outcome>> {
    let directory = experiment.directory();
    let unwritable = || unwritable(directory);
    gather_of_this_host(experiment)?;
    let lock = FinalizerLock::acquire_or_help(directory, |queue| sharing::help(experiment, queue));
    let lock = match lock.with_context(unwritable) {
        Ok(Some(lock)) => lock,
        Ok(None) => return Ok(None),
        Err(cause) => {
            let finished = SummaryFile::if_final(directory)?.ok_or(cause)?;
            return Ok(Some(Outcome::AlreadyFinished(finished)));
        }
    };
    let queue = WorkQueue::create(lock.folder()).with_context(unwritable)?;
    // Other hosts' journals may be in a folder that this one sees too.
    gather(experiment, None)?;
    if SummaryFile::if_final(directory)?.is_none() {
        sharing::note_failure(sharing::share(experiment, &queue));
    }
    // A task that comes from now on may bring journals that this one does not see.
    queue.close().with_context(unwritable)?;
    let staging = Staging::under(lock, directory).with_context(unwritable)?;
    bring_up_to_date(experiment, staging).map(Some)
}

fn bring_up_to_date(experiment: &Experiment, staging: Staging) -> Result<Outcome> {
    let directory = experiment.directory();
    // Another finalizer may have done the work while this one waited for its turn.
    // If the journals are not here, though, that summary is a later run's.
    let summary = SummaryFile::if_final(directory)?;
    if let Some(summary) = summary.filter(|_| experiment.journal_folder().exists()) {
        rank_result::take_over(experiment, &staging);
        return Ok(Outcome::AlreadyFinished(summary));
    }

    // The journals are measured before they are read, so that whatever comes in between counts as
    // growth.
    let journals = JournalSizes::of(experiment)?;
    let by_rank = rank_result::take_over(experiment, &staging);
    let (recording, mut ahead) = rank_result::open_recording(experiment, by_rank)?;
    let merge = || ScorepExperiment::merge_own(&recording, staging.path(), &mut ahead);
    let (files, scorep) = match (!recording.is_empty()).then(merge).flatten() {
        Some(Ok((files, status))) => (files.into(), Some(status)),
        Some(Err(cause)) => {
            staging.clear().with_context(|| unwritable(directory))?;
            let cause = format!("{cause:#}");
            (
                write_results(&recording, &staging, ahead)?,
                Some(MergeStatus::NotMerged { cause }),
            )
        }
        None => (write_results(&recording, &staging, ahead)?, None),
    };
    complete(&recording, journals, files, scorep, staging).map(Outcome::Written)
}

fn unwritable(directory: &Path) -> String {
    format!("cannot write into {directory:?}")
}

/// Adds the files that describe the results in `staging`, and publishes all.
pub fn complete(
    recording: &Recording,
    journals: JournalSizes,
    ResultFiles {
        mut files,
        trace_failure,
    }: ResultFiles,
    scorep: Option<MergeStatus>,
    staging: Staging,
) -> Result<SummaryFile> {
    let unwritable = unwritable(staging.directory());
    let report = Summary::of(recording);
    let described = manifest::write(recording, &report, scorep.as_ref(), &files, staging.path());
    files.extend(described.context(unwritable.clone())?);
    let summary = SummaryFile {
        report,
        sizes: summary_file::sizes(staging.path(), &files),
        trace_failure,
        files,
        journals,
        scorep,
    };
    let text = serde_json::to_string_pretty(&summary)? + "\n";
    fs::write(staging.path().join(SummaryFile::FILE), text)
        .and_then(|()| staging.publish(&summary.all_files()))
        .context(unwritable)?;
    Ok(summary)
}

/// The names of the results that have been written.
pub struct ResultFiles {
    files: Vec<String>,
    trace_failure: Option<String>,
}

impl From<Vec<String>> for ResultFiles {
    fn from(files: Vec<String>) -> Self {
        let trace_failure = None;
        Self {
            files,
            trace_failure,
        }
    }
}

/// Writes the trace and the profile, as far as they were asked for. A disk that is too small for the
/// trace still gets the profile.
fn write_results(
    recording: &Recording,
    staging: &Staging,
    ahead: Option<WrittenAhead>,
) -> Result<ResultFiles> {
    let (mut files, mut trace_failure, folder) = (Vec::new(), None, staging.path());
    // Empty results would look like those of a program that did nothing.
    if recording.is_empty() {
        return Ok(files.into());
    }
    if recording.settings.tracing {
        log::info!("writing the trace");
        match zescore_otf2_writer::write(recording, folder, ahead).context("cannot write the trace")
        {
            Ok(()) => files.extend(zescore_otf2_writer::FILES.map(String::from)),
            Err(cause) => match staging.clear() {
                Ok(()) => trace_failure = Some(format!("{cause:#}")),
                Err(_) => return Err(cause),
            },
        }
    }
    if recording.settings.profiling {
        log::info!("writing the profile");
        let name = format!("{}.cubex", recording.settings.profile_name);
        let path = folder.join(&name);
        zescore_cube_writer::write(recording, &path).context("cannot write the profile")?;
        files.push(name);
    }
    Ok(ResultFiles {
        files,
        trace_failure,
    })
}

/// Prints the closing lines of a measurement.
pub fn announce(summary: &SummaryFile, directory: &Path) {
    let report = &summary.report;
    if report.is_empty() {
        return say(report.notices.join("; "));
    }

    let results: Vec<_> = for_viewers(&summary.files)
        .chain([SummaryFile::FILE])
        .collect();
    let directory = directory.display();
    say(format_args!(
        "results in {directory}: {}",
        results.join(", ")
    ));
    summary.scorep.iter().for_each(say);
    let processes = counted(report.processes.len() as u64, "process", "processes");
    say(format_args!("{processes}; {}", report.operations));
    report.remarks().into_iter().for_each(say);
    if let Some(cause) = &summary.trace_failure {
        say(format_args!(
            "{cause}; to try again: zescore finalize {directory}"
        ));
    }
    say(format_args!("for a summary: zescore report {directory}"));
}

/// Gives those of `files` that people open.
pub fn for_viewers(files: &[String]) -> impl Iterator<Item = &str> {
    let files = files.iter().map(String::as_str);
    files.filter(|name| name.ends_with(".otf2") || name.ends_with(".cubex"))
}
