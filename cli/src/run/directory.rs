//! The experiment directory of a `zescore run`, which it may share with the other ranks of a job.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use zescore_adapter::config::Config;
use zescore_analysis::summary::NOTHING_MEASURED;
use zescore_experiment::job::Job;
use zescore_experiment::{
    DirectoryError, Experiment, FinalizerLock, JobMember, LeaveOutcome, RunId,
};

use crate::finalize::{self, Outcome, SummaryFile};
use crate::message::say;
use crate::scorep::MergeStatus;

/// Ranks that fail together are given this long for the last of them to begin the results.
const GRACE: Duration = Duration::from_millis(500);

/// The directory that is going to be claimed.
pub struct DirectoryRequest {
    pub directory: PathBuf,
    /// Whether the user has named the directory.
    is_named: bool,
    overwrite: bool,
    run: RunId,
    job: Option<Job>,
}

impl DirectoryRequest {
    pub fn new(option: Option<PathBuf>, config: &Config) -> Self {
        let (run, job) = (RunId::fresh(), Job::from_env().filter(Job::has_other_ranks));
        let named = option.or_else(|| config.directory.clone());
        let default = || {
            job.as_ref()
                .map_or_else(|| run.default_directory(), Job::default_directory)
        };
        Self {
            is_named: named.is_some(),
            // The default name of a job comes back with its key, which is not the user's fault.
            overwrite: config.overwrite || named.is_none(),
            directory: named.unwrap_or_else(default),
            run,
            job,
        }
    }

    /// Claims the directory. Gives `None` if the disk is full, which is no reason to keep the
    /// program from running.
    pub fn claim(&self) -> Result<Option<ClaimedDirectory>> {
        match self.try_claim() {
            Err(ref error @ DirectoryError::Unusable(_, ref cause))
                if super::is_for_want_of_space(cause) =>
            {
                // If not even the directory could be made, all ranks fail alike, so only one says so.
                if self.job.as_ref().is_none_or(|job| job.rank == 0) || self.directory.exists() {
                    say(format_args!("{error}; the program runs unmeasured"));
                }
                Ok(None)
            }
            claimed => Ok(Some(claimed?)),
        }
    }

    fn try_claim(&self) -> Result<ClaimedDirectory, DirectoryError> {
        let is_new = !self.directory.exists();
        let (member, run, experiment) = match &self.job {
            Some(job) => {
                let (member, run, experiment) =
                    JobMember::join(job, &job.root_process(), &self.directory, self.overwrite)?;
                (Some(member), run, experiment)
            }
            None => {
                let experiment = Experiment::claim(&self.directory, &self.run, self.overwrite)?;
                (None, self.run.clone(), experiment)
            }
        };
        // A late rank finds its job where a later one has moved it.
        let is_there = self
            .directory
            .canonicalize()
            .is_ok_and(|path| path == experiment.directory());
        Ok(ClaimedDirectory {
            name: if is_there {
                self.directory.clone()
            } else {
                experiment.directory().to_owned()
            },
            is_named: self.is_named || !is_there,
            run,
            experiment,
            member,
            is_new,
        })
    }
}

/// The directory that the program is measured into.
pub struct ClaimedDirectory {
    pub run: RunId,
    pub experiment: Experiment,
    member: Option<JobMember>,
    /// The directory, as the user knows it.
    name: PathBuf,
    /// Whether the directory is kept even if nothing was measured.
    is_named: bool,
    /// Whether the directory did not exist before the claim.
    is_new: bool,
}

impl ClaimedDirectory {
    /// Undoes the claim as far as possible.
    pub fn release(self) {
        if self.leave() != LeaveOutcome::Last || !self.experiment.unmark() {
            return;
        }
        match self.experiment.moved_aside() {
            Some(old) => _ = fs::rename(old, self.experiment.directory()),
            None if self.is_new => _ = fs::remove_dir(self.experiment.directory()),
            None => {}
        }
    }

    /// Finds the directory again, in case a later run or a Score-P has taken its name.
    fn follow(&mut self) {
        let before = self.experiment.directory().to_owned();
        self.experiment = self.experiment.clone().follow();
        if self.experiment.directory() != before {
            self.name = self.experiment.directory().to_owned();
            // The name is then no reason to keep it, except to a job, which counts its rounds.
            self.is_named = self.member.is_some();
        }
    }

