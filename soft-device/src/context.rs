//! A context: what events, lists and memory belong to.

use crate::error::{Error, Result};
use crate::handles::Object;
use level_zero_sys::*;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[derive(Default)]
pub struct Context {
    pub liveness: Liveness,
}

impl Object for Context {
    type Handle = ze_context_handle_t;
}

/// Lets the objects that refer to an owner notice that the program has destroyed it.
#[derive(Default)]
pub struct Liveness {
    ended: AtomicBool,
}

impl Liveness {
    pub fn end(&self) {
        self.ended.store(true, Relaxed);
    }

    pub fn has_ended(&self) -> bool {
        self.ended.load(Relaxed)
    }

    pub fn check(&self, owner: &str) -> Result {
        if self.has_ended() {
            let reason = format!("{owner} has been destroyed");
            return Err(Error::misuse(ZE_RESULT_ERROR_INVALID_ARGUMENT, reason));
        }
        Ok(())
    }
}
