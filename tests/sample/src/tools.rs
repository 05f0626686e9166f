//! Runs the tools that tests need, each within a deadline, and skips a test that lacks one.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

/// The variable that sets [`DEADLINE`], in seconds.
pub const DEADLINE_VARIABLE: &str = "ZESCORE_TEST_DEADLINE";

/// The time after which a process that a test has started is taken to hang.
pub static DEADLINE: LazyLock<Duration> = LazyLock::new(|| {
    let seconds = std::env::var(DEADLINE_VARIABLE).map_or(Ok(90), |text| text.parse());
    Duration::from_secs(seconds.expect(DEADLINE_VARIABLE))
});

/// Finds a tool that `make test` fetches. Without it a test is skipped, except in CI.
pub fn tool(name: &str) -> Option<Command> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../.deps/bin");
    if path.join(name).exists() {
        return Some(Command::new(path.join(name)));
    }
    skip_unless_in_ci(&format!("{name} is missing; `make test` fetches it"));
    None
}

pub fn skip_unless_in_ci(why: &str) {
    let in_ci = std::env::var("CI").is_ok_and(|value| value == "true");
    assert!(!in_ci, "{why}");
    skip(why);
}

pub fn skip(why: &str) {
    // Unlike `eprintln!`, this is not captured by the test harness.
    let message = format!("skipped: {why}\n");
    std::io::stderr().write_all(message.as_bytes()).unwrap();
}

/// Runs a command with no input. Kills it and fails the test if it outlasts the [`DEADLINE`].
#[track_caller]
pub fn output_within_deadline(command: &mut Command) -> Output {
    let output = output_within(command, *DEADLINE);
    output.unwrap_or_else(|| panic!("{command:?} hung"))
}

/// Gives the output of a command that has to succeed with nothing on its standard error.
#[track_caller]
pub fn quiet_output(command: &mut Command) -> String {
    let output = output_within_deadline(command);
    let warnings = String::from_utf8_lossy(&output.stderr);
    let quiet = output.status.success() && warnings.is_empty();
    assert!(quiet, "{command:?}: {}\n{warnings}", output.status);
    String::from_utf8_lossy(&output.stdout).into_owned()
}

#[track_caller]
fn output_within(command: &mut Command, limit: Duration) -> Option<Output> {
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let child = command.stdin(Stdio::null()).spawn();
    let child = child.unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let (pid, (sender, receiver)) = (child.id().cast_signed(), mpsc::channel());
    std::thread::spawn(move || sender.send(child.wait_with_output()));
    let Ok(output) = receiver.recv_timeout(limit) else {
        // SAFETY: this only sends a signal, to our child, whose end the thread has not reported.
        unsafe { libc::kill(pid, libc::SIGKILL) };
        return None;
    };
    Some(output.unwrap())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_that_outlasts_its_limit_gives_no_output() {
        let limit = Duration::from_millis(10);
        assert_eq!(output_within(Command::new("sleep").arg("600"), limit), None);
    }
}
