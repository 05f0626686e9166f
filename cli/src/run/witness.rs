//! Tells a signal for the launcher alone from one that the program has got too.
//!
//! A signal does not say whether it was sent to one process, to its process group, or to each
//! process of a job step. So the launcher keeps an idle process in its group, with all signals
//! blocked. Nobody signals that one alone, so a signal that is pending there has reached the program
//! too. It is another executable, which `pkill zescore` does not match.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

/// The idle process. It ends with the launcher, which holds its input open.
pub struct Witness {
    process: Option<Child>,
    /// The program's command line, so that `pkill -f` matches both or neither.
    line: String,
    is_in_group: bool,
}

impl Witness {
    pub fn beside(program: &Command) -> Self {
        const LONGEST_LINE: usize = 4096;
        let words = [program.get_program()]
            .into_iter()
            .chain(program.get_args());
        // With the blank at its end, the line names no file that `cat` could read.
        let line: String = words.map(|it| format!("{} ", it.display())).collect();
        Self::start(line.chars().take(LONGEST_LINE).collect(), true)
    }

    /// Starts the process, which inherits the launcher's blocked signals.
    fn start(line: String, is_in_group: bool) -> Self {
        let usual = Some("/bin/cat").filter(|it| Path::new(it).exists());
        let mut command = Command::new(usual.unwrap_or("cat"));
        command
            .args(["--", "-", &line])
            .env_remove("LD_PRELOAD")
            .env("LC_ALL", "C");
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        if !is_in_group {
            command.process_group(0);
        }
        let failed = |error: &_| log::info!("cannot tell signals for all processes: {error}");
        let process = command.spawn().inspect_err(failed).ok();
        Self {
            process,
            line,
            is_in_group,
        }
    }

    pub fn id(&self) -> Option<u32> {
        self.process.as_ref().map(Child::id)
    }

    /// Gives the signals that the program has got too since the last call. The witness leaves the
    /// launcher's process group unless the program `is_in_group`.
    pub fn take(&mut self, is_in_group: bool) -> Vec<i32> {
        let has_followed = self.is_in_group == is_in_group;
        let signals = pending_in(self.id().filter(|_| has_followed));
        if !signals.is_empty() || !has_followed {
            *self = Self::start(self.line.clone(), is_in_group);
        }
        signals
    }
}

pub fn pending_in(witness: Option<u32>) -> Vec<i32> {
    let read = |pid| {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        let mask = status.lines().find_map(|it| it.strip_prefix("ShdPnd:"))?;
        u64::from_str_radix(mask.trim(), 16).ok()
    };
    let mask = witness.and_then(read).unwrap_or(0);
    (1..=64).filter(|it| mask >> (it - 1) & 1 == 1).collect()
}

impl Drop for Witness {
    fn drop(&mut self) {
        if let Some(child) = &mut self.process {
            _ = child.kill().and_then(|()| child.wait());
        }
    }
}
