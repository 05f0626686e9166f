//! The process's connection to CUPTI, which the state and the counters share.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use zescore_adapter::clock::DeviceClock;
use zescore_cupti::Cupti;
use zescore_runtime::Session;

use crate::contexts::Contexts;

/// At exit, work that is still in flight gets this long to finish.
pub const GRACE: Duration = Duration::from_millis(100);

pub struct CuptiClient {
    pub session: &'static Session,
    pub cupti: &'static Cupti,
    pub contexts: Arc<Contexts>,
    pub device_clock: Arc<DeviceClock>,
    /// This is set once CUPTI has failed, or has been left to another client.
    pub is_released: AtomicBool,
}

impl CuptiClient {
    pub fn has_cupti(&self) -> bool {
        !self.is_released.load(Relaxed)
    }

    pub fn release(&self) {
        self.is_released.store(true, Relaxed);
    }

    pub fn notice(&self, message: impl Display) {
        self.session.measurement.notice(&message.to_string());
    }
}
