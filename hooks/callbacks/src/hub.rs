//! All that one process knows for its subscribers' sake.

use std::ffi::c_void;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use smallvec::SmallVec;
use zescore_adapter::clock::{HostClock, monotonic_nanos};
use zescore_adapter::record::Measurement;
use zescore_client::{Domain, Head, Phase};
use zescore_runtime::{Onlooker, PerProcess, is_lent, lend};

use crate::mail::Mail;
use crate::object::Census;
use crate::subscribers::{self, Subscribers};
use crate::threads::Threads;

/// The domains that anybody has enabled.
static WANTED: AtomicU32 = AtomicU32::new(0);
static SOURCES: OnceLock<Sources> = OnceLock::new();

/// Whether a call has to be reported.
#[inline(always)]
pub fn is_wanted() -> bool {
    WANTED.load(Relaxed) != 0
}

/// A source of operations.
pub trait Collector: Sync {
    fn measurement(&self) -> &Measurement;

    /// Passes on all that has finished, without the usual delay.
    fn collect(&self);
}

/// What the sources of events do for subscribers.
pub struct Sources {
    /// Stops letting unrecorded calls pass.
    pub show_all_calls: fn(),
    /// Gives the warnings that can only be given at the exit.
    pub take_stock: fn(),
}

/// To be called by the library's constructor.
pub fn load(sources: Sources) {
    SOURCES.get_or_init(|| sources);
    zescore_runtime::look_on(&Process);
    // A tool's constructor may have run before ours.
    show_calls_for(WANTED.load(Relaxed));
}

/// To be called before a source's first report.
pub fn serve_as_source(collector: &'static dyn Collector) {
    let hub = Hub::get();
    let measurement = collector.measurement();
    measurement.on_completion(|token, completion| Hub::get().mail.settle(token, completion));
    hub.collector.get_or_init(|| collector);
}

pub type Callback = unsafe extern "C" fn(*const Head, *mut u64, *mut c_void);
pub type Release = unsafe extern "C" fn(*mut c_void);

pub struct Client {
    pub callback: Callback,
    pub release: Option<Release>,
    /// An address, which is the subscriber's to make sense of.
    pub data: usize,
}

impl subscribers::Client for Client {
    fn release(&self) {
        if let Some(release) = self.release {
            // SAFETY: the subscriber has given both for this.
            lend(|| unsafe { release(self.data as *mut c_void) });
        }
    }
}

pub type Subscriber = Arc<subscribers::Subscriber<Client>>;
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
pub fn show<R>(subscriber: &Subscriber, record: &R, slot: &mut u64) {
    subscriber.visit(|client| {
        let head = std::ptr::from_ref(record).cast();
        // SAFETY: the subscriber has given the function and its data for this.
        lend(|| unsafe { (client.callback)(head, slot, client.data as *mut c_void) });
    });
}

pub struct Hub {
    pub subscribers: Subscribers<Client>,
    pub census: Census,
    pub mail: Mail,
    pub threads: Threads,
    collector: OnceLock<&'static dyn Collector>,
    is_exiting: AtomicBool,
}

impl Hub {
    /// At exit, a callback that takes longer is not waited for.
    const PATIENCE: Duration = Duration::from_secs(5);

    pub fn get() -> &'static Self {
        static HUB: PerProcess<Hub> = PerProcess::new();
        let make = || Self {
            subscribers: Subscribers::new(publish),
            census: Census::default(),
            mail: Mail::default(),
            threads: Threads::default(),
            collector: OnceLock::new(),
            is_exiting: AtomicBool::new(false),
        };
        HUB.get_or_make(|| Some(make())).expect("it is always made")
    }

    /// Those who want `domain` now, in the order of their subscription.
    pub fn listeners(&self, domain: Domain) -> Listeners {
        if WANTED.load(Relaxed) & bit(domain) == 0 {
            return Listeners::new();
        }
        let roll = self.subscribers.roll();
        let wanting = roll.iter().filter(|known| known.wants(bit(domain)));
        wanting.cloned().collect()
    }

    pub fn clock(&self) -> Option<&HostClock> {
        Some(self.collector.get()?.measurement().clock())
    }

    pub fn is_exiting(&self) -> bool {
        self.is_exiting.load(SeqCst)
    }

    /// Has the completions of all finished work delivered.
    pub fn flush(&self) {
        if !self.is_exiting() {
            self.collect();
            self.mail.await_delivery(Duration::MAX);
        }
    }

    fn collect(&self) {
        if self.mail.awaits_completions() {
            self.collector.get().iter().for_each(|it| it.collect());
        }
    }

    /// Ends all subscriptions while their owners' static objects are still whole.
    fn close(&self) {
        if self.is_exiting.swap(true, SeqCst) || self.subscribers.roll().is_empty() {
            return;
        }
        // That callback will not return, and may hold a lock that the others need.
        if is_lent() {
            return self.dismiss_all();
        }
        SOURCES.get().iter().for_each(|it| (it.take_stock)());
        self.collect();
        self.mail.give_up_on_completions();
        // Not on this thread, whose thread-local objects have been destroyed.
        self.mail.run(Self::say_farewell);
        self.mail.await_delivery(Self::PATIENCE);
        self.dismiss_all();
    }

    fn say_farewell(&self) {
        self.census.abandon(|_| true);
        self.threads.announce_ends();
        self.dismiss_all();
        let roll = self.subscribers.roll();
        roll.iter().for_each(|it| it.await_release());
    }

    /// They stay on the roll, so that their owners can still unsubscribe.
    fn dismiss_all(&self) {
        for subscriber in self.subscribers.roll().iter().rev() {
            self.subscribers.change_domains(subscriber.id, |_| 0);
            subscriber.dismiss();
        }
    }
}

fn publish(domains: u32) {
    WANTED.store(domains, Relaxed);
    show_calls_for(domains);
}

fn show_calls_for(domains: u32) {
    if domains & bit(Domain::DRIVER_CALL) != 0 {
        SOURCES.get().iter().for_each(|it| (it.show_all_calls)());
    }
}

struct Process;

impl Onlooker for Process {
    fn thread_starts(&self, name: &str) {
        Hub::get().threads.start(name);
    }

    fn warning(&self, message: &std::fmt::Arguments) {
        if WANTED.load(Relaxed) & bit(Domain::WARNING) != 0 {
            Hub::get().mail.warn(&message.to_string());
        }
    }

    fn exit_begins(&self) {
        Hub::get().close();
    }
}
