//! One process of a recording, with its ids and times translated to the recording's.

use std::path::PathBuf;
use std::sync::Arc;

use zescore_experiment::job::Job;
use zescore_journal::accounting::{Accounting, QueueTotals};
use zescore_journal::call_tree::CallTree;
use zescore_journal::clock::Timestamp;
use zescore_journal::counters::{CounterId, CounterValue};
use zescore_journal::definitions::{
    Annotation, Communicator, Context, ContextId, DeviceId, KernelResources, Location, LocationId,
    LocationKind, MetricId, Queue, QueueId, RegionId, TextId,
};
use zescore_journal::event::{Parameter, ParameterValue};
use zescore_journal::file::CheckpointExtension;
use zescore_journal::profile::Profile;
use zescore_journal::settings::Settings;

use super::contents::LocationStream;
use super::scan::JournalScan;
use super::submissions::UnpairedSubmissions;
use super::time_axis::{ClockOffset, Rescale};

/// What a process was in the middle of when its journal broke off.
#[derive(Clone, Debug, Default)]
pub struct Interruption {
    /// The regions that were open on each thread, the outermost first.
    pub open: Vec<(LocationId, RegionId)>,
    /// The kinds of the oldest unfinished operations of each queue.
    pub in_flight: Vec<(QueueId, RegionId)>,
}

impl Interruption {
    fn of(
        profile: &Profile,
        extensions: &[CheckpointExtension],
        queues: usize,
        ids: &IdMap,
    ) -> Self {
        let mut found = Self::default();
        for (tree, location) in profile.trees.iter().zip((0..).map(LocationId)) {
            let regions = tree.open_regions().map(|id| ids.regions[id.index()]);
            found.open.extend(regions.map(|region| (location, region)));
        }
        for extension in extensions {
            if let CheckpointExtension::InFlight(queue, regions) = extension
                && queue.index() < queues
            {
                let regions = regions.iter().filter_map(|id| ids.regions.get(id.index()));
                found.in_flight.extend(regions.map(|&id| (*queue, id)));
            }
        }
        found
    }
}

/// How a process's definitions and times appear in the recording.
pub(super) struct Translation {
    pub host: usize,
    pub program: RegionId,
    pub ids: IdMap,
    pub devices: Vec<DeviceId>,
    /// The id of each thread's first submission.
    pub first_submissions: Vec<u64>,
    pub time: Rescale,
    pub offsets: Option<[ClockOffset; 2]>,
}

/// The recording's ids, indexed by a process's own.
pub struct IdMap {
    pub regions: Vec<RegionId>,
    pub texts: Vec<TextId>,
    pub metrics: Vec<MetricId>,
    pub counters: Vec<CounterId>,
}

impl IdMap {
    pub fn parameter(&self, Parameter { name, mut value }: Parameter) -> Parameter {
        if let ParameterValue::Text(text) = &mut value {
            *text = self.texts[text.index()];
        }
        let name = self.texts[name.index()];
        Parameter { name, value }
    }

    pub fn values(&self, values: &mut [CounterValue]) {
        for value in values {
            value.counter = self.counters[value.counter.index()];
        }
    }
}

