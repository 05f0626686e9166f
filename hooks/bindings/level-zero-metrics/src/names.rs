//! The API's strings and UUIDs as text.

use std::ffi::c_char;

/// A string of the API's, which need not be terminated.
pub fn text(characters: &[c_char]) -> String {
    let bytes = characters.iter().map(|&c| c as u8).take_while(|&c| c != 0);
    String::from_utf8_lossy(&bytes.collect::<Vec<_>>()).into_owned()
}

pub fn uuid(bytes: &[u8; 16]) -> String {
    let hex = |group: &[u8]| {
        group
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect::<String>()
    };
    [0..4, 4..6, 6..8, 8..10, 10..16]
        .map(|group| hex(&bytes[group]))
        .join("-")
}
