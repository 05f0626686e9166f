//! The driver's place in the life of a process: first use, fork and exit.

use crate::driver::Driver;
use crate::error::say;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::*};

/// Holds `None` if the driver could not be initialised.
type Cell = OnceLock<Option<Driver>>;

/// Null, or a leaked cell. A forked child has none of its parent's threads and may have inherited
/// held locks, so it abandons the cell and starts afresh.
static CURRENT: AtomicPtr<Cell> = AtomicPtr::new(null_mut());
static GENERATION: AtomicUsize = AtomicUsize::new(0);

/// The driver, which the first call initialises. If that fails, it says why, once.
pub fn driver() -> Option<&'static Driver> {
    let create = || {
        Driver::new(generation())
            .inspect_err(|reason| say(reason))
            .ok()
    };
    cell().get_or_init(create).as_ref()
}

/// The number of forks between the process that loaded the library and this one.
pub fn generation() -> usize {
    GENERATION.load(Relaxed)
}

fn cell() -> &'static Cell {
    loop {
        // SAFETY: a cell is never freed.
        if let Some(cell) = unsafe { CURRENT.load(Acquire).as_ref() } {
            return cell;
        }
        // A thread that loses this race leaks an empty cell, and takes the winner's.
        let _ = CURRENT.compare_exchange(null_mut(), Box::leak(Box::default()), AcqRel, Acquire);
    }
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

/// Runs after the program's exit handlers and static destructors, so their calls are counted.
#[used]
#[unsafe(link_section = ".fini_array")]
static ON_EXIT: extern "C" fn() = on_exit;

extern "C" fn on_load() {
    // SAFETY: the handler only writes atomics, and the library is never unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(on_fork)) };
}

extern "C" fn on_fork() {
    GENERATION.fetch_add(1, Relaxed);
    CURRENT.store(null_mut(), Release);
}

extern "C" fn on_exit() {
    if let Some(Some(Driver {
        counts: Some(counts),
        ..
    })) = cell().get()
    {
        let _ = std::panic::catch_unwind(|| counts.write());
    }
}
