//! `zeEvent*`, and Intel's `zex` creators of counter-based events.

use super::publish;
use crate::context::Context;
use crate::error::{Error, Result, require};
use crate::event::{Event, EventPool};
use crate::ffi::{Address, Chain, In, Out};
use crate::handles::WithHandle;
use crate::latch::Signal;
use crate::timing::garbage;
use crate::topology::Device;
use level_zero_sys::*;
use std::sync::Arc;
use std::time::Duration;

const LIST_KINDS: u32 =
    ZE_EVENT_COUNTER_BASED_FLAG_IMMEDIATE | ZE_EVENT_COUNTER_BASED_FLAG_NON_IMMEDIATE;
const TIMESTAMPS: u32 =
    ZE_EVENT_COUNTER_BASED_FLAG_DEVICE_TIMESTAMP | ZE_EVENT_COUNTER_BASED_FLAG_HOST_TIMESTAMP;
const NO_EXTERNAL_COUNTER: &str = "the software device has no events on the program's own counters";

pub fn create(
    pool: WithHandle<EventPool>,
    desc: In<ze_event_desc_t>,
    out: Out<ze_event_handle_t>,
) -> Result {
    let desc = desc.get()?;
    require(
        desc.index < pool.count,
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "the index is beyond the pool",
    )?;
    publish(Event::in_pool(pool, &desc), out)
}

pub fn with_default_list_kind(
    flags: ze_event_counter_based_flags_t,
) -> ze_event_counter_based_flags_t {
    if flags & LIST_KINDS == 0 {
        flags | ZE_EVENT_COUNTER_BASED_FLAG_IMMEDIATE
    } else {
        flags
    }
}

/// Serves `zeEventCounterBasedCreate`, and also `zexCounterBasedEventCreate2`, whose descriptor has
/// the same layout and flags.
pub fn create_counter_based(
    context: WithHandle<Context>,
    _: &Device,
    desc: In<ze_event_counter_based_desc_t>,
    out: Out<ze_event_handle_t>,
) -> Result {
    if Chain::of(&desc)
        .links()
        .any(|link| link.stype() != ZE_STRUCTURE_TYPE_EVENT_SYNC_MODE_DESC)
    {
        return Err(Error::unsupported(NO_EXTERNAL_COUNTER));
    }
    let mut desc = desc.optional().unwrap_or(ze_event_counter_based_desc_t {
        flags: LIST_KINDS | ZE_EVENT_COUNTER_BASED_FLAG_HOST_VISIBLE,
        signal: ZE_EVENT_SCOPE_FLAG_HOST,
        ..Default::default()
    });
    desc.flags = with_default_list_kind(desc.flags);
    if desc.flags & TIMESTAMPS == TIMESTAMPS {
        return Err(Error::invalid(
            "an event cannot have both kinds of timestamp",
        ));
    }
    if desc.flags & TIMESTAMPS != 0 && desc.flags & ZE_EVENT_COUNTER_BASED_FLAG_IPC != 0 {
        return Err(Error::invalid(
            "a counter-based event cannot have both IPC and timestamps",
        ));
    }
    publish(Event::counter_based(context, &desc), out)
}

/// Serves `zexCounterBasedEventCreate`.
pub fn create_on_counter(
    context: WithHandle<Context>,
    _: &Device,
    device_counter: Address,
    host_counter: Address,
    _completion_value: u64,
    desc: In<ze_event_desc_t>,
    out: Out<ze_event_handle_t>,
) -> Result {
    if !device_counter.is_null() || !host_counter.is_null() {
        return Err(Error::unsupported(NO_EXTERNAL_COUNTER));
    }
    let ze_event_desc_t { signal, wait, .. } = desc.get()?;
    let flags = LIST_KINDS | ZE_EVENT_COUNTER_BASED_FLAG_HOST_VISIBLE;
    let desc = ze_event_counter_based_desc_t {
        flags,
        signal,
        wait,
        ..Default::default()
    };
    publish(Event::counter_based(context, &desc), out)
}

pub fn host_signal(event: Arc<Event>) -> Result {
    event.host_signal()
}

pub fn host_reset(event: Arc<Event>) -> Result {
    event.host_reset()
}

pub fn synchronize(event: Arc<Event>, timeout: Duration) -> Result {
    require(
        event.captured_signal().is_none(),
        ZE_RESULT_ERROR_GRAPH_CAPTURE_UNSUPPORTED,
        "the event is being captured into a graph",
    )?;
    event.synchronize(timeout)
}

pub fn status(event: Arc<Event>) -> Result {
    event.query_status()
}

pub fn timestamp(event: Arc<Event>, out: Out<ze_kernel_timestamp_result_t>) -> Result {
    out.set(event.query_timestamp()?)
}

/// Like Intel's driver, this does not look whether the event has been signalled.
pub fn tile_timestamps(
    event: Arc<Event>,
    _: &Device,
    count: Out<u32>,
    out: Out<ze_kernel_timestamp_result_t>,
) -> Result {
    out.list(count, &parts(&event))
}

/// Gives an event's timestamps in both domains. The values in the host's domain are garbage, as
/// they are reported to be on Max GPUs. Only an event with mapped timestamps has them at all.
pub fn mapped_timestamps(
    event: Arc<Event>,
    _: &Device,
    count: Out<u32>,
    results: In<ze_event_query_kernel_timestamps_results_ext_properties_t>,
) -> Result {
    let room = count.input().get()? as usize;
    if room > 0 {
        event.query_status()?;
    }
    let parts = parts(&event);
    if room == 0 || results.is_null() {
        return count.set(parts.len() as u32);
    }
    let mapped: Out<_> = results.field(|results| results.pSynchronizedTimestampsBuffer)?;
    if !mapped.is_null() && event.mapped {
        let garble = |part: &ze_kernel_timestamp_result_t| {
            let (start, end) = garbage(part.global.kernelStart);
            let data = ze_synchronized_timestamp_data_ext_t {
                kernelStart: start,
                kernelEnd: end,
            };
            ze_synchronized_timestamp_result_ext_t {
                global: data,
                context: data,
            }
        };
        mapped.set_all(&parts.iter().take(room).map(garble).collect::<Vec<_>>())?;
    }
    results
        .field::<_, Out<_>>(|results| results.pKernelTimestampsBuffer)?
        .list(count, &parts)
}

fn parts(event: &Event) -> Vec<ze_kernel_timestamp_result_t> {
    let signal = event.storage().signal();
    match signal {
        Some(Signal::Device(timing)) if event.timestamps => timing.parts(),
        _ => vec![event.timestamp(signal)],
    }
}

pub fn pool(event: Arc<Event>, pool: Out<ze_event_pool_handle_t>) -> Result {
    pool.set(
        event
            .pool
            .as_ref()
            .map_or(ze_event_pool_handle_t::NULL, |pool| pool.handle),
    )
}

pub fn signal_scope(event: Arc<Event>, scope: Out<ze_event_scope_flags_t>) -> Result {
    scope.set(event.signal_scope)
}

pub fn wait_scope(event: Arc<Event>, scope: Out<ze_event_scope_flags_t>) -> Result {
    scope.set(event.wait_scope)
}

pub fn counter_flags(event: Arc<Event>, flags: Out<ze_event_counter_based_flags_t>) -> Result {
    flags.set(event.counter_flags.unwrap_or(0))
}
