//! Sums counters up over lanes, call paths and processes.

use std::collections::{BTreeMap, HashMap};

use zescore_journal::counters::{CounterId, CounterTotal, Meaning, Number, SampleTotals};
use zescore_journal::definitions::{LocationId, LocationKind};

use super::devices::total;
use super::model::{CounterRow, CounterTable, DeviceSamples, KernelCounters};
use super::rows::KernelRow;
use crate::read::Recording;
use crate::words::counted;

type TotalsByCounter = BTreeMap<CounterId, CounterTotal>;

const SERIALISED: &str = "reading counters for each kernel serialises kernels: \
    those of a queue do not overlap, and the gaps between them are longer than in a run without counters";

/// Gives the counters of each of `kernels`, unless none of them has a value.
pub fn of_kernels(recording: &Recording, kernels: &[KernelRow]) -> Vec<KernelCounters> {
    let mut sums = HashMap::<&str, (u64, TotalsByCounter)>::new();
    for profile in recording.processes.iter().map(|process| &process.profile) {
        for (&(lane, node), totals) in &profile.counters.kernels {
            let region = profile.trees[lane.index()].nodes()[node as usize]
                .key
                .region;
            let (measured, sum) = sums.entry(&recording.region(region).name).or_default();
            let most = totals.values().map(|total| total.count).max();
            *measured = measured.saturating_add(most.unwrap_or(0));
            for (&counter, total) in totals {
                sum.entry(counter).or_default().add(total);
            }
        }
    }
    if sums.is_empty() {
        return Vec::new();
    }
    let rows = kernels.iter().map(|kernel| {
        let (measured, sum) = sums.remove(&*kernel.name).unwrap_or_default();
        KernelCounters {
            name: kernel.name.clone(),
            count: kernel.times.count,
            measured,
            readings: readings(recording, &sum),
        }
    });
    rows.collect()
}

pub fn of_samples(recording: &Recording) -> Vec<DeviceSamples> {
    let mut sums = BTreeMap::<_, SampleTotals>::new();
    for process in &recording.processes {
        for (location, id) in process.locations.iter().zip((0..).map(LocationId)) {
            if let LocationKind::Samples(context) = location.kind {
                let device = process.contexts[context.index()].device;
                let sampled = process.profile.counters.samples.get(&id);
                // Energy has a table of its own.
                if sampled.is_none_or(|it| total(recording, it, Meaning::Energy).is_none()) {
                    let sum = sums.entry((process.host, device)).or_default();
                    sampled.inspect(|sampled| sum.add(sampled));
                }
            }
        }
    }
    let rows = sums.into_iter().map(|((host, device), sum)| {
        let host = &recording.hosts[host];
        let device = &host.devices[device.index()];
        DeviceSamples {
            host: host.name.clone(),
            device: device.model.clone(),
            uuid: device.uuid.clone(),
            taken: sum.taken,
            dropped: sum.dropped,
            gaps: sum.gaps,
            seconds: recording.clock.seconds(sum.time),
            readings: readings(recording, &sum.counters),
        }
    });
    rows.collect()
}

/// Says what the user has to know in order to trust the values.
pub fn notices(kernels: &[KernelCounters], samples: &[DeviceSamples]) -> Vec<String> {
    fn sum<T>(rows: &[T], of: fn(&T) -> u64) -> u64 {
        rows.iter().map(of).fold(0, u64::saturating_add)
    }
    let mut notices = Vec::from_iter(kernels.first().map(|_| SERIALISED.to_owned()));
    let (launches, measured) = (sum(kernels, |k| k.count), sum(kernels, |k| k.measured));
    if measured < launches {
        notices.push(format!(
            "{measured} of {launches} launches have counter values; sums and means are of those"
        ));
    }
    let (dropped, gaps) = (sum(samples, |s| s.dropped), sum(samples, |s| s.gaps));
    if dropped > 0 || gaps > 0 {
        notices.push(format!(
            "counter samples: {}; choose a longer --sample-interval or a larger --sample-buffer",
            taken_and_dropped(sum(samples, |s| s.taken), dropped, gaps)
        ));
    }
    notices
}

pub fn taken_and_dropped(taken: u64, dropped: u64, gaps: u64) -> String {
    let places = counted(gaps, "place", "places");
    match (dropped, gaps) {
        (_, 0) => format!("{taken} taken, {dropped} dropped"),
        (0, _) => format!("{taken} taken, an unknown number dropped in {places}"),
        _ => format!("{taken} taken, {dropped} dropped, and an unknown number in {places}"),
    }
}

fn readings(recording: &Recording, totals: &TotalsByCounter) -> CounterTable {
    // Devices of two kinds have two counters with one meaning, each for its own launches.
    let rate = |meaning| {
        let mut sum = CounterTotal::default();
        for (&id, total) in totals {
            if recording.counter(id).meaning == Some(meaning) {
                sum.add(total);
            }
        }
        Some(sum.sum.as_f64() / recording.clock.seconds(sum.time)).filter(|rate| rate.is_finite())
    };
    let (read, written) = (rate(Meaning::BytesRead), rate(Meaning::BytesWritten));
    let counters = totals.iter().filter_map(|(&id, total)| {
        let counter = recording.counter(id);
        Some(CounterRow {
            name: counter.name.clone(),
            unit: counter.unit.clone(),
            rule: counter.rule,
            value: match total.value(counter.rule) {
                Number::Unsigned(whole) => whole.into(),
                other => serde_json::Number::from_f64(other.as_f64())?,
            },
            count: total.count,
            seconds: recording.clock.seconds(total.time),
        })
    });
    CounterTable {
        bytes_per_second: read.into_iter().chain(written).reduce(|a, b| a + b),
        read_bytes_per_second: read,
        written_bytes_per_second: written,
        counters: counters.collect(),
    }
}
