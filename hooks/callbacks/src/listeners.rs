//! The subscribers of this process, and how one of them is called.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use smallvec::SmallVec;
use zescore_adapter::clock::monotonic_nanos;
use zescore_client::{Domain, Head, Phase};
use zescore_runtime::{PerProcess, run_subscriber, sources};

use crate::subscribers::{self, Subscribers};

/// The domains that anybody has enabled.
static WANTED: AtomicU32 = AtomicU32::new(0);

/// Whether a call has to be reported.
#[inline(always)]
pub fn is_wanted() -> bool {
    WANTED.load(Relaxed) != 0
}

pub fn is_domain_wanted(domain: Domain) -> bool {
    is_any_wanted(bit(domain))
}

/// Takes the domains as their [`bit`]s.
pub fn is_any_wanted(domains: u32) -> bool {
    WANTED.load(Relaxed) & domains != 0
}

pub fn subscribers() -> &'static Subscribers<CFunctions> {
    static ALL: PerProcess<Subscribers<CFunctions>> = PerProcess::new();
    ALL.get_or_init(|| {
        Subscribers::new(|domains| {
            WANTED.store(domains, Relaxed);
            request_all_calls();
        })
    })
}

/// Makes the sources report all calls, if any subscriber wants them.
pub fn request_all_calls() {
    if is_domain_wanted(Domain::DRIVER_CALL) {
        sources().iter().for_each(|it| (it.report_all_calls)());
    }
}

/// Gives the subscribers that want `domain` now, in the order of their subscription.
pub fn listeners(domain: Domain) -> Listeners {
    if !is_domain_wanted(domain) {
        return Listeners::new();
    }
    let all = subscribers().snapshot();
    let wanting = all.iter().filter(|known| known.wants(bit(domain)));
    wanting.cloned().collect()
}

pub type Callback = unsafe extern "C" fn(*const Head, *mut u64, *mut c_void);
pub type Release = unsafe extern "C" fn(*mut c_void);

/// The functions and the data that were passed to `zescore_subscribe`.
pub struct CFunctions {
    pub callback: Callback,
    pub release: Option<Release>,
    /// The address of the subscriber's own data, which is passed back to it.
    pub data: usize,
}

impl subscribers::Client for CFunctions {
    fn release(&self) {
        if let Some(release) = self.release {
            // SAFETY: the subscriber has given both for this.
            run_subscriber(|| unsafe { release(self.data as *mut c_void) });
        }
    }
}

pub type Subscriber = Arc<subscribers::Subscriber<CFunctions>>;
/// The subscribers that get one record.
pub type Listeners = SmallVec<[Subscriber; 2]>;

pub const fn bit(domain: Domain) -> u32 {
    1 << domain.0
}

/// The head of a record of type `R`.
pub fn head<R>(domain: Domain, phase: Phase) -> Head {
    Head {
        size: size_of::<R>() as u32,
        domain,
        phase,
        time: monotonic_nanos(),
    }
}

/// Calls a subscriber back. `record` starts with its [`head`].
pub fn deliver_to<R>(subscriber: &Subscriber, record: &R, slot: &mut u64) {
    subscriber.call_back(|client| {
        let head = std::ptr::from_ref(record).cast();
        // SAFETY: the subscriber has given the function and its data for this.
        run_subscriber(|| unsafe { (client.callback)(head, slot, client.data as *mut c_void) });
    });
}
