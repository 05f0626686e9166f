//! To signals, `zescore run` and its program are one process.

mod support;

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};

use nix::libc;
use nix::sys::signal::{SigHandler, SigSet, Signal, kill, signal};
use nix::unistd::{Pid, setsid};
use support::sample::{DEADLINE, output_within_deadline};
use support::*;

/// A launcher whose script waits for signals. It is killed when this is dropped.
struct WaitingLauncher {
    child: Child,
    lines: Receiver<String>,
}

impl WaitingLauncher {
    /// The command for a script that sets `traps`, prints a line, and then outlasts the deadline.
    fn command(site: &Installation, traps: &str) -> Command {
        let sleeps = DEADLINE.as_secs() * 100;
        let wait = format!("i=0; while [ $((i += 1)) -lt {sleeps} ]; do sleep 0.02; done");
        site.script(&[], &format!("{traps}\necho ready; {wait}"))
    }

    /// Starts such a command, and waits until its traps are set.
    fn start(command: &mut Command) -> Self {
        let command = command.stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || output.lines().try_for_each(|it| sender.send(it.unwrap())));
        let launcher = Self { child, lines };
        assert_eq!(launcher.line().unwrap(), "ready");
        launcher
    }

    fn send(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
    }

    /// Gives the script's next line, or `None` once both it and the launcher have ended.
    fn line(&self) -> Option<String> {
        let line = self.lines.recv_timeout(*DEADLINE);
        assert_ne!(
            line,
            Err(RecvTimeoutError::Timeout),
            "the script still runs"
        );
        line.ok()
    }

    /// Waits for the end of both processes, which must print nothing more.
    fn end(mut self) -> ExitStatus {
        assert_eq!(self.line(), None);
        self.child.wait().unwrap()
    }
}

