//! Filter files, with Score-P's grammar and matching.
//!
//! A [`Filter`] is [loaded](Filter::load) from a file or parsed from a text, and says which regions
//! it [excludes](Filter::excludes). It also remembers which of its rules have matched, so that the
//! user can be [told of the others](Filter::describe_unmatched).
//!
//! ```
//! use zescore_filter::Filter;
//! use zescore_journal::definitions::{Region, Role};
//!
//! let filter: Filter = "SCOREP_REGION_NAMES_BEGIN EXCLUDE ze* INCLUDE *Launch*".parse()?;
//! assert!(filter.excludes(&Region::new("zeEventCreate", Role::Call)));
//! assert!(!filter.excludes(&Region::new("zeCommandListAppendLaunchKernel", Role::Call)));
//! # Ok::<(), zescore_filter::SyntaxError>(())
//! ```

mod declaration;
mod parser;
mod rule;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use zescore_journal::definitions::{Region, Role};

pub use parser::SyntaxError;
use rule::{FilterRule, MatchTarget};

/// The rules of a filter file. The default excludes nothing.
#[derive(Debug, Default)]
pub struct Filter {
    text: String,
    files: Vec<FilterRule>,
    names: Vec<FilterRule>,
}

/// Why a filter file cannot be used. The text is a message for the user.
#[derive(Debug, thiserror::Error)]
pub enum FilterError {
    #[error("cannot read the filter file {0:?}: {1}")]
    Unreadable(PathBuf, io::Error),
    #[error("the filter file {0:?} is larger than {limit} MiB", limit = Filter::LARGEST >> 20)]
    TooLarge(PathBuf),
    #[error("the filter file {0:?}, {1}")]
    Wrong(PathBuf, SyntaxError),
}

impl Filter {
    const LARGEST: u64 = 16 << 20;

    /// Reads a filter file in UTF-8 or, with a byte-order mark, in UTF-16.
    pub fn load(path: &Path) -> Result<Self, FilterError> {
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(Self::LARGEST + 1).read_to_end(&mut bytes))
            .map_err(|cause| FilterError::Unreadable(path.to_owned(), cause))?;
        if bytes.len() as u64 > Self::LARGEST {
            return Err(FilterError::TooLarge(path.to_owned()));
        }
        parser::decode(&bytes)
            .parse()
            .map_err(|cause| FilterError::Wrong(path.to_owned(), cause))
    }

    /// The file's content, as UTF-8 with plain blanks and line ends, which Score-P insists on.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether `region` is left out of the measurement.
    pub fn excludes(&self, region: &Region) -> bool {
        self.apply(region, |_| ())
    }

    /// Says whether `region` is excluded, and calls `matched` with the index of each rule that matches
    /// for the first time. Name rules apply to the program's code, API calls and kernels, and file
    /// rules only to the program's code.
    pub fn apply(&self, region: &Region, mut matched: impl FnMut(u32)) -> bool {
        let is_code = match region.role {
            Role::Function | Role::Caller | Role::User(_) | Role::Range => true,
            Role::Call | Role::AllocateCall | Role::FreeCall | Role::CopyCall | Role::Kernel => {
                false
            }
            _ => return false,
        };
        let by_name = is_excluded_by(
            &self.names,
            &MatchTarget::new(&region.name, region.symbol.as_deref()),
            &mut matched,
        );
        let file = region.file.as_ref().filter(|_| is_code);
        file.is_some_and(|file| {
            is_excluded_by(&self.files, &MatchTarget::new(file, None), &mut matched)
        }) || by_name
    }

    /// A sentence that names the rules which are not among the `matched`, if there are any.
    pub fn describe_unmatched(&self, matched: impl Fn(u32) -> bool) -> Option<String> {
        const SHOWN: usize = 8;
        let mut rules: Vec<_> = self
            .files
            .iter()
            .chain(&self.names)
            .filter(|it| !matched(it.index))
            .collect();
        rules.sort_by_key(|rule| rule.index);
        let mut shown: Vec<_> = rules.iter().take(SHOWN).map(ToString::to_string).collect();
        shown.extend((rules.len() > SHOWN).then(|| format!("{} more", rules.len() - SHOWN)));
        (!shown.is_empty()).then(|| {
            format!(
                "these rules of the filter matched nothing: {}",
                shown.join(", ")
            )
        })
    }

    /// The pattern that matches just `name`.
    pub fn pattern_for(name: &str) -> String {
        let mut pattern = String::new();
        for character in name.chars() {
            match character {
                // No pattern can hold a line's end, nor end a line with an escaped character.
                '\n' | '\r' | '\0' => pattern.push('?'),
                // The parser removes or refuses these characters. A `?` matches one byte.
                '\u{a0}' | '\u{feff}' | '\u{fffd}' => pattern += &"?".repeat(character.len_utf8()),
                '\\' => pattern.push_str(r"[\\]"),
                ' ' | '\t' | '#' | '*' | '?' | '[' => pattern.extend(['\\', character]),
                _ => pattern.push(character),
            }
        }
        if parser::is_keyword(&pattern) {
            pattern.insert(0, '\\');
        }
        pattern
    }
}

/// Applies `rules`. Everything starts out included, and the last rule that matches wins.
fn is_excluded_by(
    rules: &[FilterRule],
    target: &MatchTarget,
    matched: &mut impl FnMut(u32),
) -> bool {
    let mut excludes = None;
    for rule in rules.iter().rev() {
        if (excludes.is_none() || !rule.has_matched()) && rule.matches(target) {
            rule.note_match().then(|| matched(rule.index));
            excludes.get_or_insert(rule.excludes);
        }
    }
    excludes.unwrap_or(false)
}

#[cfg(test)]
mod tests;
