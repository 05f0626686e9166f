//! A map from handles to objects, in which threads find theirs without contention.
//!
//! In a [`Registry::hinted`], each thread remembers the pointers that it has found. That holds until
//! something is taken out of the object's shard, so the usual look-up takes no lock and writes
//! nothing.

use std::cell::{Cell, OnceCell};
use std::hash::{BuildHasher, Hash};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hashbrown::{DefaultHashBuilder, HashMap};
use parking_lot::RwLock;

const SHARDS: usize = 32;
const HINTS: usize = 4096;

/// The objects of one kind. Handles are addresses and come back, so an object is removed before the
/// driver frees it.
pub struct Registry<H, T> {
    shards: Box<[Shard<H, T>; SHARDS]>,
    hasher: DefaultHashBuilder,
    is_hinted: bool,
}

struct Shard<H, T> {
    /// The version changes when an object is taken out. No two shards ever have the same one.
    version: CacheAligned<AtomicU64>,
    objects: CacheAligned<RwLock<HashMap<H, T>>>,
}

/// A value on a cache line of its own.
#[repr(align(64))]
struct CacheAligned<T>(T);

/// What a handle has named in the shard with this version.
#[derive(Clone, Copy, Default)]
struct Hint {
    version: u64,
    handle: usize,
    /// The bits of the shard's `Arc`, which count as no reference of their own.
    object: *const (),
}

thread_local! {
    static ON_THREAD: OnceCell<Box<[Cell<Hint>]>> = const { OnceCell::new() };
}

fn new_version() -> u64 {
    static VERSIONS: AtomicU64 = AtomicU64::new(1);
    VERSIONS.fetch_add(1, Relaxed)
}

impl<H, T> Default for Registry<H, T> {
    fn default() -> Self {
        let shard = |_| Shard {
            version: CacheAligned(AtomicU64::new(new_version())),
            objects: CacheAligned(RwLock::default()),
        };
        Self {
            shards: Box::new(std::array::from_fn(shard)),
            hasher: DefaultHashBuilder::default(),
            is_hinted: false,
        }
    }
}

impl<H, T> Registry<H, Arc<T>> {
    /// # Safety
    /// An object is only inserted when its handle is created, and only removed when that is
    /// destroyed. No program may use a handle meanwhile, so no thread is looking at the object.
    pub unsafe fn hinted() -> Self {
        Self {
            is_hinted: true,
            ..Self::default()
        }
    }
}

impl<H: Copy + Eq + Hash + Into<usize>, T: Clone> Registry<H, T> {
    #[inline]
    pub fn get(&self, handle: H) -> Option<T> {
        self.with(handle, T::clone)
    }

    /// Looks at an object in place. `look` must not use this registry.
    #[inline]
    pub fn with<R>(&self, handle: H, look: impl FnOnce(&T) -> R) -> Option<R> {
        let (shard, index) = self.locate(handle);
        let now = (shard.version.0.load(Relaxed), handle.into());
        match ON_THREAD.try_with(|hints| hints.get().map(|hints| hints[index].get())) {
            Ok(Some(hint)) if (hint.version, hint.handle) == now => {
                // SAFETY: by its version the hint is this shard's, so `T` is an `Arc` that is still
                // there. It stays for as long as its handle is in use.
                Some(look(unsafe { &*(&raw const hint.object).cast() }))
            }
            _ => self.search(handle, look),
        }
    }

    #[inline(never)]
    fn search<R>(&self, handle: H, look: impl FnOnce(&T) -> R) -> Option<R> {
        let (shard, index) = self.locate(handle);
        let objects = shard.objects.0.read();
        let object: &T = objects.get(&handle)?;
        let remember = |hints: &OnceCell<Box<[Cell<Hint>]>>| {
            hints.get_or_init(|| vec![Cell::default(); HINTS].into())[index].set(Hint {
                version: shard.version.0.load(Relaxed),
                handle: handle.into(),
                // SAFETY: in a hinted registry `T` is an `Arc` of a sized type, which is one pointer.
                object: unsafe { ptr::from_ref(object).cast::<*const ()>().read() },
            });
        };
        if self.is_hinted {
            _ = ON_THREAD.try_with(remember);
        }
        Some(look(object))
    }

    /// Gives an object, which is made if the handle is unknown. `make` must not use this registry.
    pub fn get_or_make(&self, handle: H, make: impl FnOnce() -> T) -> T {
        self.get(handle).unwrap_or_else(|| {
            let mut objects = self.locate(handle).0.objects.0.write();
            T::clone(objects.entry(handle).or_insert_with(make))
        })
    }

    pub fn all(&self) -> Vec<T> {
        let mut all = Vec::new();
        for shard in self.shards.iter() {
            all.extend(shard.objects.0.read().values().cloned());
        }
        all
    }

    pub fn insert(&self, handle: H, object: T) {
        self.take_out(handle, |objects| objects.insert(handle, object));
    }

    pub fn remove(&self, handle: H) -> Option<T> {
        self.take_out(handle, |objects| objects.remove(&handle))
    }

    fn take_out(
        &self,
        handle: H,
        change: impl FnOnce(&mut HashMap<H, T>) -> Option<T>,
    ) -> Option<T> {
        let shard = self.locate(handle).0;
        let mut objects = shard.objects.0.write();
        let old = change(&mut objects)?;
        shard.version.0.store(new_version(), Relaxed);
        Some(old)
    }

    /// A handle's shard, and the index of its hint.
    #[inline]
    fn locate(&self, handle: H) -> (&Shard<H, T>, usize) {
        let hash = self.hasher.hash_one(handle) as usize;
        (&self.shards[hash % SHARDS], hash % HINTS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handle_that_comes_back_names_its_new_object_on_every_thread() {
        // SAFETY: no thread looks at an object while another replaces it.
        let (numbers, names) =
            unsafe { (Registry::<usize, Arc<u64>>::hinted(), Registry::hinted()) };
        for round in 0..3 {
            std::thread::scope(|scope| {
                scope.spawn(|| (0..2_000).for_each(|handle| numbers.insert(handle, round.into())));
            });
            for handle in (0..2_000).flat_map(|handle| [handle; 2]) {
                assert_eq!(numbers.get(handle), Some(round.into()));
                assert_eq!(
                    *names.get_or_make(handle, || Arc::new(handle.to_string())),
                    handle.to_string()
                );
            }
        }
        assert_eq!(
            [numbers.get(7), numbers.remove(7), numbers.get(7)],
            [Some(2.into()), Some(2.into()), None]
        );
    }
}
