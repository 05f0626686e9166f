//! An archive that is open for writing.

use std::ffi::{CStr, CString, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::{NonNull, null_mut};

use otf2_sys::*;

use super::error::{self, check, non_null};
use super::mapping::MappingTable;
use super::reader::AnchorFile;
use super::secondary::SECONDARY;
use super::{ChunkSizes, ClockOffset, DefinitionWriter, Error, EventWriter, Result, c_string};

/// The name of every archive, and of its folder of locations.
pub const NAME: &str = "traces";

pub struct Archive {
    handle: ArchiveHandle,
    pub locations: LocationFiles,
}

impl Archive {
    pub fn create(directory: &Path, chunks: ChunkSizes) -> Result<Self> {
        let locations = LocationFiles::new(directory, chunks)?;
        let handle = ArchiveHandle::open(&locations.directory, chunks, None)?;
        Ok(Self { handle, locations })
    }

    pub fn describe(&self, creator: &str, description: &str) -> Result<()> {
        let (creator, description) = (c_string(creator), c_string(description));
        // SAFETY: the archive is open, and copies the strings.
        unsafe {
            check(OTF2_Archive_SetCreator(self.raw(), creator.as_ptr()))?;
            check(OTF2_Archive_SetDescription(
                self.raw(),
                description.as_ptr(),
            ))
        }
    }

    pub fn describe_like(&self, other: &AnchorFile) -> Result<()> {
        let raw = self.raw();
        // SAFETY: the archive is open, and copies the strings.
        unsafe {
            check(OTF2_Archive_SetCreator(raw, other.creator.as_ptr()))?;
            check(OTF2_Archive_SetDescription(raw, other.description.as_ptr()))?;
            check(OTF2_Archive_SetMachineName(raw, other.machine.as_ptr()))?;
            other.properties.iter().try_for_each(|(name, value)| {
                check(OTF2_Archive_SetProperty(
                    raw,
                    name.as_ptr(),
                    value.as_ptr(),
                    true,
                ))
            })
        }
    }

    pub fn property(&self, name: &CStr, value: bool) -> Result<()> {
        // SAFETY: the archive is open, and copies the name.
        check(unsafe { OTF2_Archive_SetBoolProperty(self.raw(), name.as_ptr(), value, false) })
    }

    pub fn definitions(&self) -> Result<DefinitionWriter<'_>> {
        // SAFETY: the archive is open.
        let writer = non_null(unsafe { OTF2_Archive_GetGlobalDefWriter(self.raw()) })?;
        Ok(DefinitionWriter::new(writer))
    }

    pub fn close(self) -> Result<()> {
        self.handle.close()
    }

    fn raw(&self) -> *mut OTF2_Archive {
        self.handle.raw()
    }
}

/// Writes the files of locations, which any number of threads and processes may do at once. Each
/// call has a handle of its own, since a handle searches all locations that it has ever had.
pub struct LocationFiles {
    directory: CString,
    chunks: ChunkSizes,
}

impl LocationFiles {
    /// The files go into the folder [`NAME`] in `directory`, which has to exist when they are written.
    pub fn new(directory: &Path, chunks: ChunkSizes) -> Result<Self> {
        let directory = CString::new(directory.as_os_str().as_bytes())
            .map_err(|cause| Error::Library(cause.to_string()))?;
        Ok(Self { directory, chunks })
    }

    pub fn folder(&self) -> PathBuf {
        Path::new(OsStr::from_bytes(self.directory.to_bytes())).join(NAME)
    }

    pub fn event_chunk(&self) -> u64 {
        self.chunks.events
    }

    /// Makes the file of a location with the events that `write` gives, and counts them.
    pub fn write_events(
        &self,
        id: OTF2_LocationRef,
        write: impl FnOnce(&mut EventWriter) -> Result<()>,
    ) -> Result<u64> {
        let handle = ArchiveHandle::open(&self.directory, self.chunks, Some(&SECONDARY))?;
        // SAFETY: the archive is open.
        let events = non_null(unsafe { OTF2_Archive_GetEvtWriter(handle.raw(), id) })?;
        write(&mut EventWriter::new(events)?)?;
        let (events, mut count) = (events.as_ptr(), 0);
        // SAFETY: the archive is open, and the writer is not used after it is closed.
        unsafe {
            check(OTF2_EvtWriter_GetNumberOfEvents(events, &mut count))?;
            check(OTF2_Archive_CloseEvtWriter(handle.raw(), events))?;
        }
        handle.close().map(|()| count)
    }

