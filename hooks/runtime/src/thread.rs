//! Each thread's recorder.

use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::OnceLock;

use zescore_adapter::record::ThreadRecorder;
use zescore_adapter::signals::without_signals;

use crate::local::{Local, OwnedRecorder};
use crate::{Session, nestable_shield};

/// Gives the thread's location back when the thread ends.
struct ThreadExitGuard;

thread_local! {
    static EXIT_GUARD: ThreadExitGuard = const { ThreadExitGuard };
}

static ON_NEW_THREAD: OnceLock<fn(&'static Session, &mut ThreadRecorder)> = OnceLock::new();

/// From now on, `callback` sees each thread's new recorder before its first event.
pub fn on_new_thread(callback: fn(&'static Session, &mut ThreadRecorder)) {
    ON_NEW_THREAD.get_or_init(|| callback);
}

impl Session {
    /// Records on the calling thread's location.
    #[inline(always)]
    pub fn on_thread<R>(&'static self, record: impl FnOnce(&mut ThreadRecorder) -> R) -> R {
        let recorder = &mut *Local::get().recorder.borrow_mut();
        let recorder = match recorder {
            Some(recorder) if self.owns(recorder) => recorder,
            _ => self.make_recorder(recorder),
        };
        record(&mut recorder.inner)
    }

    /// Records as [`Self::on_thread`] does, but not on a thread that has no location yet.
    #[inline(always)]
    pub fn if_on_thread(record: impl FnOnce(&'static Self, &mut ThreadRecorder)) {
        if let Some(session) = Self::running() {
            match &mut *Local::get().recorder.borrow_mut() {
                Some(own) if session.owns(own) => record(session, &mut own.inner),
                _ => {}
            }
        }
    }

    #[inline(always)]
    fn owns(&self, recorder: &OwnedRecorder) -> bool {
        recorder.measurement == Arc::as_ptr(&self.measurement)
    }

    #[cold]
    fn make_recorder<'s>(
        &'static self,
        slot: &'s mut Option<OwnedRecorder>,
    ) -> &'s mut OwnedRecorder {
        let _ = EXIT_GUARD.try_with(|_| ());
        let mut recorder = without_signals(|| self.measurement.thread());
        if let Some(callback) = ON_NEW_THREAD.get() {
            callback(self, &mut recorder);
        }
        slot.insert(OwnedRecorder {
            measurement: Arc::as_ptr(&self.measurement),
            inner: ManuallyDrop::new(recorder),
        })
    }
}

impl Drop for ThreadExitGuard {
    fn drop(&mut self) {
        nestable_shield(|| {
            let is_own =
                |recorder: &OwnedRecorder| Session::running().is_some_and(|s| s.owns(recorder));
            if let Some(recorder) = Local::get().recorder.take().filter(is_own) {
                drop(ManuallyDrop::into_inner(recorder.inner));
            }
        });
    }
}
