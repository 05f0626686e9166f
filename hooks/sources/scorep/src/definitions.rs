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
        let role = if is_mpi(handle) {
            Role::ForeignCall
        } else {
            Role::Foreign
        };
        Some(Region {
            symbol: owned((scorep.region_canonical_name)(handle)).filter(|other| *other != name),
            file: owned((scorep.region_file_name)(handle)),
            lines: [scorep.region_begin_line, scorep.region_end_line].map(|line| line(handle)),
            ..Region::new(&name, role)
        })
    }
}

/// Whether Score-P's region is a call of MPI, to all of which it gives the file `MPI`.
#[inline]
pub(crate) fn is_mpi(handle: RegionHandle) -> bool {
    let scorep = CALLBACKS.get().filter(|_| !ENDED.load(Relaxed));
    // SAFETY: the handle is Score-P's, whose definitions are whole until it ends.
    scorep.is_some_and(|scorep| unsafe {
        let file = (scorep.region_file_name)(handle);
        !file.is_null() && libc::strcmp(file, c"MPI".as_ptr()) == 0
    })
}

/// Whether a call of MPI may just be polling. We cannot see what it has found.
pub(crate) fn may_poll(region: &Region) -> bool {
    let starts = [
        "MPI_Test",
        "MPI_Iprobe",
        "MPI_Improbe",
        "MPI_Win_test",
        "MPI_Wtime",
    ];
    starts.iter().any(|start| region.name.starts_with(start))
}

/// # Safety
/// `text` is null, or terminated and valid for `'a`.
pub unsafe fn text<'a>(text: *const c_char) -> Option<&'a OsStr> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| OsStr::from_bytes(unsafe { CStr::from_ptr(text) }.to_bytes()))
}
