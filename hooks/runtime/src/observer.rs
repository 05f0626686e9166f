//! Lets the callback API see what the measurement itself does.

use std::fmt::Arguments;
use std::sync::OnceLock;

/// The callback API's view of the runtime. Each method is called inside the
/// [`shield`](crate::shield()).
pub trait Observer: Sync {
    /// Reports a new thread of ours. This is called on that thread, before it does anything else.
    fn thread_starts(&self, name: &str);

    /// Reports a warning. The caller may hold any lock.
    fn warning(&self, message: &Arguments);

    /// Reports that the exit has begun. This is called after the sources have wound down, and maybe
    /// more than once.
    fn exit_begins(&self);
}

static OBSERVER: OnceLock<&'static dyn Observer> = OnceLock::new();

pub fn set_observer(observer: &'static dyn Observer) {
    OBSERVER.get_or_init(|| observer);
}

pub(crate) fn notify(what: impl FnOnce(&dyn Observer)) {
    if let Some(&observer) = OBSERVER.get() {
        what(observer);
    }
}
