//! The made-up program's hardware counters.

use zescore_adapter::clock::Timestamp;
use zescore_adapter::counters::{Aggregation, Counter, CounterId, CounterValue, Meaning, Number};
use zescore_adapter::definitions::Region;
use zescore_adapter::event::{Detail, Shape};
use zescore_adapter::record::SampleRecorder;

use super::Program;

pub const COUNTED_KERNEL: &str = "triad";

impl Program {
    /// Defines the counters of bytes read, bytes written, and the busy percentage.
    pub fn counters(&self) -> [CounterId; 3] {
        let counter = |(name, unit, rule, meaning): (&str, &str, _, _)| {
            self.measurement.counter(Counter {
                name: name.to_owned(),
                description: format!("What the abacus calls {name}"),
                unit: unit.to_owned(),
                rule,
                meaning: Some(meaning),
            })
        };
        let read = ("beads.read", "bytes", Aggregation::Sum, Meaning::BytesRead);
        let written = ("WRITTEN", "bytes", Aggregation::Sum, Meaning::BytesWritten);
        [
            read,
            written,
            ("BUSY", "%", Aggregation::Mean, Meaning::Busy),
        ]
        .map(counter)
    }

    /// Records three launches, of which the second has no values, and three samples of 1 ms each.
    ///
    /// | | Time | Read | Written | Busy |
    /// |---|---|---|---|---|
    /// | Launches with values | 400 µs | 4,000,000 | 800,000 | 40 % by time, and 60 % by count |
    /// | Samples; 7 are dropped, and later some more | 3 ms | 6,000 | 30 | 50 %, and once no number |
    pub fn count(&mut self) {
        self.launch_counted(100_000, &numbers(1_000_000, 0, 100.0));
        self.launch_counted(50_000, &[]);
        self.launch_counted(300_000, &numbers(3_000_000, 800_000, 20.0));

        let (mut sampler, start) = (self.sampler(), self.measurement.clock().now());
        let at = |millis: u64| Timestamp(start.0 + millis * 1_000_000);
        sampler.record(at(0), at(1), &numbers(1_000, 10, 25.0));
        sampler.record(at(1), at(2), &numbers(2_000, 10, f64::NAN));
        sampler.lose(7);
        sampler.record(at(9), at(10), &numbers(3_000, 10, 75.0));
        sampler.lose_uncounted();
    }

    pub fn sampler(&self) -> SampleRecorder {
        self.measurement.sampler(self.context, &self.counters())
    }

    pub fn launch_counted(&mut self, nanos: u64, numbers: &[Number]) {
        let values = self.counters().into_iter().zip(numbers);
        let values: Vec<_> =
            (values.map(|(counter, &number)| CounterValue { counter, number })).collect();
        let (submission, detail) = (
            self.submission("toyLaunch"),
            Detail::Kernel(Shape::default()),
        );
        let operation = self.operation(submission, Region::kernel(COUNTED_KERNEL), detail);
        let finished = self.work(submission, operation, nanos);
        self.queue.finish_counted(finished, &values);
    }
}

pub fn numbers(read: u64, written: u64, busy: f64) -> [Number; 3] {
    let [read, written] = [read, written].map(Number::Unsigned);
    [read, written, Number::real(busy)]
}

/// Checks a value to 1 %, since times pass through the clock map and so are not exact.
#[track_caller]
pub fn assert_near(value: f64, expected: f64) {
    let ratio = value / expected;
    assert!((0.99..1.01).contains(&ratio), "{value} is not {expected}");
}
