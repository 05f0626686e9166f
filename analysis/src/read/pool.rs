//! The ranks of a job define much the same. While journals are read, each such thing is kept once.

use std::hash::Hash;
use std::sync::Arc;

use hashbrown::HashSet;
use parking_lot::Mutex;
use zescore_journal::counters::Counter;
use zescore_journal::definitions::{Metric, Region};

#[derive(Default)]
pub(crate) struct Pools {
    pub regions: Pool<Region>,
    pub texts: Pool<String>,
    pub metrics: Pool<Metric>,
    pub counters: Pool<Counter>,
}

pub(crate) struct Pool<T>(Mutex<HashSet<Arc<T>>>);

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Eq + Hash> Pool<T> {
    pub fn share(&self, item: T) -> Arc<T> {
        self.0.lock().get_or_insert(Arc::new(item)).clone()
    }
}
