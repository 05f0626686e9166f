//! External semaphores. Each is a timeline of its own, which nothing outside the process signals.

use crate::handles::Object;
use crate::latch::Latch;
use crate::lock::Lock;
use level_zero_sys::*;
use std::sync::Arc;

#[derive(Default)]
pub struct Semaphore(Lock<SemaphoreState>);

#[derive(Default)]
struct SemaphoreState {
    value: u64,
    /// The latches of the waiting commands, each with the value that it waits for.
    waiters: Vec<(u64, Arc<Latch>)>,
}

impl Object for Semaphore {
    type Handle = ze_external_semaphore_ext_handle_t;
}

impl Semaphore {
    /// A latch that opens once the semaphore has at least `value`.
    pub fn reaching(&self, value: u64) -> Arc<Latch> {
        let mut state = self.0.lock();
        if state.value >= value {
            return Latch::opened();
        }
        let latch = Arc::<Latch>::default();
        state.waiters.push((value, latch.clone()));
        latch
    }

    pub fn signal(&self, value: u64) {
        let mut state = self.0.lock();
        state.value = value;
        let met = state.waiters.extract_if(.., |(wanted, _)| *wanted <= value);
        let met: Vec<_> = met.collect();
        drop(state);
        met.iter().for_each(|(_, latch)| latch.open_from_host());
    }
}
