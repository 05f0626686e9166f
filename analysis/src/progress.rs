//! How far long work has come, for whoever wants to show it. As with `log`, nothing happens
//! until the program says what should.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

/// Is called when a stage begins. What it gives is dropped when the stage ends.
pub type Watcher = fn(Arc<Count>) -> Box<dyn Sync>;

static WATCHER: OnceLock<Watcher> = OnceLock::new();

/// Only the first call has an effect.
pub fn watch(watcher: Watcher) {
    WATCHER.get_or_init(|| watcher);
}

pub struct Count {
    /// Such as "reading journals".
    pub stage: &'static str,
    pub total: usize,
    done: AtomicUsize,
}

impl Count {
    pub fn done(&self) -> usize {
        self.done.load(Relaxed)
    }
}

/// A part of the work, which lasts until this is dropped.
pub struct Stage {
    count: Arc<Count>,
    _watch: Option<Box<dyn Sync>>,
}

impl Stage {
    pub fn begin(stage: &'static str, total: usize) -> Self {
        let done = AtomicUsize::new(0);
        let count = Arc::new(Count { stage, total, done });
        let _watch = WATCHER.get().map(|watcher| watcher(count.clone()));
        Self { count, _watch }
    }

    pub fn advance(&self) {
        self.count.done.fetch_add(1, Relaxed);
    }
}
