//! Tells an observer how far long work has come. As with `log`, nothing is shown until the program
//! installs one.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

/// A function that is called when a stage begins. What it gives is dropped when the stage ends.
pub type Observer = fn(Arc<StageProgress>) -> Box<dyn Sync>;

static OBSERVER: OnceLock<Observer> = OnceLock::new();

/// Installs the observer of all later stages. Only the first call has an effect.
pub fn set_observer(observer: Observer) {
    OBSERVER.get_or_init(|| observer);
}

/// How many of a stage's items are done.
pub struct StageProgress {
    /// The stage's name, such as "reading journals".
    pub stage: &'static str,
    pub total: usize,
    done: AtomicUsize,
}

impl StageProgress {
    pub fn done(&self) -> usize {
        self.done.load(Relaxed)
    }
}

/// A part of the work, which lasts until this guard is dropped.
pub struct Stage {
    progress: Arc<StageProgress>,
    _observation: Option<Box<dyn Sync>>,
}

impl Stage {
    pub fn begin(stage: &'static str, total: usize) -> Self {
        let done = AtomicUsize::new(0);
        let progress = Arc::new(StageProgress { stage, total, done });
        let _observation = OBSERVER.get().map(|observer| observer(progress.clone()));
        Self {
            progress,
            _observation,
        }
    }

    pub fn advance(&self) {
        self.progress.done.fetch_add(1, Relaxed);
    }
}
