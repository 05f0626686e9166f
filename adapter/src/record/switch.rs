//! Why recording is off, if it is.

use crate::clock::Timestamp;

/// Recording is on while neither of the two reasons for a pause holds.
#[derive(Default)]
pub(super) struct Switch {
    pub is_paused_by_program: bool,
    pub is_outside_window: bool,
    /// How often recording has gone off or on, and when it last did.
    pub count: u64,
    pub last: Timestamp,
}
