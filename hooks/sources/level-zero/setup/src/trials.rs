//! The commands that one device gets.

use level_zero_sys::*;
use zescore_setup::Trial;

use crate::bench::{Bench, LARGEST, NO_EVENT, Result, TIMEOUT_NANOS};
use crate::loader::{Loader, call};

/// Small fills show how closely the two clocks agree, and a large one takes measurable time.
const SIZES: [usize; 8] = [64, 64, 64, 64, 64, 64, 64, LARGEST];
const RUNS: usize = 3;

/// Gives the trials, and the call that failed if the driver has no in-order lists.
pub fn run(
    ze: &Loader,
    driver: ze_driver_handle_t,
    device: ze_device_handle_t,
) -> Result<(Vec<Trial>, Option<String>)> {
    let bench = Bench::new(ze, driver, device)?;
    let list = bench.immediate_list(0)?;
    let mut trials = immediate(&bench, "out-of-order immediate list", list)?;
    // These came with API 1.7, but Intel's long-term driver has them and reports 1.6.
    let in_order = bench.immediate_list(ZE_COMMAND_QUEUE_FLAG_IN_ORDER);
    if let Ok(list) = in_order {
        trials.extend(immediate(&bench, "in-order immediate list", list)?);
    }
    trials.extend(replay(&bench)?);
    bench.close()?;
    Ok((trials, in_order.err()))
}

fn immediate(bench: &Bench, way: &str, list: ze_command_list_handle_t) -> Result<Vec<Trial>> {
    let trial = |bytes| {
        let event = bench.event(0)?;
        time(way, || {
            bench.fill(list, bytes, event, None)?;
            bench.wait_for(event)
        })
    };
    SIZES.into_iter().map(trial).collect()
}

/// Waits for each run, since the specification forbids submitting a list that is still running.
fn replay(bench: &Bench) -> Result<Vec<Trial>> {
    let (ze, queue, mut list) = (bench.ze, bench.queue()?, bench.regular_list()?);
    bench.fill(list, LARGEST, NO_EVENT, None)?;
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
