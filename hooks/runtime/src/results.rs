//! The experiment that a process records into, and who finalizes it.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use zescore_adapter::config::{Config, PROFILING};
use zescore_adapter::launcher;
use zescore_experiment::job::Job;
use zescore_experiment::{DirectoryError, Experiment, JobMember, LeaveOutcome, RunId};

use crate::environment::{first_process_outlasts_this, is_first_process, job_to_join};

pub(crate) struct Results {
    pub experiment: Experiment,
    is_launched: bool,
    /// Whether the process is of a traced rank that has no `zescore run` to write its events.
    writes_own_events: bool,
    member: Option<JobMember>,
}

impl Results {
    /// Whether the process writes an experiment. If a tool has `forgone` that, Score-P's default of
    /// a profile does not count as a request.
    pub fn are_wanted(config: &Config, forgone: bool) -> bool {
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        let wants_profile = !forgone || is_set(PROFILING) || config.directory.is_some();
        is_set(RunId::LAUNCHER_VARIABLE) || config.tracing || (config.profiling && wants_profile)
    }

    pub fn claim(config: &Config) -> Result<Self, DirectoryError> {
        let run = RunId::from_env().unwrap_or_else(RunId::fresh);
        let directory = RunId::directory_from_env().or_else(|| config.directory.clone());
        let directory = directory.unwrap_or_else(|| run.default_directory());
        let launched = std::env::var_os(RunId::LAUNCHER_VARIABLE).is_some();
        let (experiment, member) = match job_to_join().filter(|_| !launched) {
            Some((job, family)) => {
                let overwrite = config.overwrite || config.directory.is_none();
                let (member, _, experiment) =
                    JobMember::join(&job, &family, &directory, overwrite)?;
                (experiment, Some(member))
            }
            None => {
                let mut experiment = Experiment::claim(&directory, &run, config.overwrite)?;
                // If `mpirun` itself was preloaded, its ranks still have to find out who is last.
                let job = (!launched).then(Job::from_env).flatten();
                let member = job.and_then(|job| JobMember::enter(&job, &run, &mut experiment).ok());
                (experiment, member)
            }
        };
        experiment
            .move_notice()
            .inspect(|notice| log::error!("{notice}"));
        if launched && launcher::has_left() {
            experiment.withdraw_summary();
        }
        let has_no_launcher =
            |job: Job| job.has_other_ranks() && !(launched && job.has_joined(&run));
        Ok(Self {
            writes_own_events: config.tracing && Job::from_env().is_some_and(has_no_launcher),
            experiment: experiment.with_local_from_env(),
            is_launched: launched,
            member,
        })
    }

    /// Has the results written, unless that falls to a launcher or to another process. `journal` is
    /// the name of this process's.
    pub fn finish(&self, journal: Option<OsString>) {
        let is_for_launcher = self.is_launched && !launcher::has_left();
        if is_for_launcher && !self.writes_own_events {
            return;
        }
        let experiment = self.experiment.clone().follow();
        if let Some(journal) = journal.filter(|_| self.writes_own_events) {
            // What is not written now is written with the results.
            _ = run_finalize(&["--journal".as_ref(), &journal], &experiment);
        }
        if is_for_launcher {
            return;
        }
        let departure = self.member.as_ref().map(|member| member.leave(&experiment));
        if departure != Some(LeaveOutcome::OthersRun) && !self.postpones(&experiment) {
            finalize(&experiment);
        }
    }

    /// Leaves the results to a process that ends later, if there is one and they are large.
    fn postpones(&self, experiment: &Experiment) -> bool {
        let awaits_ranks = (self.member.as_ref()).is_some_and(|it| it.awaits_ranks(experiment));
        if !((awaits_ranks || first_process_outlasts_this()) && experiment.may_postpone_results()) {
            return false;
        }
        let whom = match awaits_ranks {
            true => "the job's last rank",
            false => {
                if !experiment.are_results_left_to_first_process() {
                    _ = run_finalize(&["--withdraw".as_ref()], experiment);
                }
                experiment.leave_results_to_first_process();
                "the run's first process"
            }
        };
        experiment
            .postponement_notice(whom)
            .inspect(|it| log::error!("{it}"));
        true
    }
}

/// Has the results written that other processes have left to the run's first, if this is that one.
/// It need not have been measured itself.
pub(crate) fn finish_for_others() {
    let directory = is_first_process().then(RunId::directory_from_env).flatten();
    if let Some(experiment) = directory.and_then(|it| Experiment::take_over_results(&it)) {
        finalize(&experiment);
    }
}

fn finalize(experiment: &Experiment) {
    if let Err(error) = run_finalize(&[], experiment) {
        let (command, directory) = (find_command(), experiment.directory());
        log::error!("cannot run {command:?}: {error}; run `zescore finalize {directory:?}`");
    }
}

/// Runs `zescore finalize`. The writers run in a process of their own, so that libotf2 never meets
/// the program.
fn run_finalize(options: &[&OsStr], experiment: &Experiment) -> io::Result<()> {
    // The program is all but gone, and must not hear of a child that is not its own.
    // SAFETY: this installs no handler.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
    let mut finalizer = Command::new(find_command());
    finalizer.arg("finalize").args(options).arg("--run");
    finalizer.args(experiment.journal_folder().file_name());
    finalizer.arg(experiment.directory());
    finalizer.env_remove("LD_PRELOAD").stdin(Stdio::null());
    finalizer.status().map(drop)
}

/// The `zescore` that was built or installed with this library, else the one on the `PATH`.
pub fn find_command() -> PathBuf {
    let library = crate::own_path().and_then(|path| std::fs::canonicalize(path).ok());
    let folder = library.as_deref().and_then(Path::parent);
    let candidates =
        folder.map(|folder| ["zescore", "../bin/zescore"].map(|name| folder.join(name)));
    let command = candidates.into_iter().flatten().find(|path| path.is_file());
    command.unwrap_or_else(|| "zescore".into())
}
