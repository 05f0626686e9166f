//! Faults that leave gaps in the records. They happen where no lock may be taken, so they are only
//! noted there, and reach the journal with the next flush.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use zescore_adapter::record::Measurement;

pub(crate) struct Fault {
    /// The process in which the fault has happened. A forked child must not report its parent's
    /// fault.
    pid: AtomicU32,
    cause: &'static str,
}

pub(crate) static PANIC: Fault =
    Fault::new("zescore met an internal error, so its records may have gaps");
pub(crate) static JUMP: Fault = Fault::new(
    "a signal handler left zescore's code by longjmp, so nothing more of its thread was recorded",
);

impl Fault {
    const fn new(cause: &'static str) -> Self {
        let pid = AtomicU32::new(0);
        Self { pid, cause }
    }

    /// Notes that the fault has happened. This is safe in a signal handler.
    #[cold]
    pub fn note(&self) {
        self.pid.store(std::process::id(), SeqCst);
    }
}

/// Marks the measurement as incomplete if a fault has been noted.
pub(crate) fn report(measurement: &Measurement) {
    for fault in [&PANIC, &JUMP] {
        if fault.pid.load(SeqCst) == std::process::id() {
            measurement.declare_incomplete(fault.cause);
        }
    }
}
