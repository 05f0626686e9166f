//! From an address to its regions. Symbols are read once, for the first thread that asks.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hashbrown::HashMap;
use parking_lot::Mutex;
use zescore_adapter::record::RegionRef;
use zescore_process::{PerProcess, Session};

use crate::module::{Modules, exported_name};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Code {
    /// The first instruction of an instrumented function.
    Entry(usize),
    /// An instruction that makes a call, in a function and those inlined into it.
    Call(usize),
}

/// Outermost first, and without those that are filtered.
type Regions = Arc<[RegionRef]>;

/// Counts the calls of `dlclose`.
static EPOCH: AtomicU64 = AtomicU64::new(0);

#[derive(Default)]
struct Known {
    /// The epoch, and the session's address, which is another in a forked child.
    valid_for: (u64, usize),
    regions: HashMap<Code, Regions>,
}

impl Known {
    #[inline]
    fn regions(&mut self, session: &Session) -> &mut HashMap<Code, Regions> {
        let now = (EPOCH.load(Relaxed), std::ptr::from_ref(session).addr());
        if std::mem::replace(&mut self.valid_for, now) != now {
            self.regions.clear();
        }
        &mut self.regions
    }
}

thread_local! {
    static ON_THREAD: RefCell<Known> = RefCell::default();
}

pub fn forget_addresses() {
    EPOCH.fetch_add(1, Relaxed);
}

#[inline]
pub fn with<R>(session: &Session, code: Code, mut look: impl FnMut(&[RegionRef]) -> R) -> R {
    let on_thread = ON_THREAD.try_with(|known| {
        look(
            known
                .borrow_mut()
                .regions(session)
                .entry(code)
                .or_insert_with(|| shared(session, code)),
        )
    });
    // The program's destructors may run after the thread's own.
    on_thread.unwrap_or_else(|_| look(&shared(session, code)))
}

#[cold]
fn shared(session: &Session, code: Code) -> Regions {
    static SHARED: PerProcess<Mutex<(Known, Modules)>> = PerProcess::new();
    let Some(shared) = SHARED.get_or_make(|| Some(Mutex::default())) else {
        return Regions::default();
    };
    if let Some(regions) = shared.lock().0.regions(session).get(&code) {
        return regions.clone();
    }
    // This takes the dynamic linker's lock, which a constructor holds when it asks for ours.
    let exported = exported_name(code);
    let (known, modules) = &mut *shared.lock();
    let regions = modules.regions(code, exported).into_iter();
    let regions: Regions = regions
        .filter_map(|region| session.region(region))
        .collect();
    known.regions(session).insert(code, regions.clone());
    regions
}
