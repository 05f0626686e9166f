//! An event of ours without timestamps, which takes the place of one of the program's.

use level_zero_sys::*;

use crate::driver::{self, Result};

/// An event with a pool of its own, so that it can go when the program's event does.
pub struct PlainEvent {
    pub handle: ze_event_handle_t,
    pool: ze_event_pool_handle_t,
}

impl PlainEvent {
    /// Creates an event that all devices of `context` can use.
    pub fn create(context: ze_context_handle_t, is_signalled: bool) -> Result<Self> {
        let pool = driver::create_pool(context, None, (0, false), 1)?;
        let handle =
            driver::create_event(pool, 0).inspect_err(|_| _ = driver::destroy_pool(pool))?;
        let event = Self { handle, pool };
        if is_signalled {
            driver::signal_event(handle).inspect_err(|_| event.destroy())?;
        }
        Ok(event)
    }

    pub fn destroy(&self) {
        let _ = driver::destroy_event(self.handle).and(driver::destroy_pool(self.pool));
    }
}
