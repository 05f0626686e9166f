//! Functions that we export under names that are not ours alone.
//!
//! Being preloaded, we get their calls even if the program is linked to Score-P or has a tool of
//! its own. Those must still get them.

use std::ffi::{CStr, c_void};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU8};

use crate::{nestable_shield, symbols};

/// The definition that would get the calls of a function without us.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NextSymbol {
    /// There is no other definition, or only the C library's, which does nothing.
    None,
    ScoreP(*mut c_void),
    Other(*mut c_void),
}

/// Looks a function's [`NextSymbol`] up at its first call, which may come before our constructor.
pub struct NextSymbolCell {
    name: &'static CStr,
    kind: AtomicU8,
    address: AtomicPtr<c_void>,
}

const UNKNOWN: u8 = 0;
const NONE: u8 = 1;
const SCOREP: u8 = 2;
const OTHER: u8 = 3;

impl NextSymbolCell {
    pub const fn new(name: &'static CStr) -> Self {
        Self {
            name,
            kind: AtomicU8::new(UNKNOWN),
            address: AtomicPtr::new(std::ptr::null_mut()),
        }
    }

    #[inline]
    pub fn get(&self) -> NextSymbol {
        let kind = match self.kind.load(Acquire) {
            UNKNOWN => self.look_up(),
            kind => kind,
        };
        match kind {
            SCOREP => NextSymbol::ScoreP(self.address.load(Relaxed)),
            OTHER => NextSymbol::Other(self.address.load(Relaxed)),
            _ => NextSymbol::None,
        }
    }

    #[inline]
    pub fn is_known_to_be_none(&self) -> bool {
        self.kind.load(Relaxed) == NONE
    }

    #[cold]
    fn look_up(&self) -> u8 {
        let find = || {
            let address = symbols::after_us(self.name)?;
            let kind = match symbols::library_at(address)?
                .file_name()?
                .as_encoded_bytes()
            {
                name if name.starts_with(b"libc.so") || name.starts_with(b"libc-") => NONE,
                name if name.starts_with(b"libscorep") => SCOREP,
                _ => OTHER,
            };
            Some((address, kind))
        };
        let found = nestable_shield(find).flatten();
        let (address, kind) = found.unwrap_or((std::ptr::null_mut(), NONE));
        self.address.store(address, Relaxed);
        self.kind.store(kind, Release);
        kind
    }
}
