//! Events of every kind, and the events of one append.

use std::ffi::c_void;
use std::ptr::{from_ref, null, null_mut};

use level_zero_sys::*;

use super::{FOREVER, Gpu};
use crate::{ze, ze_get, ze_try};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    Plain,
    Timestamp,
    /// An event from a pool with `KERNEL_MAPPED_TIMESTAMP`.
    Mapped,
    Ipc,
    IpcTimestamp,
    /// An event from a pool with the counter-based descriptor.
    CounterPool,
    CounterPoolTimestamp,
    /// An event from `zeEventCounterBasedCreate`, which needs API 1.15.
    Counter,
    CounterTimestamp,
    /// A counter-based event with `HOST_TIMESTAMP`.
    CounterMapped,
    /// An event from `zexCounterBasedEventCreate2`, which the tracing layer does not see.
    Zex,
    ZexTimestamp,
}

use EventKind::*;

impl EventKind {
    pub const ALL: [Self; 12] = [
        Plain,
        Timestamp,
        Mapped,
        Ipc,
        IpcTimestamp,
        CounterPool,
        CounterPoolTimestamp,
        Counter,
        CounterTimestamp,
        CounterMapped,
        Zex,
        ZexTimestamp,
    ];

    /// Whether the event is counter-based: only in-order lists may signal it, and nothing may reset
    /// it.
    pub fn is_counter_based(self) -> bool {
        !matches!(self, Plain | Timestamp | Mapped | Ipc | IpcTimestamp)
    }

    pub fn has_timestamps(self) -> bool {
        !matches!(self, Plain | Ipc | CounterPool | Counter | Zex)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    pub handle: ze_event_handle_t,
    /// The pool that holds only this event, or null.
    pub pool: ze_event_pool_handle_t,
}

impl Gpu {
    pub fn event(self, kind: EventKind) -> Event {
        let handle = match kind {
            Counter | CounterTimestamp | CounterMapped => {
                let desc = counter_desc(ZE_STRUCTURE_TYPE_EVENT_COUNTER_BASED_DESC, kind);
                ze_get!(EventCounterBasedCreate(self.context, self.device, &desc))
            }
            Zex | ZexTimestamp => self.zex_event(kind),
            _ => return Event::in_pool(self.pool(kind)),
        };
        let pool = ze_event_pool_handle_t::NULL;
        Event { handle, pool }
    }

    fn pool(self, kind: EventKind) -> ze_event_pool_handle_t {
        let counter_based = ze_event_pool_counter_based_exp_desc_t {
            stype: ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC,
            pNext: null(),
            flags: ZE_EVENT_POOL_COUNTER_BASED_EXP_FLAG_IMMEDIATE
                | ZE_EVENT_POOL_COUNTER_BASED_EXP_FLAG_NON_IMMEDIATE,
        };
        let flags = match kind {
            Timestamp | CounterPoolTimestamp => ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP,
            Mapped => ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP,
            Ipc => ZE_EVENT_POOL_FLAG_IPC,
            IpcTimestamp => ZE_EVENT_POOL_FLAG_IPC | ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP,
            _ => 0,
        };
        let desc = ze_event_pool_desc_t {
            stype: ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
            pNext: match kind.is_counter_based() {
                true => from_ref(&counter_based).cast(),
                false => null(),
            },
            flags: flags | ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
            count: 1,
        };
        ze_get!(EventPoolCreate(self.context, &desc, 0, null_mut()))
    }

