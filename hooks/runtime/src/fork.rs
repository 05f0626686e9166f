//! A forked child inherits our memory but not our threads, so it starts over.

use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU32};
use std::sync::{Once, OnceLock};
use std::time::Duration;

use crate::fork_gate::ForkGate;
use crate::local::Local;

/// A step of a worker that takes longer is stuck in a driver, or behind the thread that forks.
const LONGEST_STEP: Duration = Duration::from_millis(200);

static GATE: PerProcess<ForkGate> = PerProcess::new();

/// How many forks lie between the first process and this one.
static GENERATION: AtomicU32 = AtomicU32::new(0);

/// A value that each process makes for itself on first use, and never drops.
///
/// A child leaves its parent's value untouched, since any lock in it may be held for good.
pub struct PerProcess<T: Sync + Send + 'static>(AtomicPtr<ProcessValue<T>>);

struct ProcessValue<T> {
    generation: u32,
    value: OnceLock<Option<T>>,
}

impl<T: Sync + Send> PerProcess<T> {
    #[expect(clippy::new_without_default, reason = "it is only of use in a static")]
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    #[inline]
    pub fn get(&self) -> Option<&'static T> {
        Self::own(self.0.load(Acquire))?.value.get()?.as_ref()
    }

    /// The value, or `None` for good if `make` gave none.
    #[inline]
    pub fn get_or_make(&self, make: impl FnOnce() -> Option<T>) -> Option<&'static T> {
        loop {
            let current = self.0.load(Acquire);
            match Self::own(current) {
                Some(stored) => return stored.value.get_or_init(make).as_ref(),
                None => self.replace(current),
            }
        }
    }

    /// The value, which `make` cannot fail to give.
    #[inline]
    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &'static T {
        (self.get_or_make(|| Some(make()))).expect("it is always made")
    }

    fn own(stored: *mut ProcessValue<T>) -> Option<&'static ProcessValue<T>> {
        // SAFETY: a value that has been published is never freed.
        unsafe { stored.as_ref() }.filter(|stored| stored.generation == GENERATION.load(Relaxed))
    }

    #[cold]
    fn replace(&self, inherited: *mut ProcessValue<T>) {
        watch_forks();
        let fresh = Box::into_raw(Box::new(ProcessValue {
            generation: GENERATION.load(Relaxed),
            value: OnceLock::new(),
        }));
        let exchanged = self.0.compare_exchange(inherited, fresh, AcqRel, Acquire);
        if exchanged.is_err() {
            // SAFETY: another thread has been faster, so ours has not been published.
            drop(unsafe { Box::from_raw(fresh) });
        }
    }
}

/// The gate that every fork of this process closes.
pub(crate) fn gate() -> &'static ForkGate {
    GATE.get_or_init(ForkGate::default)
}

pub(crate) fn watch_forks() {
    extern "C" fn before() {
        if let Some(gate) = GATE.get() {
            gate.close(LONGEST_STEP);
        }
        // Our allocator is locked next, and a fork handler of the program's may be instrumented.
        let local = Local::get();
        local.was_inside.set(local.is_inside.replace(true));
    }
    fn resume() {
        let local = Local::get();
        local.is_inside.set(local.was_inside.get());
    }
    extern "C" fn in_parent() {
        resume();
        if let Some(gate) = GATE.get() {
            gate.open();
        }
    }
    extern "C" fn in_child() {
        resume();
        GENERATION.fetch_add(1, Relaxed);
    }

    static WATCHING: Once = Once::new();
    WATCHING.call_once(|| {
        // SAFETY: the handlers live as long as the process, for the library is never unloaded.
        unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
    });
}
