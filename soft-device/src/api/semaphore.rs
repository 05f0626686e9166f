//! The calls for external semaphores.

use super::{SignalEvent, WaitEvents, events, publish};
use crate::command::Action;
use crate::error::Result;
use crate::ffi::{In, Out};
use crate::list::List;
use crate::semaphore::Semaphore;
use crate::topology::Device;
use level_zero_sys::*;
use std::sync::Arc;

pub fn import(
    _: &Device,
    desc: In<ze_external_semaphore_ext_desc_t>,
    out: Out<ze_external_semaphore_ext_handle_t>,
) -> Result {
    desc.get()?;
    publish(Semaphore::default(), out)
}

pub fn signal(
    list: Arc<List>,
    number: u32,
    semaphores: In<ze_external_semaphore_ext_handle_t>,
    parameters: In<ze_external_semaphore_signal_params_ext_t>,
    signal: SignalEvent,
    count: u32,
    waits: WaitEvents,
) -> Result {
    list.immediate()?;
    let values = parameters.slice(number as usize)?.iter().map(|p| p.value);
    let signals = semaphores.each(number)?.into_iter().zip(values).collect();
    list.append(
        Action::SignalSemaphores(signals),
        events(signal, count, waits)?,
    )
}

pub fn wait(
    list: Arc<List>,
    number: u32,
    semaphores: In<ze_external_semaphore_ext_handle_t>,
    parameters: In<ze_external_semaphore_wait_params_ext_t>,
    signal: SignalEvent,
    count: u32,
    waits: WaitEvents,
) -> Result {
    list.immediate()?;
    let semaphores: Vec<Arc<Semaphore>> = semaphores.each(number)?;
    let wanted = semaphores.iter().zip(parameters.slice(number as usize)?);
    let latches = wanted.map(|(semaphore, p)| semaphore.reaching(p.value));
    list.append(
        Action::AwaitSemaphores(latches.collect()),
        events(signal, count, waits)?,
    )
}
