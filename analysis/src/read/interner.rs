//! Interns definitions while journals are read, since the ranks of a job define much the same.

use std::hash::Hash;
use std::sync::Arc;

use hashbrown::HashSet;
use parking_lot::Mutex;
use zescore_journal::counters::Counter;
use zescore_journal::definitions::{Metric, Region};

#[derive(Default)]
pub(crate) struct Interners {
    pub regions: Interner<Region>,
    pub texts: Interner<String>,
    pub metrics: Interner<Metric>,
    pub counters: Interner<Counter>,
}

pub(crate) struct Interner<T>(Mutex<HashSet<Arc<T>>>);

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Eq + Hash> Interner<T> {
    pub fn intern(&self, item: T) -> Arc<T> {
        self.0.lock().get_or_insert(Arc::new(item)).clone()
    }
}
