//! Collects a journal's definitions, and checks each record against those and the records before it.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use zescore_journal::call_tree::CallTree;
use zescore_journal::clock::{Alignment, Timestamp};
use zescore_journal::counters::{Counter, CounterId, CounterValue, Sample};
use zescore_journal::definitions::{
    Annotation, Communicator, CommunicatorId, Context, ContextId, Definition, Device,
    KernelResources, Location, LocationId, LocationKind, Metric, Queue, Region, RegionId, TextId,
};
use zescore_journal::event::{Event, EventKind, Note, Operation, Parameter, ParameterValue, Span};
use zescore_journal::file::{
    Checkpoint, CheckpointExtension, FrameContent, FrameOffset, JournalReader, Payload, damaged,
    decode_counted, decode_events, decode_samples, decode_spans,
};
use zescore_journal::profile::{Profile, WholeProfile};

use super::interner::Interners;
use super::submissions::{SeenSubmissions, UnpairedSubmissions};

/// What the scan knows of one location's records.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct LocationStream {
    /// The offsets of the location's frames. The list is empty if there were too many to keep.
    #[serde(skip)]
    pub frames: Vec<FrameOffset>,
    pub frame_count: usize,
    pub records: u64,
    /// The time at which the last record ends.
    pub last: Timestamp,
    /// The number of regions that the records enter and never leave.
    pub open_regions: u32,
    /// One more than the highest serial of this thread's submissions that any record names.
    pub submissions: u64,
    pub memory_scopes: Vec<Option<ContextId>>,
    /// Each list of counters that a span or a sample has.
    pub counter_sets: Vec<Vec<CounterId>>,
}

impl LocationStream {
    fn count(&mut self, start: Timestamp, end: Timestamp) -> io::Result<()> {
        require(self.last <= start)?;
        self.last = end;
        self.records += 1;
        Ok(())
    }

    fn count_submission(&mut self, serial: u64) {
        self.submissions = self.submissions.max(serial.saturating_add(1));
    }
}

/// The definitions of a journal, and the sums of its records, with the process's own ids. What
/// serde skips is stored apart in a [digest](super::ScannedJournal::digest), or is found again.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct JournalContents {
    /// The process's start. No record is older.
    start: Timestamp,
    max_depth: u32,
    #[serde(skip)]
    pub regions: Vec<Arc<Region>>,
    pub texts: Vec<Arc<String>>,
    pub metrics: Vec<Arc<Metric>>,
    pub counters: Vec<Arc<Counter>>,
    pub filter: Option<Arc<String>>,
    pub annotations: Vec<Annotation>,
    pub alignments: Vec<Alignment>,
    /// One of the records' parameters for each name and kind of value.
    pub parameters: BTreeMap<(TextId, u8), Parameter>,
    pub devices: Vec<Device>,
    pub contexts: Vec<Context>,
    pub queues: Vec<Queue>,
    pub locations: Vec<Location>,
    pub notices: Vec<String>,
    pub communicators: Vec<Communicator>,
    pub resources: Vec<(RegionId, KernelResources)>,
    /// The times at which recording was switched off and on again, in turn.
    pub switches: Vec<Timestamp>,
    /// The stream of each location.
    pub streams: Vec<LocationStream>,
    /// The profile that the records add up to. A run without a trace has its own in the checkpoint.
    #[serde(with = "WholeProfile")]
    pub profile: Profile,
    #[serde(skip)]
    pub checkpoint: Option<Checkpoint>,
    #[serde(skip)]
    seen: SeenSubmissions,
    /// The unpaired submissions, or `None` if there were too many to keep.
    #[serde(skip)]
    pub(super) unpaired: Option<UnpairedSubmissions>,
    /// The rules of the filter that have matched, if the process has noted them.
    pub matched_rules: Option<Vec<u32>>,
}

impl JournalContents {
    pub fn new(start: Timestamp, max_depth: u32) -> Self {
        Self {
            start,
            max_depth,
            ..Self::default()
        }
    }

    pub fn extensions(&self) -> impl Iterator<Item = &CheckpointExtension> {
        self.checkpoint.iter().flat_map(|last| &last.extensions)
    }