/// One measured process.
///
/// The ids of regions, texts, metrics and counters are the recording's, and device ids the host's;
/// all others are the process's own.
pub struct Process {
    /// An index into [`super::Recording::hosts`].
    pub host: usize,
    pub pid: u32,
    /// The job and the rank, if the process is a rank of a parallel job.
    pub job: Option<Job>,
    /// The region named after the executable, whose `symbol` is the executable's path.
    pub program: RegionId,
    pub arguments: Vec<String>,
    /// All records lie from `start` to `end`.
    pub start: Timestamp,
    pub end: Timestamp,
    /// The offsets, at `start` and at `end`, that take the process's times to the recording's
    /// [clock](super::TraceClock). They are `None` if the recording has only one clock, which
    /// nothing has been measured against.
    pub offsets: Option<[ClockOffset; 2]>,
    /// Why the process's records are not complete, if they are not: its journal was interrupted, its
    /// operations do not add up, a part of it could not be measured, or its trace has ended early.
    pub flaw: Option<String>,
    /// What was unfinished when the journal broke off. It is empty for a journal that did not.
    pub interruption: Interruption,
    pub notices: Vec<String>,
    /// The annotations. The ranks of a job share the text of their filter, which only
    /// [`Self::annotation`] gives.
    pub annotations: Vec<Annotation>,
    /// Whether the process was to be traced.
    pub is_traced: bool,
    /// The times during which recording was off, in order.
    pub pauses: Vec<(Timestamp, Timestamp)>,
    pub communicators: Vec<Communicator>,
    pub resources: Vec<(RegionId, KernelResources)>,
    /// The most bytes that the process has had allocated on each device, where that was recorded.
    pub peak_memory: Vec<(DeviceId, u64)>,
    pub contexts: Vec<Context>,
    pub queues: Vec<Queue>,
    /// The totals of each queue.
    pub totals: Vec<QueueTotals>,
    pub locations: Vec<Location>,
    /// The profile, with a call tree for each location. The `program` region is in none of them.
    pub profile: Profile,
    /// The counts of queues that a checkpoint knows, though their definitions have not been stored.
    undefined: Accounting,
    pub journal: PathBuf,
    /// The readings of the process's own timer at `start` and at `end`.
    pub readings: [Timestamp; 2],
    /// One parameter for each signature that the trace has, in the order of those and with own ids.
    pub parameters: Vec<Parameter>,
    pub(super) streams: Vec<LocationStream>,
    pub ids: IdMap,
    pub(super) time: Rescale,
    /// The unpaired submissions, or `None` if the scan found too many to keep.
    pub(super) unpaired: Option<UnpairedSubmissions>,
    first_submissions: Vec<u64>,
    pub(crate) filter: Option<Arc<String>>,
    pub(crate) matched_rules: Option<Vec<u32>>,
}