    fn zex_event(self, kind: EventKind) -> ze_event_handle_t {
        const ZEX_STRUCTURE_COUNTER_BASED_EVENT_DESC: ze_structure_type_t = 0x0003_001c;
        let name = c"zexCounterBasedEventCreate2".as_ptr();
        let address: *mut c_void = ze_get!(DriverGetExtensionFunctionAddress(self.driver, name));
        let desc = counter_desc(ZEX_STRUCTURE_COUNTER_BASED_EVENT_DESC, kind);
        let mut event = ze_event_handle_t::NULL;
        // SAFETY: the function has the parameters of the standard one that grew out of it.
        let result = unsafe {
            let create: ze_pfnEventCounterBasedCreate_t = std::mem::transmute(address);
            create.unwrap()(self.context, self.device, &desc, &mut event)
        };
        assert_eq!(result, ZE_RESULT_SUCCESS);
        event
    }
}

fn counter_desc(stype: ze_structure_type_t, kind: EventKind) -> ze_event_counter_based_desc_t {
    let timestamps = match kind {
        CounterMapped => ZE_EVENT_COUNTER_BASED_FLAG_HOST_TIMESTAMP,
        _ => ZE_EVENT_COUNTER_BASED_FLAG_DEVICE_TIMESTAMP * u32::from(kind.has_timestamps()),
    };
    ze_event_counter_based_desc_t {
        stype,
        pNext: null(),
        flags: ZE_EVENT_COUNTER_BASED_FLAG_IMMEDIATE
            | ZE_EVENT_COUNTER_BASED_FLAG_NON_IMMEDIATE
            | ZE_EVENT_COUNTER_BASED_FLAG_HOST_VISIBLE
            | timestamps,
        signal: ZE_EVENT_SCOPE_FLAG_HOST,
        wait: ZE_EVENT_SCOPE_FLAG_HOST,
    }
}

impl Event {
    /// The first event of a pool.
    pub fn in_pool(pool: ze_event_pool_handle_t) -> Self {
        let desc = ze_event_desc_t {
            stype: ZE_STRUCTURE_TYPE_EVENT_DESC,
            signal: ZE_EVENT_SCOPE_FLAG_HOST,
            wait: ZE_EVENT_SCOPE_FLAG_HOST,
            ..Default::default()
        };
        let handle = ze_get!(EventCreate(pool, &desc));
        Self { handle, pool }
    }

    /// Opens the same event under a second handle, as another process would have it.
    pub fn through_ipc(self, gpu: Gpu) -> Self {
        let handle = ze_get!(EventPoolGetIpcHandle(self.pool));
        Self::in_pool(ze_get!(EventPoolOpenIpcHandle(gpu.context, handle)))
    }

    /// Gives the events for an append that signals this event and waits for others.
    pub fn after(self, waits: impl IntoIterator<Item = Self>) -> Events {
        after(waits).signalling(Some(self))
    }

    pub fn wait(self) {
        ze!(EventHostSynchronize(self.handle, FOREVER));
    }

    /// Waits for the event, and says whether it was signalled in time.
    pub fn wait_for(self, nanoseconds: u64) -> bool {
        is_ready(ze_try!(EventHostSynchronize(self.handle, nanoseconds)))
    }

    /// Asks `zeEventQueryStatus`.
    pub fn is_signalled(self) -> bool {
        is_ready(ze_try!(EventQueryStatus(self.handle)))
    }

    pub fn signal(self) {
        ze!(EventHostSignal(self.handle));
    }

    pub fn reset(self) {
        ze!(EventHostReset(self.handle));
    }

    pub fn timestamps(self) -> ze_kernel_timestamp_result_t {
        ze_get!(EventQueryKernelTimestamp(self.handle))
    }

    pub fn destroy(self) {
        ze!(EventDestroy(self.handle));
        if !self.pool.is_null() {
            ze!(EventPoolDestroy(self.pool));
        }
    }
}

pub(super) fn is_ready(status: ze_result_t) -> bool {
    let known = matches!(status, ZE_RESULT_SUCCESS | ZE_RESULT_NOT_READY);
    assert!(known, "the status is {status:#x}");
    status == ZE_RESULT_SUCCESS
}

/// What an append signals and waits for: `()`, `done`, `after([gate])` or `done.after([gate])`.
#[derive(Clone, Debug, Default)]
pub struct Events {
    signal: ze_event_handle_t,
    waits: Vec<ze_event_handle_t>,
}

/// Gives the events for an append that only waits.
pub fn after(waits: impl IntoIterator<Item = Event>) -> Events {
    Events {
        signal: ze_event_handle_t::NULL,
        waits: waits.into_iter().map(|event| event.handle).collect(),
    }
}

impl Events {
    pub fn signalling(self, event: Option<Event>) -> Self {
        let signal = event.map(|event| event.handle).unwrap_or_default();
        Self { signal, ..self }
    }

    /// The last three parameters of an append.
    pub fn parameters(&mut self) -> (ze_event_handle_t, u32, *mut ze_event_handle_t) {
        match self.waits.len() {
            0 => (self.signal, 0, null_mut()),
            count => (self.signal, count as u32, self.waits.as_mut_ptr()),
        }
    }
}

impl From<()> for Events {
    fn from((): ()) -> Self {
        Self::default()
    }
}

impl From<Event> for Events {
    fn from(signal: Event) -> Self {
        Some(signal).into()
    }
}

impl From<Option<Event>> for Events {
    fn from(signal: Option<Event>) -> Self {
        Self::default().signalling(signal)
    }
}
