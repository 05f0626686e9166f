//! Defines each context, with its device, at its first use.

use std::sync::Arc;

use hashbrown::HashMap;
use parking_lot::Mutex;
use zescore_adapter::definitions::ContextId;
use zescore_adapter::record::Measurement;
use zescore_cupti::Driver;

pub struct Contexts {
    measurement: Arc<Measurement>,
    pub driver: Driver,
    known: Mutex<HashMap<u32, ContextId>>,
}

impl Contexts {
    pub fn new(measurement: Arc<Measurement>, driver: Driver) -> Self {
        Self {
            measurement,
            driver,
            known: Mutex::default(),
        }
    }

    /// Defines the context with this number of CUPTI's and its device, or finds it.
    pub fn get(&self, context: u32, device: u32) -> ContextId {
        if let Some(&known) = self.known.lock().get(&context) {
            return known;
        }
        // Not under the lock, which a thread that is in the driver may be waiting for.
        let define_device = |ordinal| self.measurement.device(self.driver.describe(ordinal));
        if self.known.lock().is_empty() {
            // The report tells of devices that stood empty.
            (0..self.driver.device_count()).for_each(|ordinal| _ = define_device(ordinal));
        }
        let device = define_device(device);
        let define = || {
            self.measurement
                .context(device, |_| format!("CUDA Context {context}"))
        };
        *self.known.lock().entry(context).or_insert_with(define)
    }
}
