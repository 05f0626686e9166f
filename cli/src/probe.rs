//! Asks a driver a question in a process of its own, since the driver may crash or hang.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::prctl;
use nix::sys::signal::Signal;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Starts the line with the answer, which a driver may surround with anything.
const MARK: &str = "zescore answer: ";

/// Prints what `ask` gives, in the process that a [`DriverProbe`] has started.
pub fn answer<T: Serialize>(ask: impl FnOnce() -> T) -> anyhow::Result<()> {
    _ = prctl::set_pdeathsig(Signal::SIGKILL);
    let line = format!("\n{MARK}{}\n", serde_json::to_string(&ask())?);
    Ok(io::stdout().write_all(line.as_bytes())?)
}

/// A process that is to [`answer`].
pub struct DriverProbe {
    child: Child,
    /// The process's standard output and standard error. Unlike a pipe, this file need not be read
    /// while the process runs.
    output: File,
    started: Instant,
}

impl DriverProbe {
    pub fn start(mut command: Command) -> io::Result<Self> {
        let output = File::from(memfd_create("answer", MFdFlags::MFD_CLOEXEC)?);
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

    /// Waits for the answer, which counts even if the driver then fails to end. The error completes
    /// a sentence about the query, such as "ended with ...".
    pub fn finish<T: DeserializeOwned>(mut self, deadline: Duration) -> Result<T, String> {
        let ending = loop {
            match self.child.try_wait() {
                Ok(Some(status)) => break format!("ended with {status}"),
                // Where SIGCHLD is ignored, no status is kept.
                Err(_) => break "ended without an answer".to_owned(),
                Ok(None) if self.started.elapsed() < deadline => {
                    std::thread::sleep(Duration::from_millis(2));
                }
                Ok(None) => {
                    // The child is not waited for, since a process that is stuck in a driver may
                    // not even die.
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

    const DEADLINE: Duration = Duration::from_secs(60);

    fn ask(script: &str, deadline: Duration) -> Result<Vec<u32>, String> {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        DriverProbe::start(command).unwrap().finish(deadline)
    }

    #[test]
    fn a_driver_may_chatter_crash_or_hang() {
        let chatter = format!("echo hello; echo '{MARK}[7]'; echo bye >&2; kill -KILL $$");
        assert_eq!(ask(&chatter, DEADLINE), Ok(vec![7]));

        let crash = ask("echo out of luck >&2; kill -KILL $$", DEADLINE).unwrap_err();
        assert!(
            crash.ends_with("(SIGKILL), after saying \"out of luck\""),
            "{crash}"
        );
        let hang = ask("exec sleep 600", Duration::ZERO);
        assert_eq!(hang.unwrap_err(), "got no answer in 0 s");
    }
}
