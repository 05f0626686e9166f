//! The thread that keeps the journal up to date.
//!
//! It is not the poller, which may be stuck in the very driver that the program hangs in.

use std::sync::Arc;
use std::time::Duration;

use zescore_adapter::record::Measurement;

use crate::{Worker, fault, shield};

const INTERVAL: Duration = Duration::from_millis(100);

pub(crate) fn start(measurement: Arc<Measurement>) {
    let step = move || {
        shield(|| {
            fault::report(&measurement);
            measurement.flush_routinely();
        });
        INTERVAL
    };
    if let Err(error) = Worker::start("zescore-flusher", INTERVAL, step) {
        log::error!("cannot start a thread: {error}; a crash will cost the latest records");
    }
}
