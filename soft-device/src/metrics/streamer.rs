//! Reports at a fixed period.

use super::MetricGroup;
use super::raw::{RawData, Report};
use super::unit::ReportBuffer;
use crate::context::Context;
use crate::driver::driver;
use crate::error::{Error, Result, require};
use crate::handles::Object;
use crate::metrics::METRICS;
use crate::topology::Device;
use level_zero_sys::*;
use std::sync::Arc;

pub struct Streamer {
    context: Arc<Context>,
    device: &'static Device,
    capacity: usize,
}

impl Object for Streamer {
    type Handle = zet_metric_streamer_handle_t;

    fn check_owner(&self) -> Result {
        self.context.liveness.check("the streamer's context")
    }
}

impl Streamer {
    /// Opens a streamer, and changes `desc` to what the unit can do.
    pub fn open(
        context: Arc<Context>,
        device: &'static Device,
        group: &MetricGroup,
        desc: &mut zet_metric_streamer_desc_t,
    ) -> Result<Self> {
        group.check_device(device)?;
        if !group.is_counted() {
            return Err(Error::unsupported("this device samples no stalls"));
        }
        // The period is a power of two of ticks, and the notice is for a buffer that is half full.
        let tick = (1_000_000_000 / driver().settings.clock.frequency).max(1);
        let period = tick << (u64::from(desc.samplingPeriod) / tick).max(2).ilog2();
        let capacity = desc.notifyEveryNReports.saturating_mul(2);
        let capacity = capacity.clamp(2, driver().settings.metrics.buffer);
        (desc.samplingPeriod, desc.notifyEveryNReports) = (period as u32, capacity / 2);

        METRICS.with_units(device, |units| {
            for unit in units.iter() {
                let code = ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE;
                require(unit.stream.is_none(), code, "a streamer is open")?;
                require(
                    unit.pools == 0,
                    ZE_RESULT_ERROR_NOT_AVAILABLE,
                    "queries exist",
                )?;
                let code = ZE_RESULT_ERROR_INVALID_ARGUMENT;
                require(group.is_sampled(), code, "the group is not time-based")?;
                let is_active = unit.active == Some(group.configuration());
                require(is_active, ZE_RESULT_NOT_READY, "the group is not active")?;
            }
            let acquired = units.iter_mut().all(|unit| unit.acquire());
            for unit in units {
                unit.stream = acquired.then(|| ReportBuffer {
                    period,
                    next: unit.time(),
                    capacity: capacity as usize,
                    reports: Default::default(),
                    overflowed: false,
                });
                unit.release_if_unused();
            }
            require(
                acquired,
                ZE_RESULT_ERROR_UNKNOWN,
                "the counters are forbidden or in use",
            )
        })?;
        group.previous.lock().fill(None);
        Ok(Self {
            context,
            device,
            capacity: capacity as usize,
        })
    }

    pub fn close(&self) {
        METRICS.with_units(self.device, |units| {
            for unit in units {
                unit.stream = None;
                unit.release_if_unused();
            }
        });
    }

    /// The room for so many reports, whether or not there are any.
    pub fn size(&self, reports: u32) -> usize {
        let tiles = self.device.tiles();
        RawData::header_bytes(tiles)
            + tiles * self.capacity.min(reports as usize) * RawData::REPORT_BYTES
    }

    /// Takes the reports that fit, and says whether any were dropped since the last time.
    pub fn read(&self, room: usize) -> (RawData, bool) {
        let tiles = self.device.tiles();
        let most =
            room.saturating_sub(RawData::header_bytes(tiles)) / tiles / RawData::REPORT_BYTES;
        let mut dropped = false;
        let mut take = |stream: &mut ReportBuffer| {
            dropped |= std::mem::take(&mut stream.overflowed);
            let ends = stream.reports.drain(..most.min(stream.reports.len()));
            let begin = Default::default();
            ends.map(|end| Report { begin, end }).collect()
        };
        let reports = METRICS.with_units(self.device, |units| {
            let streams = units.iter_mut().filter_map(|unit| unit.stream.as_mut());
            streams.map(&mut take).collect()
        });
        (RawData(reports), dropped)
    }
}