    /// Makes the file of a location's local definitions, which readers expect even if it has none.
    pub fn write_definitions(
        &self,
        id: OTF2_LocationRef,
        tables: &[MappingTable],
        offsets: &[ClockOffset],
    ) -> Result<()> {
        let bytes = tables.iter().map(MappingTable::most_bytes).sum::<u64>();
        let chunks = self.chunks.of_location(bytes + 32 * offsets.len() as u64);
        let handle = ArchiveHandle::open(&self.directory, chunks, Some(&SECONDARY))?;
        // SAFETY: the archive is open, and the writer is not used after it is closed.
        unsafe {
            let local = non_null(OTF2_Archive_GetDefWriter(handle.raw(), id))?.as_ptr();
            for table in tables {
                check(OTF2_DefWriter_WriteMappingTable(
                    local,
                    table.kind,
                    table.raw(),
                ))?;
            }
            for at in offsets {
                check(OTF2_DefWriter_WriteClockOffset(
                    local,
                    at.time,
                    at.offset,
                    at.deviation,
                ))?;
            }
            check(OTF2_Archive_CloseDefWriter(handle.raw(), local))?;
        }
        handle.close()
    }
}

/// An open archive of libotf2's. If it is dropped without [`Self::close`] it is leaked, and its
/// writers with it: after a failed write, libotf2 would go on to use buffers that it has freed.
struct ArchiveHandle(NonNull<OTF2_Archive>);

impl ArchiveHandle {
    /// Opens a handle. Without `collectives` it is the primary one, which makes the folders and the
    /// anchor file.
    fn open(
        directory: &CStr,
        chunks: ChunkSizes,
        collectives: Option<&'static OTF2_CollectiveCallbacks>,
    ) -> Result<Self> {
        error::capture();
        // SAFETY: the strings are valid for the call, which copies them.
        let archive = non_null(unsafe {
            OTF2_Archive_Open(
                directory.as_ptr(),
                c_string(NAME).as_ptr(),
                OTF2_FILEMODE_WRITE,
                chunks.events,
                chunks.definitions,
                OTF2_SUBSTRATE_POSIX,
                OTF2_COMPRESSION_NONE,
            )
        })?;
        let raw = archive.as_ptr();
        // SAFETY: the archive is open, and the callbacks are static and use no data or context.
        unsafe {
            check(OTF2_Archive_SetFlushCallbacks(raw, &FLUSH, null_mut()))?;
            check(OTF2_Archive_SetMemoryCallbacks(raw, &ONE_CHUNK, null_mut()))?;
            check(match collectives {
                Some(callbacks) => {
                    let none = null_mut();
                    OTF2_Archive_SetCollectiveCallbacks(raw, callbacks, null_mut(), none, none)
                }
                None => OTF2_Archive_SetSerialCollectiveCallbacks(raw),
            })?;
            check(OTF2_Archive_OpenEvtFiles(raw))?;
            check(OTF2_Archive_OpenDefFiles(raw))?;
        }
        Ok(Self(archive))
    }

    fn close(self) -> Result<()> {
        // SAFETY: the archive is open, and no writer borrows it any more.
        unsafe {
            check(OTF2_Archive_CloseEvtFiles(self.raw()))?;
            check(OTF2_Archive_CloseDefFiles(self.raw()))?;
            check(OTF2_Archive_Close(self.raw()))?;
        }
        error::check_reports()
    }

    fn raw(&self) -> *mut OTF2_Archive {
        self.0.as_ptr()
    }
}

/// Without a second callback, a flush leaves no record in the trace.
static FLUSH: OTF2_FlushCallbacks = OTF2_FlushCallbacks {
    otf2_pre_flush: Some(always_flush),
    otf2_post_flush: None,
};

/// Without these callbacks, each writer would gather 128 MiB before it flushes.
static ONE_CHUNK: OTF2_MemoryCallbacks = OTF2_MemoryCallbacks {
    otf2_allocate: Some(allocate),
    otf2_free_all: Some(free_all),
};

extern "C" fn always_flush(
    _data: *mut c_void,
    _file: OTF2_FileType,
    _location: OTF2_LocationRef,
    _writer: *mut c_void,
    _last: bool,
) -> OTF2_FlushType {
    OTF2_FLUSH
}

/// Refuses a writer a second chunk, upon which it flushes, frees the first, and asks again.
unsafe extern "C" fn allocate(
    _data: *mut c_void,
    _file: OTF2_FileType,
    _location: OTF2_LocationRef,
    chunk: *mut *mut c_void,
    size: u64,
) -> *mut c_void {
    // SAFETY: `chunk` is the writer's slot for these callbacks, and starts as null.
    unsafe {
        if !(*chunk).is_null() {
            return null_mut();
        }
        *chunk = libc::malloc(size as usize);
        *chunk
    }
}

unsafe extern "C" fn free_all(
    _data: *mut c_void,
    _file: OTF2_FileType,
    _location: OTF2_LocationRef,
    chunk: *mut *mut c_void,
    _last: bool,
) {
    // SAFETY: the slot holds null or what `allocate` put there, which the writer is done with.
    unsafe { libc::free(chunk.replace(null_mut())) }
}
