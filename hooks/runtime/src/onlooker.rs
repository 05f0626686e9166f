//! Lets the callback API see what the measurement itself does.

use std::fmt::Arguments;
use std::sync::OnceLock;

/// Each method is called inside the [`shield`](crate::shield).
pub trait Onlooker: Sync {
    /// Comes on a thread of ours, before that does anything else.
    fn thread_starts(&self, name: &str);

    /// Any lock may be held.
    fn warning(&self, message: &Arguments);

    /// Comes after the sources have wound down, and maybe more than once.
    fn exit_begins(&self);
}

static ONLOOKER: OnceLock<&'static dyn Onlooker> = OnceLock::new();

pub fn look_on(onlooker: &'static dyn Onlooker) {
    ONLOOKER.get_or_init(|| onlooker);
}

pub(crate) fn tell(what: impl FnOnce(&dyn Onlooker)) {
    if let Some(&onlooker) = ONLOOKER.get() {
        what(onlooker);
    }
}
