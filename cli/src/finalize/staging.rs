//! Results are written aside and then renamed into place, so that a finalizer can be killed at
//! any moment, or meet another one, and no reader ever sees half a file.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use zescore_experiment::FinalizerLock;

use super::users_files;
use crate::message::say;

/// A folder in which results are written, under the lock of the directory that they are meant for.
pub struct Staging {
    lock: FinalizerLock,
    directory: PathBuf,
    path: PathBuf,
    /// The inode of the lock's folder.
    inode: u64,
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
            inode: lock.folder().metadata()?.ino(),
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
        // libotf2 keeps a file open after a failed write, and with it the disk's free space.
        let event_files = fs::read_dir(self.path.join("traces")).into_iter().flatten();
        for file in fs::read_dir(&self.path)?.chain(event_files).flatten() {
            _ = fs::File::create(file.path());
        }
        fs::remove_dir_all(&self.path).and_then(|()| fs::create_dir(&self.path))
    }

    /// The directory that the results are published in.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Puts `files` in the place of their old versions. Old ones go from last to first and new
    /// ones come from first to last, so a file is only there with all those before it.
    pub fn publish(self, files: &[String]) -> io::Result<()> {
        // If a later run has moved the directory aside, a writer may have made our folder in the new one.
        if self.lock.folder().metadata()?.ino() != self.inode {
            return Err(ErrorKind::NotFound.into());
        }
        self.withdraw(files)?;
        for name in files {
            let (from, to) = (self.path().join(name), self.directory.join(name));
            if !to.is_dir() {
                fs::rename(from, to)?;
                continue;
            }
            for entry in fs::read_dir(from)? {
                entry.and_then(|it| fs::rename(it.path(), to.join(it.file_name())))?;
            }
        }
        Ok(())
    }

    /// Removes the published versions of `files`, from last to first, and keeps all that is the user's.
    pub fn withdraw(&self, files: &[String]) -> io::Result<()> {
        let old = self.aside("old");
        fs::create_dir(&old)?;
        for name in files.iter().rev() {
            let path = self.directory.join(name);
            if users_files::is_foreign(&path) {
                let aside = users_files::move_aside(&path)?;
                say(format_args!(
                    "{path:?} is no result of zescore's, so it is now {aside:?}"
                ));
            } else if let Some(results) = users_files::results_among_others(&path) {
                results.iter().try_for_each(fs::remove_file)?;
            } else if path.symlink_metadata().is_ok() {
                fs::rename(path, old.join(name))?;
            }
        }
        Ok(())
    }
}
