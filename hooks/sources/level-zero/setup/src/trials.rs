//! The commands that one device gets.

use level_zero_sys::*;
use zescore_setup::Trial;

use crate::loader::{Loader, call};
use crate::trial_context::{LARGEST, NO_EVENT, Result, TIMEOUT_NANOS, TrialContext};

/// Small fills show how closely the two clocks agree, and a large one takes measurable time.
const SIZES: [usize; 8] = [64, 64, 64, 64, 64, 64, 64, LARGEST];
const RUNS: usize = 3;

/// Gives the trials, and the call that failed if the driver has no in-order lists.
pub fn run(
    ze: &Loader,
    driver: ze_driver_handle_t,
    device: ze_device_handle_t,
) -> Result<(Vec<Trial>, Option<String>)> {
    let trial_context = TrialContext::new(ze, driver, device)?;
    let list = trial_context.immediate_list(0)?;
    let mut trials = immediate(&trial_context, "out-of-order immediate list", list)?;
    // In-order lists came with API 1.7, but Intel's long-term driver has them and reports 1.6.
    let in_order = trial_context.immediate_list(ZE_COMMAND_QUEUE_FLAG_IN_ORDER);
    if let Ok(list) = in_order {
        trials.extend(immediate(&trial_context, "in-order immediate list", list)?);
    }
    trials.extend(replay(&trial_context)?);
    trial_context.close()?;
    Ok((trials, in_order.err()))
}

fn immediate(
    trial_context: &TrialContext,
    way: &str,
    list: ze_command_list_handle_t,
) -> Result<Vec<Trial>> {
    let trial = |bytes| {
        let event = trial_context.event(0)?;
        time(way, || {
            trial_context.fill(list, bytes, event, None)?;
            trial_context.wait_for(event)
        })
    };
    SIZES.into_iter().map(trial).collect()
}

/// Runs a regular list several times. It waits for each run, since the specification forbids
/// submitting a list that is still running.
fn replay(trial_context: &TrialContext) -> Result<Vec<Trial>> {
    let (ze, queue, mut list) = (
        trial_context.ze,
        trial_context.queue()?,
        trial_context.regular_list()?,
    );
    trial_context.fill(list, LARGEST, NO_EVENT, None)?;
    call!(ze, zeCommandListClose: ze_pfnCommandListClose_t, list)?;
    let mut run = || {
        call!(ze, zeCommandQueueExecuteCommandLists: ze_pfnCommandQueueExecuteCommandLists_t, queue, 1, &mut list, ze_fence_handle_t::NULL)?;
        call!(ze, zeCommandQueueSynchronize: ze_pfnCommandQueueSynchronize_t, queue, TIMEOUT_NANOS)
    };
    (0..RUNS).map(|_| time("replayed list", &mut run)).collect()
}

fn time(way: &str, work: impl FnOnce() -> Result) -> Result<Trial> {
    let before = now();
    work()?;
    let after = now();
    let way = way.to_owned();
    Ok(Trial { way, before, after })
}

fn now() -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is valid for writing.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_RAW, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
