//! A map from handles to objects, which threads share without meeting each other much.

use std::hash::{BuildHasher, Hash};

use hashbrown::{DefaultHashBuilder, HashMap};
use parking_lot::RwLock;

const SHARDS: usize = 32;

/// Handles are addresses and come back, so an object is removed before the driver frees it.
pub struct Registry<H, T> {
    shards: Box<[Shard<H, T>; SHARDS]>,
    hasher: DefaultHashBuilder,
}

/// Each on a cache line of its own.
#[repr(align(64))]
struct Shard<H, T>(RwLock<HashMap<H, T>>);

impl<H, T> Default for Registry<H, T> {
    fn default() -> Self {
        Self {
            shards: Box::new(std::array::from_fn(|_| Shard(RwLock::default()))),
            hasher: DefaultHashBuilder::default(),
        }
    }
}

impl<H: Copy + Eq + Hash, T: Clone> Registry<H, T> {
    pub fn get(&self, handle: H) -> Option<T> {
        self.with(handle, T::clone)
    }

    /// Looks at an object in place. `look` must not use this registry.
    pub fn with<R>(&self, handle: H, look: impl FnOnce(&T) -> R) -> Option<R> {
        self.shard(handle).read().get(&handle).map(look)
    }

    /// `make` must not use this registry.
    pub fn get_or_make(&self, handle: H, make: impl FnOnce() -> T) -> T {
        let insert = || {
            self.shard(handle)
                .write()
                .entry(handle)
                .or_insert_with(make)
                .clone()
        };
        self.get(handle).unwrap_or_else(insert)
    }

    pub fn insert(&self, handle: H, object: T) {
        self.shard(handle).write().insert(handle, object);
    }

    pub fn remove(&self, handle: H) -> Option<T> {
        self.shard(handle).write().remove(&handle)
    }

    fn shard(&self, handle: H) -> &RwLock<HashMap<H, T>> {
        &self.shards[self.hasher.hash_one(handle) as usize % SHARDS].0
    }
}
