//! `zet*` for metrics.

use super::{SignalEvent, WaitEvents, events, publish};
use crate::command::{Action, Events};
use crate::context::Context;
use crate::driver::driver;
use crate::error::{Error, Result, require};
use crate::ffi::{Chain, Destroyed, In, Out};
use crate::handles::Object;
use crate::list::List;
use crate::metrics::{METRICS, Metric, MetricGroup, Query, QueryPool, RawData, Streamer};
use crate::topology::Device;
use level_zero_sys::*;
use std::sync::Arc;

pub fn enable(_: &Device) -> Result {
    METRICS.enable()
}

pub fn groups(
    device: &'static Device,
    count: Out<u32>,
    groups: Out<zet_metric_group_handle_t>,
) -> Result {
    groups.list(count, &METRICS.groups(device)?)
}

pub fn group_properties(
    group: Arc<MetricGroup>,
    out: Out<zet_metric_group_properties_t>,
) -> Result {
    out.describe(group.properties())?;
    Chain::of(&out.input()).describe(
        ZET_STRUCTURE_TYPE_METRIC_GLOBAL_TIMESTAMPS_RESOLUTION_EXP,
        group.resolution(),
    )
}

pub fn metrics(
    group: Arc<MetricGroup>,
    count: Out<u32>,
    metrics: Out<zet_metric_handle_t>,
) -> Result {
    metrics.list(count, &group.metrics)
}

pub fn properties(metric: Arc<Metric>, out: Out<zet_metric_properties_t>) -> Result {
    out.describe(metric.properties())
}

pub fn timestamps(
    group: Arc<MetricGroup>,
    of_host: bool,
    global: Out<u64>,
    metric: Out<u64>,
) -> Result {
    driver().faults.device_status()?;
    let (host, device, ticks) = group.timestamps();
    global.set(if of_host { host } else { device })?;
    metric.set(ticks)
}

pub fn activate(
    _: Arc<Context>,
    device: &Device,
    count: u32,
    groups: In<zet_metric_group_handle_t>,
) -> Result {
    METRICS.activate(device, &groups.each(count)?)
}

pub fn calculate(
    group: Arc<MetricGroup>,
    kind: u32,
    size: usize,
    data: In<u8>,
    count: Out<u32>,
    values: Out<zet_typed_value_t>,
) -> Result {
    let raw = RawData::parse(data.slice(size)?)?;
    let code = ZE_RESULT_ERROR_INVALID_ARGUMENT;
    require(raw.0.len() == 1, code, "the data is of several tiles")?;
    evaluate(&group, kind, &raw, count, values).map(drop)
}

pub fn calculate_sets(
    group: Arc<MetricGroup>,
    kind: u32,
    size: usize,
    data: In<u8>,
    sets: Out<u32>,
    count: Out<u32>,
    counts: Out<u32>,
    values: Out<zet_typed_value_t>,
) -> Result {
    let raw = RawData::parse(data.slice(size)?)?;
    if let Some(each) = evaluate(&group, kind, &raw, count, values)? {
        counts.set_all(&each[..each.len().min(sets.input().get()? as usize)])?;
    }
    sets.set(raw.0.len() as u32)
}

/// Gives the number of values for each tile, unless only the most that there can be was asked for.
fn evaluate(
    group: &MetricGroup,
    kind: u32,
    raw: &RawData,
    count: Out<u32>,
    values: Out<zet_typed_value_t>,
) -> Result<Option<Vec<u32>>> {
    if kind != ZET_METRIC_GROUP_CALCULATION_TYPE_METRIC_VALUES {
        return Err(Error::unsupported("this device calculates no maxima"));
    }
    let mut room = count.input().get()? as usize;
    if room == 0 {
        let most = raw.0.iter().flatten().count() * group.metrics.len();
        return count.set(most as u32).map(|()| None);
    }
    let (mut all, mut each) = (Vec::new(), Vec::new());
    for (tile, reports) in raw.0.iter().enumerate() {
        let mut set = group.calculate(tile, reports);
        set.truncate(room);
        room -= set.len();
        each.push(set.len() as u32);
        all.append(&mut set);
    }
    values.set_all(&all)?;
    count.set(all.len() as u32).map(|()| Some(each))
}

pub fn open_streamer(
    context: Arc<Context>,
    device: &'static Device,
    group: Arc<MetricGroup>,
    desc: Out<zet_metric_streamer_desc_t>,
    notice: SignalEvent,
    out: Out<zet_metric_streamer_handle_t>,
) -> Result {
    if notice.is_some() {
        return Err(Error::unsupported(
            "this device's streamers signal no event",
        ));
    }
    let mut wanted = desc.input().get()?;
    let streamer = Streamer::open(context, device, &group, &mut wanted)?;
    desc.set(wanted)?;
    publish(streamer, out)
}

pub fn close_streamer(streamer: Destroyed<Streamer>) -> Result {
    streamer.0.close();
    streamer.0.check_owner()
}

pub fn read_streamer(
    streamer: Arc<Streamer>,
    most: u32,
    size: Out<usize>,
    data: Out<u8>,
) -> Result {
    let room = size.input().get()?;
    if room == 0 {
        return size.set(streamer.size(most));
    }
    let (raw, dropped) = streamer.read(room);
    give(&raw, size, data)?;
    match dropped {
        true => Err(Error::answer(ZE_RESULT_WARNING_DROPPED_DATA)),
        false => Ok(()),
    }
}

pub fn create_pool(
    context: Arc<Context>,
    device: &'static Device,
    group: Arc<MetricGroup>,
    desc: In<zet_metric_query_pool_desc_t>,
    out: Out<zet_metric_query_pool_handle_t>,
) -> Result {
    let desc = desc.get()?;
    if desc.type_ != ZET_METRIC_QUERY_POOL_TYPE_PERFORMANCE {
        return Err(Error::unsupported("this device skips no execution"));
    }
    publish(QueryPool::create(context, device, group, desc.count)?, out)
}

pub fn destroy_pool(pool: Destroyed<QueryPool>) -> Result {
    pool.0.destroy();
    pool.0.check_owner()
}

pub fn create_query(
    pool: Arc<QueryPool>,
    index: u32,
    out: Out<zet_metric_query_handle_t>,
) -> Result {
    publish(Query::new(pool, index)?, out)
}

/// Does nothing: as on Intel's driver, a reset leaves the report in the query.
pub fn reset_query(_: Arc<Query>) -> Result {
    Ok(())
}

pub fn query_data(query: Arc<Query>, size: Out<usize>, data: Out<u8>) -> Result {
    match size.input().get()? {
        0 => size.set(query.size()),
        _ => give(&query.data()?, size, data),
    }
}

fn give(raw: &RawData, size: Out<usize>, data: Out<u8>) -> Result {
    let bytes = raw.bytes();
    let fits = bytes.len() <= size.input().get()?;
    require(fits, ZE_RESULT_ERROR_UNKNOWN, "the buffer is too small")?;
    data.set_all(&bytes)?;
    size.set(bytes.len())
}

pub fn append_begin(list: Arc<List>, query: Arc<Query>) -> Result {
    query.check_list(list.device, &list.context.object)?;
    query.clear();
    list.append(Action::BeginQuery(query), Events::default())
}

pub fn append_end(
    list: Arc<List>,
    query: Arc<Query>,
    signal: SignalEvent,
    count: u32,
    waits: WaitEvents,
) -> Result {
    query.check_list(list.device, &list.context.object)?;
    list.append(Action::EndQuery(query), events(signal, count, waits)?)
}
