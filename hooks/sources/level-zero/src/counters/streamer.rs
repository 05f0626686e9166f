//! One streamer's samples, on their way to the host's time axis.

use std::time::Duration;

use level_zero_sys::*;
use zescore_adapter::clock::{HostClock, Timestamp};
use zescore_adapter::counters::{Number, Obstacle};
use zescore_adapter::record::SampleRecorder;
use zescore_level_zero_metrics::{Calculator, Failure, MetricReport};

use super::ActiveGroups;
use super::metric_clock::MetricClock;

/// The size of a report on Intel's GPUs up to the Max series. The API sizes a buffer only in
/// reports.
const REPORT_BYTES: u64 = 256;
/// By default the buffer has room for this much time, within these numbers of reports.
const BACKLOG: Duration = Duration::from_secs(4);
const BUFFERED_REPORTS: (u128, u128) = (1024, 65_536);
const REPORTS_AT_ONCE: u32 = 1024;
/// A device that is faster than we are must not keep the poller from the kernels.
const MOST_READS: usize = 64;

pub(super) struct Streamer {
    handle: zet_metric_streamer_handle_t,
    /// An index into the active groups.
    group: usize,
    calculator: Calculator,
    metric_clock: MetricClock,
    series: Series,
}

/// The samples so far.
struct Series {
    recorder: SampleRecorder,
    host: HostClock,
    period: Duration,
    /// The end of the last sample, or the time when the streamer was opened.
    end: Timestamp,
    is_empty: bool,
    has_overflowed: bool,
    /// The driver has told of dropped samples, and no hole has shown how many.
    has_uncounted_loss: bool,
    numbers: Vec<Number>,
}

impl Streamer {
    /// Opens a streamer for the group with this index, or tells the user why that has failed.
    pub fn open(active_groups: &ActiveGroups, index: usize) -> Option<Self> {
        let (session, (group, ids)) =
            (active_groups.counters.session, &active_groups.groups[index]);
        let (interval, host) = (session.config.sample_interval, *session.measurement.clock());
        let reports = match session.config.sample_buffer {
            Some(bytes) => (bytes / REPORT_BYTES).min(1 << 23) as u32,
            None => (BACKLOG.as_nanos() / interval.as_nanos().max(1))
                .clamp(BUFFERED_REPORTS.0, BUFFERED_REPORTS.1) as u32,
        };
        let metric_clock =
            MetricClock::of(active_groups, group.handle, host).filter(|_| group.has_stamps());
        let Some(metric_clock) = metric_clock else {
            report_bad_stamps(active_groups);
            return None;
        };
        let (wanted, before) = ((interval.as_nanos() as u32, reports), host.now());
        let opened =
            active_groups
                .api()
                .open_streamer(active_groups.handles(), group.handle, wanted);
        let (handle, period) = opened
            .inspect_err(|&failure| active_groups.report_refusal(failure))
            .ok()?;
        Some(Self {
            handle,
            group: index,
            calculator: Calculator::default(),
            metric_clock,
            series: Series {
                recorder: session
                    .measurement
                    .sampler(active_groups.device_context.id, ids),
                host,
                period: Duration::from_nanos(period.max(1).into()),
                end: before,
                is_empty: true,
                has_overflowed: false,
                has_uncounted_loss: false,
                numbers: Vec::new(),
            },
        })
    }

    pub fn period(&self) -> Duration {
        self.series.period
    }

    /// Says how long the next read may be put off. A sample is placed in the right wrap period only
    /// if it is read soon.
    pub fn longest_pause(&self) -> Duration {
        self.metric_clock.clock.period() / 8
    }

