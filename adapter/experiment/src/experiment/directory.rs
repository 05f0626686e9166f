//! The steps by which a run gets its directory, while other processes may be taking the same steps.

use std::ffi::{OsStr, OsString};
use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::DirectoryError;
use crate::finalizer::{FINALIZING, POSTPONED};
use crate::listing::names_in;
use crate::lock::{self, Lock};
use crate::run_id::{RunId, is_marker, stamp};

/// The lock that a process holds in an empty directory while it marks it.
pub(super) const MARKING: &str = ".marking";
/// A process that takes longer to mark a directory has been killed at it.
const MARKING_TIMEOUT: Duration = Duration::from_secs(5);

/// Leaves out of a directory's `names` what finalizers make. The finalizer of a run that has just been
/// moved aside may come to the new directory, which is still free then.
pub(super) fn content(mut names: Vec<OsString>) -> Vec<OsString> {
    names.retain(|name| name != FINALIZING && name != POSTPONED);
    names
}

/// Whether we or a Score-P have made `directory`. Results may have lost their journals.
fn is_experiment(directory: &Path, names: &[OsString]) -> bool {
    const HEADING: &[u8] = b"# Experiment directory";
    let has = |name: &str| names.iter().any(|it| it == name);
    let has_manifest =
        || fs::read(directory.join("MANIFEST.md")).is_ok_and(|it| it.starts_with(HEADING));
    names
        .iter()
        .any(|name| is_marker(name) && directory.join(name).is_dir())
        || has_manifest()
        || (has("scorep.cfg") && (has("profile.cubex") || has("traces.otf2")))
}

/// Whether we or a Score-P give that name to anything in an experiment.
fn is_part_of_experiment(name: &OsStr) -> bool {
    const STARTS: [&str; 5] = ["traces.", "scorep.", MARKING, FINALIZING, ".nfs"];
    const NAMES: [&str; 5] = [
        "traces",
        "MANIFEST.md",
        "summary.json",
        "report.html",
        ".DS_Store",
    ];
    let text = name.to_string_lossy();
    is_marker(name)
        || NAMES.contains(&&*text)
        || STARTS.iter().any(|start| text.starts_with(start))
        || text.ends_with(".cubex")
}

/// Waits for the process that is marking `directory`.
pub(super) fn wait_for_marking(directory: &Path) -> io::Result<()> {
    let path = directory.join(MARKING);
    lock::wait_or_break(&path, None, MARKING_TIMEOUT, |it| fs::remove_dir(it)).map(drop)
}

/// Makes `directory` with `marker` in it, unless it holds anything or the run has another by now.
pub(super) fn mark(directory: &Path, marker: &OsStr) -> io::Result<()> {
    fs::create_dir_all(directory)?;
    // This path stays with the directory if another run moves that aside.
    let opened = File::open(directory)?;
    let here = PathBuf::from(format!("/proc/self/fd/{}", opened.as_raw_fd()));
    let _lock = Lock::folder(&here.join(MARKING))?.ok_or(ErrorKind::AlreadyExists)?;
    let is_free = names_in(&here).is_ok_and(|names| content(names) == [MARKING]);
    match is_free && sibling_with(marker, directory).is_none() {
        true => fs::create_dir(here.join(marker)),
        false => Ok(()),
    }
}

/// Makes `directory` absolute. It follows links, so that the results land where a link leads.
pub(super) fn resolve(directory: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(directory).or_else(|_| {
        let path: PathBuf = std::path::absolute(directory)?.components().collect();
        let parent = path.parent().and_then(|parent| parent.canonicalize().ok());
        let resolved = parent.zip(path.file_name());
        Ok(resolved.map_or(path.clone(), |(parent, name)| parent.join(name)))
    })
}

/// Finds the directory `<name>-<stamp>` beside `directory` that holds `marker`.
pub(super) fn sibling_with(marker: &OsStr, directory: &Path) -> Option<PathBuf> {
    let (parent, own) = (directory.parent()?, directory.file_name()?);
    let prefix = [own.as_encoded_bytes(), b"-"].concat();
    let names = names_in(parent).ok()?.into_iter();
    let names = names.filter(|name| name.as_encoded_bytes().starts_with(&prefix));
    let mut siblings = names.map(|name| parent.join(name));
    siblings.find(|sibling| sibling.join(marker).exists())
}

/// Renames the experiment in `directory` to `<name>-<stamp>`, and gives that name with the
/// directory's metadata. Gives `None` if another process was faster.
pub(super) fn move_aside(
    directory: &Path,
    run: &RunId,
) -> Result<Option<(PathBuf, Metadata)>, DirectoryError> {
    if std::env::current_dir().is_ok_and(|current| current.starts_with(directory)) {
        return Err(DirectoryError::HoldsWorkingDirectory(directory.to_owned()));
    }
    let mut refusal = None;
    let renamed = fs::metadata(directory).and_then(|metadata| {
        // Look again: the new name must be made of the old directory's date and inode, so that all
        // processes pick the same. The second rename then fails, and cannot move a new directory.
        let names = content(names_in(directory)?);
        if names.contains(&run.marker()) || names.iter().all(|name| name == MARKING) {
            return Ok(None);
        }
        let foreign = names.iter().find(|name| !is_part_of_experiment(name));
        let objection = match is_experiment(directory, &names) {
            true => foreign.map(|name| DirectoryError::HoldsOtherFile(directory.join(name))),
            false => Some(DirectoryError::NoExperiment(directory.to_owned())),
        };
        if objection.is_some() {
            // If it has just been moved, we have been looking at two directories.
            let is_same = fs::metadata(directory)?.ino() == metadata.ino()
                && content(names_in(directory)?) == names;
            refusal = objection.filter(|_| is_same);
            return Ok(None);
        }
        let mut aside = directory.as_os_str().to_owned();
        aside.push(format!("-{}", stamp(metadata.mtime(), metadata.ino())));
        fs::rename(directory, &aside).map(|()| Some((aside.into(), metadata)))
    });
    refusal.map_or(Ok(()), Err)?;
    renamed.or_else(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::DirectoryNotEmpty | ErrorKind::AlreadyExists => Ok(None),
        _ => Err(DirectoryError::Immovable(directory.to_owned(), error)),
    })
}

/// Makes `directory` anew, with the group and the mode of the `old` one.
pub(super) fn replace(directory: &Path, old: &Metadata) {
    // Another process may have made it already.
    _ = DirBuilder::new().mode(old.mode()).create(directory);
    _ = std::os::unix::fs::chown(directory, None, Some(old.gid()));
    _ = fs::set_permissions(directory, old.permissions());
}
