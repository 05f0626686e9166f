//! Tells builds apart by the hash that the linker has left in each.

use std::fs::File;
use std::path::Path;

use object::elf::{ELF_NOTE_GNU, FileHeader64, NT_GNU_BUILD_ID};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{LittleEndian, ReadCache};

/// Gives the GNU build ID of an executable, or `None` for any other file. This reads only the
/// headers, since every rank of a job may ask the shared file system for them.
pub fn of(executable: &Path) -> Option<Vec<u8>> {
    let file = &ReadCache::new(File::open(executable).ok()?);
    let header = FileHeader64::<LittleEndian>::parse(file).ok()?;
    let segments = header.program_headers(LittleEndian, file).ok()?;
    let mut notes = (segments.iter())
        .filter_map(|segment| segment.notes(LittleEndian, file).ok()?)
        .flat_map(|notes| notes.map_while(Result::ok));
    let id =
        notes.find(|it| it.name() == ELF_NOTE_GNU && it.n_type(LittleEndian) == NT_GNU_BUILD_ID);
    Some(id?.desc().to_vec())
}
