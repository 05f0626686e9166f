//! What the session asks of a source whose device work finishes in the background.

use std::time::Duration;

/// A source [adds](crate::Session::add_collector) its collector when the program starts to use it.
pub trait Collector: Sync {
    /// Collects what has finished, and says how long the next poll may be put off.
    fn poll(&self) -> Duration;

    /// Passes on all that has finished, without the usual delay.
    fn store(&self) {}

    /// Collects what can still be had, at the start of the process's exit. No poll follows.
    fn wind_down(&self);

    /// Accounts for all that is left, and drains every queue. The drivers may be gone by now.
    fn end(&self);
}
