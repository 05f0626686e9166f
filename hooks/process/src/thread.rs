//! Each thread's recorder.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::OnceLock;

use zescore_adapter::record::ThreadRecorder;

use crate::{Session, exit, shield};

struct Seated {
    session: &'static Session,
    /// One that was inherited through a fork must not be dropped.
    recorder: ManuallyDrop<ThreadRecorder>,
}

/// Gives the thread's location back when the thread ends.
struct Farewell;

thread_local! {
    // Without a destructor, so that it still serves calls from the program's own destructors.
    static SEATED: RefCell<Option<Seated>> = const { RefCell::new(None) };
    static FAREWELL: Farewell = const { Farewell };
}

static GREETING: OnceLock<fn(&'static Session, &mut ThreadRecorder)> = OnceLock::new();

/// From now on, `greeting` sees each thread's new recorder before its first event.
pub fn greet_threads(greeting: fn(&'static Session, &mut ThreadRecorder)) {
    GREETING.get_or_init(|| greeting);
}

impl Session {
    /// Records on the calling thread's location.
    #[inline]
    pub fn on_thread<R>(&'static self, record: impl FnOnce(&mut ThreadRecorder) -> R) -> R {
        SEATED.with_borrow_mut(|seated| match seated {
            Some(seated) if ptr::eq(seated.session, self) => record(&mut seated.recorder),
            _ => record(&mut seated.insert(self.seat()).recorder),
        })
    }

    /// Like [`Self::on_thread`], but does nothing on a thread that has no location yet.
    #[inline]
    pub fn if_on_thread(record: impl FnOnce(&'static Self, &mut ThreadRecorder)) {
        if let Some(session) = Self::running() {
            SEATED.with_borrow_mut(|seated| match seated {
                Some(own) if ptr::eq(own.session, session) => record(session, &mut own.recorder),
                _ => {}
            });
        }
    }

    #[cold]
    fn seat(&'static self) -> Seated {
        let _ = FAREWELL.try_with(|_| ());
        exit::watch_this_thread();
        let mut recorder = self.measurement.thread();
        if let Some(greet) = GREETING.get() {
            greet(self, &mut recorder);
        }
        Seated {
            session: self,
            recorder: ManuallyDrop::new(recorder),
        }
    }
}

impl Drop for Farewell {
    fn drop(&mut self) {
        shield(|| {
            let is_own =
                |seated: &Seated| Session::running().is_some_and(|s| ptr::eq(s, seated.session));
            if let Some(seated) = SEATED.take().filter(is_own) {
                drop(ManuallyDrop::into_inner(seated.recorder));
            }
        });
    }
}