    /// Stores what the device has. If that cannot go on, it tells the user and gives false.
    pub fn read(&mut self, active_groups: &ActiveGroups) -> bool {
        self.metric_clock.clock.sample_if_due();
        for _ in 0..MOST_READS {
            match self.read_some(active_groups) {
                Ok(Some(count)) if count >= REPORTS_AT_ONCE as usize / 2 => {}
                Ok(Some(_)) => break,
                // Intel's driver says so of data without a report.
                Err(Failure(_, ZE_RESULT_NOT_READY)) => break,
                Ok(None) => {
                    report_bad_stamps(active_groups);
                    return false;
                }
                Err(failure) => {
                    let message =
                        format!("the sampling of hardware counters ended early: {failure}");
                    active_groups.counters.notice(&message);
                    return false;
                }
            }
        }
        true
    }

    /// Reads one batch. Gives the number of samples, or `None` if their times make no sense.
    fn read_some(&mut self, active_groups: &ActiveGroups) -> Result<Option<usize>, Failure> {
        let (api, series) = (active_groups.api(), &mut self.series);
        series.warn(api.read_streamer(self.handle, REPORTS_AT_ONCE, &mut self.calculator.raw)?);
        if self.calculator.raw.is_empty() {
            return Ok(Some(0));
        }
        let mut next = series.host.now();
        let (reports, dropped) = self
            .calculator
            .samples(api, &active_groups.groups[self.group].0)?;
        series.warn(dropped);
        // Each sample lies less than a wrap before the next, however long all of them have waited.
        let end_of = |report: MetricReport| {
            next = self.metric_clock.time_of(report.stamp()?, next)?;
            Some(next)
        };
        let ends: Option<Vec<_>> = reports.clone().rev().map(end_of).collect();
        let Some(ends) =
            ends.filter(|ends| ends.last().is_none_or(|&end| series.is_plausible(end)))
        else {
            return Ok(None);
        };
        for (report, &end) in reports.zip(ends.iter().rev()) {
            series.add(report, end);
        }
        Ok(Some(ends.len()))
    }

    pub fn note_gap(&mut self) {
        self.series.recorder.lose_uncounted();
    }

    pub fn close(mut self, active_groups: &ActiveGroups) {
        if self.series.has_uncounted_loss {
            self.series.recorder.lose_uncounted();
        }
        let _ = active_groups.api().close_streamer(self.handle);
    }
}

fn report_bad_stamps(active_groups: &ActiveGroups) {
    let cause = "the driver gives no times for samples that fit its own clock";
    active_groups
        .counters
        .notice(&Obstacle::new(cause, "use --counters").to_string());
}

impl Series {
    fn warn(&mut self, has_dropped: bool) {
        self.has_overflowed |= has_dropped;
        self.has_uncounted_loss |= has_dropped;
    }

    /// Whether a sample's end is plausible. A first sample from long before the streamer was opened
    /// shows that we misread the clock.
    fn is_plausible(&self, end: Timestamp) -> bool {
        !self.is_empty || self.end.since(end) < self.host.ticks(Duration::from_millis(100))
    }

    fn add(&mut self, report: MetricReport, end: Timestamp) {
        let length = report.length().map_or(self.period, Duration::from_nanos);
        let (length, period) = (self.host.ticks(length), self.host.ticks(self.period).max(1));
        let start = Timestamp(end.0.saturating_sub(length));
        // The length is in the device's time, which drifts.
        let adjoins = !self.is_empty && start.since(self.end) < period / 4;
        let start = if adjoins { self.end } else { start };
        // A sample that spans a hole is of no use: the counters may have wrapped in that time.
        let spans_hole = self.has_overflowed && length > period + period / 2;
        let hole = if spans_hole { end } else { start }.since(self.end);
        let missing = (hole + period / 2) / period;
        if self.has_overflowed && missing > 0 {
            self.recorder.lose(missing);
            self.has_uncounted_loss = false;
        }
        if !spans_hole {
            self.numbers.clear();
            self.numbers.extend(report.numbers());
            self.recorder.record(start, end, &self.numbers);
        }
        (self.end, self.is_empty) = (end, false);
    }
}