    /// Reads the rest of the journal. After an error it keeps all that came before the damage.
    pub fn read(&mut self, reader: &mut JournalReader, interners: &Interners) -> io::Result<()> {
        // A checkpoint may lie before the definitions that it refers to, so it is checked last.
        let (mut checkpoints, mut heartbeats) = (Vec::<Box<Checkpoint>>::new(), Vec::new());
        let result = (|| {
            while let Some(item) = reader.next_item()? {
                match item {
                    FrameContent::Definitions(all) => all
                        .into_iter()
                        .try_for_each(|d| self.define(d, interners))?,
                    FrameContent::Records(location, frame, payload) => {
                        self.add(location, frame, payload)?
                    }
                    FrameContent::Checkpoint(None) => {}
                    FrameContent::Checkpoint(Some(checkpoint)) => {
                        if self.defines_all_in(&checkpoint.profile) {
                            checkpoints.retain(|it| it.serial > checkpoint.serial);
                        }
                        checkpoints.push(checkpoint);
                    }
                    FrameContent::Heartbeat(heartbeat) => heartbeats.push(heartbeat),
                }
            }
            Ok(())
        })();
        checkpoints.retain(|checkpoint| self.defines_all_in(&checkpoint.profile));
        self.checkpoint = checkpoints
            .into_iter()
            .max_by_key(|c| c.serial)
            .map(|it| *it);
        for heartbeat in heartbeats {
            if let Some(last) = self
                .checkpoint
                .as_mut()
                .filter(|it| it.time.nanos < heartbeat.time.nanos)
            {
                last.time = heartbeat.time;
                last.extensions
                    .retain(|it| !matches!(it, CheckpointExtension::Date(_)));
                last.extensions
                    .push(CheckpointExtension::Date(heartbeat.date));
            }
        }
        for (stream, tree) in self.streams.iter_mut().zip(&self.profile.trees) {
            stream.open_regions = tree.depth();
        }
        self.unpaired = Some(std::mem::take(&mut self.seen).unpaired());
        result
    }

    fn define(&mut self, definition: Definition, interners: &Interners) -> io::Result<()> {
        match definition {
            Definition::Process(_) => return Err(damaged("it names a second process")),
            Definition::Region(region) => self.regions.push(interners.regions.intern(region)),
            Definition::Device(device) => self.devices.push(device),
            Definition::Context(context) => {
                require(context.device.index() < self.devices.len())?;
                self.contexts.push(context);
            }
            Definition::Queue(queue) => {
                require(queue.context.index() < self.contexts.len())?;
                self.queues.push(queue);
            }
            Definition::Location(location) => {
                let queue = location.kind.queue();
                require(queue.is_none_or(|queue| queue.index() < self.queues.len()))?;
                if let LocationKind::Samples(context) = location.kind {
                    require(context.index() < self.contexts.len())?;
                }
                require(!self.locations.is_empty() || location.kind == LocationKind::Thread)?;
                self.locations.push(location);
                self.streams.push(LocationStream {
                    last: self.start,
                    ..LocationStream::default()
                });
            }
            Definition::Notice(notice) => self.notices.push(notice),
            Definition::Alignment(alignment) => self.alignments.push(alignment),
            Definition::Communicator(communicator) => {
                let defined = self.communicators.len();
                require(communicator.parent.is_none_or(|it| it.index() < defined))?;
                self.communicators.push(communicator);
            }
            Definition::Recording(time, is_on) => {
                let last = self.switches.last().unwrap_or(&self.start);
                require(time >= *last && is_on != self.switches.len().is_multiple_of(2))?;
                self.switches.push(time);
            }
            Definition::Resources(kernel, resources) => {
                require(kernel.index() < self.regions.len())?;
                self.resources.push((kernel, resources));
            }
            Definition::Text(text) => self.texts.push(interners.texts.intern(text)),
            Definition::Metric(metric) => self.metrics.push(interners.metrics.intern(metric)),
            Definition::Counter(counter) => self.counters.push(interners.counters.intern(counter)),
            Definition::Annotation(Annotation {
                location: None,
                name,
                value,
            }) if name == Annotation::FILTER => {
                self.filter = Some(interners.texts.intern(value));
            }
            Definition::Annotation(Annotation { name, value, .. })
                if name == Annotation::MATCHED_RULE =>
            {
                self.matched_rules
                    .get_or_insert_default()
                    .extend(value.parse::<u32>());
            }
            Definition::Annotation(annotation) => {
                require(
                    annotation
                        .location
                        .is_none_or(|id| id.index() < self.locations.len()),
                )?;
                self.annotations.push(annotation);
            }
        }
        Ok(())
    }

