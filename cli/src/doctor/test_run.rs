//! Runs our test program under `zescore run`. As a process of its own, it may hang or crash in a
//! driver.

use std::fs::{self, File};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use zescore_adapter::accounting::Accounting;
use zescore_adapter::config::{COUNTERS, SAMPLE_COUNTERS};
use zescore_adapter::definitions::LocationId;
use zescore_adapter::event::{Detail, Span};
use zescore_analysis::read::{Recording, TraceReader, TraceRecord};
use zescore_experiment::Experiment;
use zescore_setup::{DeviceTrials, Trial, Trials};
use zescore_sources::device_apis;

use crate::driver::uses_soft_device;

const DEADLINE: Duration = Duration::from_secs(60);

pub struct TestRun {
    /// What each device API has done, in the order of the sources.
    pub apis: Vec<Trials>,
    /// The test program's fills, in nanoseconds of its own clock.
    pub fills: Vec<Span>,
    pub accounting: Accounting,
    pub notices: Vec<String>,
}

/// Makes the test run. It leaves what the run has printed in `log`, even if it has failed.
pub fn run(soft_device: bool, log: &mut String) -> Result<TestRun> {
    crate::variables::read()?;
    let scratch = tempfile::tempdir().context("cannot make a temporary directory")?;
    let [results, findings, messages] =
        ["results", "findings", "messages"].map(|name| scratch.path().join(name));
    let zescore = std::env::current_exe().context("cannot tell where zescore is installed")?;

    let mut command = Command::new(&zescore);
    command.args(["run", "--trace", "--output"]).arg(&results);
    command.args(soft_device.then_some("--soft-device"));
    command
        .arg("--")
        .arg(&zescore)
        .args(["doctor", "--probe"])
        .arg(&findings);
    command
        .env("ZESCORE_LOG", "debug")
        .env("SCOREP_TIMER", "clock_gettime");
    let of_sources = zescore_sources::variables().map(|variable| variable.name);
    for variable in of_sources.chain([COUNTERS, SAMPLE_COUNTERS]) {
        command.env_remove(variable);
    }
    let is_on_soft_device = uses_soft_device(soft_device)?;
    let preparations = device_apis().map(|(_, api)| (api.prepare_trials)(is_on_soft_device));
    let preparations: Vec<_> = preparations.collect();
    command.envs(preparations.iter().flat_map(|it| it.variables.clone()));
    command
        .stdin(Stdio::null())
        .stderr(File::create(&messages)?);
    let status = wait(command.spawn().context("cannot start zescore")?);
    *log = String::from_utf8_lossy(&fs::read(&messages)?).into_owned();
    let status = status?;
    if !status.success() {
        let last = log.lines().last().unwrap_or("no message");
        bail!("ended with {status}: {last}");
    }

    let mut apis: Vec<Trials> = serde_json::from_slice(&fs::read(&findings)?)?;
    for (trials, preparation) in apis.iter_mut().zip(preparations) {
        trials.checks.extend(preparation.checks);
    }
    let mut test_run = TestRun {
        apis,
        fills: Vec::new(),
        accounting: Accounting::default(),
        notices: Vec::new(),
    };
    let experiment = Experiment::open(&results)?;
    if !experiment.journals()?.is_empty() {
        test_run.read(&Recording::open(&experiment)?)?;
    }
    Ok(test_run)
}

impl TestRun {
    pub fn devices(&self) -> impl Iterator<Item = &DeviceTrials> {
        self.apis.iter().flat_map(|api| &api.devices)
    }

    /// The recorded fills that lie within a trial. There should be one.
    pub fn fills_of(&self, trial: &Trial) -> impl Iterator<Item = &Span> {
        let is_within = |fill: &&Span| trial.before <= fill.start.0 && fill.end.0 <= trial.after;
        self.fills.iter().filter(is_within)
    }

    fn read(&mut self, recording: &Recording) -> Result<()> {
        self.accounting = recording.accounting();
        for process in &recording.processes {
            self.notices.extend_from_slice(&process.notices);
            self.notices.extend(process.flaw.clone());
            for location in (0..process.locations.len() as u32).map(LocationId) {
                TraceReader::of(process).for_each_record(location, |record| {
                    if let TraceRecord::Span(span) = record
                        && let Detail::Fill { .. } = span.operation.detail
                    {
                        self.fills.push(span);
                    }
                    anyhow::Ok(())
                })?;
            }
        }
        Ok(())
    }
}

fn wait(mut child: Child) -> Result<ExitStatus> {
    let started = Instant::now();
    while started.elapsed() < DEADLINE {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    // The child is not waited for, since a process that is stuck in a driver may not even die.
    child.kill()?;
    bail!(
        "no end after {} s: the driver or a device hangs",
        DEADLINE.as_secs()
    )
}
