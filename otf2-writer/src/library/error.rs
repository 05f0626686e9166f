//! Turns what libotf2 would print on standard error into [`Error`]s.

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{NonNull, null_mut};
use std::sync::Once;

use otf2_sys::*;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Library(String),
    #[error("cannot read a journal: {0}")]
    Journal(#[from] std::io::Error),
    #[error("it is damaged: {0}")]
    Damaged(String),
    #[error("it is not from the same run: {0}")]
    Unrelated(String),
    #[error("{0}")]
    Unsupported(String),
}

impl Error {
    /// Turns a failure to read into the error for a damaged archive.
    pub(super) fn damage(self) -> Self {
        Self::Damaged(self.to_string())
    }
}

thread_local! {
    /// A failure is reported again by each function that it passes; the first has the cause.
    static FIRST_REPORT: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Has libotf2's reports kept from now on, each for the errors of its thread.
pub(super) fn capture() {
    static REGISTER: Once = Once::new();
    // SAFETY: the callback has the declared type, and does not use the data pointer.
    REGISTER.call_once(|| _ = unsafe { OTF2_Error_RegisterCallback(Some(report), null_mut()) });
}

#[inline]
pub(super) fn check(code: OTF2_ErrorCode) -> Result<()> {
    match code {
        OTF2_SUCCESS => Ok(()),
        _ => Err(failure(code)),
    }
}

pub(super) fn non_null<T>(handle: *mut T) -> Result<NonNull<T>> {
    NonNull::new(handle).ok_or_else(|| failure(OTF2_ERROR_INVALID))
}

/// Some failures, such as one to write out a closing file, are reported but never returned.
pub(super) fn check_reports() -> Result<()> {
    FIRST_REPORT.take().map(Error::Library).map_or(Ok(()), Err)
}

#[cold]
fn failure(code: OTF2_ErrorCode) -> Error {
    Error::Library(FIRST_REPORT.take().unwrap_or_else(|| description(code)))
}

fn description(code: OTF2_ErrorCode) -> String {
    // SAFETY: every code, known or not, is described by a static string.
    let text = unsafe { CStr::from_ptr(OTF2_Error_GetDescription(code)) };
    text.to_string_lossy().into_owned()
}

unsafe extern "C" {
    fn vsnprintf(out: *mut c_char, size: usize, format: *const c_char, list: *mut c_void) -> c_int;
}

unsafe extern "C" fn report(
    _data: *mut c_void,
    _file: *const c_char,
    _line: u64,
    _function: *const c_char,
    code: OTF2_ErrorCode,
    format: *const c_char,
    arguments: *mut c_void,
) -> OTF2_ErrorCode {
    let mut detail = [0u8; 1024];
    if !format.is_null() {
        // SAFETY: libotf2 passes a format with its `va_list`, and the size is the buffer's.
        unsafe { vsnprintf(detail.as_mut_ptr().cast(), detail.len(), format, arguments) };
    }
    let detail = CStr::from_bytes_until_nul(&detail).unwrap_or_default();
    let message = format!("{} ({})", description(code), detail.to_string_lossy());
    match code {
        OTF2_WARNING | OTF2_DEPRECATED => log::info!("libotf2: {message}"),
        // The process is about to end, so no error will be returned.
        OTF2_ABORT => log::error!("libotf2: {message}"),
        _ => FIRST_REPORT.with_borrow_mut(|first| _ = first.get_or_insert(message)),
    }
    code
}
