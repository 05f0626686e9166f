//! Each thread's recorder.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::ptr;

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

impl Session {
    /// Records on the calling thread's location.
    #[inline]
    pub fn on_thread<R>(&'static self, record: impl FnOnce(&mut ThreadRecorder) -> R) -> R {
        SEATED.with_borrow_mut(|seated| match seated {
            Some(seated) if ptr::eq(seated.session, self) => record(&mut seated.recorder),
            _ => record(&mut seated.insert(self.seat()).recorder),
        })
    }

    #[cold]
    fn seat(&'static self) -> Seated {
        let _ = FAREWELL.try_with(|_| ());
        exit::watch_this_thread();
        Seated {
            session: self,
            recorder: ManuallyDrop::new(self.measurement.thread()),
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
