//! Injected faults. Only kernels, copies and fills are counted, so that the waits and signals
//! which a tool adds do not move a fault to another command.

use crate::error::{Error, Result, require};
use crate::settings::FaultSettings;
use crate::timing::Distortion;
use level_zero_sys::*;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

pub struct Faults {
    settings: FaultSettings,
    appended: AtomicU64,
    started: AtomicU64,
    lost: AtomicBool,
}

impl Faults {
    pub fn new(settings: &FaultSettings) -> Self {
        Self {
            settings: settings.clone(),
            appended: 0.into(),
            started: 0.into(),
            lost: false.into(),
        }
    }

    /// Counts an operation that is being appended.
    pub fn append(&self) -> Result {
        // Without a fault to place, threads need not share a counter.
        if self.settings.fail_append.is_none() {
            return Ok(());
        }
        let number = Some(self.appended.fetch_add(1, SeqCst) + 1);
        let reason = "the append was chosen by ZESCORE_SOFT_FAIL_APPEND";
        require(
            number != self.settings.fail_append,
            ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
            reason,
        )
    }

    /// Counts an operation that is about to run, and says what becomes of its timestamps.
    pub fn start(&self) -> Result<Distortion> {
        let faults = &self.settings;
        if faults
            .lose_after
            .or(faults.reverse)
            .or(faults.early)
            .is_none()
        {
            return Ok(Distortion::None);
        }
        let number = Some(self.started.fetch_add(1, SeqCst) + 1);
        if self.may_lose_device() && number > self.settings.lose_after {
            self.lost.store(true, SeqCst);
            return Err(lost());
        }
        Ok(if number == self.settings.reverse {
            Distortion::Reversed
        } else if number == self.settings.early {
            Distortion::Early(self.settings.early_by)
        } else {
            Distortion::None
        })
    }

    pub fn may_lose_device(&self) -> bool {
        self.settings.lose_after.is_some()
    }

    pub fn device_status(&self) -> Result {
        if self.lost.load(SeqCst) {
            Err(lost())
        } else {
            Ok(())
        }
    }
}

fn lost() -> Error {
    Error::refusal(
        ZE_RESULT_ERROR_DEVICE_LOST,
        "the device was lost by ZESCORE_SOFT_LOSE_AFTER",
    )
}
