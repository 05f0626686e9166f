//! Where an export or a report goes. A file appears whole or not at all.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::fcntl::{AT_FDCWD, AtFlags, OFlag};
use tempfile::{Builder, TempPath};

const STANDARD_OUTPUT: &str = "-";
/// These paths may lead to a file that the shell has opened, which is not ours to replace.
const DESCRIPTORS: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];
const PREFIX: &str = ".zescore-output-";

/// A file that is being written, and that gets its name from [`Self::publish`].
pub struct OutputFile {
    file: File,
    kind: OutputKind,
}

/// What the file is while it is written, and the path that it is to get.
enum OutputKind {
    /// A pipe or a device, which is written as it is.
    Stream,
    /// The file has no name yet, so not even a kill leaves it behind.
    Unnamed(PathBuf),
    /// The file has a hidden name beside its own, since the file system has no unnamed files.
    Hidden(TempPath, PathBuf),
}

impl OutputFile {
    /// Gives the words that a message has for `path`.
    pub fn name(path: &Path) -> String {
        match path.as_os_str() == STANDARD_OUTPUT {
            true => "to standard output".to_owned(),
            false => format!("{path:?}"),
        }
    }

    pub fn create(path: &Path) -> io::Result<Self> {
        let stream = |file| Self {
            file,
            kind: OutputKind::Stream,
        };
        if path.as_os_str() == STANDARD_OUTPUT {
            return Ok(stream(io::stdout().as_fd().try_clone_to_owned()?.into()));
        }
        if DESCRIPTORS.iter().any(|known| path.starts_with(known))
            || fs::metadata(path).is_ok_and(|found| !found.is_file())
        {
            return OpenOptions::new().append(true).open(path).map(stream);
        }
        // A link stays, and leads to the new file.
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let unnamed = OpenOptions::new()
            .write(true)
            .custom_flags(OFlag::O_TMPFILE.bits())
            .open(folder(&path));
        let (file, kind) = match unnamed {
            Ok(file) if by_descriptor(&file).exists() => (file, OutputKind::Unnamed(path)),
            _ => {
                let mut builder = Builder::new();
                builder.permissions(Permissions::from_mode(0o666));
                let hidden = builder.prefix(PREFIX).tempfile_in(folder(&path))?;
                let (file, hidden) = hidden.into_parts();
                (file, OutputKind::Hidden(hidden, path))
            }
        };
        Ok(Self { file, kind })
    }

    pub fn publish(self) -> io::Result<()> {
        let (hidden, path) = match self.kind {
            OutputKind::Stream => return Ok(()),
            OutputKind::Hidden(hidden, path) => {
                // A network file system may tell only now that it is full.
                self.file.sync_data()?;
                (hidden, path)
            }
            OutputKind::Unnamed(path) => {
                let (file, follow) = (by_descriptor(&self.file), AtFlags::AT_SYMLINK_FOLLOW);
                let link = |name: &Path| {
                    nix::unistd::linkat(AT_FDCWD, &file, AT_FDCWD, name, follow).map_err(Into::into)
                };
                let hidden = Builder::new().prefix(PREFIX).make_in(folder(&path), link)?;
                (hidden.into_temp_path(), path)
            }
        };
        Ok(hidden.persist(path)?)
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

fn folder(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn by_descriptor(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}
