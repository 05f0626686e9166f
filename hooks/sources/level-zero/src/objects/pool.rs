//! An event pool, and the kind of event that it gives.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use hashbrown::HashSet;
use level_zero_sys::*;
use parking_lot::Mutex;

/// Who wanted an event to have timestamps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timestamps {
    None,
    /// We have added them to the pool, and the program does not know.
    Added,
    /// The program has asked for them, and may query them.
    Asked,
}

/// What is fixed about an event when it is created.
#[derive(Clone, Copy, Debug)]
pub struct EventKind {
    pub timestamps: Timestamps,
    /// The event has timestamps, and the host can read them.
    pub readable: bool,
    pub counter_based: bool,
    /// The event's pool has the IPC flag.
    pub ipc: bool,
    /// The program may ask for the event's timestamps in host time.
    pub mapped: bool,
}

impl EventKind {
    /// The kind of an event whose creation we did not see. The driver's extension functions that
    /// we do not wrap make counter-based events.
    pub const UNKNOWN: Self = Self {
        timestamps: Timestamps::Asked,
        readable: false,
        counter_based: true,
        ipc: false,
        mapped: false,
    };
}

pub struct Pool {
    pub context: ze_context_handle_t,
    pub events: EventKind,
    /// The flags that we have added to the program's.
    pub added: ze_event_pool_flags_t,
    is_shared: AtomicBool,
    members: Mutex<HashSet<ze_event_handle_t>>,
}

/// What a pool's descriptor has chained to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extension {
    None,
    CounterBased,
    Other,
}

impl Pool {
    /// The pool that the program gets for `flags`. If we `may_add` flags, an ordinary pool gets
    /// those that let its events time a command.
    pub fn new(
        context: ze_context_handle_t,
        flags: ze_event_pool_flags_t,
        extension: Extension,
        may_add: bool,
    ) -> Self {
        let ipc = flags & ZE_EVENT_POOL_FLAG_IPC != 0;
        let mapped = flags & ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP != 0;
        let asked = mapped || flags & ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP != 0;
        let is_ordinary = extension == Extension::None && !ipc;
        let (timestamps, wanted) = match (asked, may_add && is_ordinary) {
            (true, true) => (Timestamps::Asked, ZE_EVENT_POOL_FLAG_HOST_VISIBLE),
            (true, false) => (Timestamps::Asked, 0),
            (false, true) => (
                Timestamps::Added,
                ZE_EVENT_POOL_FLAG_HOST_VISIBLE | ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP,
            ),
            (false, false) => (Timestamps::None, 0),
        };
        let is_visible = (flags | wanted) & ZE_EVENT_POOL_FLAG_HOST_VISIBLE != 0;
        Self {
            context,
            events: EventKind {
                timestamps,
                readable: is_visible && timestamps != Timestamps::None,
                counter_based: extension == Extension::CounterBased,
                ipc,
                mapped,
            },
            added: wanted & !flags,
            is_shared: AtomicBool::new(false),
            members: Mutex::default(),
        }
    }

    /// Notes that another process may use the pool's events.
    pub fn share(&self) {
        self.is_shared.store(true, Relaxed);
    }

    pub fn is_shared(&self) -> bool {
        self.is_shared.load(Relaxed)
    }

    pub fn add_member(&self, event: ze_event_handle_t) {
        self.members.lock().insert(event);
    }

    pub fn remove_member(&self, event: ze_event_handle_t) {
        self.members.lock().remove(&event);
    }

    pub fn members(&self) -> Vec<ze_event_handle_t> {
        self.members.lock().iter().copied().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONTEXT: ze_context_handle_t = ze_context_handle_t::NULL;

    #[test]
    fn a_plain_pool_becomes_readable() {
        let pool = Pool::new(CONTEXT, 0, Extension::None, true);
        let both = ZE_EVENT_POOL_FLAG_HOST_VISIBLE | ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP;
        assert_eq!((pool.added, pool.events.readable), (both, true));
    }

    #[test]
    fn a_mapped_pool_gets_no_second_timestamp_flag() {
        let mapped = ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP;
        let pool = Pool::new(CONTEXT, mapped, Extension::None, true);
        assert_eq!(pool.added, ZE_EVENT_POOL_FLAG_HOST_VISIBLE);
    }

    #[test]
    fn ipc_and_extended_pools_stay_as_they_are() {
        for (flags, extension) in [
            (ZE_EVENT_POOL_FLAG_IPC, Extension::None),
            (0, Extension::CounterBased),
            (0, Extension::Other),
        ] {
            assert_eq!(Pool::new(CONTEXT, flags, extension, true).added, 0);
        }
    }
}
