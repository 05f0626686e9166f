//! From an address to its regions. Symbols are read once, for the first thread that asks.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hashbrown::HashMap;
use parking_lot::Mutex;
use zescore_adapter::definitions::Region;
use zescore_adapter::record::RegionRef;
use zescore_adapter::signals::without_signals;

use super::module::{Code, Modules, exported_name};
use crate::{PerProcess, Session};

/// The regions at one address, outermost first, and without those that are filtered.
type RegionChain = Arc<[RegionRef]>;

/// Counts the calls of `dlclose`.
static EPOCH: AtomicU64 = AtomicU64::new(0);

static SHARED: PerProcess<Mutex<(AddressCache, Modules)>> = PerProcess::new();

/// An instrumented function's address, and its region unless it is filtered.
type Recent = (usize, Option<RegionRef>);

const RECENT: usize = 256;

#[derive(Default)]
struct AddressCache {
    /// The epoch, and the session's address, which is another in a forked child.
    valid_for: (u64, usize),
    regions: HashMap<Code, RegionChain>,
    /// A direct-mapped cache in front of `regions`. It is empty until it is needed.
    recent: Vec<Recent>,
}

impl AddressCache {
    #[inline]
    fn regions(&mut self, session: &Session) -> &mut HashMap<Code, RegionChain> {
        let now = validity(session);
        if std::mem::replace(&mut self.valid_for, now) != now {
            self.regions.clear();
            self.recent.clear();
        }
        &mut self.regions
    }
}

#[inline]
fn validity(session: &Session) -> (u64, usize) {
    (EPOCH.load(Relaxed), std::ptr::from_ref(session).addr())
}

thread_local! {
    static ON_THREAD: RefCell<AddressCache> = RefCell::default();
}

pub fn forget_addresses() {
    EPOCH.fetch_add(1, Relaxed);
}

/// The region of the instrumented function at `address`, unless it is filtered.
#[inline(always)]
pub fn function(session: &Session, address: usize) -> Option<RegionRef> {
    // Functions are aligned to 16 bytes.
    let index = (address >> 4) % RECENT;
    let recent = ON_THREAD.try_with(|known| {
        let known = known.try_borrow().ok()?;
        let &(recent, region) = known.recent.get(index)?;
        (recent == address && known.valid_for == validity(session)).then_some(region)
    });
    match recent {
        Ok(Some(region)) => region,
        _ => look_up_function(session, address, index),
    }
}

#[inline(never)]
fn look_up_function(session: &Session, address: usize, index: usize) -> Option<RegionRef> {
    let code = Code::Entry(address);
    let has =
        |known: &RefCell<AddressCache>| known.borrow_mut().regions(session).contains_key(&code);
    let find = || with(session, code, |all| all.first().copied());
    let region = match ON_THREAD.try_with(has).unwrap_or(false) {
        true => find(),
        false => without_signals(|| (!is_on_signal_stack() || is_known(session, code)).then(find))?,
    };
    _ = ON_THREAD.try_with(|known| {
        let recent = &mut known.borrow_mut().recent;
        recent.resize(RECENT, Recent::default());
        recent[index] = (address, region);
    });
    region
}

/// The function that a call returns to at `address`, with the call's file and line if there is debug
/// information.
pub fn place_of_call(address: usize) -> Option<Region> {
    let shared = SHARED.get_or_init(Mutex::default);
    shared.lock().1.place(address.checked_sub(1)?)
}

/// The file and the line of the call at `address`, if that is in the program's own source.
pub fn place_in_program(address: usize) -> Option<(String, u32)> {
    let shared = SHARED.get_or_make(|| Some(Mutex::default()))?;
    shared.lock().1.place_in_program(address)
}

/// Whether the thread is on an alternate signal stack, which may be too small for reading symbols.
fn is_on_signal_stack() -> bool {
    // SAFETY: all zeros are a valid `stack_t`, and the call only writes to it.
    unsafe {
        let mut stack: libc::stack_t = std::mem::zeroed();
        libc::sigaltstack(std::ptr::null(), &mut stack);
        stack.ss_flags & libc::SS_ONSTACK != 0
    }
}

fn is_known(session: &Session, code: Code) -> bool {
    let knows =
        |shared: &Mutex<(AddressCache, _)>| shared.lock().0.regions(session).contains_key(&code);
    SHARED.get().is_some_and(knows)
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
fn shared(session: &Session, code: Code) -> RegionChain {
    let Some(shared) = SHARED.get_or_make(|| Some(Mutex::default())) else {
        return RegionChain::default();
    };
    if let Some(regions) = shared.lock().0.regions(session).get(&code) {
        return regions.clone();
    }
    // This takes the dynamic linker's lock, which a constructor holds when it asks for ours, and
    // which an allocator must not wait for.
    let is_nameless = shared.lock().1.is_nameless(code);
    let exported = is_nameless.then(|| exported_name(code)).flatten();
    let (known, modules) = &mut *shared.lock();
    let measurement = &session.measurement;
    let regions: RegionChain = match code {
        Code::Place(address, call) => (modules.place_in_program(address).into_iter())
            .map(|place| measurement.region(measurement.definition_of(call).at(place)))
            .collect(),
        _ => (modules.regions(code, exported).into_iter())
            .filter_map(|region| session.region(region))
            .collect(),
    };
    known.regions(session).insert(code, regions.clone());
    regions
}
