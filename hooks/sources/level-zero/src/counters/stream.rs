//! One streamer's samples, on their way to the host's time axis.

use std::time::Duration;

use level_zero_sys::*;
use zescore_adapter::clock::{HostClock, Timestamp};
use zescore_adapter::counters::{Number, Obstacle};
use zescore_adapter::record::SampleRecorder;
use zescore_level_zero_metrics::{Calculator, Failure, Report};

use super::Setup;
use super::axis::Axis;

/// Of Intel's GPUs up to the Max series. The API sizes a buffer only in reports.
const REPORT_BYTES: u64 = 256;
/// By default the buffer has room for this much time, within these numbers of reports.
const BACKLOG: Duration = Duration::from_secs(4);
const BUFFERED_REPORTS: (u128, u128) = (1024, 65_536);
const REPORTS_AT_ONCE: u32 = 1024;
/// A device that is faster than we are must not keep the poller from the kernels.
const MOST_READS: usize = 64;

pub(super) struct Stream {
    handle: zet_metric_streamer_handle_t,
    /// An index into the setup's groups.
    group: usize,
    calculator: Calculator,
    axis: Axis,
    series: Series,
}

/// The samples so far.
struct Series {
    recorder: SampleRecorder,
    host: HostClock,
    period: Duration,
    /// Of the last sample, or when the streamer was opened.
    end: Timestamp,
    is_empty: bool,
    has_overflowed: bool,
    /// The driver has told of dropped samples, and no hole has shown how many.
    owes_a_count: bool,
    numbers: Vec<Number>,
}

impl Stream {
    /// Or tells the user why not.
    pub fn open(setup: &Setup, index: usize) -> Option<Self> {
        let (session, (group, ids)) = (setup.counters.session, &setup.groups[index]);
        let (interval, host) = (session.config.sample_interval, *session.measurement.clock());
        let reports = match session.config.sample_buffer {
            Some(bytes) => (bytes / REPORT_BYTES).min(1 << 23) as u32,
            None => (BACKLOG.as_nanos() / interval.as_nanos().max(1))
                .clamp(BUFFERED_REPORTS.0, BUFFERED_REPORTS.1) as u32,
        };
        let axis = Axis::of(setup, group.handle, host).filter(|_| group.has_stamps());
        let Some(axis) = axis else {
            refuse_stamps(setup);
            return None;
        };
        let (wanted, before) = ((interval.as_nanos() as u32, reports), host.now());
        let opened = setup
            .api()
            .open_streamer(setup.handles(), group.handle, wanted);
        let (handle, period) = opened
            .inspect_err(|&failure| setup.complain(failure))
            .ok()?;
        Some(Self {
            handle,
            group: index,
            calculator: Calculator::default(),
            axis,
            series: Series {
                recorder: session.measurement.sampler(setup.site.id, ids),
                host,
                period: Duration::from_nanos(period.max(1).into()),
                end: before,
                is_empty: true,
                has_overflowed: false,
                owes_a_count: false,
                numbers: Vec::new(),
            },
        })
    }

    pub fn period(&self) -> Duration {
        self.series.period
    }

    /// A sample is placed in the right wrap period only if it is read soon.
    pub fn patience(&self) -> Duration {
        self.axis.clock.period() / 8
    }

    /// Stores what the device has. If that cannot go on, it tells the user and gives false.
    pub fn read(&mut self, setup: &Setup) -> bool {
        self.axis.clock.sample_if_due();
        for _ in 0..MOST_READS {
            match self.read_some(setup) {
                Ok(Some(count)) if count >= REPORTS_AT_ONCE as usize / 2 => {}
                Ok(Some(_)) => break,
                // Intel's driver says so of data without a report.
                Err(Failure(_, ZE_RESULT_NOT_READY)) => break,
                Ok(None) => {
                    refuse_stamps(setup);
                    return false;
                }
                Err(failure) => {
                    let message =
                        format!("the sampling of hardware counters ended early: {failure}");
                    setup.counters.notice(&message);
                    return false;
                }
            }
        }
        true
    }

    /// The number of samples, or `None` if their times make no sense.
    fn read_some(&mut self, setup: &Setup) -> Result<Option<usize>, Failure> {
        let (api, series) = (setup.api(), &mut self.series);
        series.warn(api.read_streamer(self.handle, REPORTS_AT_ONCE, &mut self.calculator.raw)?);
        if self.calculator.raw.is_empty() {
            return Ok(Some(0));
        }
        let mut next = series.host.now();
        let (reports, dropped) = self.calculator.samples(api, &setup.groups[self.group].0)?;
        series.warn(dropped);
        // Each lies less than a wrap before the next, however long all of them have waited.
        let place = |report: Report| {
            next = self.axis.time_of(report.stamp()?, next)?;
            Some(next)
        };
        let ends: Option<Vec<_>> = reports.clone().rev().map(place).collect();
        let Some(ends) = ends.filter(|ends| ends.last().is_none_or(|&end| series.admits(end)))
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

    pub fn close(mut self, setup: &Setup) {
        if self.series.owes_a_count {
            self.series.recorder.lose_uncounted();
        }
        let _ = setup.api().close_streamer(self.handle);
    }
}

fn refuse_stamps(setup: &Setup) {
    let cause = "the driver gives no times for samples that fit its own clock";
    setup
        .counters
        .notice(&Obstacle::new(cause, "use --counters").to_string());
}

impl Series {
    fn warn(&mut self, has_dropped: bool) {
        self.has_overflowed |= has_dropped;
        self.owes_a_count |= has_dropped;
    }

    /// A first sample from long before the streamer was opened shows that we misread the clock.
    fn admits(&self, end: Timestamp) -> bool {
        !self.is_empty || self.end.since(end) < self.host.ticks(Duration::from_millis(100))
    }

    fn add(&mut self, report: Report, end: Timestamp) {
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
            self.owes_a_count = false;
        }
        if !spans_hole {
            self.numbers.clear();
            self.numbers.extend(report.numbers());
            self.recorder.record(start, end, &self.numbers);
        }
        (self.end, self.is_empty) = (end, false);
    }
}
