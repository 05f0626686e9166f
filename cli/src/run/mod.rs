//! `zescore run`: checks all that can be checked, runs the program, and finalizes.

mod child;
mod chorus;
mod counters;
mod environment;
mod filter;
mod local;
mod place;
mod program;
mod signals;
mod watch;

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{self, Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::{Result, ensure};
use zescore_adapter::config::{self, Config};
use zescore_adapter::counters::Obstacle;

pub use environment::{choose_driver, uses_soft_device, variables_help};

use crate::message::say;
use crate::metrics::Survey;
use place::{Place, Wish};
use program::Unrunnable;
use signals::Signals;
use watch::{Heard, Watch};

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
    /// Record the call stack of each launch and copy [SCOREP_ENABLE_UNWINDING]
    #[arg(long)]
    unwind: bool,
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
        Err(error) if error.is::<chorus::Said>() => REFUSED.into(),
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
    let cuda = zescore_cupti::Wish::from_env()?;
    let wish = Wish::new(options.output.clone(), &config);
    let directory = &wish.directory;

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
    let filter = options.filter.as_ref().or(config.filter.as_ref());
    let filter = filter.map(|file| filter::prepare(&mut command, file, directory));
    let _cleaned_filter = filter.transpose()?;

    let obstacle = check_counters(&mut command, options);
    let obstacle = obstacle.map_err(|error| chorus::refuse(&error, directory))?;

    let local = local::prepare(&mut command, options.journal_directory.clone(), directory)?;

    let signals = Signals::take_over()?;
    let place = wish.claim()?;
    // The run can do without it, as its processes on other nodes have to.
    let watch = Watch::start()
        .inspect_err(|error| log::info!("cannot listen to the program: {error}"))
        .ok();
    let launcher = watch.as_ref().map_or("nobody", Watch::name);
    match &place {
        Some(place) => environment::join(&mut command, &place.run, &place.experiment, launcher),
        None => environment::withdraw(&mut command),
    }
    if let (Some(obstacle), Some(place)) = (&obstacle, &place) {
        counters::go_without(&mut command, obstacle, &place.experiment);
    }
    if let (Some(message), Some(place)) = (cuda.disappointment(), &place)
        && place.experiment.is_first_with("no-cuda")
    {
        say(message);
    }
    log::info!("running {command:?}");
    let status = match child::spawn(command, &signals) {
        Ok(child) => {
            let news = place.iter().filter_map(|it| it.experiment.news_of_move());
            news.for_each(say);
            child::wait(child, &signals)?
        }
        Err(cause) => {
            place.into_iter().for_each(Place::give_back);
            return Err(Unrunnable::new(name, cause).into());
        }
    };

    let heard = watch.and_then(Watch::finish);
    let unmeasured = heard.map_or_else(Vec::new, |heard| unmeasured(heard, &program));
    let local = local.as_ref().map(local::Folder::path);
    if let Some(mut place) = place
        && let Err(cause) = child::isolate(|| place.conclude(local, &unmeasured, status.success()))
    {
        place.advise(cause.context("cannot write the results"));
    }
    Ok(status)
}

/// A sentence for each process that has escaped the measurement.
fn unmeasured(heard: Heard, program: &Path) -> Vec<String> {
    let obstacle = (!heard.has_loaded).then(|| program::obstacle_to_preloading(program));
    let sentence = |cause| format!("{} was not measured: {cause}", program.display());
    heard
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
