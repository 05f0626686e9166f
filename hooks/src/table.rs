//! The sources of events, and which of them a symbol concerns.

use std::ffi::{CStr, c_char};

use zescore_runtime::Source;

macro_rules! sources {
    ($($source:ident $(, $setup:ident)?;)*) => {
        pub static SOURCES: &[&Source] = &[$(&$source::SOURCE),*];
    };
}

zescore_sources::table!(sources);

/// Whether `name` begins with `start`, in either case. This calls no `strlen`, which a sanitizer may
/// be in the middle of looking up.
///
/// # Safety
/// `name` is null or terminated.
pub unsafe fn starts_with(name: *const c_char, start: &[u8]) -> bool {
    // SAFETY: the comparison ends at the first difference, and so at the name's end.
    let is_at = |(index, letter)| unsafe { *name.add(index) as u8 }.eq_ignore_ascii_case(letter);
    !name.is_null() && start.iter().enumerate().all(is_at)
}

/// Whether `name` is among the [`Source::optional_exports`] of any source.
pub fn is_optional_export(name: &CStr) -> bool {
    let mut all = SOURCES.iter().flat_map(|source| source.optional_exports);
    all.any(|ours| ours.as_bytes() == name.to_bytes())
}
