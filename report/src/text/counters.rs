//! A table for each of the longest kernels, and for each of the first sampled devices.

use zescore_analysis::summary::{
    CounterRow, CounterTable, DeviceSamples, KernelCounters, taken_and_dropped,
};
use zescore_analysis::units::{bandwidth, bytes, quantity, seconds};
use zescore_analysis::words::{printable, shortened};
use zescore_journal::counters::Aggregation;

use super::layout::{Layout, more};
use super::report::TextReport;

const TOP_KERNELS: usize = 10;
const TOP_DEVICES: usize = 12;
const MOST_COUNTERS: usize = 100;

impl TextReport<'_> {
    pub fn counters(&self) -> Vec<Option<String>> {
        let (kernels, samples) = (&self.summary.kernel_counters, &self.summary.counter_samples);
        let measured = kernels.iter().filter(|kernel| kernel.measured > 0);
        let shown = measured.clone().take(TOP_KERNELS);
        let mut sections: Vec<_> = shown
            .map(|it| kernel(self.layout, self.names.of(&it.name), it))
            .collect();
        sections.push(more(measured.count(), TOP_KERNELS, "kernels with counters"));
        sections.extend(
            samples
                .iter()
                .take(TOP_DEVICES)
                .map(|it| device(self.layout, it)),
        );
        sections.push(more(samples.len(), TOP_DEVICES, "sampled devices"));
        sections
    }
}

fn kernel(layout: Layout, name: &str, kernel: &KernelCounters) -> Option<String> {
    let heading = format!(
        "Counters of {}, from {} of {} launches",
        shortened(&printable(name)),
        kernel.measured,
        kernel.count
    );
    let each = |reading: &CounterRow, sum| amount(sum / reading.count.max(1) as f64, &reading.unit);
    section(layout, heading, &kernel.readings, each)
}

fn device(layout: Layout, samples: &DeviceSamples) -> Option<String> {
    let heading = format!(
        "Samples of {} {} on {}, over {}: {}",
        samples.device,
        samples.uuid,
        samples.host,
        seconds(samples.seconds),
        taken_and_dropped(samples.taken, samples.dropped, samples.gaps)
    );
    let rate = |reading: &CounterRow, sum: f64| match reading.unit.as_str() {
        "bytes" => bandwidth(sum / reading.seconds),
        unit => format!("{}/s", amount(sum / reading.seconds, unit)),
    };
    section(layout, printable(&heading), &samples.readings, rate)
}

/// Lays out counters under a heading. `mean_of_sum` gives the mean of a counter that is summed.
fn section(
    layout: Layout,
    heading: String,
    readings: &CounterTable,
    mean_of_sum: impl Fn(&CounterRow, f64) -> String,
) -> Option<String> {
    let counters = readings.counters.iter().map(|reading| {
        let value = reading.value.as_f64().unwrap_or_default();
        let cells = match reading.rule {
            Aggregation::Sum => [amount(value, &reading.unit), mean_of_sum(reading, value)],
            Aggregation::Mean => ["-".to_owned(), amount(value, &reading.unit)],
        };
        (cells, reading.name.clone())
    });
    let rows = memory_bandwidth(readings).into_iter().chain(counters);
    let table = layout.table(["Total", "Mean"], "Counter", rows, MOST_COUNTERS);
    Some(Vec::from_iter([heading].into_iter().chain(table)).join("\n"))
}

fn memory_bandwidth(readings: &CounterTable) -> Option<([String; 2], String)> {
    let both = [
        readings.read_bytes_per_second,
        readings.written_bytes_per_second,
    ];
    let parts = match both.map(|rate| rate.map(bandwidth)) {
        [Some(read), Some(written)] => format!("{read} read, {written} written"),
        [Some(_), None] => "reads only".to_owned(),
        [None, _] => "writes only".to_owned(),
    };
    let cells = ["-".to_owned(), bandwidth(readings.bytes_per_second?)];
    Some((cells, format!("memory bandwidth ({parts})")))
}

fn amount(value: f64, unit: &str) -> String {
    match unit {
        "bytes" if value >= 0.0 => bytes(value.round() as u64),
        "bytes/s" => bandwidth(value),
        "ns" => seconds(value * 1e-9),
        "" => quantity(value),
        _ => format!("{} {}", quantity(value), printable(unit)),
    }
}
