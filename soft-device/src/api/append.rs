//! `zeCommandListAppend*` for memory, events and ordering.

use super::{SignalEvent, WaitEvents, events};
use crate::command::{Action, Events, Pitched, Transfer};
use crate::context::Context;
use crate::error::{Result, require};
use crate::event::Event;
use crate::ffi::{Address, Callback, Chain, In};
use crate::list::List;
use crate::memory::MEMORY;
use crate::timestamp_query::TimestampQuery;
use crate::topology::Device;
use level_zero_sys::*;
use std::ffi::c_void;
use std::sync::Arc;

pub fn copy(
    list: Arc<List>,
    to: Address,
    from: Address,
    size: usize,
    signal: SignalEvent,
    count: u32,
    waits: WaitEvents,
) -> Result {
    transfer(
        &list,
        Transfer::linear(to, from, size),
        events(signal, count, waits)?,
    )
}

pub fn copy_with_parameters(
    list: Arc<List>,
    to: Address,
    from: Address,
    size: usize,
    _: Chain,
    signal: SignalEvent,
    count: u32,
    waits: WaitEvents,
) -> Result {
    copy(list, to, from, size, signal, count, waits)
}

pub fn copy_from_context(
    list: Arc<List>,
    to: Address,
    _: Arc<Context>,
    from: Address,
    size: usize,
    signal: SignalEvent,
    count: u32,
    waits: WaitEvents,
) -> Result {
    copy(list, to, from, size, signal, count, waits)
}

pub fn copy_region(
    list: Arc<List>,
    to: Address,
    to_region: In<ze_copy_region_t>,
    to_row: u32,
    to_slice: u32,
    from: Address,
    from_region: In<ze_copy_region_t>,
    from_row: u32,
    from_slice: u32,
    signal: SignalEvent,
    count: u32,
    waits: WaitEvents,
) -> Result {
    let side = |start, region: ze_copy_region_t, row: u32, slice: u32| {
        // A depth of 0 stands for two dimensions.
        let slice = if region.depth == 0 { 0 } else { slice };
        let origin = [region.originX, region.originY, region.originZ].map(|n| n as usize);
        let extent = [region.width, region.height, region.depth.max(1)].map(|n| n as usize);
        (
            Pitched {
                start,
                row: row as usize,
                slice: slice as usize,
            }
            .at(origin),
            extent,
        )
    };
    let (to, to_extent) = side(to, to_region.get()?, to_row, to_slice);
    let (from, extent) = side(from, from_region.get()?, from_row, from_slice);
    require(
        to_extent == extent,
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "the regions differ in size",
    )?;
    transfer(
        &list,
        Transfer { to, from, extent },
        events(signal, count, waits)?,
    )
}

pub(super) fn transfer(list: &List, transfer: Transfer, events: Events) -> Result {
    for side in [transfer.to, transfer.from] {
        MEMORY.check_range(side.start, side.span(transfer.extent))?;
    }
    list.append(Action::Copy(transfer), events)
}

pub fn fill(
    list: Arc<List>,
    to: Address,
    pattern: Address,
    pattern_size: usize,
    size: usize,
    signal: SignalEvent,
    count: u32,
    waits: WaitEvents,
) -> Result {
    require(
        pattern_size > 0,
        ZE_RESULT_ERROR_INVALID_SIZE,
        "the pattern is empty",
    )?;
    MEMORY.check_range(pattern, pattern_size)?;
    MEMORY.check_range(to, size)?;
    list.append(
        Action::Fill {
            to,
            pattern: pattern.to_vec(pattern_size),
            size,
        },
        events(signal, count, waits)?,
    )
}

pub fn fill_with_parameters(
    list: Arc<List>,
    to: Address,
    pattern: Address,
    pattern_size: usize,
    size: usize,
    _: Chain,
    signal: SignalEvent,
    count: u32,
    waits: WaitEvents,
) -> Result {
    fill(list, to, pattern, pattern_size, size, signal, count, waits)
}

/// A prefetch is a hint, which has no effect where all memory is the host's.
pub fn prefetch(_: Arc<List>, start: Address, size: usize) -> Result {
    MEMORY.check_range(start, size)
}

pub fn advise(
    list: Arc<List>,
    _: &Device,
    start: Address,
    size: usize,
    _: ze_memory_advice_t,
) -> Result {
    prefetch(list, start, size)
}

pub fn barrier(list: Arc<List>, signal: SignalEvent, count: u32, waits: WaitEvents) -> Result {
    list.append(Action::Barrier, events(signal, count, waits)?)
}

pub fn ranges_barrier(
    list: Arc<List>,
    _ranges: u32,
    _sizes: In<usize>,
    _starts: In<*const c_void>,
    signal: SignalEvent,
    count: u32,
    waits: WaitEvents,
) -> Result {
    barrier(list, signal, count, waits)
}

pub fn signal(list: Arc<List>, event: Arc<Event>) -> Result {
    list.append(
        Action::Signal,
        Events {
            signal: Some(event),
            waits: Vec::new(),
        },
    )
}

pub fn wait(list: Arc<List>, count: u32, waits: WaitEvents) -> Result {
    list.append(Action::Wait, events(None, count, waits)?)
}

pub fn reset(list: Arc<List>, event: Arc<Event>) -> Result {
    list.append(Action::Reset(event), Events::default())
}

pub fn write_timestamp(
    list: Arc<List>,
    to: Address,
    signal: SignalEvent,
    count: u32,
    waits: WaitEvents,
) -> Result {
    MEMORY.check_range(to, size_of::<u64>())?;
    list.append(Action::WriteTimestamp(to), events(signal, count, waits)?)
}

pub fn query_timestamps(
    list: Arc<List>,
    queried_count: u32,
    queried: In<ze_event_handle_t>,
    to: Address,
    offsets: Address,
    signal: SignalEvent,
    count: u32,
    waits: WaitEvents,
) -> Result {
    let offsets = (!offsets.is_null()).then_some(offsets);
    let query = TimestampQuery::new(queried.each(queried_count)?, to, offsets)?;
    list.append(
        Action::QueryTimestamps(query),
        events(signal, count, waits)?,
    )
}

pub fn host_function(
    list: Arc<List>,
    function: Callback,
    data: Address,
    _: Chain,
    signal: SignalEvent,
    count: u32,
    waits: WaitEvents,
) -> Result {
    list.append(
        Action::Host(function.with(data)),
        events(signal, count, waits)?,
    )
}
