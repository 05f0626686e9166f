//! The log of what truly ran, one JSON line for each command.

use crate::error::print_message;
use serde::Serialize;
use std::fs::File;
use std::io::Write;
use std::path::Path;

#[derive(Serialize)]
pub struct LoggedCommand<'a> {
    pub pid: u32,
    pub device: usize,
    pub queue: u64,
    pub kind: &'static str,
    pub name: &'a str,
    pub bytes: usize,
    pub start: u64,
    pub end: u64,
}

/// A file of JSON lines that processes may share. Nothing is buffered.
pub struct JsonLines(File);

impl JsonLines {
    pub fn open(variable: &str, path: &Path) -> Result<Self, String> {
        let file = File::options().create(true).append(true).open(path);
        file.map(Self)
            .map_err(|error| format!("{variable}: cannot open {}: {error}", path.display()))
    }

    pub fn append(&self, value: &impl Serialize) {
        let write = || {
            let mut line = serde_json::to_vec(value)?;
            line.push(b'\n');
            (&self.0).write_all(&line)
        };
        if let Err(error) = write() {
            print_message(format_args!("cannot write a line of the log: {error}"));
        }
    }
}
