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
const LONGEST_WAIT: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(100);
const MODE: u32 = 0o755;

pub struct Bundle {
    /// A hash of the files, so that no two builds share a folder.
    pub key: &'static str,
    /// The name and the contents of each file.
    pub files: &'static [(&'static str, &'static [u8])],
}

impl Bundle {
    /// A folder with the files: in the first of `parents` that has one, else in the first that
    /// allows it.
    pub fn unpack(&self, parents: &[PathBuf], executable: &Path) -> Result<PathBuf> {
        let owner = fs::metadata(executable)?.uid();
        let name = format!("zescore-{}", self.key);
        let folders = || parents.iter().map(|parent| parent.join(&name));
        let is_ready = |folder: &PathBuf| {
            self.lies_in(folder)
                && folder
                    .ancestors()
                    .take(2)
                    .all(|f| check_trusted(f, owner).is_ok())
        };
        if let Some(folder) = folders().find(is_ready) {
            return Ok(folder);
        }

        let mut causes = String::new();
        for (parent, folder) in parents.iter().zip(folders()) {
            match self.fill(parent, &folder, owner) {
                Ok(()) => {
                    // A process under a plain `LD_PRELOAD` looks here first, and then on the PATH.
                    _ = symlink(executable, folder.join("zescore"));
                    return Ok(folder);
                }
                Err(cause) => causes += &format!("{parent:?}: {cause}; "),
            }
        }
        bail!("cannot unpack zescore's libraries: {causes}name a folder in XDG_CACHE_HOME")
    }

    fn lies_in(&self, folder: &Path) -> bool {
        (self.files.iter()).all(|(name, _)| folder.join(name).is_file())
    }

    fn fill(&self, parent: &Path, folder: &Path, owner: u32) -> Result<()> {
        DirBuilder::new()
            .mode(MODE)
            .recursive(true)
            .create(parent)?;
        check_trusted(parent, owner)?;
        let is_first = unless_it_exists(DirBuilder::new().mode(MODE).create(folder))?;
        check_trusted(folder, owner)?;

        // All ranks may write, but waiting spares the file system a copy for each rank.
        let began = Instant::now();
        while !is_first && !self.lies_in(folder) && began.elapsed() < LONGEST_WAIT {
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

/// Checks that `folder` can be trusted. Code from it will run in the user's program, so nobody may
/// be able to write there who could not change the executable as well, which belongs to `owner`.
fn check_trusted(folder: &Path, owner: u32) -> Result<()> {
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

    /// A scratch folder that is not mounted with `noexec`, as `/tmp` may be, and two parent folders
    /// in it.
    fn parents() -> (tempfile::TempDir, [PathBuf; 2]) {
        let scratch = tempfile::tempdir_in(env!("OUT_DIR")).unwrap();
        let parents = ["lib", "cache/zescore"].map(|name| scratch.path().join(name));
        (scratch, parents)
    }

    #[track_caller]
    fn unpack(parents: &[PathBuf]) -> Result<PathBuf> {
        let folder = BUNDLE.unpack(parents, &std::env::current_exe()?)?;
        for (name, contents) in BUNDLE.files {
            assert!(fs::read(folder.join(name))? == *contents, "{name} differs");
        }
        Ok(folder)
    }

    #[test]
    fn many_at_once_get_the_same_whole_files() {
        let (_scratch, parents) = parents();
        let inode = || {
            unpack(&parents)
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
        let entries = fs::read_dir(parents[0].join("zescore-1")).unwrap();
        assert_eq!(entries.count(), 3, "two files and the link to the command");
    }

    #[test]
    fn a_file_that_has_gone_comes_back() {
        let (_scratch, parents) = parents();
        let folder = unpack(&parents).unwrap();
        fs::remove_file(folder.join("b.so")).unwrap();
        assert_eq!(unpack(&parents).unwrap(), folder);
    }

    #[test]
    fn a_folder_that_others_can_write_to_is_passed_over() {
        for (open, mode) in [("zescore-1", 0o775), (".", 0o757)] {
            let (_scratch, parents) = parents();
            fs::write(unpack(&parents).unwrap().join("b.so"), "changed").unwrap();
            fs::set_permissions(parents[0].join(open), Permissions::from_mode(mode)).unwrap();
            assert_eq!(unpack(&parents).unwrap(), parents[1].join("zescore-1"));

            let message = unpack(&parents[..1]).unwrap_err().to_string();
            assert!(message.contains("other users can write"), "{message}");
        }
    }
}
