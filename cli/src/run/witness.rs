//! Tells a signal for the launcher alone from one that the program has got too.
//!
//! A signal does not say whether it was sent to one process, to its process group, or to each
//! process of a job step. So the launcher keeps an idle process in its group, with all signals
//! blocked. Nobody means that one, so a signal that is pending there was sent to all. It is another
//! executable, which `pkill zescore` does not match.

use std::fs;
use std::process::{Child, Command, Stdio};

/// The idle process. It ends with the launcher, which holds its input open.
pub struct Witness(Option<Child>);

impl Witness {
    /// Starts the process, which inherits the launcher's blocked signals.
    pub fn start() -> Self {
        let mut command = Command::new("cat");
        command
            .env_remove("LD_PRELOAD")
            .env("LC_ALL", "C")
            .stdin(Stdio::piped());
        let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let failed = |error: &_| log::info!("cannot tell signals for all processes: {error}");
        Self(child.inspect_err(failed).ok())
    }

    pub fn id(&self) -> Option<u32> {
        self.0.as_ref().map(Child::id)
    }

    /// Gives the signals that have been sent to all since the last call.
    pub fn take(&mut self) -> Vec<i32> {
        let signals = pending_in(self.id());
        if !signals.is_empty() {
            *self = Self::start();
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
        if let Some(child) = &mut self.0 {
            _ = child.kill().and_then(|()| child.wait());
        }
    }
}
