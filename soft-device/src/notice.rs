//! What a test may want to know about a call that does not fail.

use crate::counts::CallCounter;
use crate::driver::driver;
use crate::error::print_message;
use crate::ffi::os::now;
use serde::Serialize;
use std::cell::Cell;

thread_local! {
    static ENTRY_POINT: Cell<&'static str> = const { Cell::new("") };
}

/// Why a call waits for the device although it was not asked to.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum BlockCause {
    /// The call spins until an event has timestamps.
    Spin,
    /// The call waits for a command that uses ordinary host memory.
    Copy,
    /// The call needs the lock that another holds while it waits for such a command.
    Lock,
}

#[derive(Serialize)]
struct BlockedCall<'a> {
    pid: u32,
    thread: &'a str,
    call: &'static str,
    cause: BlockCause,
    start: u64,
}

/// Names the entry point that this thread's notices are about from now on.
pub fn enter(entry_point: &'static str) {
    ENTRY_POINT.set(entry_point);
}

/// Notes that the call is about to block. The line is written first, as it may never return.
pub fn blocked(cause: BlockCause) {
    let call = ENTRY_POINT.get();
    driver().count(CallCounter::Blocked, call);
    if let Some(file) = &driver().blocks {
        let thread = std::fs::read_to_string("/proc/thread-self/comm").unwrap_or_default();
        file.append(&BlockedCall {
            pid: driver().pid,
            thread: thread.trim_end(),
            call,
            cause,
            start: now(),
        });
    }
}

/// Notes something that the specification forbids, and that does no harm on Intel's driver.
pub fn tolerated(reason: &str) {
    driver().count(CallCounter::Tolerated, ENTRY_POINT.get());
    if driver().settings.verbose {
        print_message(format_args!("{}: {reason}", ENTRY_POINT.get()));
    }
}

/// Notes something that Intel's driver accepts and then gets wrong.
pub fn misused(reason: &str) {
    driver().count(CallCounter::Misused, ENTRY_POINT.get());
    print_message(format_args!("{}: {reason}", ENTRY_POINT.get()));
}
