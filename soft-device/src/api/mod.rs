//! The bodies of the entry points, by the object that they concern. `ffi::tables` gives each its
//! Level Zero name, and the parameters are those of that function, in order.

// The signatures are the API's.
#![allow(clippy::too_many_arguments)]

pub mod append;
pub mod context;
pub mod device;
pub mod driver;
pub mod event;
pub mod event_pool;
pub mod graph;
pub mod image;
pub mod kernel;
pub mod launch;
pub mod list;
pub mod memory;
pub mod metric;
pub mod module;
pub mod mutable;
pub mod queue;
pub mod semaphore;
pub mod sysman;

use crate::command::Events;
use crate::error::Result;
use crate::event::Event;
use crate::ffi::{Destroyed, In, Out};
use crate::handles::Object;
use crate::notice;
use level_zero_sys::*;
use std::sync::Arc;

/// The last three parameters of most appends are a signal, a count and that many waits.
type SignalEvent = Option<Arc<Event>>;
type WaitEvents = In<ze_event_handle_t>;

fn events(signal: SignalEvent, count: u32, waits: WaitEvents) -> Result<Events> {
    Ok(Events {
        signal,
        waits: waits.each(count)?,
    })
}

/// Gives the program a handle for a new object.
fn publish<T: Object>(object: impl Into<Arc<T>>, handle: Out<T::Handle>) -> Result {
    handle.set(crate::handles::Handle::from_number(0))?;
    handle.set(crate::driver::driver().handles.add::<T>(object))
}

/// Destroys an object. Work in flight keeps alive what it needs.
pub fn destroy<T: Object>(object: Destroyed<T>) -> Result {
    object.0.check_owner()
}

/// Destroys an object that Intel's driver lets outlive its context or pool.
pub fn destroy_at_any_time<T: Object>(object: Destroyed<T>) -> Result {
    if let Err(error) = object.0.check_owner() {
        notice::tolerated(&error.reason);
    }
    Ok(())
}
