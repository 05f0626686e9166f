//! What the program's handles stand for.
//!
//! A handle outlives a session, since a forked child inherits it. So it holds no id of a session's,
//! but an index into a table that the child inherits too. Being no pointer, it can be checked.

use std::hash::Hash;

use hashbrown::HashMap;
use parking_lot::{Mutex, MutexGuard};
use zescore_runtime::PerProcess;

/// Entries that are never changed or removed, one for each key.
pub struct Table<K: Send + Sync + 'static, V> {
    /// The entries need no lock, so a `fork` leaves them whole.
    entries: boxcar::Vec<(K, V)>,
    indices: PerProcess<Mutex<HashMap<&'static K, usize>>>,
    first_handle: u64,
}

/// Refers to an entry of a [`Table`].
pub struct TableEntry<K: 'static, V: 'static> {
    pub index: usize,
    pub handle: u64,
    pub key: &'static K,
    pub value: &'static V,
}

impl<K, V> Copy for TableEntry<K, V> {}

impl<K, V> Clone for TableEntry<K, V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K: Eq + Hash + Send + Sync, V> Table<K, V> {
    /// Makes a table whose handles count from `first_handle`, which no uninitialised variable is
    /// likely to hold.
    pub const fn new(first_handle: u32) -> Self {
        Self {
            entries: boxcar::Vec::new(),
            indices: PerProcess::new(),
            first_handle: first_handle as u64,
        }
    }

    /// Gives a handle's entry, or `None` for any number that this table has not given out.
    #[inline]
    pub fn get(&'static self, handle: u64) -> Option<TableEntry<K, V>> {
        let index = u32::try_from(handle.wrapping_sub(self.first_handle)).ok()?;
        self.at(index as usize)
    }

    pub fn find(&'static self, key: &K) -> Option<TableEntry<K, V>> {
        self.at(*self.indices().get(key)?)
    }

    pub fn is_full(&self) -> bool {
        const MOST_ENTRIES: usize = 1 << 16;
        self.entries.count() >= MOST_ENTRIES
    }

    /// Adds an entry, or finds the one with this key. Threads that race get the same. A full table
    /// takes no new key but the one that `fold` makes of it.
    pub fn intern(&'static self, mut key: K, value: V, fold: fn(K) -> K) -> TableEntry<K, V> {
        let mut indices = self.indices();
        if self.is_full() && !indices.contains_key(&key) {
            key = fold(key);
        }
        let known = indices.get(&key).copied();
        let index = known.unwrap_or_else(|| self.entries.push((key, value)));
        let entry = self.at(index).expect("entries are never removed");
        indices.insert(entry.key, index);
        entry
    }

    #[inline]
    fn at(&'static self, index: usize) -> Option<TableEntry<K, V>> {
        let (key, value) = self.entries.get(index)?;
        Some(TableEntry {
            index,
            handle: self.first_handle + index as u64,
            key,
            value,
        })
    }

    fn indices(&'static self) -> MutexGuard<'static, HashMap<&'static K, usize>> {
        let inherited = || {
            let indices = self.entries.iter().map(|(index, (key, _))| (key, index));
            Some(Mutex::new(indices.collect()))
        };
        let indices = self.indices.get_or_make(inherited);
        indices.expect("making them cannot fail").lock()
    }
}
