//! `zescore run`: checks all that can be checked, runs the program, and finalizes.

mod child;
mod counters;
mod descendants;
mod directory;
mod environment;
mod filter;
mod local;
mod monitor;
mod options;
mod part;
mod program;
mod refusal;
mod signals;
mod witness;

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{self, Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::{Result, ensure};
use zescore_adapter::config;
use zescore_adapter::counters::Obstacle;

use crate::message::say;
use crate::survey::Survey;
use directory::{ClaimedDirectory, DirectoryRequest};
use monitor::{ProcessMonitor, ProcessReports};
use program::Unrunnable;
use signals::Signals;

/// The exit status for a bad option, variable or directory.
const REFUSED: u8 = 2;

#[derive(clap::Args)]
pub struct Options {
    /// Write an OTF2 trace besides the profile [SCOREP_ENABLE_TRACING]
    #[arg(long)]
    trace: bool,
    /// Put the results here; an earlier experiment there is moved aside [SCOREP_EXPERIMENT_DIRECTORY]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Leave out the functions, calls and kernels that this file names [SCOREP_FILTERING_FILE]
    #[arg(long, value_name = "FILE")]
    filter: Option<PathBuf>,
    /// Record the callers and the line of each call [SCOREP_ENABLE_UNWINDING]
    #[arg(long)]
    unwind: bool,
    /// Sample the energy, the power and the frequency of each device [ZESCORE_ENERGY]
    #[arg(long)]
    energy: bool,
    #[command(flatten)]
    part: part::Options,
    #[command(flatten)]
    counters: counters::Options,
    /// Keep the raw records in this folder of each node until the program ends [ZESCORE_JOURNAL_DIRECTORY]
    #[arg(long, value_name = "DIR")]
    journal_directory: Option<PathBuf>,
    /// Load this client of the callback API into the program; may be repeated [ZESCORE_TOOLS]
    #[arg(long, value_name = "LIBRARY")]
    tool: Vec<PathBuf>,
    /// Run on the software device, which needs no GPU [ZESCORE_SOFT_DEVICE]
    #[arg(long)]
    soft_device: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

pub fn main(options: &Options) -> ExitCode {
    match measure(options) {
        Ok(status) => signals::end_like(status),
        Err(error) if error.is::<refusal::Reported>() => REFUSED.into(),
        Err(error) => {
            say(format_args!("{error:#}"));
            let status = error.downcast_ref().map(Unrunnable::exit_status);
            status.unwrap_or(REFUSED).into()
        }
    }
}

/// Runs and measures the program. Fails only if the program has not run.
fn measure(options: &Options) -> Result<ExitStatus> {
    let config = crate::variables::read()?;
    let request = DirectoryRequest::new(options.output.clone(), &config);
    let directory = &request.directory;

    let name = &options.command[0];
    let mut command = Command::new(name);
    command.args(&options.command[1..]);
    let program = program::find(name)?;
    ensure!(
        !lies_in(&program, directory),
        "{directory:?} holds the program, so it cannot be moved aside: name a new directory"
    );
    if let Some(theirs) = &config.directory {
        let (ours, theirs) = (path::absolute(directory)?, path::absolute(theirs)?);
        ensure!(
            ours == theirs || !ours.starts_with(&theirs),
            "{directory:?} lies in {}, which Score-P would move aside: name another directory",
            config::DIRECTORY
        );
    }
    environment::prepare(&mut command, options)?;
    options.part.prepare(&mut command)?;
    let filter = options.filter.as_ref().or(config.filter.as_ref());
    let filter = filter.map(|file| filter::prepare(&mut command, file, directory));
    let _cleaned_filter = filter.transpose()?;

    let obstacle = check_counters(&mut command, options);
    let obstacle = obstacle.map_err(|error| refusal::refuse(&error, directory))?;

    let local = local::prepare(&mut command, options.journal_directory.clone(), directory)?;

    let mut signals = Signals::take_over()?;
    let claimed = request.claim()?;
    // The run can do without the monitor, as its processes on other nodes have to.
    let monitor = ProcessMonitor::start()
        .inspect_err(|error| log::info!("cannot listen to the program: {error}"))
        .ok();
    let launcher = monitor.as_ref().map_or("nobody", ProcessMonitor::name);
    match &claimed {
        Some(claimed) => {
            environment::join(&mut command, &claimed.run, &claimed.experiment, launcher)
        }
        None => environment::withdraw(&mut command),
    }
    if let (Some(obstacle), Some(claimed)) = (&obstacle, &claimed) {
        counters::go_without(&mut command, obstacle, &claimed.experiment);
    }
    for setup in zescore_sources::SETUPS {
        let topic = format!("no-{}", setup.paradigm.to_lowercase());
        let is_first = |it: &ClaimedDirectory| it.experiment.is_first_to_report(&topic);
        let warning = (setup.warning)().filter(|_| claimed.as_ref().is_some_and(is_first));
        warning.inspect(|message| say(message));
    }
    log::info!("running {command:?}");
    let status = match child::spawn(command, &signals) {
        Ok(child) => {
            let news = claimed.iter().filter_map(|it| it.experiment.move_notice());
            news.for_each(say);
            child::wait(child, &mut signals)?
        }
        Err(cause) => {
            claimed.into_iter().for_each(ClaimedDirectory::release);
            return Err(Unrunnable::new(name, cause).into());
        }
    };

    let mut reports = monitor.and_then(ProcessMonitor::finish);
    let journals = reports
        .as_mut()
        .map(|it| std::mem::take(&mut it.journals))
        .unwrap_or_default();
    let unmeasured = reports.map_or_else(Vec::new, |reports| unmeasured(reports, &program));
    let local = local.as_ref().map(local::LocalFolder::path);
    if let Some(mut claimed) = claimed
        && let Err(cause) =
            child::isolate(|| claimed.conclude(local, &journals, &unmeasured, status.success()))
    {
        claimed.advise(cause.context("cannot write the results"));
    }
    Ok(status)
}

/// A sentence for each process that has escaped the measurement.
fn unmeasured(reports: ProcessReports, program: &Path) -> Vec<String> {
    let obstacle = (!reports.has_loaded).then(|| program::obstacle_to_preloading(program));
    let sentence = |cause| format!("{} was not measured: {cause}", program.display());
    reports
        .unmeasured
        .into_iter()
        .chain(obstacle.flatten().map(sentence))
        .collect()
}

fn check_counters(command: &mut Command, options: &Options) -> Result<Option<Obstacle>> {
    match options.counters.prepare(command)? {
        Some((list, way)) => counters::check(&Survey::take(options.soft_device)?, &list, way),
        None => Ok(None),
    }
}

fn is_for_want_of_space(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded
    )
}

fn lies_in(file: &Path, directory: &Path) -> bool {
    let paths = file.canonicalize().ok().zip(directory.canonicalize().ok());
    paths.is_some_and(|(file, directory)| file != directory && file.starts_with(directory))
}
