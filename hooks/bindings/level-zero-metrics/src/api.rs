//! The calls, through the loader that the process has opened.
//!
//! The functions are safe in Rust's sense only: no handle may be passed that has been destroyed.

use std::fmt;
use std::ptr::{null, null_mut};

use level_zero_sys::*;
use libloading::os::unix::Library;
use parking_lot::Mutex;

/// A call that failed, with its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Failure(pub &'static str, pub ze_result_t);

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} gave error {:#x}", self.0, self.1)
    }
}

pub type Result<T = ()> = std::result::Result<T, Failure>;

macro_rules! functions {
    ($($name:ident: $type:ty,)*) => {
        #[allow(non_snake_case)]
        pub struct MetricApi {
            /// Intel's metric libraries share state between all objects of a device, unguarded.
            lock: Mutex<()>,
            $($name: $type,)*
        }

        impl MetricApi {
            fn of(loader: &Library) -> Self {
                Self {
                    lock: Mutex::new(()),
                    // SAFETY: names and types are from the same headers.
                    $($name: unsafe { loader.get(stringify!($name).as_bytes()) }.ok().and_then(|f| *f),)*
                }
            }
        }
    };
}

functions! {
    zeDeviceGetSubDevices: ze_pfnDeviceGetSubDevices_t,
    zetCommandListAppendMetricQueryBegin: zet_pfnCommandListAppendMetricQueryBegin_t,
    zetCommandListAppendMetricQueryEnd: zet_pfnCommandListAppendMetricQueryEnd_t,
    zetContextActivateMetricGroups: zet_pfnContextActivateMetricGroups_t,
    zetDeviceEnableMetricsExp: zet_pfnDeviceEnableMetricsExp_t,
    zetMetricGet: zet_pfnMetricGet_t,
    zetMetricGetProperties: zet_pfnMetricGetProperties_t,
    zetMetricGroupCalculateMetricValues: zet_pfnMetricGroupCalculateMetricValues_t,
    zetMetricGroupCalculateMultipleMetricValuesExp: zet_pfnMetricGroupCalculateMultipleMetricValuesExp_t,
    zetMetricGroupGet: zet_pfnMetricGroupGet_t,
    zetMetricGroupGetGlobalTimestampsExp: zet_pfnMetricGroupGetGlobalTimestampsExp_t,
    zetMetricGroupGetProperties: zet_pfnMetricGroupGetProperties_t,
    zetMetricQueryCreate: zet_pfnMetricQueryCreate_t,
    zetMetricQueryDestroy: zet_pfnMetricQueryDestroy_t,
    zetMetricQueryGetData: zet_pfnMetricQueryGetData_t,
    zetMetricQueryPoolCreate: zet_pfnMetricQueryPoolCreate_t,
    zetMetricQueryPoolDestroy: zet_pfnMetricQueryPoolDestroy_t,
    zetMetricQueryReset: zet_pfnMetricQueryReset_t,
    zetMetricStreamerClose: zet_pfnMetricStreamerClose_t,
    zetMetricStreamerOpen: zet_pfnMetricStreamerOpen_t,
    zetMetricStreamerReadData: zet_pfnMetricStreamerReadData_t,
}

/// Makes a call under the lock. One that the loader lacks counts as unsupported.
macro_rules! call {
    ($api:ident.$name:ident($($argument:expr),* $(,)?)) => {{
        let _guard = $api.lock.lock();
        // SAFETY: every pointer is valid for the call, and the handles are alive.
        let result = $api.$name.map(|function| unsafe { function($($argument),*) });
        match result.unwrap_or(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE) {
            ZE_RESULT_SUCCESS => Ok(()),
            result => Err(Failure(stringify!($name), result)),
        }
    }};
}

type GroupHandle = zet_metric_group_handle_t;
type QueryHandle = zet_metric_query_handle_t;
/// A context, and a device in it.
type ContextAndDevice = (ze_context_handle_t, ze_device_handle_t);

/// The loader that the process has opened, which stays loaded from now on.
pub fn loader() -> Option<std::mem::ManuallyDrop<Library>> {
    let flags = libc::RTLD_NOLOAD | libc::RTLD_NODELETE | libc::RTLD_LAZY;
    // SAFETY: a library that is loaded already runs no constructor.
    let loader = unsafe { Library::open(Some("libze_loader.so.1"), flags) };
    loader.ok().map(std::mem::ManuallyDrop::new)
}

/// The calls for metric groups.
impl MetricApi {
    pub fn open() -> Option<Self> {
        loader().map(|loader| Self::of(&loader))
    }

    pub fn tiles(&self, device: ze_device_handle_t) -> Result<Vec<ze_device_handle_t>> {
        list(|count, tiles| call!(self.zeDeviceGetSubDevices(device, count, tiles)))
    }

    pub(crate) fn enable(&self, device: ze_device_handle_t) -> Result {
        call!(self.zetDeviceEnableMetricsExp(device))
    }

