//! Our messages: to standard error as far as the user wants them, and warnings to the observer.

use std::fs::File;
use std::io::Write;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::fs::FileTypeExt;
use std::time::{Duration, Instant};

use log::{Level, LevelFilter, Log, Metadata, Record};
use zescore_adapter::record::Measurement;

use crate::observer;

struct Logger(env_logger::Logger);

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        self.0.enabled(metadata)
    }

    fn log(&self, record: &Record) {
        if record.level() <= Level::Warn || record.target() == Measurement::NOTICES {
            observer::notify(|observer| observer.warning(record.args()));
        }
        self.0.log(record);
    }

    fn flush(&self) {}
}

pub(crate) fn start(verbose: bool) {
    let level = if verbose {
        LevelFilter::Info
    } else {
        LevelFilter::Error
    };
    let printer = env_logger::Builder::new()
        .filter_level(level)
        .parse_env("ZESCORE_LOG")
        .format(|out, record| writeln!(out, "zescore: {}", record.args()))
        .build();
    log::set_max_level(printer.filter().max(LevelFilter::Info));
    // A forked child has its parent's logger already.
    _ = log::set_boxed_logger(Box::new(Logger(printer)));
}

/// If `stream` is a pipe, waits until all in it has been read, but no longer than `limit`.
pub(crate) fn wait_for_reader(stream: BorrowedFd, limit: Duration) {
    let metadata = stream
        .try_clone_to_owned()
        .and_then(|it| File::from(it).metadata());
    let is_pipe = metadata.is_ok_and(|it| it.file_type().is_fifo());
    let has_unread_bytes = || {
        let mut bytes: libc::c_int = 0;
        // SAFETY: this request writes one `int`, and a failure leaves it 0.
        unsafe { libc::ioctl(stream.as_raw_fd(), libc::FIONREAD, &mut bytes) };
        bytes > 0
    };
    let began = Instant::now();
    while is_pipe && has_unread_bytes() && began.elapsed() < limit {
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::os::fd::AsFd;

    use super::*;

    #[test]
    fn the_wait_for_a_reader_ends_at_its_limit_or_when_all_is_read() {
        let (mut reader, mut writer) = std::io::pipe().unwrap();
        writer.write_all(b"ab").unwrap();
        reader.read_exact(&mut [0]).unwrap();
        let (began, limit) = (Instant::now(), Duration::from_millis(20));
        wait_for_reader(writer.as_fd(), limit);
        assert!(began.elapsed() >= limit);

        std::thread::scope(|scope| {
            scope.spawn(|| reader.read_exact(&mut [0]).unwrap());
            wait_for_reader(writer.as_fd(), Duration::MAX);
        });
    }
}
