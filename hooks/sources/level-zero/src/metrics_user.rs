//! Notices that the program wants the counters for itself.
//!
//! A device's counters have one user, and no `zet` call passes the tracing layer. But every use
//! begins with an activation, so we interpose that function, whether the program is linked to it or
//! looks it up in the loader.

use std::ffi::{CStr, c_char, c_void};

use level_zero_sys::*;
use libloading::os::unix::Library;
use zescore_level_zero_metrics::loader;
use zescore_runtime::{nestable_shield, shield, symbols};

use crate::state::LevelZeroState;
use crate::timing::SearchDepth;
use crate::{counters, driver};

pub const NAME: &CStr = c"zetContextActivateMetricGroups";
pub const EXPORTS: &[&str] = &["zetContextActivateMetricGroups"];

/// A `dlsym` that gives our function, if `library` is the loader and we have a use for the counters.
pub fn dlsym_for(library: &Library) -> Option<*mut c_void> {
    extern "C" fn answer(_: *mut c_void, _: *const c_char) -> *mut c_void {
        // The exported name will not do, since it may stand for the loader's function here.
        activate as *mut c_void
    }
    let is_loader = driver::has_symbol(library, c"zelTracerCreate");
    (is_loader && counters::are_wanted()).then_some(answer as *mut c_void)
}

/// # Safety
/// As for the loader's function.
#[unsafe(no_mangle)]
unsafe extern "C" fn zetContextActivateMetricGroups(
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    count: u32,
    groups: *mut zet_metric_group_handle_t,
) -> ze_result_t {
    // SAFETY: the caller's promise.
    unsafe { activate(context, device, count, groups) }
}

unsafe extern "C" fn activate(
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    count: u32,
    groups: *mut zet_metric_group_handle_t,
) -> ze_result_t {
    shield(|| {
        let ze = crate::driver::is_attached().then(LevelZeroState::get)??;
        let counters = ze.counters?;
        ze.queues()
            .iter()
            .for_each(|queue| _ = queue.search(SearchDepth::Thorough));
        counters.cede_to_program();
        Some(())
    });
    // In the shield, our own `dlsym` does not answer with this function again.
    let real = nestable_shield(find).flatten();
    // SAFETY: these are the program's arguments.
    real.map_or(ZE_RESULT_ERROR_UNINITIALIZED, |real| unsafe {
        real(context, device, count, groups)
    })
}

/// Finds the loader's function. The next definition after ours may be a static stub, which would
/// look our function up again.
fn find() -> zet_pfnContextActivateMetricGroups_t {
    // SAFETY: that is the type that the API declares for the name.
    unsafe {
        match loader() {
            Some(loader) => driver::symbol(&loader, NAME)?,
            None => std::mem::transmute::<*mut c_void, zet_pfnContextActivateMetricGroups_t>(
                symbols::after_us(NAME)?,
            ),
        }
    }
}
