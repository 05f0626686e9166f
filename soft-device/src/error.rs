//! Why a call did not succeed.

use level_zero_sys::*;
use std::borrow::Cow;
use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::fmt::Display;
use std::io::Write;

pub type Result<T = ()> = std::result::Result<T, Error>;

#[derive(Clone, Debug)]
pub struct Error {
    pub code: ze_result_t,
    pub reason: Cow<'static, str>,
    pub severity: Severity,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Severity {
    /// An ordinary answer, such as "not ready".
    Answer,
    /// Intel's driver refuses the call too, so a program may try it on purpose.
    Refusal,
    /// The call is undefined on Intel's driver, so it is always reported on standard error.
    Misuse,
}

impl Error {
    pub const NOT_READY: Self = Self::answer(ZE_RESULT_NOT_READY);

    pub const fn answer(code: ze_result_t) -> Self {
        Self {
            code,
            reason: Cow::Borrowed(""),
            severity: Severity::Answer,
        }
    }

    pub fn refusal(code: ze_result_t, reason: impl Into<Cow<'static, str>>) -> Self {
        Self {
            code,
            reason: reason.into(),
            severity: Severity::Refusal,
        }
    }

    pub fn misuse(code: ze_result_t, reason: impl Into<Cow<'static, str>>) -> Self {
        Self {
            code,
            reason: reason.into(),
            severity: Severity::Misuse,
        }
    }

    pub fn invalid(reason: impl Into<Cow<'static, str>>) -> Self {
        Self::refusal(ZE_RESULT_ERROR_INVALID_ARGUMENT, reason)
    }

    pub fn unsupported(reason: impl Into<Cow<'static, str>>) -> Self {
        Self::refusal(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, reason)
    }
}

/// Refuses with `code` unless the condition holds.
pub fn require(holds: bool, code: ze_result_t, reason: &'static str) -> Result {
    if holds {
        Ok(())
    } else {
        Err(Error::refusal(code, reason))
    }
}

/// Writes a line to standard error, in one piece and with no lock that a fork could leave held.
pub fn print_message(message: impl Display) {
    let line = format!("zescore software device: {message}\n");
    // A closed standard error is no reason to fail a call.
    let _ = crate::ffi::os::standard_error().write_all(line.as_bytes());
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

pub fn set_last_error(description: String) {
    // A thread that is ending has nowhere to keep it.
    let _ = LAST_ERROR.try_with(|last| last.replace(CString::new(description).unwrap_or_default()));
}

/// The description of this thread's last error, which lasts until its next.
pub fn last_error() -> *const c_char {
    LAST_ERROR
        .try_with(|last| last.borrow().as_ptr())
        .unwrap_or(c"".as_ptr())
}
