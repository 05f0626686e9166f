//! One pattern of a filter, and the names that it matches.

use std::ffi::{CStr, CString};
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::declaration::{Declaration, with_casts};

#[derive(Debug)]
pub(super) struct FilterRule {
    /// The number of the rule among those of its file.
    pub index: u32,
    pub excludes: bool,
    line: usize,
    mangled: bool,
    pattern: CString,
    /// The pattern as our names spell numbers, if that is another.
    respelt: Option<CString>,
    declaration: Option<Declaration>,
    has_matched: AtomicBool,
}

/// The name of a region or of its file.
pub(super) struct MatchTarget {
    name: CString,
    symbol: Option<CString>,
}

impl MatchTarget {
    pub fn new(name: &str, symbol: Option<&str>) -> Self {
        Self {
            name: terminated(name),
            symbol: symbol.map(terminated),
        }
    }
}

impl FilterRule {
    pub fn new(pattern: &str, (index, line): (u32, usize), excludes: bool, mangled: bool) -> Self {
        Self {
            index,
            excludes,
            line,
            mangled,
            pattern: CString::new(pattern).unwrap_or_default(),
            respelt: Some(with_casts(pattern))
                .filter(|it| it != pattern)
                .map(|it| terminated(&it)),
            declaration: Declaration::parse(pattern).filter(|_| !mangled),
            has_matched: AtomicBool::new(false),
        }
    }

    /// Score-P's names depend on the compiler: a Fortran routine has its symbol as its name unless
    /// that is gfortran, and a C++ function has its return type with g++. A rule matches any of them.
    pub fn matches(&self, MatchTarget { name, symbol }: &MatchTarget) -> bool {
        let is_match = |target: &CString| fnmatch(&self.pattern, target);
        let is_declared = || {
            let is_match =
                |pattern: &str, head: &str| fnmatch(&terminated(pattern), &terminated(head));
            (self.declaration.iter()).any(|it| it.names(&name.to_string_lossy(), is_match))
        };
        match symbol {
            None => is_match(name) || (self.pattern.as_bytes().contains(&b'(') && is_declared()),
            Some(symbol) if self.mangled => is_match(symbol),
            Some(symbol) if symbol.as_bytes().starts_with(b"_Z") => {
                is_match(name) || self.respelt.iter().any(|it| fnmatch(it, name)) || is_declared()
            }
            Some(symbol) => is_match(name) || (is_match(symbol) && !self.is_open_at_start()),
        }
    }

    /// Whether the pattern starts with `*`. Such a pattern, as `*_*`, would match what the compiler
    /// adds to a name.
    fn is_open_at_start(&self) -> bool {
        self.pattern.as_bytes().starts_with(b"*")
    }

    pub fn has_matched(&self) -> bool {
        self.has_matched.load(Relaxed)
    }

    /// Notes a match, and says whether it is the first.
    pub fn note_match(&self) -> bool {
        !self.has_matched.swap(true, Relaxed)
    }
}

impl fmt::Display for FilterRule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{:.60} (line {})",
            self.pattern.to_string_lossy(),
            self.line
        )
    }
}

fn terminated(text: &str) -> CString {
    CString::new(text.replace('\0', "?")).unwrap_or_default()
}

/// Matches bytes, whatever locale the program has set.
fn fnmatch(pattern: &CStr, target: &CStr) -> bool {
    // SAFETY: the strings are terminated. The C locale is static, and the thread gets its own back.
    unsafe {
        let plain = libc::newlocale(libc::LC_ALL_MASK, c"C".as_ptr(), std::ptr::null_mut());
        let before = libc::uselocale(plain);
        let result = libc::fnmatch(pattern.as_ptr(), target.as_ptr(), 0);
        libc::uselocale(before);
        result == 0
    }
}