    /// Adds the records of a frame, up to the first that makes no sense.
    fn add(
        &mut self,
        location: LocationId,
        frame: FrameOffset,
        payload: Payload,
    ) -> io::Result<()> {
        require(location.index() < self.locations.len())?;
        self.streams[location.index()].frames.push(frame);
        self.streams[location.index()].frame_count += 1;
        let Payload { bytes, is_counted } = payload;
        match (self.locations[location.index()].kind, is_counted) {
            (LocationKind::Lane(_) | LocationKind::Replays(_), false) => {
                decode_spans(bytes).try_for_each(|span| self.add_span(location, &span?, &[]))
            }
            (LocationKind::Thread | LocationKind::Metrics, false) => {
                decode_events(bytes).try_for_each(|event| self.add_event(location, &event?))
            }
            (LocationKind::Lane(_) | LocationKind::Replays(_), true) => {
                self.add_counted(location, bytes)
            }
            (LocationKind::Samples(_), false) => self.add_samples(location, bytes),
            (_, true) => require(false),
        }
    }

    #[inline(always)]
    fn add_span(
        &mut self,
        location: LocationId,
        span: &Span,
        values: &[CounterValue],
    ) -> io::Result<()> {
        let origin = span.operation.origin;
        require(self.defines_operation(&span.operation))?;
        self.streams[location.index()].count(span.start, span.end)?;
        self.streams[origin.thread.index()].count_submission(origin.serial);
        self.seen.add_operation(&span.operation);
        self.profile.add_span(location, span, values);
        Ok(())
    }

    #[inline(always)]
    fn add_event(&mut self, location: LocationId, event: &Event) -> io::Result<()> {
        let depth = self.profile.tree(location).depth();
        require(match (self.locations[location.index()].kind, event.kind) {
            (LocationKind::Thread, EventKind::Enter(_, Note::Fails(_))) => false,
            (LocationKind::Thread, EventKind::Enter(id, _)) => id.index() < self.regions.len(),
            (LocationKind::Thread, EventKind::Leave(Note::Fails(error))) => {
                depth > 0 && error.index() < self.texts.len()
            }
            (LocationKind::Thread, EventKind::Leave(_)) => depth > 0,
            (LocationKind::Thread, EventKind::Parameter(parameter)) => self.defines(parameter),
            (LocationKind::Thread, EventKind::Metric(id, _)) => id.index() < self.metrics.len(),
            (LocationKind::Thread, EventKind::Position(_)) => true,
            (LocationKind::Thread, EventKind::Communication(record)) => (record.communicator())
                .is_none_or(|id| {
                    id == CommunicatorId::UNKNOWN || id.index() < self.communicators.len()
                }),
            (LocationKind::Metrics, EventKind::Memory(context, _)) => {
                context.is_none_or(|context| context.index() < self.contexts.len())
            }
            _ => false,
        })?;
        let stream = &mut self.streams[location.index()];
        stream.count(event.time, event.time)?;
        if let EventKind::Enter(_, Note::Submits { serial, .. }) = event.kind {
            stream.count_submission(serial);
            self.seen.add_call(location, serial);
        }
        if let EventKind::Memory(scope, _) = event.kind
            && !stream.memory_scopes.contains(&scope)
        {
            stream.memory_scopes.push(scope);
        }
        if let EventKind::Parameter(parameter) = event.kind {
            self.parameters.insert(parameter.signature(), parameter);
        }
        self.profile
            .add_events(location, std::slice::from_ref(event), self.max_depth);
        Ok(())
    }

