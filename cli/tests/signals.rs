//! To signals, `zescore run` and its program are one process.

mod support;

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStdout, Command, Stdio};

use nix::libc;
use nix::sys::signal::{SigHandler, SigSet, Signal, kill, signal};
use nix::unistd::{Pid, setsid};
use support::*;

/// Starts a script, and waits for its first line.
fn start(command: &mut Command) -> (Child, BufReader<ChildStdout>) {
    let command = command.stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap());
    lines.read_line(&mut String::new()).unwrap();
    (child, lines)
}

fn send(child: &Child, signal: Signal) {
    kill(Pid::from_raw(child.id() as i32), signal).unwrap();
}

fn rest(mut lines: impl Read) -> String {
    let mut text = String::new();
    lines.read_to_string(&mut text).unwrap();
    text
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
        let output = site.script(&[], &script).output().unwrap();
        assert_eq!(output.status.signal(), Some(signal));
        assert!(!output.status.core_dumped());
    }
}

#[test]
fn a_signal_for_the_launcher_reaches_the_program_s_handler() {
    let site = Installation::new();
    let script = "trap 'exit 42' TERM; echo ready; for i in $(seq 500); do sleep 0.02; done";
    let (mut child, _) = start(&mut site.script(&[], script));
    send(&child, Signal::SIGTERM);
    assert_eq!(child.wait().unwrap().code(), Some(42));
}

#[test]
fn killing_the_launcher_kills_the_program() {
    let site = Installation::new();
    let script = "echo ready; for i in $(seq 500); do sleep 0.02; done; echo survived";
    let (mut child, lines) = start(&mut site.script(&[], script));
    send(&child, Signal::SIGKILL);
    child.wait().unwrap();
    assert_eq!(rest(lines), "");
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
        let output = command
            .args(["^Sig[BI]", "/proc/self/status"])
            .output()
            .unwrap();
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
    let script = "trap 'echo interrupted' INT; trap exit TERM; echo ready
                  for i in $(seq 500); do sleep 0.02; done";
    let mut run = site.script(&[], script);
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
    let (mut child, mut lines) =
        start(unsafe { run.stdin(terminal.slave).pre_exec(adopt_terminal) });

    // A second signal that came at once would merge with the first, so the launcher is held back.
    send(&child, Signal::SIGSTOP);
    let mut keyboard = File::from(terminal.master);
    keyboard.write_all(b"\x03").unwrap();
    let mut line = String::new();
    lines.read_line(&mut line).unwrap();
    send(&child, Signal::SIGCONT);
    send(&child, Signal::SIGTERM);

    assert_eq!(line + &rest(lines), "interrupted\n");
    child.wait().unwrap();
}