    /// Writes the results if that falls to this rank, and says what became of the measurement.
    pub fn conclude(
        &mut self,
        local: Option<&Path>,
        journals: &[OsString],
        unmeasured: &[String],
        succeeded: bool,
    ) {
        self.follow();
        let note = |it: &Experiment| it.note_unmeasured(unmeasured);
        if !unmeasured.is_empty() && self.experiment.clone().following(note).is_err() {
            unmeasured.iter().for_each(say);
        }
        if let Some(folder) = local
            && let Err(cause) = finalize::gather(&self.experiment, Some(folder))
            && self
                .experiment
                .is_first_to_report(Experiment::WRITE_FAILURE)
        {
            self.advise(cause);
        }
        if succeeded && self.member.is_some() {
            finalize::finalize_rank(&self.experiment, journals);
        }
        match self.leave() {
            LeaveOutcome::Last if self.may_postpone_results(succeeded) => {
                (self.experiment.postponement_notice("the job's last rank")).inspect(|it| say(it));
            }
            LeaveOutcome::Last => self.write_results(),
            LeaveOutcome::OthersRun if succeeded => {}
            // The job's launcher kills all ranks once a failed one has gone. So the first to fail
            // writes what there is, and none goes while results are being written.
            LeaveOutcome::OthersRun => {
                let is_first = self.experiment.is_first_to_report("rank-failure");
                std::thread::sleep(GRACE);
                self.follow();
                if is_first && self.experiment.journal_folder().exists() {
                    self.write_results();
                } else {
                    _ = FinalizerLock::wait_until_free(self.experiment.directory());
                }
            }
            // Any rank may be the last then. They must not all queue up for it.
            LeaveOutcome::Unknown => {
                std::thread::sleep(GRACE);
                let is_mine = match self.experiment.journal_folder().exists() {
                    true => !FinalizerLock::is_held(self.experiment.directory()),
                    false => self
                        .experiment
                        .is_first_to_report(Experiment::WRITE_FAILURE),
                };
                if is_mine {
                    self.write_results();
                }
            }
        }
    }

    /// Prints why the results could not be written, and how the user can try again.
    pub fn advise(&self, cause: anyhow::Error) {
        let advice = match self.experiment.journal_folder().exists() {
            true => format!("to try again: zescore finalize {}", self.name.display()),
            false => "if it has been moved, run `zescore finalize` on it there".to_owned(),
        };
        say(format_args!("{cause:#}; {advice}"));
    }

    /// The first rank that fails does not postpone, since the job's launcher may start no other.
    fn may_postpone_results(&self, succeeded: bool) -> bool {
        let awaits_ranks = |member: &JobMember| member.awaits_ranks(&self.experiment);
        self.member.as_ref().is_some_and(awaits_ranks)
            && (succeeded || !self.experiment.is_first_to_report("failure-in-turn"))
            && self.experiment.may_postpone_results()
    }

    fn leave(&self) -> LeaveOutcome {
        let member = self.member.as_ref();
        member.map_or(LeaveOutcome::Last, |member| member.leave(&self.experiment))
    }

    /// Score-P's own directory has a default name like ours, so a merged result gets a suffix. An
    /// incomplete one keeps its name, under which a late rank looks for it.
    fn name_after_merge(&mut self, summary: &SummaryFile) {
        let mut name = self.name.clone().into_os_string();
        let has_suffix = name.as_encoded_bytes().ends_with(b"-zescore");
        let is_merged = matches!(summary.scorep, Some(MergeStatus::Merged { .. }));
        name.push("-merged");
        if is_merged
            && summary.report.complete
            && !self.is_named
            && !has_suffix
            && fs::rename(&self.name, &name).is_ok()
        {
            self.name = name.into();
        }
    }

    fn write_results(&mut self) {
        if !self.is_named && self.experiment.unmark() {
            _ = fs::remove_dir(self.experiment.directory());
            return say(why_nothing_was_measured());
        }
        // Then another rank has come meanwhile, and it is for that one to tidy up.
        if !self.is_named
            && self.member.is_some()
            && self.experiment.is_unused()
            && self.experiment.unmeasured().is_empty()
        {
            return;
        }
        let outcome = finalize::finalize(&self.experiment);
        self.follow();
        match outcome {
            // Another rank has written and announced the results.
            Ok(Outcome::AlreadyFinished(_)) if self.member.is_some() => {}
            Ok(outcome) if !self.is_named && holds_nothing(outcome.summary()) => {
                _ = fs::remove_dir_all(self.experiment.directory());
                say(why_nothing_was_measured());
            }
            Ok(outcome) if outcome.summary().report.notices == [NOTHING_MEASURED] => {
                say(why_nothing_was_measured())
            }
            Ok(outcome) => {
                self.name_after_merge(outcome.summary());
                finalize::announce(outcome.summary(), &self.name);
            }
            Err(cause) => self.advise(cause),
        }
    }
}

/// Whether the only journals are those that an MPI program without a device begins.
fn holds_nothing(SummaryFile { report, .. }: &SummaryFile) -> bool {
    report.complete && !report.processes.is_empty() && report.notices == [NOTHING_MEASURED]
}

/// Gives [`NOTHING_MEASURED`] with the names of the APIs and of their libraries.
fn why_nothing_was_measured() -> String {
    let apis = zescore_sources::device_apis();
    let (names, libraries): (Vec<_>, Vec<_>) = apis.map(|(name, api)| (name, api.library)).unzip();
    format!(
        "nothing was measured: the program made no {} call, or found no loader ({}) or driver; \
         `zescore doctor` tells which",
        names.join(" call and no "),
        libraries.join(", ")
    )
}