    #[inline(always)]
    pub fn defines_operation(&self, Operation { region, origin, .. }: &Operation) -> bool {
        let thread = self.locations.get(origin.thread.index());
        region.index() < self.regions.len()
            && thread.is_some_and(|it| it.kind == LocationKind::Thread)
    }

    fn defines(&self, Parameter { name, value }: Parameter) -> bool {
        let value = if let ParameterValue::Text(text) = value {
            text
        } else {
            name
        };
        name.max(value).index() < self.texts.len()
    }

    fn defines_metrics_of(&self, tree: &CallTree) -> bool {
        tree.metrics().keys().all(|&(node, metric)| {
            (node == CallTree::OUTSIDE || (node as usize) < tree.nodes().len())
                && (metric.is_predefined() || metric.index() < self.metrics.len())
        })
    }

    pub fn defines_all_in(&self, profile: &Profile) -> bool {
        let mut nodes = profile
            .trees
            .iter()
            .flat_map(|tree| tree.nodes().iter().zip(0..));
        let mut graph_nodes = profile.graphs.values().flat_map(|graph| graph.nodes.keys());
        profile.trees.len() <= self.locations.len()
            && profile
                .trees
                .iter()
                .all(|tree| self.defines_metrics_of(tree))
            && self.defines_counters_of(profile)
            && graph_nodes.all(|(_, region)| region.index() < self.regions.len())
            && nodes.all(|(node, index)| {
                node.key.region.index() < self.regions.len()
                    && node
                        .key
                        .parameter
                        .is_none_or(|parameter| self.defines(parameter))
                    && node.parent.is_none_or(|parent| parent < index)
            })
    }

    fn add_counted(&mut self, lane: LocationId, payload: &[u8]) -> io::Result<()> {
        decode_counted(payload).try_for_each(|record| {
            let (span, values) = record?;
            self.add_counter_set(lane, &values)?;
            self.add_span(lane, &span, &values)
        })
    }

    fn add_samples(&mut self, location: LocationId, payload: &[u8]) -> io::Result<()> {
        for sample in decode_samples(payload) {
            let sample = sample?;
            match sample.as_sample() {
                Sample::Taken { start, end, values } => {
                    self.add_counter_set(location, values)?;
                    self.streams[location.index()].count(start, end)?;
                }
                Sample::Dropped(_) => self.streams[location.index()].records += 1,
            }
            self.profile
                .counters
                .add_sample(location, sample.as_sample());
        }
        Ok(())
    }

    fn defines_counters_of(&self, profile: &Profile) -> bool {
        let kind = |location: LocationId| Some(self.locations.get(location.index())?.kind);
        let is_kernel = |&(lane, node): &(LocationId, u32)| {
            let tree = profile.trees.get(lane.index());
            kind(lane).is_some_and(|kind| kind.queue().is_some())
                && tree.is_some_and(|tree| (node as usize) < tree.nodes().len())
        };
        let is_sampler = |&id: &LocationId| matches!(kind(id), Some(LocationKind::Samples(_)));
        let totals = &profile.counters;
        totals.kernels.keys().all(is_kernel)
            && totals.samples.keys().all(is_sampler)
            && totals.all().all(|(id, _)| id.index() < self.counters.len())
    }

    /// Notes which counters `values` has, all of which must be defined.
    fn add_counter_set(&mut self, location: LocationId, values: &[CounterValue]) -> io::Result<()> {
        let counters = values.iter().map(|value| value.counter);
        let sets = &mut self.streams[location.index()].counter_sets;
        let is_known = |set: &Vec<_>| counters.clone().eq(set.iter().copied());
        if !values.is_empty() && !sets.iter().any(is_known) {
            require(counters.clone().all(|id| id.index() < self.counters.len()))?;
            sets.push(counters.collect());
        }
        Ok(())
    }
}

fn require(condition: bool) -> io::Result<()> {
    if condition {
        Ok(())
    } else {
        Err(damaged("a record contradicts the ones before it"))
    }
}
