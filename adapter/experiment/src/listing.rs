//! The entries of a folder, sorted by name.

use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

pub fn names_in(directory: &Path) -> io::Result<Vec<OsString>> {
    let names = fs::read_dir(directory)?.map(|entry| Ok(entry?.file_name()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}

/// Gives no names for a directory that does not exist.
pub fn names_if_any(directory: &Path) -> io::Result<Vec<OsString>> {
    match names_in(directory) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        names => names,
    }
}

pub fn files_in(folder: &Path, extension: &str) -> io::Result<Vec<PathBuf>> {
    let paths = names_in(folder)?.into_iter().map(|name| folder.join(name));
    Ok(paths
        .filter(|path| path.extension().is_some_and(|e| e == extension))
        .collect())
}
