//! What the driver needs of the operating system and the standard library lacks.

use super::Address;
use std::fs::File;
use std::io;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::os::fd::{AsRawFd, FromRawFd};
use std::ptr::null_mut;

/// The true time: nanoseconds of `CLOCK_MONOTONIC_RAW`.
pub fn now() -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is writable, and Linux always has this clock.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_RAW, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn standard_error() -> ManuallyDrop<File> {
    // SAFETY: the file is never dropped, so the descriptor stays the program's.
    ManuallyDrop::new(unsafe { File::from_raw_fd(libc::STDERR_FILENO) })
}

/// Locks a file until it is closed, unless somebody else has.
pub fn try_lock(file: &File) -> bool {
    // SAFETY: the descriptor is open.
    unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) == 0 }
}

/// Runs `work` with every signal blocked. Threads that it starts inherit that, so none of them
/// takes a signal that is meant for the program.
pub fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: `sigfillset` initialises `all`, and `pthread_sigmask` initialises `before`.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
    }
    let result = work();
    // SAFETY: `before` was initialised above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), null_mut()) };
    result
}

/// Starts a thread that takes no signals and whose sleeps end on time.
pub fn spawn_without_signals(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let thread = std::thread::Builder::new()
        .name(name.into())
        .stack_size(8 << 20);
    let punctual = || {
        // SAFETY: this option takes a number, and changes only the calling thread.
        unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, 1 as libc::c_ulong) };
        work();
    };
    without_signals(|| thread.spawn(punctual)).map(drop)
}

/// Zeroed memory that takes up no room until it is written.
pub struct Mapping {
    start: usize,
    length: usize,
    alignment: usize,
}

impl Mapping {
    pub fn new(size: usize, alignment: usize) -> io::Result<Self> {
        const SMALLEST_PAGE: usize = 4096;
        let alignment = alignment.max(SMALLEST_PAGE);
        let length = size.saturating_add(alignment - SMALLEST_PAGE);
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new anonymous mapping touches no existing memory.
        match unsafe { libc::mmap(null_mut(), length, access, flags, -1, 0) } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(Self {
                start: start.expose_provenance(),
                length,
                alignment,
            }),
        }
    }

    pub fn base(&self) -> Address {
        Address(self.start.next_multiple_of(self.alignment))
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and its owner has let go of it.
        unsafe { libc::munmap(Address(self.start).pointer(), self.length) };
    }
}
