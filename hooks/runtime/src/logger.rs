//! Our messages: to standard error as far as the user wants them, and warnings to the observer.

use std::io::Write;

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
