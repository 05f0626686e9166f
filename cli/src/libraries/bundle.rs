//! Libraries that lie in the executable, and how they get onto the disk.
//!
//! Thousands of ranks may do that at once, on a file system without locks. A file gets its name
//! only when it is whole, and is never replaced, since another node may have it mapped.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::geteuid;

/// How long the process that has made the folder gets to fill it, before it counts as dead.
const PATIENCE: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(100);
const MODE: u32 = 0o755;

pub struct Bundle {
    /// A hash of the files, so that no two builds share a folder.
    pub key: &'static str,
    /// Names and contents.
    pub files: &'static [(&'static str, &'static [u8])],
}

impl Bundle {
    /// A folder with the files: in the first place that has one, else in the first that allows it.
    pub fn unpack(&self, places: &[PathBuf], executable: &Path) -> Result<PathBuf> {
        let owner = fs::metadata(executable)?.uid();
        let name = format!("zescore-{}", self.key);
        let folders = || places.iter().map(|place| place.join(&name));
        let is_ready = |folder: &PathBuf| {
            self.lies_in(folder) && folder.ancestors().take(2).all(|f| vet(f, owner).is_ok())
        };
        if let Some(folder) = folders().find(is_ready) {
            return Ok(folder);
        }

        let mut causes = String::new();
        for (place, folder) in places.iter().zip(folders()) {
            match self.fill(place, &folder, owner) {
                Ok(()) => {
                    // A process under a plain `LD_PRELOAD` looks here first, and then on the PATH.
                    _ = symlink(executable, folder.join("zescore"));
                    return Ok(folder);
                }
                Err(cause) => causes += &format!("{place:?}: {cause}; "),
            }
        }
        bail!("cannot unpack zescore's libraries: {causes}name a folder in XDG_CACHE_HOME")
    }

    fn lies_in(&self, folder: &Path) -> bool {
        (self.files.iter()).all(|(name, _)| folder.join(name).is_file())
    }

    fn fill(&self, place: &Path, folder: &Path, owner: u32) -> Result<()> {
        DirBuilder::new().mode(MODE).recursive(true).create(place)?;
        vet(place, owner)?;
        let is_first = unless_it_exists(DirBuilder::new().mode(MODE).create(folder))?;
        vet(folder, owner)?;

        // All may write, but waiting spares the file system a copy for each rank.
        let began = Instant::now();
        while !is_first && !self.lies_in(folder) && began.elapsed() < PATIENCE {
            thread::sleep(PAUSE);
        }
        for (name, contents) in self.files {
            if !folder.join(name).is_file() {
                unless_it_exists(write(folder, name, contents))?;
            }
        }
        Ok(())
    }
}

/// Code from `folder` will run in the user's program. So nobody may be able to write there who
/// could not change the executable as well, which belongs to `owner`.
fn vet(folder: &Path, owner: u32) -> Result<()> {
    let metadata = fs::metadata(folder)?;
    let is_trusted = [0, owner, geteuid().as_raw()].contains(&metadata.uid());
    ensure!(
        is_trusted && metadata.mode() & 0o022 == 0,
        "other users can write there"
    );
    ensure!(
        !statvfs(folder)?.flags().contains(FsFlags::ST_NOEXEC),
        "its file system is mounted with noexec"
    );
    Ok(())
}

fn write(folder: &Path, name: &str, contents: &[u8]) -> io::Result<()> {
    let mut file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(MODE))
        .tempfile_in(folder)?;
    file.write_all(contents)?;
    file.as_file().sync_all()?;
    file.persist_noclobber(folder.join(name))?;
    Ok(())
}

/// Whether something was made. That another process was quicker is no failure.
fn unless_it_exists(making: io::Result<()>) -> io::Result<bool> {
    match making {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        other => other.map(|()| true),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    static BUNDLE: Bundle = Bundle {
        key: "1",
        files: &[("a.so", &[1; 1 << 16]), ("b.so", b"second")],
    };

    /// A scratch folder that is no place of `noexec`, as `/tmp` may be, and two places in it.
    fn places() -> (tempfile::TempDir, [PathBuf; 2]) {
        let scratch = tempfile::tempdir_in(env!("OUT_DIR")).unwrap();
        let places = ["lib", "cache/zescore"].map(|name| scratch.path().join(name));
        (scratch, places)
    }

    #[track_caller]
    fn unpack(places: &[PathBuf]) -> Result<PathBuf> {
        let folder = BUNDLE.unpack(places, &std::env::current_exe()?)?;
        for (name, contents) in BUNDLE.files {
            assert!(fs::read(folder.join(name))? == *contents, "{name} differs");
        }
        Ok(folder)
    }

    #[test]
    fn many_at_once_get_the_same_whole_files() {
        let (_scratch, places) = places();
        let inode = || {
            unpack(&places)
                .unwrap()
                .join("a.so")
                .metadata()
                .unwrap()
                .ino()
        };
        let inodes = thread::scope(|scope| {
            [(); 64]
                .map(|()| scope.spawn(inode))
                .map(|rank| rank.join().unwrap())
        });
        assert_eq!(inodes, [inode(); 64]);
        let entries = fs::read_dir(places[0].join("zescore-1")).unwrap();
        assert_eq!(entries.count(), 3, "two files and the link to the command");
    }

    #[test]
    fn a_file_that_has_gone_comes_back() {
        let (_scratch, places) = places();
        let folder = unpack(&places).unwrap();
        fs::remove_file(folder.join("b.so")).unwrap();
        assert_eq!(unpack(&places).unwrap(), folder);
    }

    #[test]
    fn a_folder_that_others_can_write_to_is_passed_over() {
        for (open, mode) in [("zescore-1", 0o775), (".", 0o757)] {
            let (_scratch, places) = places();
            fs::write(unpack(&places).unwrap().join("b.so"), "changed").unwrap();
            fs::set_permissions(places[0].join(open), Permissions::from_mode(mode)).unwrap();
            assert_eq!(unpack(&places).unwrap(), places[1].join("zescore-1"));

            let message = unpack(&places[..1]).unwrap_err().to_string();
            assert!(message.contains("other users can write"), "{message}");
        }
    }
}
