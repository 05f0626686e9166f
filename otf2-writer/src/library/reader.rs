//! An archive that is open for reading.

use std::any::Any;
use std::ffi::{CStr, CString, c_char, c_void};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::ffi::OsStrExt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::Path;
use std::ptr::{NonNull, null_mut};

use otf2_sys::*;
use serde::{Deserialize, Serialize};

use super::error::{self, check, non_null};
use super::{Error, Result};

pub struct ArchiveReader(NonNull<OTF2_Reader>);

/// A reader that has opened one location. It serves no other, since a reader searches all that it
/// has opened for each further one.
pub struct LocationReader {
    pub(super) reader: ArchiveReader,
    pub(super) id: OTF2_LocationRef,
    pub offsets: Vec<ClockOffset>,
}

/// What the anchor file says.
pub struct AnchorFile {
    pub creator: CString,
    pub description: CString,
    pub machine: CString,
    pub properties: Vec<(CString, CString)>,
    pub definition_chunk: u64,
    /// The number of global definitions.
    pub definitions: u64,
    /// A random number, which no other archive has.
    pub id: u64,
}

/// At `time` on a location's clock, the archive's clock was `offset` ahead.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ClockOffset {
    pub time: OTF2_TimeStamp,
    pub offset: i64,
    pub deviation: f64,
}

/// The data of a reader's callbacks. It carries their failure past libotf2.
pub(super) struct CallbackData<T> {
    pub state: T,
    /// How many records have reached a callback.
    pub visited: u64,
    error: Option<Error>,
    panic: Option<Box<dyn Any + Send>>,
}

impl<T> CallbackData<T> {
    pub fn new(state: T) -> Self {
        Self {
            state,
            visited: 0,
            error: None,
            panic: None,
        }
    }

    pub fn as_data(&mut self) -> *mut c_void {
        std::ptr::from_mut(self).cast()
    }

    /// The body of a callback.
    ///
    /// # Safety
    /// `data` is what [`Self::as_data`] gave for the read that is under way.
    #[inline]
    pub unsafe fn visit(
        data: *mut c_void,
        body: impl FnOnce(&mut T) -> Result<()>,
    ) -> OTF2_CallbackCode {
        // SAFETY: the caller's promise.
        let callback_data = unsafe { &mut *data.cast::<Self>() };
        callback_data.visited += 1;
        match catch_unwind(AssertUnwindSafe(|| body(&mut callback_data.state))) {
            Ok(Ok(())) => return OTF2_CALLBACK_SUCCESS,
            Ok(Err(error)) => callback_data.error = Some(error),
            Err(panic) => callback_data.panic = Some(panic),
        }
        OTF2_CALLBACK_INTERRUPT
    }

    /// Gives the outcome of a read that has ended with `code`.
    pub fn outcome(&mut self, code: OTF2_ErrorCode) -> Result<()> {
        if let Some(panic) = self.panic.take() {
            resume_unwind(panic);
        }
        match self.error.take() {
            Some(error) => Err(error),
            None => check(code)
                .and_then(|()| error::check_reports())
                .map_err(Error::damage),
        }
    }
}

impl ArchiveReader {
    pub fn open(anchor: &Path) -> Result<Self> {
        expect_whole(&anchor.with_extension("def"))?;
        Self::open_anchor(anchor)
    }

    fn open_anchor(anchor: &Path) -> Result<Self> {
        error::capture();
        let path = CString::new(anchor.as_os_str().as_bytes())
            .map_err(|cause| Error::Library(cause.to_string()))?;
        // SAFETY: the path is valid for the call, which copies it.
        let reader = non_null(unsafe { OTF2_Reader_Open(path.as_ptr()) });
        let reader = Self(reader.map_err(Error::damage)?);
        // SAFETY: the reader is open.
        check(unsafe { OTF2_Reader_SetSerialCollectiveCallbacks(reader.raw()) })?;
        Ok(reader)
    }

