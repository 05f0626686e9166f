//! `zeImage*` and `zeCommandListAppendImage*`.

use super::append::transfer;
use super::{SignalEvent, WaitEvents, events, publish};
use crate::command::{Events, Pitched, Transfer};
use crate::context::Context;
use crate::engine::QUEUES;
use crate::error::{Result, require};
use crate::ffi::{Address, Destroyed, In, Out};
use crate::image::Image;
use crate::list::List;
use crate::memory::MEMORY;
use crate::topology::Device;
use level_zero_sys::*;
use std::sync::Arc;

type Region = In<ze_image_region_t>;

pub fn create(
    _: Arc<Context>,
    device: &'static Device,
    desc: In<ze_image_desc_t>,
    out: Out<ze_image_handle_t>,
) -> Result {
    publish(Image::new(device, &desc.get()?)?, out)
}

pub fn destroy(image: Destroyed<Image>) -> Result {
    MEMORY.free(image.0.pixels.start, QUEUES.in_flight(|_| true))
}

pub fn copy(
    list: Arc<List>,
    to: Arc<Image>,
    from: Arc<Image>,
    signal: SignalEvent,
    count: u32,
    waits: WaitEvents,
) -> Result {
    between(
        &list,
        to.part(None)?,
        from.part(None)?,
        events(signal, count, waits)?,
    )
}

pub fn copy_region(
    list: Arc<List>,
    to: Arc<Image>,
    from: Arc<Image>,
    to_region: Region,
    from_region: Region,
    signal: SignalEvent,
    count: u32,
    waits: WaitEvents,
) -> Result {
    let (to, from) = (
        to.part(to_region.optional())?,
        from.part(from_region.optional())?,
    );
    between(&list, to, from, events(signal, count, waits)?)
}

pub fn copy_to_memory(
    list: Arc<List>,
    to: Address,
    from: Arc<Image>,
    region: Region,
    signal: SignalEvent,
    count: u32,
    waits: WaitEvents,
) -> Result {
    copy_to_pitched(list, to, from, region, 0, 0, signal, count, waits)
}

pub fn copy_to_pitched(
    list: Arc<List>,
    to: Address,
    from: Arc<Image>,
    region: Region,
    row: u32,
    slice: u32,
    signal: SignalEvent,
    count: u32,
    waits: WaitEvents,
) -> Result {
    let (from, extent) = from.part(region.optional())?;
    let to = pitched(to, row, slice, extent);
    transfer(
        &list,
        Transfer { to, from, extent },
        events(signal, count, waits)?,
    )
}

pub fn copy_from_memory(
    list: Arc<List>,
    to: Arc<Image>,
    from: Address,
    region: Region,
    signal: SignalEvent,
    count: u32,
    waits: WaitEvents,
) -> Result {
    copy_from_pitched(list, to, from, region, 0, 0, signal, count, waits)
}

pub fn copy_from_pitched(
    list: Arc<List>,
    to: Arc<Image>,
    from: Address,
    region: Region,
    row: u32,
    slice: u32,
    signal: SignalEvent,
    count: u32,
    waits: WaitEvents,
) -> Result {
    let (to, extent) = to.part(region.optional())?;
    let from = pitched(from, row, slice, extent);
    transfer(
        &list,
        Transfer { to, from, extent },
        events(signal, count, waits)?,
    )
}

fn between(
    list: &List,
    to: (Pitched, [usize; 3]),
    from: (Pitched, [usize; 3]),
    events: Events,
) -> Result {
    require(
        to.1 == from.1,
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "the regions differ in size",
    )?;
    transfer(
        list,
        Transfer {
            to: to.0,
            from: from.0,
            extent: to.1,
        },
        events,
    )
}

/// A pitch of 0 stands for tight packing.
fn pitched(start: Address, row: u32, slice: u32, [bytes, rows, _]: [usize; 3]) -> Pitched {
    let row = if row == 0 { bytes } else { row as usize };
    Pitched {
        start,
        row,
        slice: if slice == 0 {
            row * rows
        } else {
            slice as usize
        },
    }
}
