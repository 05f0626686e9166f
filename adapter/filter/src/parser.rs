//! From a file's bytes to rules.

use std::borrow::Cow;
use std::str::FromStr;

use super::{Filter, FilterRule};

const FILES: (&str, &str) = ("SCOREP_FILE_NAMES_BEGIN", "SCOREP_FILE_NAMES_END");
const NAMES: (&str, &str) = ("SCOREP_REGION_NAMES_BEGIN", "SCOREP_REGION_NAMES_END");

/// A mistake in a filter's text, with its line.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct SyntaxError {
    line: usize,
    cause: String,
}

pub(super) fn is_keyword(word: &str) -> bool {
    [
        FILES.0,
        FILES.1,
        NAMES.0,
        NAMES.1,
        "EXCLUDE",
        "INCLUDE",
        "MANGLED",
        "DEMANGLED",
    ]
    .contains(&word)
}

/// Decodes UTF-8, unless a byte-order mark says otherwise.
pub(super) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

impl FromStr for Filter {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        // Files that were joined may have a byte-order mark anywhere.
        let text = text
            .replace('\u{feff}', "")
            .replace("\r\n", "\n")
            .replace('\r', "\n")
            // A no-break space comes with text that was copied from a web page.
            .replace('\u{a0}', " ");
        let mut parser = Parser::default();
        for (line, content) in (1..).zip(text.lines()) {
            let mut take_all = || {
                words(content)?
                    .into_iter()
                    .try_for_each(|word| parser.take(word, line))
            };
            take_all().map_err(|cause| SyntaxError { line, cause })?;
        }
        Ok(Self {
            text,
            ..parser.filter
        })
    }
}

/// Splits a line into words. A backslash protects the next character, and stays in the word for
/// `fnmatch` to remove.
fn words(line: &str) -> Result<Vec<&str>, String> {
    let (mut words, mut start, mut end) = (Vec::new(), 0, line.len());
    let mut characters = line.char_indices();
    while let Some((index, character)) = characters.next() {
        match character {
            '\\' if characters.next().is_none() => {
                return Err("a backslash cannot continue a line".to_owned());
            }
            '#' => {
                end = index;
                break;
            }
            ' ' | '\t' => words.push(&line[std::mem::replace(&mut start, index + 1)..index]),
            _ => {}
        }
    }
    words.push(&line[start..end]);
    words.retain(|word| !word.is_empty());
    Ok(words)
}

#[derive(Default)]
struct Parser {
    filter: Filter,
    /// The keywords of the open block. As in Score-P, the last one need not be closed.
    block: Option<(&'static str, &'static str)>,
    excludes: Option<bool>,
    mangled: bool,
}

impl Parser {
    fn take(&mut self, word: &str, line: usize) -> Result<(), String> {
        if word.contains(['\0', char::REPLACEMENT_CHARACTER]) {
            return Err(format!("{} is not text in UTF-8", quoted(word)));
        }
        let Some((_, end)) = self.block else {
            self.excludes = None;
            self.block = [FILES, NAMES].into_iter().find(|block| block.0 == word);
            let unexpected = || {
                format!(
                    "expected {} or {}, found {}",
                    NAMES.0,
                    FILES.0,
                    quoted(word)
                )
            };
            return self.block.map(drop).ok_or_else(unexpected);
        };
        match (word, self.excludes) {
            _ if word == end => self.block = None,
            ("EXCLUDE" | "INCLUDE", _) => {
                (self.excludes, self.mangled) = (Some(word == "EXCLUDE"), false)
            }
            ("MANGLED" | "DEMANGLED", _) if end == FILES.1 => {
                return Err(format!("{word} is for region names, not for file names"));
            }
            ("MANGLED" | "DEMANGLED", Some(_)) => self.mangled = word == "MANGLED",
            _ if word.starts_with("SCOREP_") && is_keyword(word) => {
                return Err(format!("expected {end} before {word}"));
            }
            (_, None) => {
                return Err(format!(
                    "expected EXCLUDE or INCLUDE before {}",
                    quoted(word)
                ));
            }
            (_, Some(excludes)) => {
                let Filter { files, names, .. } = &mut self.filter;
                let position = ((files.len() + names.len()) as u32, line);
                let rules = if end == FILES.1 { files } else { names };
                rules.push(FilterRule::new(word, position, excludes, self.mangled));
            }
        }
        Ok(())
    }
}

fn quoted(word: &str) -> String {
    match word.char_indices().nth(60) {
        Some((cut, _)) => format!("{:?}...", &word[..cut]),
        None => format!("{word:?}"),
    }
}