impl Process {
    pub(super) fn new(journal: PathBuf, scan: JournalScan, translation: Translation) -> Self {
        let Translation { ids, time, .. } = translation;
        let (start, end) = scan.extent();
        let job = scan.annotation(Annotation::JOB).and_then(Job::parse);

        let declared = scan.annotation(Annotation::INCOMPLETE).map(str::to_owned);

        let mut contents = scan.contents;
        if let (Some(filter), None) = (&contents.filter, &job) {
            contents.annotations.push(Annotation {
                location: None,
                name: Annotation::FILTER.to_owned(),
                value: filter.to_string(),
            });
        }
        let trace_end = contents.extensions().find_map(|extension| match extension {
            CheckpointExtension::TraceEnded(cause) => Some(cause.clone()),
            _ => None,
        });
        let traced =
            trace_end.is_none() && contents.streams.iter().any(|stream| stream.records > 0);
        let (mut totals, stored, extensions) = contents
            .checkpoint
            .map(|c| (c.queues, c.profile, c.extensions))
            .unwrap_or_default();
        let mut undefined = Accounting::default();
        for queue in totals.iter().skip(contents.queues.len()) {
            undefined.add(&Accounting {
                recorded: 0,
                late: 0,
                adjusted: 0,
                ..queue.accounting.clone()
            });
        }
        totals.resize_with(contents.queues.len(), QueueTotals::default);
        let mut profile = if traced { contents.profile } else { stored };
        contents.notices.extend(profile.notices());
        profile
            .trees
            .resize_with(contents.locations.len(), Default::default);
        let interruption = match scan.flaw {
            Some(_) => Interruption::of(&profile, &extensions, contents.queues.len(), &ids),
            None => Interruption::default(),
        };
        for tree in &mut profile.trees {
            tree.close(end);
        }
        translate_profile(&mut profile, &ids, time);
        translate_totals(&mut totals, time);
        profile.count_recorded(&contents.locations, &mut totals);
        let flaw = if scan.flaw.is_some() {
            let of_queues = totals.iter_mut().map(|queue| &mut queue.accounting);
            (of_queues.chain([&mut undefined]))
                .for_each(Accounting::attribute_rest_to_interruption);
            scan.flaw
        } else {
            let names = contents.queues.iter().map(|queue| &*queue.name);
            let of_queues = names.zip(totals.iter().map(|queue| &queue.accounting));
            (of_queues.chain([("an undefined queue", &undefined)]))
                .find_map(miscount)
                .or(declared)
                .or(trace_end)
        };
        let sets = contents
            .streams
            .iter_mut()
            .flat_map(|s| &mut s.counter_sets);
        sets.flatten().for_each(|id| *id = ids.counters[id.index()]);
        for context in &mut contents.contexts {
            context.device = translation.devices[context.device.index()];
        }

        let peak_memory = extensions.iter().filter_map(|extension| match *extension {
            CheckpointExtension::PeakMemory(device, bytes) => {
                Some((*translation.devices.get(device.index())?, bytes))
            }
            _ => None,
        });
        for (kernel, _) in &mut contents.resources {
            *kernel = ids.regions[kernel.index()];
        }

        let within = |switch: &Timestamp| time.time(end.min(*switch));
        let pauses = contents.switches.chunks(2);
        let pauses = pauses.map(|it| (within(&it[0]), within(it.get(1).unwrap_or(&end))));

        Self {
            is_traced: Settings::of(scan.identity.settings).tracing,
            pauses: pauses.collect(),
            communicators: contents.communicators,
            resources: contents.resources,
            peak_memory: peak_memory.collect(),
            host: translation.host,
            pid: scan.identity.pid,
            program: translation.program,
            arguments: scan.identity.arguments,
            start: time.time(start),
            end: time.time(end),
            job,
            offsets: translation.offsets,
            flaw,
            interruption,
            notices: contents.notices,
            annotations: contents.annotations,
            contexts: contents.contexts,
            queues: contents.queues,
            totals,
            locations: contents.locations,
            profile,
            undefined,
            journal,
            readings: [start, end],
            parameters: contents.parameters.into_values().collect(),
            streams: contents.streams,
            ids,
            unpaired: contents.unpaired,
            first_submissions: translation.first_submissions,
            filter: contents.filter,
            matched_rules: contents.matched_rules,
            time,
        }
    }

    pub fn location_ids(&self) -> impl Iterator<Item = LocationId> + use<> {
        (0..self.locations.len() as u32).map(LocationId)
    }

    pub fn accounting(&self) -> Accounting {
        let mut sum = self.undefined.clone();
        for queue in &self.totals {
            sum.add(&queue.accounting);
        }
        sum
    }

    /// For how many ticks between two times recording was off.
    pub fn paused_within(&self, (start, end): (Timestamp, Timestamp)) -> u64 {
        let pauses = self.pauses.iter();
        pauses
            .map(|&(off, on)| on.min(end).since(off.max(start)))
            .sum()
    }

    /// Gives the latest annotation called `name`, of a location or, with none, of the process.
    pub fn annotation(&self, location: Option<LocationId>, name: &str) -> Option<&str> {
        if (location, name) == (None, Annotation::FILTER) {
            return self.filter.as_deref().map(String::as_str);
        }
        let found = self
            .annotations
            .iter()
            .rfind(|a| a.location == location && a.name == name);
        found.map(|annotation| annotation.value.as_str())
    }

    /// Converts a reading of the process's own timer to the recording's rate.
    pub fn time(&self, reading: Timestamp) -> Timestamp {
        self.time.time(reading)
    }

    /// Undoes [`Self::time`].
    pub fn reading(&self, time: Timestamp) -> Timestamp {
        self.time.reading(time)
    }

