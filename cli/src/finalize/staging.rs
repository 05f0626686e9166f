//! Results are written aside and then renamed into place, so that a finalizer can be killed at
//! any moment, or meet another one, and no reader ever sees half a file.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use nix::fcntl::{Flock, FlockArg};
use tempfile::TempDir;

const PREFIX: &str = ".finalizing-";

pub struct Staging {
    folder: TempDir,
    directory: PathBuf,
    /// Without locks, as on some cluster file systems, two finalizers both do all the work.
    _turn: Option<Flock<File>>,
}

impl Staging {
    /// Waits for other finalizers of `directory`, and removes what killed ones have left.
    pub fn new(directory: &Path) -> io::Result<Self> {
        let turn = Flock::lock(File::open(directory)?, FlockArg::LockExclusive).ok();
        if turn.is_some() {
            for entry in fs::read_dir(directory)?.flatten() {
                if entry.file_name().to_string_lossy().starts_with(PREFIX) {
                    _ = fs::remove_dir_all(entry.path());
                }
            }
        }
        Ok(Self {
            folder: TempDir::with_prefix_in(PREFIX, directory)?,
            directory: directory.to_owned(),
            _turn: turn,
        })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Removes all that has been written.
    pub fn clear(&mut self) -> io::Result<()> {
        self.folder = TempDir::with_prefix_in(PREFIX, &self.directory)?;
        Ok(())
    }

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
