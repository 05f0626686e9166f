//! A run in progress, and what it leaves behind.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};

use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::log::{Counts, LoggedCommand};
use crate::{DEADLINE, Driver, output_within_deadline};

pub(crate) const LOG: &str = "log";
pub(crate) const COUNTS: &str = "counts";
pub(crate) const RESULTS: &str = "results";

const STDOUT: &str = "stdout";
const STDERR: &str = "stderr";

/// A run's folder, which is kept if the test fails.
struct Scratch(TempDir);

impl Scratch {
    fn read(&self, name: &str) -> String {
        let bytes = fs::read(self.0.path().join(name)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        self.0.disable_cleanup(std::thread::panicking());
    }
}

/// A child that leads a process group. The group is killed if the child is dropped while it runs,
/// so that a test which fails leaves no process behind.
struct GroupLeader(Child);

impl Drop for GroupLeader {
    fn drop(&mut self) {
        if let Ok(None) = self.0.try_wait() {
            // SAFETY: this only sends a signal, to the group that our unreaped child leads.
            unsafe { libc::killpg(self.0.id().cast_signed(), libc::SIGKILL) };
            _ = self.0.wait();
        }
    }
}

/// A shell starts a background job with SIGINT and SIGQUIT ignored, and `nohup` ignores SIGHUP. A
/// run that inherited this would never end on the signal that a test sends it.
fn restore_default_signals() -> std::io::Result<()> {
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT] {
        // SAFETY: the default action runs no code of ours.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    Ok(())
}

pub struct Running {
    child: GroupLeader,
    began: Instant,
    driver: Driver,
    scratch: Scratch,
}

impl Running {
    pub(crate) fn start(mut command: Command, scratch: TempDir, driver: Driver) -> Self {
        // The command is shown if the test fails, ready for a shell.
        eprintln!("{command:?}");
        let file = |name| File::create(scratch.path().join(name)).unwrap();
        command.stdout(file(STDOUT)).stderr(file(STDERR));
        // SAFETY: the function makes only async-signal-safe calls.
        unsafe { command.pre_exec(restore_default_signals) };
        let child = command.stdin(Stdio::null()).process_group(0).spawn();
        Self {
            child: GroupLeader(child.unwrap()),
            began: Instant::now(),
            driver,
            scratch: Scratch(scratch),
        }
    }

    /// Sends a signal to the launcher or, without one, to the program.
    pub fn signal(&self, signal: i32) {
        // SAFETY: this only sends a signal, to our unreaped child.
        unsafe { libc::kill(self.child.0.id().cast_signed(), signal) };
    }

    pub fn has_ended(&mut self) -> bool {
        self.began.elapsed() > *DEADLINE || self.child.0.try_wait().unwrap().is_some()
    }

    /// Waits until the program has made a file in its working directory.
    #[track_caller]
    pub fn wait_for_file(&self, name: &str) {
        while !self.scratch.0.path().join(name).exists() {
            if self.began.elapsed() > *DEADLINE {
                panic!(
                    "the run has not made {name}:\n{}",
                    self.scratch.read(STDERR)
                );
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    /// Waits for the run to end. At the deadline, kills it with its children and fails.
    pub fn wait(mut self) -> Outcome {
        let status = loop {
            if let Some(status) = self.child.0.try_wait().unwrap() {
                break status;
            }
            if self.began.elapsed() > *DEADLINE {
                panic!("the run hung:\n{}", self.scratch.read(STDERR));
            }
            std::thread::sleep(Duration::from_millis(2));
        };
        Outcome {
            status,
            driver: self.driver,
            elapsed: self.began.elapsed(),
            stdout: self.scratch.read(STDOUT),
            stderr: self.scratch.read(STDERR),
            log: LoggedCommand::parse_all(&self.scratch.read(LOG)),
            counts: Counts::parse(&self.scratch.read(COUNTS)),
            scratch: self.scratch,
        }
    }
}

pub struct Outcome {
    pub status: ExitStatus,
    pub driver: Driver,
    pub elapsed: Duration,
    pub stdout: String,
    pub stderr: String,
    /// What truly ran on the soft device or the card.
    pub log: Vec<LoggedCommand>,
    /// The calls that reached the soft device.
    pub counts: Counts,
    scratch: Scratch,
}

impl Outcome {
    /// The experiment directory.
    pub fn directory(&self) -> PathBuf {
        self.scratch.0.path().join(RESULTS)
    }

    /// Runs `zescore finalize`, which has to succeed, and gives its standard error.
    #[track_caller]
    pub fn finalize(&self) -> String {
        let mut command = Command::new(crate::parts::product("zescore"));
        let output = output_within_deadline(command.arg("finalize").arg(self.directory()));
        let messages = String::from_utf8_lossy(&output.stderr).into_owned();
        assert!(output.status.success(), "{messages}");
        messages
    }

    /// The lines that zescore has printed.
    pub fn messages(&self) -> Vec<&str> {
        let lines = self.stderr.lines();
        lines.filter(|line| line.starts_with("zescore:")).collect()
    }

    /// Checks that the program has succeeded, nothing has panicked, and the device has no
    /// complaint.
    #[track_caller]
    pub fn assert_success(&self) {
        let complaints = ["zescore software device:", "panicked", "the driver refused"];
        let complained = complaints.iter().any(|text| self.stderr.contains(text));
        let card_complained = self.stderr.lines().any(|line| line.starts_with("card: "));
        let good = self.status.success() && !complained && !card_complained;
        assert!(good, "{}\n{}", self.status, self.stderr);
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    fn start(mut command: Command) -> Running {
        command.arg("600");
        Running::start(command, tempfile::tempdir().unwrap(), Driver::Soft)
    }

    #[test]
    fn a_run_ends_on_an_interrupt_that_its_parent_ignores() {
        let mut sleep = Command::new("sleep");
        // SAFETY: `signal` is async-signal-safe.
        unsafe {
            sleep.pre_exec(|| {
                libc::signal(libc::SIGINT, libc::SIG_IGN);
                Ok(())
            })
        };
        let running = start(sleep);
        running.signal(libc::SIGINT);
        assert_eq!(running.wait().status.signal(), Some(libc::SIGINT));
    }

    #[test]
    fn a_run_that_is_dropped_is_killed() {
        let running = start(Command::new("sleep"));
        let process = PathBuf::from(format!("/proc/{}", running.child.0.id()));
        assert!(process.exists());
        drop(running);
        assert!(!process.exists());
    }
}
