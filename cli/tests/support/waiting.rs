//! Waits for what another process does, but not for ever.

use std::process::{Child, ExitStatus};
use std::time::{Duration, Instant};

use zescore_sample::DEADLINE;

/// Repeats `attempt` until it gives a value. Fails the test once the deadline has passed.
#[track_caller]
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(start.elapsed() < *DEADLINE, "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[track_caller]
pub fn exit_status(child: &mut Child) -> ExitStatus {
    eventually("a process to end", || child.try_wait().unwrap())
}
