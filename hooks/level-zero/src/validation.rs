//! The loader's validation layer, as far as we have to mind it.

use std::sync::LazyLock;

/// Whether the user has switched on a checker that has no locks. A thread of ours would corrupt
/// its tables of events, so those are then read only in the program's own calls.
pub fn forbids_threads() -> bool {
    static FORBIDS: LazyLock<bool> = LazyLock::new(|| {
        let is_on = |name| std::env::var_os(name).is_some_and(|value| value == "1");
        is_on("ZE_ENABLE_VALIDATION_LAYER")
            && ["ZE_ENABLE_HANDLE_LIFETIME", "ZEL_ENABLE_EVENTS_CHECKER"]
                .into_iter()
                .any(is_on)
    });
    *FORBIDS
}
