//! The filter file, as the program's processes get it.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use tempfile::NamedTempFile;
use zescore_adapter::config;
use zescore_filter::Filter;

/// Checks `file`, and hands it down. A Score-P in the program reads it too, and aborts at a
/// byte-order mark or a CR. So such a file is replaced by a clean copy, to be kept during the run.
pub fn prepare(
    command: &mut Command,
    file: &Path,
    directory: &Path,
) -> Result<Option<NamedTempFile>> {
    let filter = Filter::load(file)?;
    // Each process reads it again, so it cannot be a pipe, and must stay where it is.
    ensure!(file.is_file(), "the filter {file:?} is not a regular file");
    ensure!(
        !super::lies_in(file, directory),
        "{directory:?} holds the filter file, so it cannot be moved aside: name a new directory"
    );
    let is_clean = fs::read(file)? == filter.text().as_bytes();
    let copy = (!is_clean)
        .then(|| copy_beside(directory, filter.text()))
        .flatten();
    command.env(
        config::FILTER,
        copy.as_ref()
            .map_or(file, NamedTempFile::path)
            .canonicalize()?,
    );
    Ok(copy)
}

/// Writes `text` into a file beside `directory`, where every host of a job can read it.
fn copy_beside(directory: &Path, text: &str) -> Option<NamedTempFile> {
    let directory = std::path::absolute(directory).ok()?;
    let copy = NamedTempFile::with_prefix_in(".zescore-filter-", directory.parent()?).ok()?;
    fs::write(&copy, text).ok().map(|()| copy)
}
