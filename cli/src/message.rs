//! Messages on standard error.

use std::fmt::Display;
use std::io::{self, Write};

use zescore_analysis::words::printable;

/// Prints a line on standard error, in one piece. That the stream is closed is no reason to fail.
pub fn say(message: impl Display) {
    let line = format!("zescore: {}\n", printable(&message.to_string()));
    _ = io::stderr().write_all(line.as_bytes());
}
