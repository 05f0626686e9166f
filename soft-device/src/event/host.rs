//! What the host does to an event: signals, resets, and the queries that can block.

use super::Event;
use super::state::{CommandRef, CompletionCache};
use crate::driver::driver;
use crate::error::{Error, Result};
use crate::host_copies::HOST_COPIES;
use crate::latch::{Latch, Signal};
use crate::notice::{self, BlockCause};
use crate::topology::Engine;
use level_zero_sys::ze_kernel_timestamp_result_t;
use std::time::Duration;

impl Event {
    pub fn host_signal(&self) -> Result {
        let mut state = self.state.lock();
        if state.is_counter_based() {
            return Err(Error::unsupported(
                "the host cannot signal a counter-based event",
            ));
        }
        state.cache_completion();
        let flag = state.flag.clone();
        drop(state);
        flag.open_from_host();
        Ok(())
    }

    /// Resets the event. One that has turned counter-based stays so, and points at no command.
    pub fn host_reset(&self) -> Result {
        if self.counter_flags.is_some() {
            return Err(Error::unsupported("a counter-based event cannot be reset"));
        }
        let mut state = self.state.lock();
        state.counter = None;
        state.engine = None;
        state.clear_cache();
        state.flag.close();
        Ok(())
    }

    pub fn query_status(&self) -> Result {
        if self.is_known_complete() {
            return Ok(());
        }
        let release = driver().settings.release;
        let command = self.timed_command();
        let status = self.state.lock().status();
        match command.is_some_and(|command| release.status_spins(command.by_kernel)) {
            true => spin(&status, Duration::ZERO)?,
            false => status.wait(Duration::ZERO)?,
        };
        self.after_success()
    }

    pub fn synchronize(&self, timeout: Duration) -> Result {
        let status = self.state.lock().status();
        if driver().settings.release.synchronize_spins() && self.timed_command().is_some() {
            spin(&status, timeout)?;
        } else if self.is_known_complete() {
            return Ok(());
        } else {
            status.wait(timeout)?;
        }
        self.after_success()
    }

    pub fn query_timestamp(&self) -> Result<ze_kernel_timestamp_result_t> {
        if let Some(command) = self.timed_command() {
            return Ok(self.timestamp(Some(spin(&command.times, Duration::ZERO)?)));
        }
        self.query_status()?;
        // An event can be complete although its fields are clear. They are returned after the spin.
        let signal = match self.timestamps {
            true => spin(&self.storage(), Duration::ZERO).ok(),
            false => self.storage().signal(),
        };
        Ok(self.timestamp(signal))
    }

    /// Whether the host has seen the event complete, and answers from memory.
    pub fn is_known_complete(&self) -> bool {
        let imported = self.pool.as_ref().is_some_and(|pool| pool.imported);
        !imported && self.state.lock().cache == CompletionCache::Complete
    }

    /// Remembers the event's completion, unless it has been reset or signalled anew since.
    pub fn cache_if_complete(&self) {
        let mut state = self.state.lock();
        if !state.points_nowhere() && state.status().is_open() {
            state.cache_completion();
        }
    }

    /// The command that a counter-based event with timestamps points at.
    fn timed_command(&self) -> Option<CommandRef> {
        let state = self.state.lock();
        state.command().filter(|_| self.timestamps).cloned()
    }

    fn after_success(&self) -> Result {
        self.cache_if_complete();
        let state = self.state.lock();
        let (points_nowhere, last) = (state.points_nowhere(), state.engine);
        drop(state);
        if points_nowhere || !driver().settings.release.query_waits_for_copies() {
            return Ok(());
        }
        let chosen = |engine: Engine| last.map_or(engine.is_default(), |last| engine == last);
        HOST_COPIES.release(chosen)
    }
}

/// Waits for the timeout that the caller asked for, and then for as long as the driver spins.
fn spin(latch: &Latch, timeout: Duration) -> Result<Signal> {
    let overrun = driver().settings.query_block.checked_sub(timeout);
    match (latch.wait(timeout), overrun) {
        (Err(error), Some(overrun)) if error.code == Error::NOT_READY.code => {
            notice::blocked(BlockCause::Spin);
            latch.wait(overrun)
        }
        (outcome, _) => outcome,
    }
}
