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
}

impl Staging {
    /// Waits for other finalizers of `directory`.
    pub fn new(directory: &Path) -> io::Result<Self> {
        Ok(Self {
            lock: FinalizerLock::acquire(directory)?,
            directory: directory.to_owned(),
        })
    }

    /// The folder to write into.
    pub fn path(&self) -> &Path {
        self.lock.folder()
    }

    /// Removes all that has been written.
    pub fn clear(&self) -> io::Result<()> {
        fs::read_dir(self.path())?.try_for_each(|entry| {
            let path = entry?.path();
            fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path))
        })
    }

    /// The directory that the results are published in.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Puts `files` in the place of their old versions. Old ones go from last to first and new
    /// ones come from first to last, so a file is only there with all those before it.
    pub fn publish(self, files: &[String]) -> io::Result<()> {
        let names = files.iter().map(String::as_str);
        let old = self.path().join("old");
        fs::create_dir(&old)?;
        for name in names.clone().rev() {
            match fs::rename(self.directory.join(name), old.join(name)) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        for name in names {
            fs::rename(self.path().join(name), self.directory.join(name))?;
        }
        Ok(())
    }
}
