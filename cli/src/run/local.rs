//! The folder on this node in which the program's journals are kept, if the user wants one.

use std::fs;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;
use zescore_adapter::experiment::Experiment;

/// Goes when it is dropped, unless a journal is still in it.
pub struct Folder(PathBuf);

/// Each launcher has a folder of its own, so that it knows which journals are its to fetch.
pub fn prepare(command: &mut Command, option: Option<PathBuf>) -> Result<Option<Folder>> {
    let variable = std::env::var_os(Experiment::LOCAL_VARIABLE).filter(|name| !name.is_empty());
    let Some(parent) = option.or(variable.map(PathBuf::from)) else {
        return Ok(None);
    };
    let folder = fs::create_dir_all(&parent)
        .and_then(|()| TempDir::with_prefix_in(Experiment::LOCAL_PREFIX, path::absolute(&parent)?))
        .with_context(|| format!("cannot keep journals in {parent:?}"))?;
    command.env(Experiment::LOCAL_VARIABLE, folder.path());
    Ok(Some(Folder(folder.keep())))
}

impl Folder {
    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        _ = fs::remove_dir(&self.0);
    }
}
