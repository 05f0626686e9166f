//! `zescore run`: checks all that can be checked, runs the program, and finalizes.

mod child;
mod environment;
mod filter;
mod program;
mod signals;

use std::ffi::OsString;
use std::fs;
use std::path::{self, Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::{Result, ensure};
use zescore_adapter::config::{self, Config};
use zescore_adapter::experiment::{Experiment, RunId};

pub use environment::variables_help;

use crate::finalize;
use crate::message::say;
use program::Unrunnable;
use signals::Signals;

/// The exit status for a bad option, variable or directory.
const REFUSED: u8 = 2;

#[derive(clap::Args)]
pub struct Options {
    /// Write an OTF2 trace besides the profile [SCOREP_ENABLE_TRACING]
    #[arg(long)]
    trace: bool,
    /// Put the results here; an existing directory is moved aside [SCOREP_EXPERIMENT_DIRECTORY]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Leave out the functions, calls and kernels that this file names [SCOREP_FILTERING_FILE]
    #[arg(long, value_name = "FILE")]
    filter: Option<PathBuf>,
    /// Record the call stack of each launch and copy [SCOREP_ENABLE_UNWINDING]
    #[arg(long)]
    unwind: bool,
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
        Err(error) => {
            say(format_args!("{error:#}"));
            let status = error.downcast_ref().map(Unrunnable::exit_status);
            status.unwrap_or(REFUSED).into()
        }
    }
}

/// Fails only if the program has not run.
fn measure(options: &Options) -> Result<ExitStatus> {
    let config = Config::from_env()?;
    let run = RunId::fresh();
    let named = options.output.clone().or(config.directory.clone());
    let directory = named.clone().unwrap_or_else(|| run.default_directory());

    let name = &options.command[0];
    let mut command = Command::new(name);
    command.args(&options.command[1..]);
    let program = program::find(name)?;
    ensure!(
        !lies_in(&program, &directory),
        "{directory:?} holds the program, so it cannot be moved aside: name a new directory"
    );
    if let Some(theirs) = &config.directory {
        let (ours, theirs) = (path::absolute(&directory)?, path::absolute(theirs)?);
        ensure!(
            ours == theirs || !ours.starts_with(&theirs),
            "{directory:?} lies in {}, which Score-P would move aside: name another directory",
            config::DIRECTORY
        );
    }
    environment::prepare(&mut command, options)?;
    let filter = options.filter.as_ref().or(config.filter.as_ref());
    let filter = filter.map(|file| filter::prepare(&mut command, file, &directory));
    let _cleaned_filter = filter.transpose()?;

    let signals = Signals::take_over()?;
    let is_new = !directory.exists();
    let experiment = Experiment::claim(&directory, &run, config.overwrite)?;
    environment::join(&mut command, &run, &experiment);
    log::info!("running {command:?}");
    let status = match child::spawn(command, &signals) {
        Ok(child) => child::wait(child, &signals)?,
        Err(cause) => {
            give_back(&experiment, is_new);
            return Err(Unrunnable::new(name, cause).into());
        }
    };

    // A Score-P in the program may have taken the name, which is then no reason to keep ours.
    let claimed = experiment.directory().to_owned();
    let experiment = experiment.follow();
    let (directory, named) = match experiment.directory() {
        now if now == claimed => (directory, named.is_some()),
        now => (now.to_owned(), false),
    };
    if let Err(cause) = child::isolate(|| conclude(&experiment, &directory, named)) {
        say(format_args!(
            "cannot write the results: {cause:#}; {}",
            advice(&directory)
        ));
    }
    Ok(status)
}

/// Writes the results, and says what became of the measurement.
fn conclude(experiment: &Experiment, directory: &Path, named: bool) {
    // A folder that holds a journal cannot be removed, so none is lost to a race with a child.
    if !named && fs::remove_dir(experiment.journal_folder()).is_ok() {
        _ = fs::remove_dir(experiment.directory());
        return say(crate::report::NOTHING_MEASURED);
    }
    match finalize::finalize(experiment) {
        Ok(outcome) => finalize::announce(outcome.summary(), directory, experiment.moved_aside()),
        Err(cause) => say(format_args!("{cause:#}; {}", advice(directory))),
    }
}

fn advice(directory: &Path) -> String {
    format!("to try again: zescore finalize {}", directory.display())
}

/// Undoes a claim as far as possible.
fn give_back(experiment: &Experiment, is_new: bool) {
    _ = fs::remove_dir(experiment.journal_folder());
    match experiment.moved_aside() {
        Some(old) => _ = fs::rename(old, experiment.directory()),
        None if is_new => _ = fs::remove_dir(experiment.directory()),
        None => {}
    }
}

fn lies_in(file: &Path, directory: &Path) -> bool {
    let paths = file.canonicalize().ok().zip(directory.canonicalize().ok());
    paths.is_some_and(|(file, directory)| file != directory && file.starts_with(directory))
}
