//! Times the calls that ask about a pending event and should return at once.
//!
//! Some of Intel's drivers spin in them for up to 5 s, if the event has timestamps and an in-order
//! immediate list is to signal it. So the event's command waits for a gate, which another thread
//! opens if the call does not return.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use level_zero_sys::*;

use crate::loader::{Loader, call};
use crate::trial_context::{Result, TrialContext};

/// How long a call may block before its event is let complete.
const LONGEST_POLL: Duration = Duration::from_millis(100);

/// One call on a pending event.
#[derive(Debug)]
pub struct Poll {
    pub call: String,
    pub seconds: f64,
    /// The call returned only after the event had been let complete.
    pub blocked: bool,
}

pub fn run(
    ze: &Loader,
    driver: ze_driver_handle_t,
    device: ze_device_handle_t,
) -> Result<Vec<Poll>> {
    let trial_context = TrialContext::new(ze, driver, device)?;
    let in_order = trial_context.immediate_list(ZE_COMMAND_QUEUE_FLAG_IN_ORDER);
    let list = in_order.or_else(|_| trial_context.immediate_list(0))?;
    let polls = vec![
        time(
            &trial_context,
            list,
            "zeEventHostSynchronize with timeout 0",
            |event| call!(ze, zeEventHostSynchronize: ze_pfnEventHostSynchronize_t, event, 0),
        )?,
        time(
            &trial_context,
            list,
            "zeEventQueryStatus",
            |event| call!(ze, zeEventQueryStatus: ze_pfnEventQueryStatus_t, event),
        )?,
    ];
    trial_context.close()?;
    Ok(polls)
}

fn time(
    trial_context: &TrialContext,
    list: ze_command_list_handle_t,
    name: &str,
    poll: impl FnOnce(ze_event_handle_t) -> Result,
) -> Result<Poll> {
    let (ze, gate) = (trial_context.ze, trial_context.event(0)?);
    let event = trial_context.event(ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP)?;
    trial_context.fill(list, 64, event, Some(gate))?;

    let (polling, returned) = mpsc::channel::<()>();
    let (took, opened) = std::thread::scope(|threads| {
        let opener = threads.spawn(move || {
            _ = returned.recv_timeout(LONGEST_POLL);
            call!(ze, zeEventHostSignal: ze_pfnEventHostSignal_t, gate)
        });
        let began = Instant::now();
        // The usual answer is "not ready", and a true failure shows in the wait below.
        _ = poll(event);
        let took = began.elapsed();
        drop(polling);
        (took, opener.join().expect("the thread only makes a call"))
    });
    opened?;
    trial_context.wait_for(event)?;
    Ok(Poll {
        call: name.to_owned(),
        seconds: took.as_secs_f64(),
        blocked: took > LONGEST_POLL / 2,
    })
}
