//! Our background threads. Each repeats one step, and takes none while the process forks.

use std::io;
use std::thread::{self, Thread};
use std::time::Duration;

use crate::fork::gate;
use crate::spawn::spawn;

/// A thread of ours, which lives as long as the process.
///
/// A fork waits for the step that is under way, so a step should be short. It does not wait for
/// work: it returns, and [`Self::wake`] or the time brings the next one.
pub struct Worker(Thread);

impl Worker {
    /// Starts a thread that takes its first `step` after `pause`. Each step returns the next pause.
    pub fn start(
        name: &str,
        mut pause: Duration,
        mut step: impl FnMut() -> Duration + Send + 'static,
    ) -> io::Result<Self> {
        let gate = gate();
        let run = move || {
            loop {
                if !pause.is_zero() {
                    thread::park_timeout(pause);
                }
                pause = gate.between_forks(&mut step);
            }
        };
        spawn(name, run).map(Self)
    }

    /// Ends the present pause or, during a step, the next one.
    pub fn wake(&self) {
        self.0.unpark();
    }
}
