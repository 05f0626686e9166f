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

/// What is called back.
pub trait Client {
    /// Comes once, after the last visit.
    fn release(&self);
}

pub struct Subscriber<C> {
    pub id: u64,
    client: C,
    domains: AtomicU32,
    /// [`GONE`], and [`VISIT`] for each visit that is under way.
    state: AtomicU32,
    is_released: Mutex<bool>,
    released: Condvar,
}

const GONE: u32 = 1;
const VISIT: u32 = 2;

impl<C: Client> Subscriber<C> {
    pub fn wants(&self, domains: u32) -> bool {
        self.domains.load(Acquire) & domains != 0
    }

    /// Calls the client, unless it has been dismissed.
    pub fn visit(&self, call: impl FnOnce(&C)) {
        let begin = |state| (state & GONE == 0).then_some(state + VISIT);
        if self.state.fetch_update(Acquire, Relaxed, begin).is_ok() {
            call(&self.client);
            if self.state.fetch_sub(VISIT, AcqRel) == GONE | VISIT {
                self.release();
            }
        }
    }

    /// Lets no further visit begin. The client is released now, or by the last visit to end.
    pub fn dismiss(&self) {
        if self.state.fetch_or(GONE, AcqRel) == 0 {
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

/// In the order of subscription. It is replaced and never changed, so callbacks run without a lock.
pub type Roll<C> = Arc<[Arc<Subscriber<C>>]>;

pub struct Subscribers<C> {
    roll: Mutex<Roll<C>>,
    /// Is told which domains anybody wants, in the order of the changes.
    publish: Box<dyn Fn(u32) + Send + Sync>,
}

impl<C: Client> Subscribers<C> {
    pub fn new(publish: impl Fn(u32) + Send + Sync + 'static) -> Self {
        Self {
            roll: Mutex::new(Roll::default()),
            publish: Box::new(publish),
        }
    }

    pub fn roll(&self) -> Roll<C> {
        lock(&self.roll).clone()
    }

    pub fn find(&self, id: u64) -> Option<Arc<Subscriber<C>>> {
        self.roll().iter().find(|known| known.id == id).cloned()
    }

    pub fn add(&self, client: C) -> u64 {
        // It goes on in a forked child, where an inherited id must name nobody.
        static LAST_ID: AtomicU64 = AtomicU64::new(0);
        let mut roll = lock(&self.roll);
        let id = LAST_ID.fetch_add(1, Relaxed) + 1;
        let subscriber = Subscriber {
            id,
            client,
            domains: AtomicU32::new(0),
            state: AtomicU32::new(0),
            is_released: Mutex::new(false),
            released: Condvar::new(),
        };
        *roll = roll.iter().cloned().chain([subscriber.into()]).collect();
        id
    }

    /// Says whether there is such a subscriber.
    pub fn change_domains(&self, id: u64, change: impl FnOnce(u32) -> u32) -> bool {
        let roll = lock(&self.roll);
        let Some(subscriber) = roll.iter().find(|known| known.id == id) else {
            return false;
        };
        let domains = change(subscriber.domains.load(Relaxed));
        subscriber.domains.store(domains, Release);
        self.announce(&roll);
        true
    }

    /// Only one of several callers gets the subscriber, which is then to be dismissed.
    pub fn remove(&self, id: u64) -> Option<Arc<Subscriber<C>>> {
        let mut roll = lock(&self.roll);
        let subscriber = roll.iter().find(|known| known.id == id)?.clone();
        let others = roll.iter().filter(|known| known.id != id);
        *roll = others.cloned().collect();
        self.announce(&roll);
        Some(subscriber)
    }

    fn announce(&self, roll: &Roll<C>) {
        let wanted = roll.iter().map(|known| known.domains.load(Relaxed));
        (self.publish)(wanted.fold(0, |all, domains| all | domains));
    }
}

/// Nothing that runs under these locks can panic halfway through a change.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(|error| error.into_inner())
}

#[cfg(test)]
mod tests;