    /// The offsets that take the [readings](Self::readings) to the recording's clock, unless those
    /// are on it already.
    pub fn offsets_of_readings(&self) -> Option<[ClockOffset; 2]> {
        let [start, mut end] = self.readings.map(|reading| ClockOffset {
            time: reading,
            ticks: (self.aligned(self.time(reading)).0.wrapping_sub(reading.0)).cast_signed(),
            error: self.offsets.map_or(0, |[first, _]| first.error),
        });
        // Readers divide by the time between the two.
        end.time.0 = end.time.0.max(start.time.0.saturating_add(1));
        (self.offsets.is_some() || start.ticks != 0 || end.ticks != 0).then_some([start, end])
    }

    /// Applies the process's [offsets](Self::offsets) to one of its times, as OTF2's readers do.
    /// The result can be compared with that of any other process.
    #[inline]
    pub fn aligned(&self, time: Timestamp) -> Timestamp {
        let Some([first, last]) = self.offsets else {
            return time;
        };
        let share = time.since(first.time) as f64 / last.time.since(first.time).max(1) as f64;
        let drift = (last.ticks.saturating_sub(first.ticks) as f64 * share).round() as i64;
        let offset = first.ticks.saturating_add(drift);
        Timestamp(time.0.saturating_add_signed(offset))
    }

    /// The context of a location that holds spans or samples.
    pub fn context_of(&self, location: &Location) -> Option<ContextId> {
        match location.kind {
            LocationKind::Samples(context) => Some(context),
            kind => Some(self.queues[kind.queue()?.index()].context),
        }
    }

    /// Gives the number that a traced call and the operations it submitted share with nothing else
    /// in the recording. It is never 0. Only [`super::Flows`] knows whether both are in the trace.
    #[inline]
    pub fn submission_id(&self, thread: LocationId, serial: u64) -> u64 {
        self.first_submissions[thread.index()].saturating_add(serial)
    }

    /// Counts a [submission](Self::submission_id) from 1 among those of this process.
    #[inline]
    pub fn own_submission(&self, id: u64) -> u64 {
        id.wrapping_sub(self.first_submissions[0]).wrapping_add(1)
    }

    /// The contexts, and with `None` the host, that a location has memory records of.
    pub fn memory_scopes(&self, location: LocationId) -> &[Option<ContextId>] {
        &self.streams[location.index()].memory_scopes
    }

    /// Each list of counters that a span or a sample in a location's trace has values of.
    pub fn counter_sets(&self, location: LocationId) -> &[Vec<CounterId>] {
        &self.streams[location.index()].counter_sets
    }
}

fn translate_profile(profile: &mut Profile, ids: &IdMap, time: Rescale) {
    let regions = &ids.regions;
    profile.regions.translate(regions, &ids.texts);
    profile
        .counters
        .translate(&ids.counters, |ticks| time.ticks(ticks));
    for (nodes, metrics) in profile.trees.iter_mut().map(CallTree::parts_mut) {
        for node in nodes {
            node.key.region = regions[node.key.region.index()];
            node.key.parameter = node.key.parameter.map(|parameter| ids.parameter(parameter));
            time.values(&mut node.values);
        }
        for ((node, metric), sum) in std::mem::take(metrics) {
            let metric = ids.metrics.get(metric.index()).unwrap_or(&metric);
            metrics.insert((node, *metric), sum);
        }
    }
    for graph in profile.graphs.values_mut() {
        time.values(&mut graph.runs);
        for ((index, region), mut values) in std::mem::take(&mut graph.nodes) {
            time.values(&mut values);
            graph.nodes.insert((index, regions[region.index()]), values);
        }
    }
}

fn translate_totals(totals: &mut [QueueTotals], time: Rescale) {
    for queue in totals {
        queue.busy = time.ticks(queue.busy);
        queue.active = queue.active.map(|(a, b)| (time.time(a), time.time(b)));
    }
}

/// Describes a queue whose operations do not add up. In an intact journal that is a fault of ours.
fn miscount((queue, counts): (&str, &Accounting)) -> Option<String> {
    (!counts.adds_up()).then(|| {
        format!(
            "internal error: the operations of {queue} do not add up \
             ({} submitted, but {} recorded, {} filtered and {} lost); please report this",
            counts.submitted,
            counts.recorded,
            counts.filtered,
            counts.lost()
        )
    })
}