    pub(crate) fn groups(&self, device: ze_device_handle_t) -> Result<Vec<GroupHandle>> {
        list(|count, groups| call!(self.zetMetricGroupGet(device, count, groups)))
    }

    pub(crate) fn group_properties(
        &self,
        group: GroupHandle,
    ) -> Result<zet_metric_group_properties_t> {
        self.extended_properties(group, null_mut())
    }

    /// The rate and the width of the clock that stamps a group's reports.
    pub fn resolution(
        &self,
        group: GroupHandle,
    ) -> Result<zet_metric_global_timestamps_resolution_exp_t> {
        let mut resolution = zet_metric_global_timestamps_resolution_exp_t {
            stype: ZET_STRUCTURE_TYPE_METRIC_GLOBAL_TIMESTAMPS_RESOLUTION_EXP,
            ..Default::default()
        };
        self.extended_properties(group, (&raw mut resolution).cast())?;
        Ok(resolution)
    }

    fn extended_properties(
        &self,
        group: GroupHandle,
        extension: *mut std::ffi::c_void,
    ) -> Result<zet_metric_group_properties_t> {
        let mut properties = zet_metric_group_properties_t {
            stype: ZET_STRUCTURE_TYPE_METRIC_GROUP_PROPERTIES,
            pNext: extension,
            ..Default::default()
        };
        call!(self.zetMetricGroupGetProperties(group, &mut properties)).map(|()| properties)
    }

    /// One moment on the driver's host clock, and on the clock of the group's reports.
    pub fn timestamps(&self, group: GroupHandle) -> Result<(u64, u64)> {
        let (mut host, mut ticks) = (0, 0);
        call!(self.zetMetricGroupGetGlobalTimestampsExp(group, 1, &mut host, &mut ticks))?;
        Ok((host, ticks))
    }

    pub(crate) fn metrics(&self, group: GroupHandle) -> Result<Vec<zet_metric_properties_t>> {
        let describe = |metric| {
            let mut properties = zet_metric_properties_t {
                stype: ZET_STRUCTURE_TYPE_METRIC_PROPERTIES,
                ..Default::default()
            };
            call!(self.zetMetricGetProperties(metric, &mut properties)).map(|()| properties)
        };
        let metrics = list(|count, metrics| call!(self.zetMetricGet(group, count, metrics)))?;
        metrics.into_iter().map(describe).collect()
    }

    /// Replaces all that was active on the device.
    pub fn activate(&self, (context, device): ContextAndDevice, groups: &[GroupHandle]) -> Result {
        let (count, groups) = match groups {
            [] => (0, null_mut()),
            _ => (groups.len() as u32, groups.as_ptr().cast_mut()),
        };
        call!(self.zetContextActivateMetricGroups(context, device, count, groups))
    }

    /// Puts the values of all reports in `raw` into `values`, and gives the number of tiles that
    /// they are from, and whether the driver misses any.
    pub(crate) fn calculate(
        &self,
        group: GroupHandle,
        raw: &[u8],
        values: &mut Vec<zet_typed_value_t>,
    ) -> Result<(usize, bool)> {
        const KIND: u32 = ZET_METRIC_GROUP_CALCULATION_TYPE_METRIC_VALUES;
        let (size, raw) = (raw.len(), raw.as_ptr());
        let by_tile = |tiles: &mut u32, count: &mut u32, counts, values| {
            warns(call!(self.zetMetricGroupCalculateMultipleMetricValuesExp(
                group, KIND, size, raw, tiles, count, counts, values
            )))
        };
        let whole = |count: &mut u32, values| {
            warns(call!(self.zetMetricGroupCalculateMetricValues(
                group, KIND, size, raw, count, values
            )))
        };
        // The count is an upper bound at first.
        let (mut tiles, mut count) = (0, 0);
        let knows_tiles = by_tile(&mut tiles, &mut count, null_mut(), null_mut());
        match knows_tiles {
            Err(Failure(
                _,
                ZE_RESULT_ERROR_UNSUPPORTED_FEATURE | ZE_RESULT_ERROR_UNINITIALIZED,
            )) => {
                tiles = 1;
                whole(&mut count, null_mut())?
            }
            known => known?,
        };
        if tiles == 0 {
            count = 0;
        }
        values.resize(count as usize, Default::default());
        let mut counts = vec![0; tiles as usize];
        let dropped = match knows_tiles {
            _ if count == 0 => false,
            Ok(_) => by_tile(
                &mut tiles,
                &mut count,
                counts.as_mut_ptr(),
                values.as_mut_ptr(),
            )?,
            Err(_) => whole(&mut count, values.as_mut_ptr())?,
        };
        values.truncate(count as usize);
        Ok((tiles as usize, dropped))
    }
}

