//! The options that choose a part of the run.

use std::process::Command;

use anyhow::{Result, bail};
use zescore_adapter::config::{FROM, START_PAUSED, TO, TRACE_RANKS};
use zescore_experiment::job::Job;

#[derive(clap::Args)]
#[group(id = "part")]
pub struct Options {
    /// Record nothing until the program switches recording on [ZESCORE_START_PAUSED]
    #[arg(long)]
    start_paused: bool,
    /// Record nothing until this time after the start [ZESCORE_FROM]
    #[arg(long, value_name = "SECONDS")]
    from: Option<String>,
    /// Record nothing from this time after the start [ZESCORE_TO]
    #[arg(long, value_name = "SECONDS")]
    to: Option<String>,
    /// Trace these ranks, such as 0,4-7, and profile all [ZESCORE_TRACE_RANKS]
    #[arg(long, value_name = "LIST")]
    trace_ranks: Option<String>,
}

impl Options {
    /// Checks the options, and hands them down as variables.
    pub fn prepare(&self, command: &mut Command) -> Result<()> {
        let paused = self.start_paused.then(|| "true".to_owned());
        let given = super::options::hand_down(
            command,
            [
                ("--start-paused", START_PAUSED, paused),
                ("--from", FROM, self.from.clone()),
                ("--to", TO, self.to.clone()),
                ("--trace-ranks", TRACE_RANKS, self.trace_ranks.clone()),
            ],
        )?;
        let size = Job::from_env()
            .filter(Job::has_other_ranks)
            .and_then(|job| job.size);
        match given.trace_ranks.zip(size) {
            Some((ranks, size)) if ranks.lowest() >= size => {
                bail!("the job has {size} ranks, so none of {ranks} could be traced")
            }
            _ => Ok(()),
        }
    }
}
