//! Tells results from files that the program or the user has put under their names.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

/// Whether the file at `path`, which has the name of a result, is none, whole or cut.
pub fn is_foreign(path: &Path) -> bool {
    let text = || fs::read(path).unwrap_or_default();
    let begins_like =
        |text: &[u8], start: &[u8]| text.starts_with(start) || start.starts_with(text);
    match path.file_name().and_then(|it| it.to_str()) {
        Some("MANIFEST.md") => !begins_like(&text(), b"# Experiment directory"),
        Some("summary.json") => match serde_json::from_slice::<Marks>(&text()) {
            Err(error) if error.is_eof() => !begins_like(&text(), b"{\n  \"version\""),
            marks => marks.is_err(),
        },
        Some("traces") => path.is_file(),
        _ => false,
    }
}

/// The keys by which a summary is known.
#[derive(serde::Deserialize)]
#[expect(dead_code, reason = "they only have to be there")]
struct Marks {
    version: serde::de::IgnoredAny,
    journals: serde::de::IgnoredAny,
}

/// Renames the file at `path` to the first free one of `<name>.1`, `<name>.2` and so on.
pub fn move_aside(path: &Path) -> io::Result<PathBuf> {
    let mut aside = (1..).map(|number: u32| {
        let mut name = path.as_os_str().to_owned();
        name.push(format!(".{number}"));
        PathBuf::from(name)
    });
    let aside = aside
        .find(|it| it.symlink_metadata().is_err())
        .unwrap_or_default();
    fs::rename(path, &aside).map(|()| aside)
}

/// Gives OTF2's files in the folder at `path`, if that holds others too.
pub fn results_among_others(path: &Path) -> Option<Vec<PathBuf>> {
    let is_result = |path: &PathBuf| {
        let is_location = path
            .file_stem()
            .and_then(|it| it.to_str()?.parse::<u64>().ok())
            .is_some();
        is_location
            && path
                .extension()
                .is_some_and(|it| it == "evt" || it == "def")
    };
    let entries = fs::read_dir(path).ok()?.flatten().map(|it| it.path());
    let (results, others): (Vec<_>, Vec<_>) = entries.partition(is_result);
    (!others.is_empty()).then_some(results)
}
