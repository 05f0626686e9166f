//! The experiment that a process records into, and who finalizes it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use zescore_adapter::config::{Config, PROFILING};
use zescore_adapter::launcher;
use zescore_experiment::job::Job;
use zescore_experiment::{DirectoryError, Experiment, JobMember, LeaveOutcome, RunId};

use crate::environment::job_to_join;

pub(crate) struct Results {
    pub experiment: Experiment,
    is_launched: bool,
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
        Ok(Self {
            experiment: experiment.with_local_from_env(),
            is_launched: launched,
            member,
        })
    }

    /// Has the results written, unless that falls to a launcher or to another rank.
    pub fn finish(&self) {
        if self.is_launched && !launcher::has_left() {
            return;
        }
        let experiment = self.experiment.clone().follow();
        let departure = self.member.as_ref().map(|member| member.leave(&experiment));
        if departure != Some(LeaveOutcome::OthersRun) {
            finalize(&find_command(), experiment.directory());
        }
    }
}

/// Runs `zescore finalize`. The writers run in a process of their own, so that libotf2 never meets
/// the program.
fn finalize(command: &Path, directory: &Path) {
    // The program is all but gone, and must not hear of a child that is not its own.
    // SAFETY: this installs no handler.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
    let mut finalizer = Command::new(command);
    finalizer.arg("finalize").arg(directory);
    finalizer.env_remove("LD_PRELOAD").stdin(Stdio::null());
    if let Err(error) = finalizer.status() {
        log::error!("cannot run {command:?}: {error}; run `zescore finalize {directory:?}`");
    }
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