/// The calls for metric queries.
impl MetricApi {
    pub fn create_pool(
        &self,
        (context, device): ContextAndDevice,
        group: GroupHandle,
        count: u32,
    ) -> Result<zet_metric_query_pool_handle_t> {
        let desc = zet_metric_query_pool_desc_t {
            stype: ZET_STRUCTURE_TYPE_METRIC_QUERY_POOL_DESC,
            pNext: null(),
            type_: ZET_METRIC_QUERY_POOL_TYPE_PERFORMANCE,
            count,
        };
        let mut pool = Default::default();
        call!(self.zetMetricQueryPoolCreate(context, device, group, &desc, &mut pool))?;
        Ok(pool)
    }

    pub fn destroy_pool(&self, pool: zet_metric_query_pool_handle_t) -> Result {
        call!(self.zetMetricQueryPoolDestroy(pool))
    }

    pub fn create_query(
        &self,
        pool: zet_metric_query_pool_handle_t,
        index: u32,
    ) -> Result<QueryHandle> {
        let mut query = QueryHandle::NULL;
        call!(self.zetMetricQueryCreate(pool, index, &mut query)).map(|()| query)
    }

    pub fn reset_query(&self, query: QueryHandle) -> Result {
        call!(self.zetMetricQueryReset(query))
    }

    pub fn destroy_query(&self, query: QueryHandle) -> Result {
        call!(self.zetMetricQueryDestroy(query))
    }

    pub fn append_begin(&self, list: ze_command_list_handle_t, query: QueryHandle) -> Result {
        call!(self.zetCommandListAppendMetricQueryBegin(list, query))
    }

    pub fn append_end(
        &self,
        list: ze_command_list_handle_t,
        query: QueryHandle,
        signal: ze_event_handle_t,
    ) -> Result {
        call!(self.zetCommandListAppendMetricQueryEnd(list, query, signal, 0, null_mut()))
    }

    /// Reads a query's raw data. Its end must have signalled its event.
    pub fn read_query(&self, query: QueryHandle, raw: &mut Vec<u8>) -> Result {
        fetch(raw, |size, data| {
            call!(self.zetMetricQueryGetData(query, size, data))
        })
        .map(drop)
    }
}

/// The calls for metric streamers.
impl MetricApi {
    /// Opens a streamer with room for `reports`. Also gives the period that the device has rounded
    /// `nanos` to.
    pub fn open_streamer(
        &self,
        (context, device): ContextAndDevice,
        group: GroupHandle,
        (nanos, reports): (u32, u32),
    ) -> Result<(zet_metric_streamer_handle_t, u32)> {
        let mut desc = zet_metric_streamer_desc_t {
            stype: ZET_STRUCTURE_TYPE_METRIC_STREAMER_DESC,
            pNext: null(),
            // Intel's driver makes its buffer twice this size, with or without an event to signal.
            notifyEveryNReports: reports.div_ceil(2),
            samplingPeriod: nanos,
        };
        let (none, mut streamer) = (ze_event_handle_t::NULL, Default::default());
        call!(self.zetMetricStreamerOpen(context, device, group, &mut desc, none, &mut streamer))?;
        Ok((streamer, desc.samplingPeriod))
    }

    pub fn close_streamer(&self, streamer: zet_metric_streamer_handle_t) -> Result {
        call!(self.zetMetricStreamerClose(streamer))
    }

    /// Takes up to so many reports. Says whether the device has dropped any.
    pub fn read_streamer(
        &self,
        streamer: zet_metric_streamer_handle_t,
        reports: u32,
        raw: &mut Vec<u8>,
    ) -> Result<bool> {
        fetch(raw, |size, data| {
            call!(self.zetMetricStreamerReadData(streamer, reports, size, data))
        })
    }
}

/// Asks for a count, and then for that many handles.
fn list<T: Clone + Default>(get: impl Fn(&mut u32, *mut T) -> Result) -> Result<Vec<T>> {
    let mut count = 0;
    get(&mut count, null_mut())?;
    let mut items = vec![T::default(); count as usize];
    if count > 0 {
        get(&mut count, items.as_mut_ptr())?;
    }
    items.truncate(count as usize);
    Ok(items)
}

/// Asks for a size, and then for that much raw data. Says whether the driver warns that some was
/// dropped.
fn fetch(raw: &mut Vec<u8>, get: impl Fn(&mut usize, *mut u8) -> Result) -> Result<bool> {
    let mut size = 0;
    let mut dropped = warns(get(&mut size, null_mut()))?;
    raw.resize(size, 0);
    if size > 0 {
        dropped |= warns(get(&mut size, raw.as_mut_ptr()))?;
    }
    raw.truncate(size);
    Ok(dropped)
}

fn warns(result: Result) -> Result<bool> {
    match result {
        Err(Failure(_, ZE_RESULT_WARNING_DROPPED_DATA)) => Ok(true),
        result => result.map(|()| false),
    }
}
