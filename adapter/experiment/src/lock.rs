//! Exclusion among processes, on any hosts, that share nothing but a file system.
//!
//! `flock` and `fcntl` locks are often missing or local to a host on Lustre and NFS. Creating a
//! name is atomic there, so of all that try to create one name, exactly one succeeds.
//!
//! | The winner has the name | Use | If it is killed |
//! |---|---|---|
//! | For good | [`claim`], [`claim_or_share`], [`propose`] | The name stays |
//! | For a time, and others wait | [`Lock::file`], [`Lock::folder`] | [`wait_or_break`] removes the name |
//! | For a time, and nobody waits | [`Lock::first_free`] | The next name of a series takes its place |

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use crate::owner::Owner;
use crate::run_id::RunId;

/// Creates the file `path` with `owner` as its text. Gives false if it exists.
///
/// Others may see the file before its text, and on a full disk it stays empty.
pub fn claim(path: &Path, owner: &str) -> io::Result<bool> {
    let created = File::create_new(path).map(|mut file| _ = file.write_all(owner.as_bytes()));
    succeeded(created, ErrorKind::AlreadyExists)
}

/// [Claims](claim) `path`, and also gives true if the same `owner` has it already.
///
/// A text that is not complete yet counts as the same if it starts like `owner`. So no owner's name
/// may be the start of another's: end each with a separator.
pub fn claim_or_share(path: &Path, owner: &str) -> io::Result<bool> {
    if claim(path, owner)? {
        return Ok(true);
    }
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Err(error),
        text => Ok(owner.starts_with(&text.unwrap_or_default())),
    }
}

/// Makes `value` the [decision] at `path`, unless there is one. It is stored as a symbolic link,
/// which unlike a file is never seen without its text. Says whether this call has made the decision.
pub fn propose(path: &Path, value: &str) -> bool {
    symlink(value, path).is_ok()
}

/// Gives the first value that was [proposed](propose) at `path`.
pub fn decision(path: &Path) -> Option<String> {
    fs::read_link(path).ok()?.to_str().map(str::to_owned)
}

/// A file or folder that this process has created, and removes when this is dropped.
#[derive(Debug)]
pub struct Lock {
    path: PathBuf,
    is_folder: bool,
    /// A forked child has a copy of the lock, and must not release it.
    pid: u32,
}

impl Lock {
    /// Creates the file `path`, which names this process. Gives `None` if it exists.
    pub fn file(path: &Path) -> io::Result<Option<Self>> {
        Ok(claim(path, &signature())?.then(|| Self::new(path, false)))
    }

    /// Creates the folder `path`, which is later removed with all in it. Gives `None` if it exists.
    pub fn folder(path: &Path) -> io::Result<Option<Self>> {
        let is_created = succeeded(fs::create_dir(path), ErrorKind::AlreadyExists)?;
        Ok(is_created.then(|| Self::new(path, true)))
    }

    /// Locks the first of the files `path(0)`, `path(1)`, ... that no ended process has left. Gives
    /// `None` if a process has that file which lives, or which cannot be seen from here.
    ///
    /// An ended process's file is passed over and never removed: of two that both found it stale,
    /// the slower one would remove the faster one's lock.
    pub fn first_free(path: impl Fn(u32) -> PathBuf) -> io::Result<Option<Self>> {
        let mut number = 0;
        loop {
            let path = path(number);
            if let Some(lock) = Self::file(&path)? {
                return Ok(Some(lock));
            }
            match fs::read_to_string(&path) {
                // The file is read again, since its owner may have removed it just before it ended.
                Ok(owner) if has_ended(&owner) => {
                    number += u32::from(fs::read_to_string(&path).is_ok_and(|it| it == owner));
                }
                Err(error) if is_released(&path, &error) => {}
                _ => return Ok(None),
            }
        }
    }

    fn new(path: &Path, is_folder: bool) -> Self {
        Self {
            path: path.to_owned(),
            is_folder,
            pid: std::process::id(),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if self.pid == std::process::id() {
            _ = match self.is_folder {
                true => fs::remove_dir(&self.path).or_else(|_| fs::remove_dir_all(&self.path)),
                false => fs::remove_file(&self.path),
            };
        }
    }
}

/// Waits until the lock at `path` is gone, and calls `remove` on it if it is stale. Says whether
/// this call has removed it.
///
/// A lock is stale if its `owner` is known to be dead, or if it is not modified for `timeout`. Hosts
/// disagree on the time, so the waiting process measures that with its own clock.
pub fn wait_or_break(
    path: &Path,
    owner: Option<Owner>,
    timeout: Duration,
    remove: impl FnOnce(&Path) -> io::Result<()>,
) -> io::Result<bool> {
    wait_or_break_while(path, owner, timeout, remove, || {})
}

/// Does what [`wait_or_break`] does, and calls `meanwhile` before each look at the lock.
pub fn wait_or_break_while(
    path: &Path,
    owner: Option<Owner>,
    timeout: Duration,
    remove: impl FnOnce(&Path) -> io::Result<()>,
    mut meanwhile: impl FnMut(),
) -> io::Result<bool> {
    const LONGEST_PAUSE: Duration = Duration::from_secs(1);
    let mut pause = Duration::from_millis(4);
    let (mut last_version, mut unchanged_since) = (None, Instant::now());
    loop {
        back_off(pause);
        pause = (pause * 2).min(LONGEST_PAUSE);
        meanwhile();
        // The lock is opened, since a file system may answer a mere `stat` from its cache.
        let version = match File::open(path).and_then(|file| file.metadata()) {
            Err(error) if is_released(path, &error) => return Ok(false),
            metadata => metadata.ok().map(|it| (it.ino(), it.modified().ok())),
        };
        if version != last_version {
            (last_version, unchanged_since) = (version, Instant::now());
        }
        if owner.and_then(Owner::is_alive) == Some(false) || unchanged_since.elapsed() > timeout {
            return succeeded(remove(path), ErrorKind::NotFound);
        }
    }
}

/// Sleeps for a random part of `longest`, so that competing processes fall out of step.
pub fn back_off(longest: Duration) {
    std::thread::sleep(longest.mul_f64(random() as f64 / u64::MAX as f64));
}

pub fn random() -> u64 {
    RandomState::new().hash_one(std::process::id())
}

/// Gives false for the error that means that another process was faster.
fn succeeded(result: io::Result<()>, lost: ErrorKind) -> io::Result<bool> {
    match result {
        Err(error) if error.kind() == lost => Ok(false),
        result => result.map(|()| true),
    }
}

/// A dangling link cannot be opened either, but it keeps its name taken.
fn is_released(path: &Path, error: &io::Error) -> bool {
    error.kind() == ErrorKind::NotFound && !path.is_symlink()
}

/// The text of a lock file: this process, and a number that changes with an `exec`.
fn signature() -> String {
    static IMAGE: OnceLock<RunId> = OnceLock::new();
    format!("{} {}\n", Owner::me(), IMAGE.get_or_init(RunId::fresh))
}

/// Whether the process with this [`signature`] has died or called `exec`. That is false for a
/// signature that is still being written.
fn has_ended(text: &str) -> bool {
    let parts = text.strip_suffix('\n').and_then(|it| it.split_once(' '));
    match parts.and_then(|(owner, _)| Owner::parse(owner)) {
        Some(owner) if owner == Owner::me() => text != signature(),
        owner => owner.and_then(Owner::is_alive) == Some(false),
    }
}

#[cfg(test)]
pub mod tests;
