//! A journal's file, in a process that is not ours.

use std::fs::File;
use std::io::{self, Seek};
use std::mem::ManuallyDrop;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// A file that is open in the measured program. The program may close the descriptor, and get the
/// same number for a file of its own, so the descriptor is checked before use and never closed.
pub struct GuardedFile {
    file: ManuallyDrop<File>,
    path: PathBuf,
    inode: (u64, u64),
    is_removed: bool,
}

impl GuardedFile {
    /// The mode that lets the user's umask decide who may read a file.
    pub const USUAL: u32 = 0o666;
    /// The mode that lets only the user read a file.
    pub const PRIVATE: u32 = 0o600;

    pub fn create(path: PathBuf, mode: u32) -> io::Result<Self> {
        let mut options = File::options();
        options.read(true).write(true).create_new(true).mode(mode);
        Self::new(options.open(&path)?, path)
    }

    /// Closes the file. That is safe only outside a measured process, where the descriptor is ours.
    pub(super) fn close(self) {
        drop(ManuallyDrop::into_inner(self.file));
    }

    pub fn descriptor(&mut self) -> io::Result<&File> {
        self.check().map(|()| &*self.file)
    }

    pub(super) fn new(file: File, path: PathBuf) -> io::Result<Self> {
        // A program with a closed standard stream would otherwise print into the journal.
        let file = match file.as_raw_fd() {
            0..=2 => file.try_clone()?,
            _ => file,
        };
        let metadata = file.metadata()?;
        Ok(Self {
            inode: (metadata.dev(), metadata.ino()),
            file: ManuallyDrop::new(file),
            path,
            is_removed: false,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether the file has lost its name. It can still be written.
    pub fn is_removed(&mut self) -> bool {
        self.check().is_ok() && self.is_removed
    }

    /// Where the file is by now, as far as this host knows.
    pub fn present_path(&mut self) -> Option<PathBuf> {
        self.check().ok().filter(|()| !self.is_removed)?;
        std::fs::read_link(format!("/proc/self/fd/{}", self.file.as_raw_fd())).ok()
    }

    pub fn write_at(&mut self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.check()?;
        // Past the limit, the kernel would end the program with SIGXFSZ.
        let room = file_size_limit().saturating_sub(offset);
        let fitting = &bytes[..room.min(bytes.len() as u64) as usize];
        self.file.write_all_at(fitting, offset)?;
        if fitting.len() < bytes.len() {
            return Err(io::Error::from_raw_os_error(libc::EFBIG));
        }
        Ok(())
    }

    /// Gives the file for reading from its start.
    pub fn rewound(&mut self) -> io::Result<&File> {
        self.check()?;
        self.file.rewind().map(|()| &*self.file)
    }

    fn check(&mut self) -> io::Result<()> {
        match self.file.metadata() {
            Ok(now) if (now.dev(), now.ino()) == self.inode => self.is_removed = now.nlink() == 0,
            _ => {
                let file = File::options().read(true).write(true).open(&self.path)?;
                *self = Self::new(file, self.path.clone())?;
            }
        }
        Ok(())
    }
}

pub(crate) fn file_size_limit() -> u64 {
    let mut limit = libc::rlimit {
        rlim_cur: libc::RLIM_INFINITY,
        rlim_max: libc::RLIM_INFINITY,
    };
    // SAFETY: `limit` is valid for writing.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    limit.rlim_cur
}
