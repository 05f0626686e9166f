//! Results are written aside and then renamed into place, so that a finalizer can be killed at
//! any moment, or meet another one, and no reader ever sees half a file.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::turn::Turn;

pub struct Staging {
    turn: Turn,
    directory: PathBuf,
}

impl Staging {
    /// Waits for other finalizers of `directory`.
    pub fn new(directory: &Path) -> io::Result<Self> {
        Ok(Self {
            turn: Turn::take(directory)?,
            directory: directory.to_owned(),
        })
    }

    pub fn path(&self) -> &Path {
        self.turn.folder()
    }

    /// Removes all that has been written.
    pub fn clear(&self) -> io::Result<()> {
        fs::read_dir(self.path())?.try_for_each(|entry| {
            let path = entry?.path();
            fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path))
        })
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
