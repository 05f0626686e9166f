//! JSON that is safe to print on a terminal, and to put into a page.

use std::fmt::Write;

use serde::Serialize;
use zescore_analysis::findings::Findings;
use zescore_analysis::summary::Summary;
use zescore_analysis::words::is_disruptive;

pub fn render(summary: &Summary, findings: &Findings) -> serde_json::Result<String> {
    #[derive(Serialize)]
    struct Whole<'a> {
        #[serde(flatten)]
        summary: &'a Summary,
        findings: &'a Findings,
    }
    pretty(&Whole { summary, findings })
}

pub fn pretty(value: &impl Serialize) -> serde_json::Result<String> {
    let json = serde_json::to_string_pretty(value)?;
    Ok(escaped(&json, |c| c != '\n' && is_disruptive(c)))
}

/// Replaces the `unwanted` characters of `json` by `\uXXXX`. They may occur only in its strings.
pub fn escaped(json: &str, unwanted: impl Fn(char) -> bool) -> String {
    let mut result = String::with_capacity(json.len());
    for character in json.chars() {
        if unwanted(character) {
            for unit in character.encode_utf16(&mut [0; 2]) {
                _ = write!(result, "\\u{unit:04x}");
            }
        } else {
            result.push(character);
        }
    }
    result
}
