//! Finds the program as a shell would, before anything is changed on its behalf.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};
use object::elf::PT_INTERP;
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{FileKind, LittleEndian, ReadCache};

/// Where the C library searches if there is no `PATH`.
const DEFAULT_PATH: &str = "/bin:/usr/bin";

/// The program cannot be found or started.
#[derive(Debug, thiserror::Error)]
#[error("cannot run {name:?}: {cause}")]
pub struct Unrunnable {
    name: OsString,
    cause: io::Error,
}

impl Unrunnable {
    pub fn new(name: &OsStr, cause: io::Error) -> Self {
        let name = name.to_owned();
        Self { name, cause }
    }

    /// The status that a shell gives for this failure.
    pub fn exit_status(&self) -> u8 {
        match self.cause.kind() {
            ErrorKind::NotFound => 127,
            _ => 126,
        }
    }
}

pub fn find(name: &OsStr) -> Result<PathBuf, Unrunnable> {
    let found = if name.as_encoded_bytes().contains(&b'/') {
        executable(name.into())
    } else {
        search(name.as_ref())
    };
    found.map_err(|cause| Unrunnable::new(name, cause))
}

fn search(name: &Path) -> io::Result<PathBuf> {
    let folders = std::env::var_os("PATH").unwrap_or_else(|| DEFAULT_PATH.into());
    let files = std::env::split_paths(&folders).map(|folder| folder.join(name));
    let mut cause = io::Error::new(ErrorKind::NotFound, "not found on PATH");
    for file in files.filter(|file| file.is_file()) {
        match executable(file) {
            Ok(file) => return Ok(file),
            Err(error) => cause = error,
        }
    }
    Err(cause)
}

fn executable(file: PathBuf) -> io::Result<PathBuf> {
    if file.metadata()?.is_dir() {
        return Err(ErrorKind::IsADirectory.into());
    }
    access(&file, AccessFlags::X_OK)?;
    Ok(file)
}

/// Why the dynamic linker would not load our library into `program`, if that can be told.
pub fn obstacle_to_preloading(program: &Path) -> Option<&'static str> {
    const CHANGES_IDS: u32 = 0o6000;
    let file = File::open(program).ok();
    let cache = file.map(ReadCache::new);
    let elf = cache.as_ref().map(ElfFile64::<LittleEndian, _>::parse);
    let has_linker = |elf: &ElfFile64<_, _>| {
        let mut segments = elf.elf_program_headers().iter();
        segments.any(|it| it.p_type(LittleEndian) == PT_INTERP)
    };
    match elf {
        _ if program.metadata().ok()?.mode() & CHANGES_IDS != 0 => {
            Some("it is set-user-ID or set-group-ID, so it takes no preloaded library")
        }
        Some(Ok(elf)) if !has_linker(&elf) => {
            Some("it is linked statically, so it takes no preloaded library")
        }
        _ if matches!(
            cache.as_ref().map(FileKind::parse),
            Some(Ok(FileKind::Elf32))
        ) =>
        {
            Some("it is a 32-bit program")
        }
        _ => None,
    }
}
