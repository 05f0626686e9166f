//! The objects that a program holds, by handle.
//!
//! A handle is never dereferenced, so a stale or made-up one gives an error. As with heap
//! addresses, the handle that was destroyed last is the next to be given out.

use crate::error::{Error, Result};
use crate::lock::Lock;
use level_zero_sys::*;
use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::Arc;

/// One of the API's handle types.
pub trait Handle: Copy {
    const NOUN: &str;
    fn from_number(number: usize) -> Self;
    fn number(self) -> usize;
}

macro_rules! handles {
    ($($handle:ident $noun:literal,)*) => {$(
        impl Handle for $handle {
            const NOUN: &str = $noun;

            fn from_number(number: usize) -> Self {
                Self(std::ptr::without_provenance_mut(number))
            }

            fn number(self) -> usize {
                self.0.addr()
            }
        }
    )*};
}

handles! {
    ze_driver_handle_t "driver",
    ze_device_handle_t "device",
    ze_context_handle_t "context",
    ze_command_queue_handle_t "command queue",
    ze_command_list_handle_t "command list",
    ze_fence_handle_t "fence",
    ze_event_pool_handle_t "event pool",
    ze_event_handle_t "event",
    ze_module_handle_t "module",
    ze_module_build_log_handle_t "build log",
    ze_kernel_handle_t "kernel",
    ze_image_handle_t "image",
    ze_external_semaphore_ext_handle_t "external semaphore",
    ze_graph_handle_t "graph",
    ze_executable_graph_handle_t "executable graph",
    zes_pwr_handle_t "power domain",
    zes_freq_handle_t "frequency domain",
    zet_metric_group_handle_t "metric group",
    zet_metric_handle_t "metric",
    zet_metric_streamer_handle_t "metric streamer",
    zet_metric_query_pool_handle_t "metric query pool",
    zet_metric_query_handle_t "metric query",
}

/// What a handle can name.
pub trait Object: Any + Send + Sync {
    type Handle: Handle;

    /// Fails if what the object belongs to has been destroyed.
    fn check_owner(&self) -> Result {
        Ok(())
    }
}

pub const DRIVER: usize = 0x5a00_0000_0000;
pub const FIRST_DEVICE: usize = DRIVER + STRIDE;
pub const STRIDE: usize = 0x40;

pub fn unknown<H: Handle>(handle: H) -> Error {
    let (noun, number) = (H::NOUN, handle.number());
    match number {
        0 => Error::refusal(
            ZE_RESULT_ERROR_INVALID_NULL_HANDLE,
            format!("the {noun} is null"),
        ),
        _ => Error::misuse(
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            format!("{noun} {number:#x} was destroyed or never created"),
        ),
    }
}

pub struct Handles {
    reuse: bool,
    numbers: Lock<Numbers>,
    shards: Box<[Shard]>,
}

/// As on Intel's driver, threads that use different objects share neither a lock nor a cache line.
#[derive(Default)]
#[repr(align(64))]
struct Shard(Lock<Objects>);

const SHARDS: usize = 1024;

#[derive(Default)]
struct Objects(HashMap<usize, Arc<dyn Any + Send + Sync>>);

#[derive(Default)]
struct Numbers {
    destroyed: HashMap<TypeId, Vec<usize>>,
    last: usize,
}

impl Handles {
    /// Each `generation` of forked processes has its own numbers, so it cannot use its parent's.
    pub fn new(generation: usize, reuse: bool) -> Self {
        let last = DRIVER + ((generation + 1) << 36);
        Self {
            reuse,
            numbers: Lock::new(Numbers {
                last,
                ..Numbers::default()
            }),
            shards: (0..SHARDS).map(|_| Shard::default()).collect(),
        }
    }

    pub fn add<T: Object>(&self, object: impl Into<Arc<T>>) -> T::Handle {
        let mut numbers = self.numbers.lock();
        let reused = numbers
            .destroyed
            .get_mut(&TypeId::of::<T>())
            .and_then(Vec::pop);
        let number = reused.unwrap_or_else(|| {
            numbers.last += STRIDE;
            numbers.last
        });
        let object: Arc<T> = object.into();
        self.shard(number).lock().0.insert(number, object);
        Handle::from_number(number)
    }

    pub fn get<T: Object>(&self, handle: T::Handle) -> Result<Arc<T>> {
        let object = self.shard(handle.number()).lock().find::<T>(handle)?;
        object.check_owner()?;
        Ok(object)
    }

    pub fn remove<T: Object>(&self, handle: T::Handle) -> Result<Arc<T>> {
        let mut numbers = self.numbers.lock();
        let mut objects = self.shard(handle.number()).lock();
        let object = objects.find::<T>(handle)?;
        objects.0.remove(&handle.number());
        if self.reuse {
            numbers
                .destroyed
                .entry(TypeId::of::<T>())
                .or_default()
                .push(handle.number());
        }
        Ok(object)
    }

    fn shard(&self, number: usize) -> &Lock<Objects> {
        &self.shards[number / STRIDE % SHARDS].0
    }
}

impl Objects {
    fn find<T: Object>(&self, handle: T::Handle) -> Result<Arc<T>> {
        let object = self.0.get(&handle.number()).cloned();
        object
            .and_then(|object| object.downcast().ok())
            .ok_or_else(|| unknown(handle))
    }
}

/// An object with the handle that named it, which may since have come to name another.
pub struct WithHandle<T: Object> {
    pub handle: T::Handle,
    pub object: Arc<T>,
}

impl<T: Object> Clone for WithHandle<T> {
    fn clone(&self) -> Self {
        Self {
            handle: self.handle,
            object: self.object.clone(),
        }
    }
}

impl<T: Object> std::ops::Deref for WithHandle<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.object
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Severity;

    #[derive(Debug)]
    struct Thing(u32);

    impl Object for Thing {
        type Handle = ze_event_handle_t;
    }

    #[test]
    fn a_destroyed_handle_is_a_misuse_until_it_comes_back() {
        let handles = Handles::new(0, true);
        let first = handles.add(Thing(1));
        handles.remove::<Thing>(first).unwrap();
        assert_eq!(
            handles.get::<Thing>(first).unwrap_err().severity,
            Severity::Misuse
        );
        assert_eq!(handles.add(Thing(2)), first);
        assert_eq!(handles.get::<Thing>(first).unwrap().0, 2);
    }

    #[test]
    fn reuse_can_be_turned_off() {
        let handles = Handles::new(0, false);
        let first = handles.add(Thing(1));
        handles.remove::<Thing>(first).unwrap();
        assert_ne!(handles.add(Thing(2)), first);
    }
}
