//! An event pool, which decides whether its events can time a command.

use hashbrown::HashSet;
use level_zero_sys::*;
use parking_lot::Mutex;

use super::{EventKind, Timestamps};

const READABLE: ze_event_pool_flags_t =
    ZE_EVENT_POOL_FLAG_HOST_VISIBLE | ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP;

pub struct Pool {
    pub events: EventKind,
    /// The flags that we have added to the program's.
    pub added: ze_event_pool_flags_t,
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
    /// The pool that the program gets for `flags`. If `improve`, we add what we need to read it,
    /// where that is known to change nothing else.
    pub fn new(flags: ze_event_pool_flags_t, extension: Extension, improve: bool) -> Self {
        let has = |flag| flags & flag != 0;
        let (shared, mapped) = (
            has(ZE_EVENT_POOL_FLAG_IPC),
            has(ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP),
        );
        let asked = mapped || has(ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP);
        let improve = improve && extension == Extension::None && !shared && !mapped;
        let timestamps = if asked && shared {
            Timestamps::Exposed
        } else if asked {
            Timestamps::Asked
        } else if improve {
            Timestamps::Added
        } else {
            Timestamps::None
        };
        let visible = improve || has(ZE_EVENT_POOL_FLAG_HOST_VISIBLE);
        Self {
            events: EventKind {
                timestamps,
                readable: visible && timestamps != Timestamps::None,
                counter_based: extension == Extension::CounterBased,
                shared,
                mapped,
            },
            added: if improve { READABLE & !flags } else { 0 },
            members: Mutex::default(),
        }
    }

    pub fn admit(&self, event: ze_event_handle_t) {
        self.members.lock().insert(event);
    }

    pub fn dismiss(&self, event: ze_event_handle_t) {
        self.members.lock().remove(&event);
    }

    pub fn members(&self) -> Vec<ze_event_handle_t> {
        self.members.lock().iter().copied().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_pool_becomes_readable() {
        let pool = Pool::new(0, Extension::None, true);
        assert_eq!((pool.added, pool.events.readable), (READABLE, true));
    }

    #[test]
    fn shared_mapped_and_extended_pools_stay_as_they_are() {
        for (flags, extension) in [
            (ZE_EVENT_POOL_FLAG_IPC, Extension::None),
            (ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP, Extension::None),
            (0, Extension::CounterBased),
            (0, Extension::Other),
        ] {
            assert_eq!(Pool::new(flags, extension, true).added, 0);
        }
    }
}
