//! The program's events: where they come from, and what the host does with them.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use level_zero_sys::*;
use zescore_adapter::config::Classes;

use super::argument::{Pointer, chain};
use super::hook::{Call, Hooks};
use crate::driver;
use crate::objects::{EventKind, Extension, Pool, Timestamps};
use crate::state::LevelZeroState;
use crate::timing::Event;

pub fn hook(hooks: &mut Hooks) {
    hooks.around(add_pool_flags, |p, call, (pool, _desc)| {
        if let Some(handle) = p.pphEventPool.value().filter(|_| call.succeeded()) {
            call.ze.pools.insert(handle, pool);
        }
    });
    hooks.on_success::<ze_event_pool_get_flags_params_t>(|p, ze| {
        let flags = p.ppFlags.value()? & !ze.pools.get(*p.phEventPool)?.added;
        // SAFETY: the driver has just written there.
        unsafe { p.ppFlags.write(flags) };
        Some(())
    });
    hooks.on_success::<ze_event_pool_open_ipc_handle_params_t>(|p, ze| {
        let handle = p.pphEventPool.value()?;
        // Intel's driver reports neither for an opened pool, and the host can read it all the same.
        let implied = ZE_EVENT_POOL_FLAG_IPC | ZE_EVENT_POOL_FLAG_HOST_VISIBLE;
        let flags = driver::pool_flags(handle).ok()? | implied;
        let pool = Pool::new(*p.phContext, flags, Extension::None, false);
        pool.share();
        ze.pools.insert(handle, Arc::new(pool));
        Some(())
    });
    hooks.on_success::<ze_event_pool_get_ipc_handle_params_t>(|p, ze| {
        ze.pools.get(*p.phEventPool).map(|pool| pool.share())
    });
    hooks.before::<ze_event_pool_destroy_params_t>(|p, ze| forget_pool(ze, *p.phEventPool));
    hooks
        .before::<ze_event_pool_close_ipc_handle_params_t>(|p, ze| forget_pool(ze, *p.phEventPool));

    hooks.on_success::<ze_event_create_params_t>(|p, ze| {
        let (handle, pool) = (p.pphEvent.value()?, ze.pools.get(*p.phEventPool));
        let kind = pool.as_ref().map_or(EventKind::UNKNOWN, |pool| pool.events);
        pool.iter().for_each(|pool| pool.add_member(handle));
        ze.timer
            .events
            .insert(handle, Event::new(handle, kind, pool));
        Some(())
    });
    hooks.on_success::<ze_event_counter_based_create_params_t>(|p, ze| {
        let (handle, flags) = (p.pphEvent.value()?, p.pdesc.pointee()?.flags);
        ze.timer
            .events
            .insert(handle, Event::new(handle, counter_based(flags), None));
        Some(())
    });
    hooks.before::<ze_event_destroy_params_t>(|p, ze| forget(ze, *p.phEvent));
    hooks
        .before::<ze_event_counter_based_close_ipc_handle_params_t>(|p, ze| forget(ze, *p.phEvent));

    hooks.before::<ze_event_host_reset_params_t>(|p, ze| {
        let event = ze.timer.resolve(p.phEvent)?;
        event.reset_on_host(&ze.timer.reader);
        Some(())
    });
    hooks.before::<ze_event_host_signal_params_t>(|p, ze| {
        let event = ze.timer.resolve(p.phEvent)?;
        event.signal_on_host(&ze.timer.reader);
        Some(())
    });
}

/// Passes the driver a descriptor with the flags that let us borrow the pool's events.
fn add_pool_flags(
    p: &mut ze_event_pool_create_params_t<'static>,
    call: &mut Call,
) -> Option<(Arc<Pool>, Box<ze_event_pool_desc_t>)> {
    let mut desc = Box::new(p.pdesc.value()?);
    // SAFETY: the chain is the argument's, and is done with in this statement.
    let counter_based = unsafe { chain(desc.pNext) }
        .any(|next| next.stype == ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC);
    let extension = match (counter_based, desc.pNext.is_null()) {
        (true, _) => Extension::CounterBased,
        (false, true) => Extension::None,
        (false, false) => Extension::Other,
    };
    let times = call
        .ze
        .records(Classes::KERNEL | Classes::MEMCPY | Classes::SYNC);
    let may_add = times && !call.ze.needs_plain_events.load(SeqCst);
    let pool = Pool::new(*p.phContext, desc.flags, extension, may_add);
    desc.flags |= pool.added;
    *p.pdesc = &raw const *desc;
    Some((Arc::new(pool), desc))
}

fn counter_based(flags: ze_event_counter_based_flags_t) -> EventKind {
    let has = |flag| flags & flag != 0;
    let mapped = has(ZE_EVENT_COUNTER_BASED_FLAG_HOST_TIMESTAMP);
    let timestamps = match mapped || has(ZE_EVENT_COUNTER_BASED_FLAG_DEVICE_TIMESTAMP) {
        true => Timestamps::Asked,
        false => Timestamps::None,
    };
    EventKind {
        timestamps,
        readable: timestamps != Timestamps::None && has(ZE_EVENT_COUNTER_BASED_FLAG_HOST_VISIBLE),
        counter_based: true,
        // Another process can only wait for such an event.
        ipc: false,
        mapped,
    }
}

fn forget_pool(ze: &LevelZeroState, pool: ze_event_pool_handle_t) -> Option<()> {
    // The program should have destroyed the events first, but drivers do not insist.
    for event in ze.pools.remove(pool)?.members() {
        forget(ze, event);
    }
    Some(())
}

fn forget(ze: &LevelZeroState, handle: ze_event_handle_t) -> Option<()> {
    let event = ze.timer.forget_event(handle)?;
    event
        .pool
        .iter()
        .for_each(|pool| pool.remove_member(handle));
    Some(())
}
