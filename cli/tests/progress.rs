//! The line that shows how far `zescore finalize` has come.

mod support;

use std::fs::File;
use std::io::Read;
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use nix::fcntl::OFlag;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::stat::Mode;
use support::sample::{DEADLINE, Sample, tracing};
use support::waiting::{eventually, exit_status};

const ERASE: &str = "\r\x1b[2K";

/// A finalizer that has read one journal, and waits at the other, which is a named pipe.
struct StalledFinalizer {
    finalizer: Child,
    pipe: PathBuf,
    _sample: Sample,
}

impl StalledFinalizer {
    fn start(stderr: impl Into<Stdio>) -> Self {
        let sample = Sample::of(&[tracing()]);
        let pipe = sample.experiment.journal_folder().join("~last.zsj");
        nix::unistd::mkfifo(&pipe, Mode::S_IRWXU).unwrap();
        let mut command = support::zescore();
        command.arg("finalize").arg(sample.directory());
        Self {
            finalizer: command.env("TERM", "xterm").stderr(stderr).spawn().unwrap(),
            pipe,
            _sample: sample,
        }
    }

    fn finish(&mut self) {
        // Without a reader, opening the pipe like this fails instead of blocking.
        let mut options = File::options();
        options.write(true).custom_flags(OFlag::O_NONBLOCK.bits());
        eventually("the finalizer to open the pipe", || {
            options.open(&self.pipe).ok()
        });
        assert!(exit_status(&mut self.finalizer).success());
    }
}

impl Drop for StalledFinalizer {
    fn drop(&mut self) {
        _ = self.finalizer.kill().and_then(|()| self.finalizer.wait());
    }
}

#[test]
fn a_terminal_shows_the_stage_after_a_while_and_is_left_clean() {
    let terminal = nix::pty::openpty(None, None).unwrap();
    let (mut screen, start) = (File::from(terminal.master), Instant::now());
    let mut stalled = StalledFinalizer::start(terminal.slave);
    let mut shown = Vec::new();
    while !String::from_utf8_lossy(&shown).contains("zescore: reading journals 1/2 [") {
        let text = String::from_utf8_lossy(&shown);
        assert!(start.elapsed() < *DEADLINE, "{text:?}");
        let mut descriptors = [PollFd::new(screen.as_fd(), PollFlags::POLLIN)];
        if poll(&mut descriptors, 100_u16) != Ok(1) {
            continue;
        }
        assert!(start.elapsed() >= Duration::from_millis(500));
        let mut piece = [0; 4096];
        let count = screen.read(&mut piece).unwrap();
        shown.extend(&piece[..count]);
    }
    // A terminal ends with an error, once the last process has closed it.
    let rest = std::thread::spawn(move || (screen.read_to_end(&mut shown), shown).1);
    stalled.finish();
    let shown = String::from_utf8(rest.join().unwrap()).unwrap();
    let (progress, closing) = shown.rsplit_once(ERASE).unwrap();
    assert!(!progress.contains('\n'), "{shown:?}");
    assert!(closing.starts_with("zescore: results in "), "{shown:?}");
}

#[test]
fn a_log_gets_only_the_closing_lines() {
    let mut stalled = StalledFinalizer::start(Stdio::piped());
    std::thread::sleep(Duration::from_millis(800));
    stalled.finish();
    let log = std::io::read_to_string(stalled.finalizer.stderr.take().unwrap()).unwrap();
    assert!(log.starts_with("zescore: results in "), "{log:?}");
    assert!(!log.contains(['\r', '\x1b']), "{log:?}");
}
