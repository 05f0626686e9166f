//! Interns definitions while journals are read, since the ranks of a job define much the same.

use std::hash::Hash;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use parking_lot::Mutex;
use zescore_journal::counters::Counter;
use zescore_journal::definitions::{Metric, Region};

#[derive(Default)]
pub(crate) struct Interners {
    pub regions: Interner<Region>,
    pub texts: Interner<String>,
    pub metrics: Interner<Metric>,
    pub counters: Interner<Counter>,
    /// The regions that each encoded list in a digest stands for.
    pub region_lists: Mutex<HashMap<Vec<u8>, Vec<Arc<Region>>>>,
}

pub(crate) struct Interner<T>(Mutex<HashSet<Arc<T>>>);

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Eq + Hash> Interner<T> {
    pub fn intern(&self, item: impl Into<Arc<T>>) -> Arc<T> {
        self.0.lock().get_or_insert(item.into()).clone()
    }

    pub fn intern_all<'a>(&self, items: impl IntoIterator<Item = &'a mut Arc<T>>)
    where
        T: 'a,
    {
        for item in items {
            *item = self.intern(item.clone());
        }
    }
}
