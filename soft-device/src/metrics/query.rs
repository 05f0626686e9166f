//! Reports at two points of a command list.

use super::raw::{RawData, Report};
use super::{MetricGroup, Totals};
use crate::context::{Context, Liveness};
use crate::driver::driver;
use crate::error::{Error, Result, require};
use crate::handles::Object;
use crate::metrics::METRICS;

use crate::lock::Lock;
use crate::topology::Device;
use level_zero_sys::*;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

pub struct QueryPool {
    context: Arc<Context>,
    device: &'static Device,
    group: Arc<MetricGroup>,
    count: u32,
    liveness: Liveness,
}

impl Object for QueryPool {
    type Handle = zet_metric_query_pool_handle_t;

    fn check_owner(&self) -> Result {
        self.context.liveness.check("the query pool's context")
    }
}

impl QueryPool {
    pub fn create(
        context: Arc<Context>,
        device: &'static Device,
        group: Arc<MetricGroup>,
        count: u32,
    ) -> Result<Self> {
        group.check_device(device)?;
        METRICS.with_units(device, |units| {
            let is_free = units.iter().all(|unit| unit.stream.is_none());
            require(is_free, ZE_RESULT_ERROR_NOT_AVAILABLE, "a streamer is open")?;
            let code = ZE_RESULT_ERROR_INVALID_ARGUMENT;
            require(!group.is_sampled(), code, "the group is not event-based")?;
            let acquired = units.iter_mut().all(|unit| unit.acquire());
            for unit in units {
                unit.pools += usize::from(acquired);
                unit.release_if_unused();
            }
            require(acquired, code, "the counters are forbidden or in use")
        })?;
        Ok(Self {
            context,
            device,
            group,
            count,
            liveness: Liveness::default(),
        })
    }

    pub fn destroy(&self) {
        self.liveness.end();
        METRICS.with_units(self.device, |units| {
            for unit in units {
                unit.pools -= 1;
                unit.release_if_unused();
            }
        });
    }
}

pub struct Query {
    pool: Arc<QueryPool>,
    state: Lock<QueryReports>,
}

/// The reports of a query. Like memory that the device writes, they are overwritten by each run and
/// do not tell by which.
#[derive(Default)]
struct QueryReports {
    /// The totals of each tile at the begin, or `None` if the unit was not programmed for the
    /// group.
    begin: Option<Vec<Totals>>,
    end: Option<Vec<Totals>>,
    is_ready: bool,
}

impl Object for Query {
    type Handle = zet_metric_query_handle_t;

    fn check_owner(&self) -> Result {
        self.pool.liveness.check("the query's pool")?;
        self.pool.check_owner()
    }
}

impl Query {
    pub fn new(pool: Arc<QueryPool>, index: u32) -> Result<Self> {
        let code = ZE_RESULT_ERROR_INVALID_ARGUMENT;
        require(index < pool.count, code, "the pool has no such index")?;
        let state = Lock::default();
        Ok(Self { pool, state })
    }

    /// Fails unless a command list of this device and context may use the query.
    pub fn check_list(&self, device: &Device, context: &Arc<Context>) -> Result {
        if device != self.pool.device || !Arc::ptr_eq(context, &self.pool.context) {
            let reason = "the query belongs to another device or context than the command list";
            return Err(Error::misuse(ZE_RESULT_ERROR_INVALID_ARGUMENT, reason));
        }
        Ok(())
    }

    /// Clears the reports. Appending a begin does this at once, whatever the device is doing with
    /// the query.
    pub fn clear(&self) {
        *self.state.lock() = QueryReports::default();
    }

    pub fn begin(&self) -> std::result::Result<(), String> {
        self.state.lock().begin = self.report()?;
        Ok(())
    }

    pub fn end(&self) -> std::result::Result<(), String> {
        let (end, faults) = (self.report()?, &driver().settings.metrics);
        let number = Some(METRICS.ended_queries.fetch_add(1, Relaxed) + 1);
        let mut state = self.state.lock();
        state.end = end.filter(|_| number != faults.lose_query);
        state.is_ready = number != faults.fail_query;
        Ok(())
    }

    fn report(&self) -> std::result::Result<Option<Vec<Totals>>, String> {
        self.pool
            .liveness
            .check("the query's pool")
            .map_err(|error| error.reason)?;
        let configuration = Some(self.pool.group.configuration());
        Ok(METRICS.with_units(self.pool.device, |units| {
            let reports = units
                .iter()
                .map(|unit| (unit.active == configuration).then_some(unit.totals));
            reports.collect()
        }))
    }

    pub fn size(&self) -> usize {
        let tiles = self.pool.device.tiles();
        RawData::header_bytes(tiles) + tiles * RawData::REPORT_BYTES
    }

    pub fn data(&self) -> Result<RawData> {
        let state = self.state.lock();
        require(
            state.is_ready,
            ZE_RESULT_ERROR_UNKNOWN,
            "the query has no report",
        )?;
        let report = |tile: usize| {
            let (begin, end) = (state.begin.as_ref()?[tile], state.end.as_ref()?[tile]);
            Some(Report { begin, end })
        };
        let tiles = 0..self.pool.device.tiles();
        Ok(RawData(
            tiles
                .map(|tile| vec![report(tile).unwrap_or_default()])
                .collect(),
        ))
    }
}
