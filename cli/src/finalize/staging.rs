//! Results are written aside and then renamed into place, so that a finalizer can be killed at
//! any moment, or meet another one, and no reader ever sees half a file.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use zescore_experiment::FinalizerLock;

/// A folder in which results are written, under the lock of the directory that they are meant for.
pub struct Staging {
    lock: FinalizerLock,
    directory: PathBuf,
    path: PathBuf,
}

impl Staging {
    /// Waits for other finalizers of `directory`.
    pub fn new(directory: &Path) -> io::Result<Self> {
        Self::under(FinalizerLock::acquire(directory)?, directory)
    }

    pub fn under(lock: FinalizerLock, directory: &Path) -> io::Result<Self> {
        let (path, directory) = (lock.folder().join("new"), directory.to_owned());
        fs::create_dir(&path)?;
        Ok(Self {
            lock,
            directory,
            path,
        })
    }

    /// A path for what is no result, which is removed together with the lock.
    pub fn aside(&self, name: &str) -> PathBuf {
        self.lock.folder().join(name)
    }

    /// The folder to write into.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Removes all that has been written.
    pub fn clear(&self) -> io::Result<()> {
        fs::remove_dir_all(&self.path).and_then(|()| fs::create_dir(&self.path))
    }

    /// The directory that the results are published in.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Puts `files` in the place of their old versions. Old ones go from last to first and new
    /// ones come from first to last, so a file is only there with all those before it.
    pub fn publish(self, files: &[String]) -> io::Result<()> {
        self.withdraw(files)?;
        for name in files {
            fs::rename(self.path().join(name), self.directory.join(name))?;
        }
        Ok(())
    }

    /// Removes the published versions of `files`, from last to first.
    pub fn withdraw(&self, files: &[String]) -> io::Result<()> {
        let old = self.aside("old");
        fs::create_dir(&old)?;
        for name in files.iter().rev() {
            match fs::rename(self.directory.join(name), old.join(name)) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }
}