impl Drop for WaitingLauncher {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

#[test]
fn the_launcher_dies_by_the_program_s_signal() {
    let site = Installation::new();
    for signal in [
        libc::SIGSEGV,
        libc::SIGKILL,
        libc::SIGPIPE,
        libc::SIGRTMIN(),
    ] {
        let script = format!("ulimit -c 0; kill -{signal} $$");
        let output = output_within_deadline(&mut site.script(&[], &script));
        assert_eq!(output.status.signal(), Some(signal));
        assert!(!output.status.core_dumped());
    }
}

#[test]
fn a_signal_for_the_launcher_reaches_the_program_s_handler() {
    let site = Installation::new();
    let launcher =
        WaitingLauncher::start(&mut WaitingLauncher::command(&site, "trap 'exit 42' TERM"));
    launcher.send(Signal::SIGTERM);
    assert_eq!(launcher.end().code(), Some(42));
}

#[test]
fn killing_the_launcher_kills_the_program() {
    let site = Installation::new();
    let launcher = WaitingLauncher::start(&mut WaitingLauncher::command(&site, ""));
    launcher.send(Signal::SIGKILL);
    assert_eq!(launcher.end().signal(), Some(libc::SIGKILL));
}

#[test]
fn the_program_inherits_dispositions_and_mask() {
    let state = |command: &mut Command, unusual: bool| {
        let prepare = move || {
            for ignored in [Signal::SIGHUP, Signal::SIGPIPE, Signal::SIGCHLD] {
                // SAFETY: ignoring a signal runs no code.
                unsafe { signal(ignored, SigHandler::SigIgn) }?;
            }
            Ok(SigSet::from(Signal::SIGUSR1).thread_block()?)
        };
        // SAFETY: the closure makes system calls and nothing else.
        unsafe { command.pre_exec(move || if unusual { prepare() } else { Ok(()) }) };
        let output = output_within_deadline(command.args(["^Sig[BI]", "/proc/self/status"]));
        assert!(output.status.success());
        stdout(&output).to_owned()
    };
    let site = Installation::new();
    for unusual in [false, true] {
        let bare = state(&mut Command::new("grep"), unusual);
        assert_eq!(state(&mut site.run(&["grep"]), unusual), bare);
    }
}

#[test]
fn ctrl_c_reaches_the_program_once() {
    let site = Installation::new();
    let terminal = nix::pty::openpty(None, None).unwrap();
    let mut run =
        WaitingLauncher::command(&site, "trap 'echo interrupted' INT; trap 'exit 42' TERM");
    let adopt_terminal = || {
        setsid()?;
        // A script's background jobs start with SIGINT ignored, and a shell cannot trap it then.
        // SAFETY: this installs no handler.
        unsafe { signal(Signal::SIGINT, SigHandler::SigDfl) }?;
        // SAFETY: this request takes no pointer.
        unsafe { libc::ioctl(0, libc::TIOCSCTTY, 0) };
        Ok(())
    };
    // SAFETY: the closure makes system calls and nothing else.
    let launcher =
        WaitingLauncher::start(unsafe { run.stdin(terminal.slave).pre_exec(adopt_terminal) });

    // A second signal that came at once would merge with the first, so the launcher is held back.
    launcher.send(Signal::SIGSTOP);
    let mut keyboard = File::from(terminal.master);
    keyboard.write_all(b"\x03").unwrap();
    assert_eq!(launcher.line().unwrap(), "interrupted");
    launcher.send(Signal::SIGCONT);
    launcher.send(Signal::SIGTERM);
    assert_eq!(launcher.end().code(), Some(42));
}

#[test]
fn a_signal_for_all_processes_reaches_the_program_once() {
    let site = Installation::new();
    let mut run = WaitingLauncher::command(&site, "trap 'echo warned' WINCH; trap 'exit 42' TERM");
    let launcher = WaitingLauncher::start(run.process_group(0));
    let id = launcher.child.id() as i32;
    let children = || {
        let list = std::fs::read_to_string(format!("/proc/{id}/task/{id}/children")).unwrap();
        list.split_whitespace()
            .map(|it| it.parse().unwrap())
            .collect::<Vec<i32>>()
    };
    let warn = |pid| kill(Pid::from_raw(pid), Signal::SIGWINCH).unwrap();
    for is_one_by_one in [false, true] {
        let both = children();
        // A second signal that came at once would merge with the first, so the launcher is held back.
        launcher.send(Signal::SIGSTOP);
        match is_one_by_one {
            true => both.iter().copied().chain([id]).for_each(warn),
            false => warn(-id),
        }
        assert_eq!(launcher.line().unwrap(), "warned");
        launcher.send(Signal::SIGCONT);
        let is_renewed = |it: &Vec<i32>| it.len() == 2 && *it != both;
        waiting::eventually("a new witness", || Some(children()).filter(is_renewed));
    }
    warn(id);
    assert_eq!(launcher.line().unwrap(), "warned");
    launcher.send(Signal::SIGTERM);
    assert_eq!(launcher.end().code(), Some(42));
}

#[test]
fn the_launcher_stops_only_if_the_program_does() {
    let site = Installation::new();
    let is_stopped = |pid: u32| {
        let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        status.contains("State:\tT")
    };
    let traps = "trap 'echo handled; trap - TSTP; echo default' TSTP; trap 'exit 42' TERM";
    let mut run = WaitingLauncher::command(&site, traps);
    // SAFETY: this installs no handler. A shell could not trap the signal if it started ignored.
    unsafe { run.pre_exec(|| Ok(signal(Signal::SIGTSTP, SigHandler::SigDfl).map(drop)?)) };
    let launcher = WaitingLauncher::start(run.process_group(0));
    launcher.send(Signal::SIGTSTP);
    assert_eq!(
        [launcher.line(), launcher.line()].map(Option::unwrap),
        ["handled", "default"]
    );
    assert!(!is_stopped(launcher.child.id()));
    launcher.send(Signal::SIGTSTP);
    waiting::eventually("the stop", || is_stopped(launcher.child.id()).then_some(()));
    launcher.send(Signal::SIGCONT);
    launcher.send(Signal::SIGTERM);
    assert_eq!(launcher.end().code(), Some(42));
}
