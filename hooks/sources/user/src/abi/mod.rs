//! The exported functions.
//!
//! Each takes just the arguments that it uses. The C calling convention lets a function leave out
//! the last ones, so one function can stand behind several names.

mod c;
mod fortran;
mod route;

use crate::misuse::{Misuse, Result};
use crate::region::UserRegion;
use crate::thread::serve;

fn region_of(handle: u64) -> Result<'static, UserRegion> {
    UserRegion::of_handle(handle).ok_or(Misuse::UnsetRegion)
}

fn is_recording() -> bool {
    serve(|thread| Ok(thread.is_recording())).unwrap_or(false)
}

extern "C" fn set_recording<const RECORDING: bool>() {
    serve(|thread| {
        thread.set_recording(RECORDING);
        Ok(())
    });
}

/// Stands for the functions for topologies, which our traces and profiles do not have.
extern "C" fn ignore() {}
