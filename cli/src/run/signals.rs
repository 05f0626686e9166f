//! Makes the launcher transparent to signals: it dies of none, passes on those that the program
//! would have got in its place, and ends the way the program did.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result};
use nix::libc;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::prctl;
use nix::sys::signal::{SigHandler, SigSet, SigmaskHow, Signal, raise, signal};
use nix::sys::signalfd::{SfdFlags, SignalFd, siginfo};
use nix::unistd::{Pid, getpgid, getpgrp, getpid};

use super::witness::Witness;

/// The signals of job control.
pub const STOPS: [Signal; 3] = [Signal::SIGTSTP, Signal::SIGTTIN, Signal::SIGTTOU];
/// A scheduler that signals a job's processes one by one has reached the witness after this time.
const SENDING_TIME: Duration = Duration::from_millis(20);
/// A signal that the witness has got without the launcher is forgotten after this time.
const IDLE_MILLISECONDS: u16 = 1000;

/// Rust ignores SIGPIPE before `main`, so what we were started with is noted before that.
static IGNORED_SIGPIPE: AtomicBool = AtomicBool::new(false);

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn note_sigpipe() {
        let before = set_ignored(Signal::SIGPIPE, true);
        IGNORED_SIGPIPE.store(before.unwrap_or(false), Relaxed);
    }
    note_sigpipe
};

/// The state of signals that the launcher was started with.
#[derive(Clone, Copy)]
pub struct OriginalSignals {
    mask: SigSet,
    ignored_sigchld: bool,
}

impl OriginalSignals {
    /// Puts this state back. That is safe between `fork` and `exec`.
    pub fn restore(&self) -> io::Result<()> {
        set_ignored(Signal::SIGPIPE, IGNORED_SIGPIPE.load(Relaxed))?;
        set_ignored(Signal::SIGCHLD, self.ignored_sigchld)?;
        Ok(self.mask.thread_set_mask()?)
    }
}

/// The signals that the launcher holds back, to read them one by one.
pub struct Signals {
    pub original: OriginalSignals,
    pending: SignalFd,
    /// Signals that have been read, but came too late to be held against the witness.
    late: Vec<siginfo>,
}

impl Signals {
    /// From now on signals wait to be read.
    pub fn take_over() -> Result<Self> {
        let take_over = || {
            let held = SigSet::all();
            let original = OriginalSignals {
                mask: held.thread_swap_mask(SigmaskHow::SIG_BLOCK)?,
                // While it is ignored, the kernel discards the exit status of children.
                ignored_sigchld: set_ignored(Signal::SIGCHLD, false)?,
            };
            let pending =
                SignalFd::with_flags(&held, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?;
            nix::Result::Ok(Self {
                original,
                pending,
                late: Vec::new(),
            })
        };
        take_over().context("cannot watch for signals")
    }

    /// Waits for signals, and passes on those that are meant for `child` and that it has not got.
    /// Gives all that have come.
    pub fn relay(&mut self, child: Pid, witness: &mut Witness) -> Vec<Signal> {
        let mut signals = std::mem::take(&mut self.late);
        if signals.is_empty() {
            signals = self.read(IDLE_MILLISECONDS);
        }
        if signals.iter().any(|it| is_meant_for(child, it)) {
            std::thread::sleep(SENDING_TIME);
            signals.extend(self.read(0));
        }
        let sent_to_all = witness.take(getpgid(Some(child)) == Ok(getpgrp()));
        let is_new = |it: &siginfo| !sent_to_all.contains(&(it.ssi_signo as i32));
        let (late, witnessed): (_, Vec<_>) = self.read(0).into_iter().partition(is_new);
        self.late = late;
        signals.extend(witnessed);
        for signal in signals
            .iter()
            .filter(|it| is_meant_for(child, it) && is_new(it))
        {
            let (number, sival_ptr) = (signal.ssi_signo as i32, signal.ssi_ptr as _);
            // SAFETY: neither call follows a pointer. Unlike nix's, they know the real-time signals.
            unsafe {
                match signal.ssi_code {
                    libc::SI_QUEUE => {
                        libc::sigqueue(child.as_raw(), number, libc::sigval { sival_ptr })
                    }
                    _ => libc::kill(child.as_raw(), number),
                }
            };
        }
        signals
            .iter()
            .flat_map(|it| Signal::try_from(it.ssi_signo as i32))
            .collect()
    }

    /// Gives the pending signals, after waiting at most `milliseconds` for the first.
    fn read(&self, milliseconds: u16) -> Vec<siginfo> {
        _ = poll(
            &mut [PollFd::new(self.pending.as_fd(), PollFlags::POLLIN)],
            milliseconds,
        );
        std::iter::from_fn(|| self.pending.read_signal().ok()?).collect()
    }
}

fn is_meant_for(child: Pid, signal: &siginfo) -> bool {
    let sender = Pid::from_raw(signal.ssi_pid as i32);
    sender != child && sender != getpid() && signal.ssi_signo != libc::SIGCHLD as u32
}

/// Stops the launcher until it is continued.
pub fn stop_by(signal: Signal) {
    let only = SigSet::from(signal);
    _ = raise(signal)
        .and(only.thread_unblock())
        .and(only.thread_block());
}

/// From now on the signals of job control stop the launcher at once.
pub fn allow_stops() {
    _ = SigSet::from_iter(STOPS).thread_unblock();
}

/// Gives the exit code of `status`, or dies by its signal.
pub fn end_like(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or(1) as u8);
    };
    // A core file of ours could replace the program's.
    _ = prctl::set_dumpable(false);
    let mut only = *SigSet::empty().as_ref();
    // SAFETY: the default disposition runs no code of ours, and `only` is a valid set.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::sigaddset(&mut only, signal);
        libc::sigprocmask(libc::SIG_UNBLOCK, &only, std::ptr::null_mut());
        libc::raise(signal);
    }
    // The first process of a container is immune to its own signals.
    ExitCode::from(128 + signal as u8)
}

/// Ignores a signal or gives it its default action, and says whether it was ignored before.
fn set_ignored(which: Signal, ignored: bool) -> nix::Result<bool> {
    let handler = if ignored {
        SigHandler::SigIgn
    } else {
        SigHandler::SigDfl
    };
    // SAFETY: neither disposition runs any code.
    unsafe { signal(which, handler) }.map(|before| matches!(before, SigHandler::SigIgn))
}
