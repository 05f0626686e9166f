//! The launcher's two children: the program, and then the one that writes the results.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};

use anyhow::{Result, bail};
use nix::libc;
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid, waitpid};
use nix::unistd::{ForkResult, Pid, fork, getpid};

use super::signals::{self, STOPS, Signals};
use super::witness::{Witness, pending_in};

pub fn spawn(mut command: Command, signals: &Signals) -> io::Result<(Child, Witness)> {
    let witness = Witness::beside(&command);
    let (original, witness_id) = (signals.original, witness.id());
    let prepare = move || {
        // SIGKILL cannot be passed on, but whoever sends it means the program.
        prctl::set_pdeathsig(Signal::SIGKILL)?;
        // These may have been sent to all just before this process was there.
        for signal in pending_in(witness_id) {
            // SAFETY: the call takes no pointers.
            unsafe { libc::kill(getpid().as_raw(), signal) };
        }
        original.restore()
    };
    // SAFETY: the closure makes system calls and allocates, which glibc allows after a fork.
    let child = unsafe { command.pre_exec(prepare) }.spawn()?;
    Ok((child, witness))
}

/// Passes signals on to the program until it ends.
pub fn wait(
    (mut child, mut witness): (Child, Witness),
    signals: &mut Signals,
) -> io::Result<ExitStatus> {
    let pid = Pid::from_raw(child.id() as i32);
    let mut asked_to_stop = None;
    loop {
        if let Some(status) = child.try_wait()? {
            signals::allow_stops();
            return Ok(status);
        }
        // A shell has to see the launcher stop, but only if the program does.
        let stopped = WaitPidFlag::WSTOPPED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
        let has_stopped =
            |_: &mut _| matches!(waitid(Id::Pid(pid), stopped), Ok(WaitStatus::Stopped(..)));
        if let Some(signal) = asked_to_stop.take_if(has_stopped) {
            signals::stop_by(signal);
        }
        for signal in signals.relay(pid, &mut witness) {
            if signal == Signal::SIGCONT || STOPS.contains(&signal) {
                asked_to_stop = Some(signal).filter(|it| STOPS.contains(it));
            }
        }
    }
}

/// Does `work` in a process of its own, so that not even a crash in a C library can cost the
/// program its exit status. Ctrl-C ends the work; a scheduler's SIGTERM does not.
pub fn isolate(work: impl FnOnce()) -> Result<()> {
    // SAFETY: this process has no other threads.
    match unsafe { fork() }? {
        ForkResult::Child => {
            _ = prctl::set_pdeathsig(Signal::SIGKILL);
            _ = SigSet::from(Signal::SIGINT).thread_unblock();
            work();
            std::process::exit(0)
        }
        ForkResult::Parent { child } => match waitpid(child, None)? {
            WaitStatus::Exited(_, 0) => Ok(()),
            WaitStatus::Signaled(_, signal, _) => bail!("ended by {signal}"),
            _ => bail!("an internal error"),
        },
    }
}
