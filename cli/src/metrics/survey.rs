//! Asks each vendor's driver for its counters, in a process of its own: a driver may crash, hang,
//! or refuse to start once counters are switched on.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::prctl;
use nix::sys::signal::Signal;
use zescore_adapter::counters::{Catalog, DeviceCatalog, Obstacle};

use crate::run::choose_driver;

type Answer = Result<Catalog, Obstacle>;
type Ask = fn() -> Answer;

/// An API's name, and its probe.
type Source = (&'static str, Ask);

const DEADLINE: Duration = Duration::from_secs(60);
/// Starts the line with the answer, which a driver may surround with anything.
const MARK: &str = "zescore catalog: ";

/// What all drivers say.
#[derive(Default)]
pub struct Survey {
    pub devices: Vec<DeviceCatalog>,
    /// Of the drivers that have given no catalogue.
    pub obstacles: Vec<Obstacle>,
}

impl Survey {
    const LEVEL_ZERO: Source = ("Level Zero", zescore_level_zero_probe::catalog);
    /// It also uses the counters for a moment, which no rank of a running job should do.
    pub const TRIED_LEVEL_ZERO: Source =
        ("Level Zero metric", zescore_level_zero_probe::tried_catalog);
    pub const CUDA: Source = ("CUDA", zescore_cupti::catalog);

    /// There is a device or an obstacle in it. Fails only for a bad option.
    pub fn take(soft_device: bool) -> Result<Self> {
        Self::of(&[Self::LEVEL_ZERO, Self::CUDA], soft_device)
    }

    pub fn of(sources: &[Source], soft_device: bool) -> Result<Self> {
        let zescore = std::env::current_exe().context("cannot tell where zescore is installed")?;
        let mut probes = Vec::new();
        for (api, _) in sources {
            let mut command = Command::new(&zescore);
            choose_driver(command.args(["metrics", "--probe", api]), soft_device)?;
            probes.push((api, Probe::start(command)));
        }
        let mut survey = Self::default();
        for (api, probe) in probes {
            let answer = probe.map_err(|error| format!("could not start ({error})"));
            match answer.and_then(|probe| probe.finish(DEADLINE)) {
                Ok(Ok(catalog)) => survey.devices.extend(catalog.devices),
                Ok(Err(obstacle)) => survey.obstacles.push(obstacle),
                Err(what) => survey.obstacles.push(Obstacle::new(
                    format!("the query for the {api} driver's counters {what}"),
                    "`zescore doctor` tells whether the driver works without them",
                )),
            }
        }
        if survey.devices.is_empty() && survey.obstacles.is_empty() {
            survey.obstacles.push(Obstacle::new(
                "no GPU was found",
                "`zescore doctor` tells why",
            ));
        }
        Ok(survey)
    }

    /// The drivers', and then the devices'.
    pub fn all_obstacles(&self) -> impl Iterator<Item = &Obstacle> {
        let of_devices = self.devices.iter().filter_map(|d| d.obstacle.as_ref());
        self.obstacles.iter().chain(of_devices)
    }
}

/// What the process for `api` does.
pub fn answer(api: &str) -> Result<()> {
    let sources = [Survey::LEVEL_ZERO, Survey::TRIED_LEVEL_ZERO, Survey::CUDA];
    let source = sources.iter().find(|(name, _)| *name == api);
    let (_, catalog) = source.context("there is no such source of counters")?;
    _ = prctl::set_pdeathsig(Signal::SIGKILL);
    let line = format!("\n{MARK}{}\n", serde_json::to_string(&catalog())?);
    Ok(io::stdout().write_all(line.as_bytes())?)
}

struct Probe {
    child: Child,
    /// Both of its streams. Unlike a pipe, this need not be read while it runs.
    output: File,
    started: Instant,
}

impl Probe {
    fn start(mut command: Command) -> io::Result<Self> {
        let output = File::from(memfd_create("catalog", MFdFlags::MFD_CLOEXEC)?);
        command.stdin(Stdio::null());
        command
            .stdout(output.try_clone()?)
            .stderr(output.try_clone()?);
        Ok(Self {
            child: command.spawn()?,
            output,
            started: Instant::now(),
        })
    }

    /// The answer counts even if the driver then fails to end. The error is a predicate.
    fn finish(mut self, deadline: Duration) -> Result<Answer, String> {
        let ending = loop {
            match self.child.try_wait() {
                Ok(Some(status)) => break format!("ended with {status}"),
                // Where SIGCHLD is ignored, no status is kept.
                Err(_) => break "ended without an answer".to_owned(),
                Ok(None) if self.started.elapsed() < deadline => {
                    std::thread::sleep(Duration::from_millis(2));
                }
                Ok(None) => {
                    // Not waited for, since a process that is stuck in a driver may not even die.
                    _ = self.child.kill();
                    break format!("got no answer in {} s", deadline.as_secs());
                }
            }
        };
        let mut output = Vec::new();
        _ = (self.output.rewind()).and_then(|()| self.output.read_to_end(&mut output));
        let output = String::from_utf8_lossy(&output);
        let answer = output.lines().find_map(|line| line.strip_prefix(MARK));
        let answer = answer.and_then(|json| serde_json::from_str(json).ok());
        answer.ok_or_else(|| match output.lines().rfind(|l| !l.trim().is_empty()) {
            Some(last) => format!("{ending}, after saying \"{last:.200}\""),
            None => ending,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ask(script: &str, deadline: Duration) -> Result<Answer, String> {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        Probe::start(command).unwrap().finish(deadline)
    }

    #[test]
    fn a_driver_may_chatter_crash_or_hang() {
        let answer = r#"{"Ok":{"devices":[]}}"#;
        let chatter = format!("echo hello; echo '{MARK}{answer}'; echo bye >&2; kill -KILL $$");
        assert_eq!(ask(&chatter, DEADLINE), Ok(Ok(Catalog::default())));

        let crash = ask("echo out of luck >&2; kill -KILL $$", DEADLINE).unwrap_err();
        assert!(
            crash.ends_with("(SIGKILL), after saying \"out of luck\""),
            "{crash}"
        );
        let hang = ask("exec sleep 600", Duration::ZERO);
        assert_eq!(hang.unwrap_err(), "got no answer in 0 s");
    }
}
