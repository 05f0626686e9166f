//! Which of the runtime's calls are recorded, and as what.

use std::ffi::{CStr, c_char};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use zescore_adapter::config::Classes;
use zescore_adapter::definitions::{Region, Role};
use zescore_adapter::event::Note;
use zescore_adapter::record::RegionRef;
use zescore_runtime::{PerProcess, Session, functions};
use zescore_sycl_setup::SETUP;

use crate::CLASSES;

/// The runtime numbers its functions, and has fewer than 300.
const FUNCTIONS: usize = 1024;

/// For each function, whether it is known not to submit.
static IGNORED: [AtomicBool; FUNCTIONS] = [const { AtomicBool::new(false) }; FUNCTIONS];

/// The beginning of XPTI's `function_with_args_t`. Only the runtime makes one.
#[repr(C)]
pub struct Call {
    function: u32,
    name: *const c_char,
    _arguments: usize,
    result: *const u32,
}

impl Call {
    /// Whether the call may submit work. Most calls do not, and cost no more than this.
    #[inline]
    pub fn may_submit(&self) -> bool {
        let ignored = IGNORED.get(self.function as usize);
        ignored.is_some_and(|ignored| !ignored.load(Relaxed))
    }

    /// Gives the call's region if it submits, and passes the filter.
    #[inline]
    fn region(&self, session: &Session) -> Option<RegionRef> {
        static REGIONS: PerProcess<Box<[OnceLock<Option<RegionRef>>]>> = PerProcess::new();
        let regions = REGIONS.get_or_make(|| Some(vec![OnceLock::new(); FUNCTIONS].into()))?;
        *regions[self.function as usize].get_or_init(|| self.define(session))
    }

    #[cold]
    fn define(&self, session: &Session) -> Option<RegionRef> {
        // SAFETY: the runtime's name is terminated.
        let name = (!self.name.is_null()).then(|| unsafe { CStr::from_ptr(self.name) });
        let name = name.unwrap_or_default().to_string_lossy();
        if !submits(&name) {
            IGNORED[self.function as usize].store(true, Relaxed);
            return None;
        }
        session.region(Region::new(&name, Role::Call).of(&SETUP.api(), "RUNTIME"))
    }
}

/// Enters a call's region. A process that has started no device API of ours stays unmeasured.
pub fn enter(call: &Call) -> Option<()> {
    let session = Session::running()?;
    let region = call.region(session)?;
    let callsite = CLASSES.contains(Classes::KERNEL_CALLSITE);
    functions::enter_call(session, Some(region), |thread, region| {
        region.map(|region| thread.enter_runtime_call(region, callsite))
    })
}

pub fn leave(call: &Call) {
    Session::if_on_thread(|session, thread| {
        if let Some(region) = call.region(session) {
            // SAFETY: at the end of a call, the runtime points to its result.
            let note = match unsafe { call.result.as_ref() } {
                None | Some(0) => Note::None,
                Some(error) => session.measurement.failure(&format!("ur_result_t {error}")),
            };
            thread.leave_call(region, note);
        }
    });
}

/// Whether a function submits work. Going by the name covers calls yet to come.
fn submits(name: &str) -> bool {
    let others = [
        "urBindlessImagesImageCopy",
        "urBindlessImagesSignalExternal",
        "urBindlessImagesWaitExternal",
        "urCommandBufferEnqueue",
    ];
    name.starts_with("urEnqueue") || others.iter().any(|start| name.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn running_a_graph_submits_and_building_one_does_not() {
        assert!(submits("urEnqueueCommandBufferExp") && submits("urCommandBufferEnqueueExp"));
        assert!(!submits("urCommandBufferAppendKernelLaunchExp") && !submits("urQueueFinish"));
    }
}
