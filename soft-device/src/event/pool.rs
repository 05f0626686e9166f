//! An event pool.

use crate::context::{Context, Liveness};
use crate::error::Result;
use crate::handles::{Object, WithHandle};
use crate::latch::Latch;
use crate::lock::Lock;
use level_zero_sys::*;
use std::collections::HashMap;
use std::sync::Arc;

pub struct EventPool {
    pub context: WithHandle<Context>,
    pub flags: ze_event_pool_flags_t,
    /// The kinds of list that may signal, if the events are counter-based.
    pub counter_flags: Option<ze_event_counter_based_flags_t>,
    pub count: u32,
    /// The flags of the plain events, by index. A pool opened through IPC shares them.
    pub slots: Arc<Lock<HashMap<u32, Arc<Latch>>>>,
    pub imported: bool,
    pub liveness: Liveness,
}

impl Object for EventPool {
    type Handle = ze_event_pool_handle_t;

    fn check_owner(&self) -> Result {
        self.context.liveness.check("the event pool's context")
    }
}
