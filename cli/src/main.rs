//! The `zescore` command. `doc/user/commands.md` is its manual.

mod destination;
mod diff;
mod doctor;
mod driver;
mod export;
mod finalize;
mod generate;
mod libraries;
mod merge;
mod message;
mod metrics;
mod output;
mod probe;
mod progress;
mod report;
mod run;
mod scorep;
mod selection;
mod survey;
mod variables;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use zescore_adapter::config::Config;

/// Measures programs that use Intel GPUs, and writes OTF2 traces and Cube profiles
#[derive(Parser)]
#[command(name = "zescore", version)]
enum Command {
    /// Measure a program and its children
    #[command(after_long_help = variables::help())]
    Run(run::Options),
    /// Summarise a measurement
    Report(report::Options),
    /// Compare two measurements
    Diff(diff::Options),
    /// Finish an interrupted measurement
    Finalize(finalize::Options),
    /// Write the trace for Perfetto
    Export(export::Options),
    /// Join a Score-P experiment and ours
    Merge(merge::Options),
    /// List the devices' hardware counters, or explain one
    Metrics(metrics::Options),
    /// Say what this machine can measure, and how to fix what it cannot
    Doctor(doctor::Options),
    /// Write the man pages, shell completions and third-party licences
    #[command(hide = true)]
    Generate(generate::Options),
}

fn main() -> ExitCode {
    let command = Command::parse();
    start_logging();
    progress::show_on_terminal();
    let result = match command {
        Command::Run(options) => Ok(run::main(&options)),
        Command::Report(options) => report::main(&options).map(|()| ExitCode::SUCCESS),
        Command::Diff(options) => diff::main(&options).map(|()| ExitCode::SUCCESS),
        Command::Finalize(options) => finalize::main(&options).map(|()| ExitCode::SUCCESS),
        Command::Export(options) => export::main(&options).map(|()| ExitCode::SUCCESS),
        Command::Merge(options) => merge::main(&options).map(|()| ExitCode::SUCCESS),
        Command::Metrics(options) => metrics::main(&options).map(|()| ExitCode::SUCCESS),
        Command::Doctor(options) => doctor::main(&options),
        Command::Generate(options) => {
            generate::main(&options, &Command::command()).map(|()| ExitCode::SUCCESS)
        }
    };
    result.unwrap_or_else(|error| {
        message::say(format_args!("{error:#}"));
        ExitCode::FAILURE
    })
}

fn start_logging() {
    use std::io::Write;

    let verbose = Config::from_env().is_ok_and(|config| config.verbose);
    let level = if verbose { "info" } else { "warn" };
    env_logger::Builder::from_env(env_logger::Env::new().filter_or("ZESCORE_LOG", level))
        .format(|out, record| writeln!(out, "zescore: {}", record.args()))
        .init();
}