    pub fn anchor(&self) -> Result<AnchorFile> {
        let reader = self.raw();
        let (mut event_chunk, mut definition_chunk) = (0, 0);
        let (mut count, mut names, mut definitions, mut id) = (0, null_mut(), 0, 0);
        // SAFETY: the reader is open. The names are one allocation, and each text is one.
        unsafe {
            check(OTF2_Reader_GetChunkSize(
                reader,
                &mut event_chunk,
                &mut definition_chunk,
            ))?;
            check(OTF2_Reader_GetNumberOfGlobalDefinitions(
                reader,
                &mut definitions,
            ))?;
            check(OTF2_Reader_GetTraceId(reader, &mut id))?;
            check(OTF2_Reader_GetPropertyNames(reader, &mut count, &mut names))?;
            let properties = (0..count as usize).map(|index| {
                let name = CStr::from_ptr(*names.add(index));
                let value = text(|out| OTF2_Reader_GetProperty(reader, name.as_ptr(), out))?;
                Ok((name.to_owned(), value))
            });
            let properties = properties.collect::<Result<_>>();
            libc::free(names.cast());
            Ok(AnchorFile {
                creator: text(|out| OTF2_Reader_GetCreator(reader, out))?,
                description: text(|out| OTF2_Reader_GetDescription(reader, out))?,
                machine: text(|out| OTF2_Reader_GetMachineName(reader, out))?,
                properties: properties?,
                definition_chunk,
                definitions,
                id,
            })
        }
    }

    /// Reads a location's local definitions, and gives its clock offsets. That also shows libotf2
    /// the tables by which it makes the events' ids global. Any other local definition has a global
    /// counterpart.
    fn local_definitions(&self, id: OTF2_LocationRef) -> Result<Vec<ClockOffset>> {
        type Offsets = CallbackData<Vec<ClockOffset>>;
        unsafe extern "C" fn offset(
            data: *mut c_void,
            time: OTF2_TimeStamp,
            offset: i64,
            deviation: f64,
        ) -> OTF2_CallbackCode {
            let note = |offsets: &mut Vec<_>| {
                offsets.push(ClockOffset {
                    time,
                    offset,
                    deviation,
                });
                Ok(())
            };
            // SAFETY: the data is the `CallbackData` below.
            unsafe { Offsets::visit(data, note) }
        }

        let (mut callback_data, mut read) = (Offsets::new(Vec::new()), 0);
        // SAFETY: the reader is open and copies the callbacks, whose data outlives the read.
        unsafe {
            let local = non_null(OTF2_Reader_GetDefReader(self.raw(), id));
            let local = local.map_err(Error::damage)?.as_ptr();
            let callbacks = non_null(OTF2_DefReaderCallbacks_New())?.as_ptr();
            OTF2_DefReaderCallbacks_SetClockOffsetCallback(callbacks, Some(offset));
            OTF2_Reader_RegisterDefCallbacks(self.raw(), local, callbacks, callback_data.as_data());
            OTF2_DefReaderCallbacks_Delete(callbacks);
            let code = OTF2_Reader_ReadAllLocalDefinitions(self.raw(), local, &mut read);
            callback_data.outcome(code)?;
            check(OTF2_Reader_CloseDefReader(self.raw(), local))?;
        }
        Ok(callback_data.state)
    }

    /// Reads the global definitions, and says how many there are.
    ///
    /// # Safety
    /// The callbacks that `set_callbacks` sets take a `CallbackData<T>` as their data.
    pub(super) unsafe fn global_definitions<T>(
        &self,
        callback_data: &mut CallbackData<T>,
        set_callbacks: impl FnOnce(*mut OTF2_GlobalDefReaderCallbacks),
    ) -> Result<u64> {
        let (reader, mut declared, mut read) = (self.raw(), 0, 0);
        // SAFETY: the reader is open and copies the callbacks, whose data outlives the read.
        unsafe {
            check(OTF2_Reader_GetNumberOfGlobalDefinitions(
                reader,
                &mut declared,
            ))?;
            let global = non_null(OTF2_Reader_GetGlobalDefReader(reader));
            let global = global.map_err(Error::damage)?.as_ptr();
            let callbacks = non_null(OTF2_GlobalDefReaderCallbacks_New())?.as_ptr();
            set_callbacks(callbacks);
            OTF2_Reader_RegisterGlobalDefCallbacks(
                reader,
                global,
                callbacks,
                callback_data.as_data(),
            );
            OTF2_GlobalDefReaderCallbacks_Delete(callbacks);
            let limit = declared.saturating_add(1);
            callback_data.outcome(OTF2_Reader_ReadGlobalDefinitions(
                reader, global, limit, &mut read,
            ))?;
            check(OTF2_Reader_CloseGlobalDefReader(reader, global))?;
        }
        expect_count(declared, read, "definitions").map(|()| read)
    }

