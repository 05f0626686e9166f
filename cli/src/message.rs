//! Text for a terminal. Names come from the measured program, so they may hold anything.

use std::fmt::Display;
use std::io::{self, Write};

/// Prints a line on standard error, in one piece. That the stream is closed is no reason to fail.
pub fn say(message: impl Display) {
    let line = format!("zescore: {}\n", printable(&message.to_string()));
    _ = io::stderr().write_all(line.as_bytes());
}

/// `text` with its control characters spelled out.
pub fn printable(text: &str) -> String {
    let mut result = String::new();
    for character in text.chars() {
        if character.is_control() {
            result.extend(character.escape_default());
        } else {
            result.push(character);
        }
    }
    result
}

/// As in "1 process" and "2 processes".
pub fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
