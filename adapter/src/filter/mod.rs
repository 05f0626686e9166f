//! Filter files, with Score-P's grammar and matching.
//!
//! ```
//! use zescore_adapter::definitions::{Region, Role};
//! use zescore_adapter::filter::Filter;
//!
//! let filter: Filter = "SCOREP_REGION_NAMES_BEGIN EXCLUDE ze* INCLUDE *Launch*".parse()?;
//! assert!(filter.excludes(&Region::new("zeEventCreate", Role::Call)));
//! assert!(!filter.excludes(&Region::new("zeCommandListAppendLaunchKernel", Role::Call)));
//! # Ok::<(), zescore_adapter::filter::SyntaxError>(())
//! ```

mod parser;

use std::ffi::CString;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub use parser::SyntaxError;

use crate::definitions::{Region, Role};

/// The default excludes nothing.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    text: String,
    files: Vec<Rule>,
    names: Vec<Rule>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Rule {
    pattern: CString,
    excludes: bool,
    mangled: bool,
}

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

    /// Name rules apply to the program's code, API calls and kernels; file rules to the first.
    pub fn excludes(&self, region: &Region) -> bool {
        let symbol = region.symbol.as_ref().unwrap_or(&region.name);
        let by_name = || verdict(&self.names, &region.name, symbol);
        let by_file = || {
            region
                .file
                .as_ref()
                .is_some_and(|file| verdict(&self.files, file, file))
        };
        match region.role {
            Role::Function | Role::Caller | Role::User(_) => by_file() || by_name(),
            Role::Call | Role::AllocateCall | Role::FreeCall | Role::CopyCall | Role::Kernel => {
                by_name()
            }
            _ => false,
        }
    }

    /// The pattern that matches just `name`.
    pub fn pattern_for(name: &str) -> String {
        let mut pattern = String::new();
        for character in name.chars() {
            match character {
                // No pattern can hold a line's end, nor end a line with an escaped character.
                '\n' | '\r' => pattern.push('?'),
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

/// Everything starts out included, and the last rule that matches wins.
fn verdict(rules: &[Rule], name: &str, mangled: &str) -> bool {
    let [name, mangled] = [name, mangled].map(|name| CString::new(name).unwrap_or_default());
    let matches = |rule: &&Rule| {
        let subject = if rule.mangled { &mangled } else { &name };
        // SAFETY: both strings are terminated.
        unsafe { libc::fnmatch(rule.pattern.as_ptr(), subject.as_ptr(), 0) == 0 }
    };
    rules
        .iter()
        .rfind(matches)
        .is_some_and(|rule| rule.excludes)
}

#[cfg(test)]
mod tests;
