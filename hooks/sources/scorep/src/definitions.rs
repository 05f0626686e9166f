//! Asks Score-P for its definitions.

use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use zescore_adapter::definitions::{Region, Role};

use crate::interface::{Callbacks, RegionHandle};

pub static CALLBACKS: OnceLock<Callbacks> = OnceLock::new();
/// Score-P has begun to shut down, so its handles are of no more use.
pub static ENDED: AtomicBool = AtomicBool::new(false);

/// Score-P's definition of a region that it has entered, unless it has ended since.
pub(crate) fn region(handle: RegionHandle) -> Option<Region> {
    let scorep = CALLBACKS.get().filter(|_| !ENDED.load(Relaxed))?;
    // SAFETY: the handle is Score-P's, whose definitions are whole until it ends.
    unsafe {
        let owned = |name| text(name).map(|name| name.to_string_lossy().into_owned());
        let name = owned((scorep.region_name)(handle))?;
        Some(Region {
            symbol: owned((scorep.region_canonical_name)(handle)).filter(|other| *other != name),
            file: owned((scorep.region_file_name)(handle)),
            lines: [scorep.region_begin_line, scorep.region_end_line].map(|line| line(handle)),
            ..Region::new(&name, Role::Foreign)
        })
    }
}

/// # Safety
/// `text` is null, or terminated and valid for `'a`.
pub unsafe fn text<'a>(text: *const c_char) -> Option<&'a OsStr> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| OsStr::from_bytes(unsafe { CStr::from_ptr(text) }.to_bytes()))
}
