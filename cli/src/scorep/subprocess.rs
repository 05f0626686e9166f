//! libotf2 aborts or crashes on some damaged archives, so it reads in a process of its own.

use std::io::{self, Read, Write};

use anyhow::{Result, bail};
use nix::sys::prctl;
use nix::sys::signal::Signal;
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork};

/// Does `work`, of which nothing remains but the files that it writes and its error's text.
pub fn in_subprocess(work: impl FnOnce() -> Result<()>) -> Result<()> {
    const DONE: &str = "\n";
    let (mut answers, mut answer) = io::pipe()?;
    // SAFETY: the only other thread is the heartbeat of a turn, which shares no lock with `work`.
    let ForkResult::Parent { child } = (unsafe { fork() })? else {
        _ = prctl::set_pdeathsig(Signal::SIGKILL);
        // Unwinding would remove the parent's folders.
        if let Ok(outcome) = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)) {
            let text = outcome.map_or_else(|error| format!("{error:#}"), |()| DONE.to_owned());
            _ = answer.write_all(text.as_bytes());
        }
        std::process::exit(0)
    };
    drop(answer);
    let mut text = String::new();
    answers.read_to_string(&mut text)?;
    // Where SIGCHLD is ignored there is no status, so the answer is what counts.
    match (text.as_str(), waitpid(child, None)) {
        (DONE, _) => Ok(()),
        ("", Ok(WaitStatus::Signaled(_, signal, _))) => {
            bail!("the reader was ended by {signal}; the input may be damaged")
        }
        ("", _) => bail!("an internal error"),
        _ => bail!(text),
    }
}
