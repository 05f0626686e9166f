//! From raw data to numbers.

use level_zero_sys::*;
use zescore_adapter::counters::{Aggregation, Counter, Number};

use crate::Group;
use crate::api::{MetricApi, Result};

/// These metrics elapse on all tiles at once, so they do not add up.
const ELAPSED: [&str; 3] = ["GpuTime", "GpuCoreClocks", "GpuSliceClocksCount"];

/// Calculates values from raw data, and keeps its memory from one calculation to the next.
#[derive(Default)]
pub struct Calculator {
    pub raw: Vec<u8>,
    values: Vec<zet_typed_value_t>,
}

/// What each of a device's tiles has measured in one stretch of time.
#[derive(Clone, Copy)]
pub struct MetricReport<'a> {
    group: &'a Group,
    values: &'a [zet_typed_value_t],
}

impl Calculator {
    /// Calculates a query's report, or gives `None` if the driver tells that the query has not
    /// measured its work.
    pub fn query<'a>(
        &'a mut self,
        api: &MetricApi,
        group: &'a Group,
    ) -> Result<Option<MetricReport<'a>>> {
        let (tiles, dropped) = api.calculate(group.handle, &self.raw, &mut self.values)?;
        let values = &self.values[..];
        let is_whole = !dropped && tiles > 0 && values.len() == tiles * group.width;
        Ok(Some(MetricReport { group, values }).filter(|report| is_whole && report.is_sound()))
    }

    /// The samples of one tile, and whether the driver misses any. They have to be calculated once
    /// and in order, since Intel's driver takes the first as a difference to the last one before.
    pub fn samples<'a>(
        &'a mut self,
        api: &MetricApi,
        group: &'a Group,
    ) -> Result<(
        impl DoubleEndedIterator<Item = MetricReport<'a>> + Clone + use<'a>,
        bool,
    )> {
        let (_, dropped) = api.calculate(group.handle, &self.raw, &mut self.values)?;
        let reports = self.values.chunks_exact(group.width);
        Ok((
            reports.map(move |values| MetricReport { group, values }),
            dropped,
        ))
    }
}

impl MetricReport<'_> {
    /// The values of the group's counters.
    pub fn numbers(&self) -> impl Iterator<Item = Number> {
        let counters = self.group.counters.iter();
        counters.map(|(column, counter)| self.combine(*column, counter))
    }

    /// The report's time, in nanoseconds of the metric clock. Intel's driver calls it the begin,
    /// which it is for a query. For a sample it is the end.
    pub fn stamp(&self) -> Option<u64> {
        self.column(self.group.stamp?).next().map(whole)
    }

    /// The time that the report covers, in nanoseconds.
    pub fn length(&self) -> Option<u64> {
        self.column(self.group.length?).map(whole).max()
    }

    fn is_sound(&self) -> bool {
        let is_set = |number| whole(number) != 0;
        let has_fault = |&flag: &usize| self.column(flag).any(is_set);
        // Without a flag to say so, a lost report shows only by being blank.
        let took_time = |length| self.column(length).all(is_set);
        !self.group.faults.iter().any(has_fault) && self.group.length.is_none_or(took_time)
    }

    fn combine(&self, column: usize, counter: &Counter) -> Number {
        let (tiles, parts) = (self.values.len() / self.group.width, self.column(column));
        let real_sum = || parts.clone().map(Number::as_f64).sum::<f64>();
        let divisor = if counter.rule == Aggregation::Mean {
            tiles
        } else {
            1
        };
        match number(&self.values[column]) {
            only if tiles == 1 => only,
            first if ELAPSED.contains(&counter.name.as_str()) => {
                parts.max_by_key(|&part| whole(part)).unwrap_or(first)
            }
            Number::Real(_) => Number::real(real_sum() / divisor as f64),
            _ => Number::Unsigned(parts.map(whole).fold(0, u64::saturating_add) / divisor as u64),
        }
    }

    fn column(&self, column: usize) -> impl Iterator<Item = Number> + Clone {
        self.values[column..]
            .iter()
            .step_by(self.group.width)
            .map(number)
    }
}

fn number(typed: &zet_typed_value_t) -> Number {
    let value = typed.value;
    // SAFETY: all fields are plain numbers, in memory that was zeroed before the driver wrote it.
    unsafe {
        match typed.type_ {
            ZET_VALUE_TYPE_FLOAT32 => Number::real(value.fp32.into()),
            ZET_VALUE_TYPE_FLOAT64 => Number::real(value.fp64),
            ZET_VALUE_TYPE_UINT64 => Number::Unsigned(value.ui64),
            ZET_VALUE_TYPE_UINT32 => Number::Unsigned(value.ui32.into()),
            ZET_VALUE_TYPE_UINT16 => Number::Unsigned((value.ui32 as u16).into()),
            _ => Number::Unsigned(value.b8.into()),
        }
    }
}

fn whole(number: Number) -> u64 {
    match number {
        Number::Unsigned(whole) => whole,
        other => other.as_f64() as u64,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::group::tests::metric;

    #[test]
    fn tiles_add_up_but_for_time_and_shares_and_one_fault_invalidates_all() {
        let metrics = [
            metric("GpuTime", ZET_METRIC_TYPE_DURATION, "ns"),
            metric("L3_BYTE_READ", ZET_METRIC_TYPE_EVENT, "bytes"),
            metric("XVE_BUSY", ZET_METRIC_TYPE_DURATION, "percent"),
            metric("ReportLost", ZET_METRIC_TYPE_FLAG, ""),
        ];
        let group = &Group::new(zet_metric_group_handle_t::NULL, &metrics);
        let typed = |type_, value| zet_typed_value_t { type_, value };
        let tile = |time, bytes, fp32, lost| {
            let whole = |ui64| typed(ZET_VALUE_TYPE_UINT64, zet_value_t { ui64 });
            let busy = typed(ZET_VALUE_TYPE_FLOAT32, zet_value_t { fp32 });
            [whole(time), whole(bytes), busy, whole(lost)]
        };
        let numbers = |other| {
            let values = &[tile(90, 5, 100.0, 0), other].concat();
            let report = MetricReport { group, values };
            report.is_sound().then(|| Vec::from_iter(report.numbers()))
        };
        let both = vec![
            Number::Unsigned(100),
            Number::Unsigned(12),
            Number::real(75.0),
        ];
        assert_eq!(numbers(tile(100, 7, 50.0, 0)), Some(both));
        assert_eq!(numbers(tile(100, 7, 50.0, 1)), None);
        assert_eq!(numbers(tile(0, 0, 0.0, 0)), None);
    }
}
