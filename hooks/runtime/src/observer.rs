//! Lets the callback API see what the measurement itself does.

use std::fmt::Arguments;
use std::sync::OnceLock;

/// Each method is called inside the [`shield`](crate::shield).
pub trait Observer: Sync {
    /// Comes on a thread of ours, before that does anything else.
    fn thread_starts(&self, name: &str);

    /// Any lock may be held.
    fn warning(&self, message: &Arguments);

    /// Comes after the sources have wound down, and maybe more than once.
    fn exit_begins(&self);
}

static OBSERVER: OnceLock<&'static dyn Observer> = OnceLock::new();

pub fn set_observer(observer: &'static dyn Observer) {
    OBSERVER.get_or_init(|| observer);
}

pub(crate) fn tell(what: impl FnOnce(&dyn Observer)) {
    if let Some(&observer) = OBSERVER.get() {
        what(observer);
    }
}
