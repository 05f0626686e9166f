//! Who is subscribed, and when a callback may run. It knows nothing of records.
//!
//! The tests run this under loom, which tries every interleaving and reports data races.

#[cfg(test)]
use loom::sync::{Condvar, Mutex, MutexGuard, atomic};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
#[cfg(not(test))]
use std::sync::{Condvar, Mutex, MutexGuard, atomic};

use atomic::AtomicU32;

/// The code and data of a subscriber.
pub trait Client {
    /// Releases the client. This is called once, after its last callback has returned.
    fn release(&self);
}

pub struct Subscriber<C> {
    pub id: u64,
    client: C,
    domains: AtomicU32,
    /// The sum of [`CLOSED`], and of [`RUNNING_CALLBACK`] for each callback that is under way.
    state: AtomicU32,
    is_released: Mutex<bool>,
    released: Condvar,
}

const CLOSED: u32 = 1;
const RUNNING_CALLBACK: u32 = 2;

impl<C: Client> Subscriber<C> {
    pub fn wants(&self, domains: u32) -> bool {
        self.domains.load(Acquire) & domains != 0
    }

    /// Calls the client, unless the subscriber has been closed.
    pub fn call_back(&self, call: impl FnOnce(&C)) {
        let begin = |state| (state & CLOSED == 0).then_some(state + RUNNING_CALLBACK);
        if self.state.fetch_update(Acquire, Relaxed, begin).is_ok() {
            call(&self.client);
            if self.state.fetch_sub(RUNNING_CALLBACK, AcqRel) == CLOSED | RUNNING_CALLBACK {
                self.release();
            }
        }
    }

    /// Lets no further callback begin. The client is released now, or by the last callback to end.
    pub fn close(&self) {
        if self.state.fetch_or(CLOSED, AcqRel) == 0 {
            self.release();
        }
    }

    pub fn await_release(&self) {
        let mut is_released = lock(&self.is_released);
        while !*is_released {
            is_released = (self.released.wait(is_released)).unwrap_or_else(|e| e.into_inner());
        }
    }

    fn release(&self) {
        self.client.release();
        *lock(&self.is_released) = true;
        self.released.notify_all();
    }
}

/// All subscribers, in the order of subscription. The list is replaced and never changed, so
/// callbacks run without a lock.
pub type SubscriberList<C> = Arc<[Arc<Subscriber<C>>]>;

pub struct Subscribers<C> {
    list: Mutex<SubscriberList<C>>,
    /// This function is told which domains anybody wants, in the order of the changes.
    publish: Box<dyn Fn(u32) + Send + Sync>,
}

impl<C: Client> Subscribers<C> {
    pub fn new(publish: impl Fn(u32) + Send + Sync + 'static) -> Self {
        Self {
            list: Mutex::new(SubscriberList::default()),
            publish: Box::new(publish),
        }
    }

    pub fn snapshot(&self) -> SubscriberList<C> {
        lock(&self.list).clone()
    }

    pub fn find(&self, id: u64) -> Option<Arc<Subscriber<C>>> {
        self.snapshot().iter().find(|known| known.id == id).cloned()
    }

    pub fn add(&self, client: C) -> u64 {
        // The numbering goes on in a forked child, where an inherited id must name nobody.
        static LAST_ID: AtomicU64 = AtomicU64::new(0);
        let mut list = lock(&self.list);
        let id = LAST_ID.fetch_add(1, Relaxed) + 1;
        let subscriber = Subscriber {
            id,
            client,
            domains: AtomicU32::new(0),
            state: AtomicU32::new(0),
            is_released: Mutex::new(false),
            released: Condvar::new(),
        };
        *list = list.iter().cloned().chain([subscriber.into()]).collect();
        id
    }

    /// Changes a subscriber's domains, and says whether there is such a subscriber.
    pub fn change_domains(&self, id: u64, change: impl FnOnce(u32) -> u32) -> bool {
        let list = lock(&self.list);
        let Some(subscriber) = list.iter().find(|known| known.id == id) else {
            return false;
        };
        let domains = change(subscriber.domains.load(Relaxed));
        subscriber.domains.store(domains, Release);
        self.publish_domains(&list);
        true
    }

    /// Removes a subscriber. Only one of several callers gets it, and must then close it.
    pub fn remove(&self, id: u64) -> Option<Arc<Subscriber<C>>> {
        let mut list = lock(&self.list);
        let subscriber = list.iter().find(|known| known.id == id)?.clone();
        let others = list.iter().filter(|known| known.id != id);
        *list = others.cloned().collect();
        self.publish_domains(&list);
        Some(subscriber)
    }

    fn publish_domains(&self, list: &SubscriberList<C>) {
        let wanted = list.iter().map(|known| known.domains.load(Relaxed));
        (self.publish)(wanted.fold(0, |all, domains| all | domains));
    }
}

/// Nothing that runs under these locks can panic halfway through a change.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(|error| error.into_inner())
}

#[cfg(test)]
mod tests;
