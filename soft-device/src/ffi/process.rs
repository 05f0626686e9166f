//! State that belongs to one process, and that a forked child does not inherit.

use std::ops::Deref;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::*};

static GENERATION: AtomicUsize = AtomicUsize::new(0);

/// A value that each process creates at its first use. A forked child has none of its parent's
/// threads and may have inherited held locks, so it abandons the parent's value and starts afresh.
pub struct PerProcess<T> {
    /// Null, or a leaked instance.
    current: AtomicPtr<Instance<T>>,
    create: fn() -> T,
}

struct Instance<T> {
    generation: usize,
    value: OnceLock<T>,
}

impl<T: Send + Sync> PerProcess<T> {
    pub const fn new(create: fn() -> T) -> Self {
        Self {
            current: AtomicPtr::new(null_mut()),
            create,
        }
    }

    /// Gives the value if this process has created it.
    pub fn if_created(&self) -> Option<&T> {
        self.cell().get()
    }

    fn cell(&self) -> &OnceLock<T> {
        let generation = generation();
        loop {
            let current = self.current.load(Acquire);
            // SAFETY: an instance is never freed.
            if let Some(instance) = unsafe { current.as_ref() }
                && instance.generation == generation
            {
                return &instance.value;
            }
            let value = OnceLock::new();
            let fresh = Box::leak(Box::new(Instance { generation, value }));
            // A thread that loses this race leaks an empty instance, and takes the winner's.
            let _ = self
                .current
                .compare_exchange(current, fresh, AcqRel, Acquire);
        }
    }
}

impl<T: Send + Sync> Deref for PerProcess<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.cell().get_or_init(self.create)
    }
}

/// The number of forks between the process that loaded the library and this one.
pub fn generation() -> usize {
    GENERATION.load(Relaxed)
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

extern "C" fn on_load() {
    // SAFETY: the handler only writes an atomic, and the library is never unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(on_fork)) };
}

extern "C" fn on_fork() {
    GENERATION.fetch_add(1, Relaxed);
}
