//! The small copies that a Max GPU's driver finishes inside the append call.

use crate::command::{Action, Command};
use crate::driver::driver;
use crate::engine::Queue;
use crate::latch::Latch;
use crate::memory::MEMORY;
use level_zero_sys::*;
use std::sync::Arc;
use std::time::Duration;

/// How long the call waits for the work that the copy depends on. Intel's driver waits for ever,
/// even for an event that the calling thread would signal later.
const COPY_TIMEOUT: Duration = Duration::from_secs(1);

pub fn applies(command: &Command, queue: &Arc<Queue>) -> bool {
    let Action::Copy(copy) = &command.action else {
        return false;
    };
    let [size, 1, 1] = copy.extent else {
        return false;
    };
    if !driver().settings.cpu_copies {
        return false;
    }
    let independent = || {
        command
            .events
            .waits
            .iter()
            .all(|event| event.storage().is_open())
            && queue.drained().is_open()
    };

    match (MEMORY.kind(copy.from.start), MEMORY.kind(copy.to.start)) {
        (ZE_MEMORY_TYPE_UNKNOWN, ZE_MEMORY_TYPE_DEVICE) => size <= 4 << 20,
        (ZE_MEMORY_TYPE_DEVICE, ZE_MEMORY_TYPE_UNKNOWN) => size <= 1 << 10,
        (ZE_MEMORY_TYPE_HOST, ZE_MEMORY_TYPE_DEVICE) => size <= 50 << 10 && independent(),
        (ZE_MEMORY_TYPE_DEVICE, ZE_MEMORY_TYPE_HOST) => size <= 128 && independent(),
        _ => false,
    }
}

/// Submits the copy and waits for it. The host then knows that its event is complete.
pub fn run(command: Command, queue: &Arc<Queue>) -> Arc<Latch> {
    let signal = command.events.signal.clone();
    let done = queue.submit(command, true);
    // The copy has been accepted, whether or not it is over by then.
    let _ = done.wait(COPY_TIMEOUT);
    signal.iter().for_each(|event| event.cache_if_complete());
    done
}
