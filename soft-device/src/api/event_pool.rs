//! `zeEventPool*`.

use super::publish;
use crate::context::{Context, Liveness};
use crate::driver::driver;
use crate::error::{Error, Result, require};
use crate::event::EventPool;
use crate::ffi::{Chain, Destroyed, In, Out};
use crate::handles::{Handle, WithHandle};
use crate::topology::Device;
use level_zero_sys::*;
use std::ffi::c_char;
use std::sync::Arc;

pub fn create(
    context: WithHandle<Context>,
    desc: In<ze_event_pool_desc_t>,
    device_count: u32,
    devices: In<ze_device_handle_t>,
    out: Out<ze_event_pool_handle_t>,
) -> Result {
    devices.each::<&Device>(device_count)?;
    let ze_event_pool_desc_t { flags, count, .. } = desc.get()?;
    require(
        count > 0,
        ZE_RESULT_ERROR_INVALID_SIZE,
        "the pool has no room for an event",
    )?;
    let counter_flags = Chain::of(&desc)
        .find::<ze_event_pool_counter_based_exp_desc_t>(
            ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC,
        )
        .and_then(|extension| extension.optional())
        .map(|extension| super::event::with_default_list_kind(extension.flags));
    if counter_flags.is_some() && flags & ZE_EVENT_POOL_FLAG_IPC != 0 {
        return Err(Error::unsupported(
            "a counter-based pool cannot be shared through IPC",
        ));
    }
    let (slots, liveness) = Default::default();
    publish(
        EventPool {
            context,
            flags,
            counter_flags,
            count,
            slots,
            imported: false,
            liveness,
        },
        out,
    )
}

pub fn destroy(pool: Destroyed<EventPool>) -> Result {
    pool.0.liveness.end();
    super::destroy_at_any_time(pool)
}

pub fn context(pool: Arc<EventPool>, context: Out<ze_context_handle_t>) -> Result {
    context.set(pool.context.handle)
}

pub fn flags(pool: Arc<EventPool>, flags: Out<ze_event_pool_flags_t>) -> Result {
    flags.set(pool.flags)
}

/// The IPC handle holds the pool's handle and the process id.
pub fn export(pool: WithHandle<EventPool>, out: Out<ze_ipc_event_pool_handle_t>) -> Result {
    if pool.flags & ZE_EVENT_POOL_FLAG_IPC == 0 {
        return Err(Error::unsupported("the pool was not created for IPC"));
    }
    let words = [pool.handle.number(), driver().pid as usize];
    let mut handle = ze_ipc_event_pool_handle_t::default();
    for (to, byte) in handle
        .data
        .iter_mut()
        .zip(words.into_iter().flat_map(usize::to_ne_bytes))
    {
        *to = byte as c_char;
    }
    out.set(handle)
}

pub fn import(
    context: WithHandle<Context>,
    handle: ze_ipc_event_pool_handle_t,
    out: Out<ze_event_pool_handle_t>,
) -> Result {
    let word = |index: usize| {
        usize::from_ne_bytes(std::array::from_fn(|byte| {
            handle.data[8 * index + byte] as u8
        }))
    };
    if word(1) != driver().pid as usize {
        let reason = "the software device opens an IPC pool only in the process that made it";
        return Err(Error::misuse(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, reason));
    }
    let pool = driver()
        .handles
        .get::<EventPool>(Handle::from_number(word(0)))?;
    // Intel's API 1.12 driver leaves this flag out of the IPC handle.
    let dropped = if driver().has_api(13) {
        0
    } else {
        ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP
    };
    let imported = EventPool {
        context,
        flags: pool.flags & !dropped,
        slots: pool.slots.clone(),
        imported: true,
        liveness: Liveness::default(),
        ..*pool
    };
    publish(imported, out)
}

/// An IPC handle holds no resource.
pub fn release_export(_: Arc<Context>, _: ze_ipc_event_pool_handle_t) -> Result {
    Ok(())
}
