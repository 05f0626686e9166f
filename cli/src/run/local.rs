//! The folder on this node in which the program's journals are kept, if the user wants one.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail, ensure};
use zescore_experiment::Experiment;

/// A folder that is removed when this is dropped, unless a journal is still in it.
pub struct LocalFolder(PathBuf);

/// Makes the folder and hands it down to the program. Each launcher has a folder of its own, so that
/// it knows which journals are its to fetch.
pub fn prepare(
    command: &mut Command,
    option: Option<PathBuf>,
    results: &Path,
) -> Result<Option<LocalFolder>> {
    let variable = std::env::var_os(Experiment::LOCAL_VARIABLE).filter(|name| !name.is_empty());
    let Some(parent) = option.or(variable.map(PathBuf::from)) else {
        return Ok(None);
    };
    let parent = path::absolute(parent)?;
    ensure!(
        !parent.starts_with(path::absolute(results)?),
        "cannot keep journals in {parent:?}, which lies in the experiment directory"
    );
    let mut private = tempfile::Builder::new();
    private
        .prefix(Experiment::LOCAL_PREFIX)
        .permissions(Permissions::from_mode(0o700));
    let folder = fs::create_dir_all(&parent).and_then(|()| private.tempdir_in(&parent));
    let folder = match folder {
        Ok(folder) => Some(LocalFolder(folder.keep())),
        // One full node must not end the job. Its processes will find that out, and say so.
        Err(error) if super::is_for_want_of_space(&error) => None,
        Err(error) => bail!("cannot keep journals in {parent:?}: {error}"),
    };
    command.env(
        Experiment::LOCAL_VARIABLE,
        folder.as_ref().map_or(&*parent, LocalFolder::path),
    );
    Ok(folder)
}

impl LocalFolder {
    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for LocalFolder {
    fn drop(&mut self) {
        _ = fs::remove_dir(&self.0);
    }
}