    /// Fails if a record has reached no callback. libotf2 silently skips a record for which it has
    /// no callback, and one that it does not know.
    pub(super) fn expect_all_known(&self, read: u64, visited: u64, what: &str) -> Result<()> {
        if visited >= read {
            return Ok(());
        }
        let (mut major, mut minor, mut patch) = (0, 0, 0);
        // SAFETY: the reader is open.
        check(unsafe { OTF2_Reader_GetVersion(self.raw(), &mut major, &mut minor, &mut patch) })?;
        Err(Error::Unsupported(format!(
            "{} {what} of this OTF2 {major}.{minor} archive are of a kind that zescore cannot \
             pass on, and would be lost: this zescore was built with OTF2 {}.{}",
            read - visited,
            LIBRARY_VERSION.0,
            LIBRARY_VERSION.1
        )))
    }

    pub(super) fn raw(&self) -> *mut OTF2_Reader {
        self.0.as_ptr()
    }
}

impl LocationReader {
    pub fn open(anchor: &Path, id: OTF2_LocationRef) -> Result<Self> {
        for kind in ["def", "evt"] {
            expect_whole(&anchor.with_extension("").join(format!("{id}.{kind}")))?;
        }
        let reader = ArchiveReader::open_anchor(anchor)?;
        // SAFETY: the reader is open.
        unsafe {
            check(OTF2_Reader_SelectLocation(reader.raw(), id))?;
            check(OTF2_Reader_OpenDefFiles(reader.raw())).map_err(Error::damage)?;
            check(OTF2_Reader_OpenEvtFiles(reader.raw())).map_err(Error::damage)?;
        }
        let offsets = reader.local_definitions(id)?;
        Ok(Self {
            reader,
            id,
            offsets,
        })
    }
}

impl Drop for ArchiveReader {
    fn drop(&mut self) {
        // SAFETY: the reader is open, and is not used again.
        unsafe { OTF2_Reader_Close(self.raw()) };
    }
}

/// Fails if a file of the archive is cut off. libotf2 would not notice, and would read on in stale
/// memory.
fn expect_whole(path: &Path) -> Result<()> {
    const END: [u8; 2] = [2, 1];
    let is_whole = |path: &Path| {
        let (mut file, mut end) = (File::open(path)?, [0; END.len()]);
        let is_long_enough = file.seek(SeekFrom::End(-2)).is_ok();
        io::Result::Ok(is_long_enough && file.read_exact(&mut end).is_ok() && end == END)
    };
    // A file that cannot be opened is left for libotf2 to report.
    match is_whole(path) {
        Ok(false) => Err(Error::Damaged(format!("{path:?} is cut off"))),
        _ => Ok(()),
    }
}

pub(super) fn expect_count(declared: u64, read: u64, what: &str) -> Result<()> {
    let found = match read.cmp(&declared) {
        std::cmp::Ordering::Equal => return Ok(()),
        std::cmp::Ordering::Less => format!("only {read}"),
        std::cmp::Ordering::Greater => "more".to_owned(),
    };
    let cause = format!("it declares {declared} {what}, but has {found}");
    Err(Error::Damaged(cause))
}

/// # Safety
/// On success, `get` stores null or a terminated text from `malloc`.
unsafe fn text(get: impl FnOnce(*mut *mut c_char) -> OTF2_ErrorCode) -> Result<CString> {
    let mut raw = null_mut();
    check(get(&mut raw))?;
    // SAFETY: the caller's promise.
    unsafe {
        let text = (!raw.is_null()).then(|| CStr::from_ptr(raw).to_owned());
        libc::free(raw.cast());
        Ok(text.unwrap_or_default())
    }
}
