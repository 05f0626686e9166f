//! Each thread's recorder.

use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::OnceLock;

use zescore_adapter::record::ThreadRecorder;
use zescore_adapter::signals::without_signals;

use crate::local::Local;
use crate::{Session, nestable_shield};

pub(crate) struct Seated {
    session: &'static Session,
    /// One that was inherited through a fork must not be dropped.
    recorder: ManuallyDrop<ThreadRecorder>,
}

/// Gives the thread's location back when the thread ends.
struct Vacater;

thread_local! {
    static VACATER: Vacater = const { Vacater };
}

static GREETING: OnceLock<fn(&'static Session, &mut ThreadRecorder)> = OnceLock::new();

/// From now on, `greeting` sees each thread's new recorder before its first event.
pub fn greet_threads(greeting: fn(&'static Session, &mut ThreadRecorder)) {
    GREETING.get_or_init(|| greeting);
}

impl Session {
    /// Records on the calling thread's location.
    #[inline(always)]
    pub fn on_thread<R>(&'static self, record: impl FnOnce(&mut ThreadRecorder) -> R) -> R {
        let seated = &mut *Local::get().seated.borrow_mut();
        let seated = match seated {
            Some(seated) if ptr::eq(seated.session, self) => seated,
            _ => self.take_seat(seated),
        };
        record(&mut seated.recorder)
    }

    /// Like [`Self::on_thread`], but does nothing on a thread that has no location yet.
    #[inline(always)]
    pub fn if_on_thread(record: impl FnOnce(&'static Self, &mut ThreadRecorder)) {
        if let Some(session) = Self::running() {
            match &mut *Local::get().seated.borrow_mut() {
                Some(own) if ptr::eq(own.session, session) => record(session, &mut own.recorder),
                _ => {}
            }
        }
    }

    #[cold]
    fn take_seat<'s>(&'static self, seat: &'s mut Option<Seated>) -> &'s mut Seated {
        let _ = VACATER.try_with(|_| ());
        let mut recorder = without_signals(|| self.measurement.thread());
        if let Some(greet) = GREETING.get() {
            greet(self, &mut recorder);
        }
        seat.insert(Seated {
            session: self,
            recorder: ManuallyDrop::new(recorder),
        })
    }
}

impl Drop for Vacater {
    fn drop(&mut self) {
        nestable_shield(|| {
            let is_own =
                |seated: &Seated| Session::running().is_some_and(|s| ptr::eq(s, seated.session));
            if let Some(seated) = Local::get().seated.take().filter(is_own) {
                drop(ManuallyDrop::into_inner(seated.recorder));
            }
        });
    }
}
