//! A mutex that a panic does not poison.
//!
//! It is the standard library's, which keeps no table of waiters for a forked child to inherit.

use std::sync::{Mutex, MutexGuard, PoisonError};

#[derive(Default)]
pub struct Lock<T>(Mutex<T>);

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
