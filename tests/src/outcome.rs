//! A run in progress, and what it leaves behind.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::log::{Counts, Entry};
use crate::{Driver, Measured};

pub(crate) const LOG: &str = "log";
pub(crate) const COUNTS: &str = "counts";
pub(crate) const RESULTS: &str = "results";
pub(crate) const DEADLINE_VARIABLE: &str = "ZESCORE_TEST_DEADLINE";
const STDOUT: &str = "stdout";
const STDERR: &str = "stderr";

/// A run that takes longer has hung.
pub static DEADLINE: LazyLock<Duration> = LazyLock::new(|| {
    let seconds = std::env::var(DEADLINE_VARIABLE).map_or(Ok(90), |text| text.parse());
    Duration::from_secs(seconds.expect(DEADLINE_VARIABLE))
});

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

pub struct Running {
    child: Child,
    began: Instant,
    driver: Driver,
    scratch: Scratch,
}

impl Running {
    pub(crate) fn start(mut command: Command, scratch: TempDir, driver: Driver) -> Self {
        // Shown if the test fails, ready for a shell.
        eprintln!("{command:?}");
        let file = |name| File::create(scratch.path().join(name)).unwrap();
        command.stdout(file(STDOUT)).stderr(file(STDERR));
        let child = command.stdin(Stdio::null()).process_group(0).spawn();
        Self {
            child: child.unwrap(),
            began: Instant::now(),
            driver,
            scratch: Scratch(scratch),
        }
    }

    /// Sends a signal to the launcher or, without one, to the program.
    pub fn signal(&self, signal: i32) {
        // SAFETY: this only sends a signal, to our unreaped child.
        unsafe { libc::kill(self.child.id().cast_signed(), signal) };
    }

    pub fn has_ended(&mut self) -> bool {
        self.began.elapsed() > *DEADLINE || self.child.try_wait().unwrap().is_some()
    }

    /// Waits until the program has made a file in its working directory.
    pub fn wait_for_file(&self, name: &str) {
        while !self.scratch.0.path().join(name).exists() && self.began.elapsed() < *DEADLINE {
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    /// Kills the run, with its children, and fails if it hangs.
    pub fn wait(mut self) -> Outcome {
        let status = loop {
            if let Some(status) = self.child.try_wait().unwrap() {
                break status;
            }
            if self.began.elapsed() > *DEADLINE {
                // SAFETY: this only sends a signal, to the group that our unreaped child leads.
                unsafe { libc::killpg(self.child.id().cast_signed(), libc::SIGKILL) };
                self.child.wait().unwrap();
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
            log: Entry::parse_all(&self.scratch.read(LOG)),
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
    pub log: Vec<Entry>,
    /// The calls that reached the soft device.
    pub counts: Counts,
    scratch: Scratch,
}

impl Outcome {
    /// The experiment directory.
    pub fn directory(&self) -> PathBuf {
        self.scratch.0.path().join(RESULTS)
    }

    /// Runs `zescore finalize`, which has to succeed, and gives what it has said.
    #[track_caller]
    pub fn finalize(&self) -> String {
        let mut command = Command::new(crate::parts::product("zescore"));
        let output = command
            .arg("finalize")
            .arg(self.directory())
            .output()
            .unwrap();
        let said = String::from_utf8_lossy(&output.stderr).into_owned();
        assert!(output.status.success(), "{said}");
        said
    }

    /// Reads the results, which have to be valid.
    #[track_caller]
    pub fn results(self) -> Measured {
        Measured::read(self)
    }

    /// The lines that zescore has printed.
    pub fn messages(&self) -> Vec<&str> {
        let lines = self.stderr.lines();
        lines.filter(|line| line.starts_with("zescore:")).collect()
    }

    /// The program has succeeded, nothing has panicked, and the device has no complaint.
    #[track_caller]
    pub fn assert_success(&self) {
        let complaints = ["zescore software device:", "panicked", "the driver refused"];
        let complained = complaints.iter().any(|text| self.stderr.contains(text));
        let card_complained = self.stderr.lines().any(|line| line.starts_with("card: "));
        let good = self.status.success() && !complained && !card_complained;
        assert!(good, "{}\n{}", self.status, self.stderr);
    }
}
