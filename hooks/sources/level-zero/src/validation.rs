//! The loader's validation layer, as far as we have to mind it.

use std::sync::LazyLock;

/// Whether the user has switched on a checker that has no locks. A thread of ours would corrupt
/// its tables of events, so those are then read only in the program's own calls.
pub fn forbids_threads() -> bool {
    static CHECKS_HANDLES: LazyLock<bool> = LazyLock::new(|| checks("ZE_ENABLE_HANDLE_LIFETIME"));
    *CHECKS_HANDLES || checks_events()
}

/// Whether the events checker is on. It warns of an event that two appends name as their signal,
/// with no reset between.
pub fn checks_events() -> bool {
    static CHECKS: LazyLock<bool> = LazyLock::new(|| checks("ZEL_ENABLE_EVENTS_CHECKER"));
    *CHECKS
}

fn checks(variable: &str) -> bool {
    let is_on = |name| std::env::var_os(name).is_some_and(|value| value == "1");
    is_on("ZE_ENABLE_VALIDATION_LAYER") && is_on(variable)
}
