//! One pass over a journal, which keeps all that comes before the first damage.

use std::io;
use std::mem::{Discriminant, discriminant};
use std::path::Path;
use std::sync::Arc;

use hashbrown::HashMap;
use zescore_journal::call_tree::CallTree;
use zescore_journal::clock::{Alignment, Anchor, Timestamp};
use zescore_journal::counters::{Counter, CounterId, CounterValue};
use zescore_journal::definitions::{
    Annotation, Context, ContextId, Definition, Device, Location, LocationId, LocationKind, Metric,
    ProcessIdentity, Queue, Region, TextId,
};
use zescore_journal::event::{Event, EventKind, Note, Operation, Parameter, ParameterValue, Span};
use zescore_journal::file::{
    Checkpoint, CheckpointExtension, FrameContent, FrameOffset, JournalReader, Payload, damaged,
    decode_events, decode_spans,
};
use zescore_journal::profile::Profile;
use zescore_journal::settings::Settings;

use super::flows::{Sightings, Unpaired};
use super::pool::Pools;

/// A location's share of a journal.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stream {
    /// Empty if there were too many to keep.
    pub frames: Vec<FrameOffset>,
    pub frame_count: usize,
    pub records: u64,
    pub last: Timestamp,
    /// One more than the highest serial of this thread's submissions that any record names.
    pub submissions: u64,
    pub memory_scopes: Vec<Option<ContextId>>,
    /// Each list of counters that a span or a sample has.
    pub counter_sets: Vec<Vec<CounterId>>,
}

impl Stream {
    pub fn count(&mut self, start: Timestamp, end: Timestamp) -> io::Result<()> {
        require(self.last <= start)?;
        self.last = end;
        self.records += 1;
        Ok(())
    }

    fn count_submission(&mut self, serial: u64) {
        self.submissions = self.submissions.max(serial.saturating_add(1));
    }
}

#[derive(Default)]
pub(crate) struct Contents {
    /// No record is older.
    start: Timestamp,
    max_depth: u32,
    pub regions: Vec<Arc<Region>>,
    pub texts: Vec<Arc<String>>,
    pub metrics: Vec<Arc<Metric>>,
    pub counters: Vec<Arc<Counter>>,
    pub filter: Option<Arc<String>>,
    pub annotations: Vec<Annotation>,
    pub alignments: Vec<Alignment>,
    /// Of the streams' parameters, one for each name and kind of value.
    pub parameters: HashMap<(TextId, Discriminant<ParameterValue>), Parameter>,
    pub devices: Vec<Device>,
    pub contexts: Vec<Context>,
    pub queues: Vec<Queue>,
    pub locations: Vec<Location>,
    pub notices: Vec<String>,
    /// By location.
    pub streams: Vec<Stream>,
    /// Of the streams' records.
    pub profile: Profile,
    pub checkpoint: Option<Checkpoint>,
    sightings: Sightings,
    /// `None` if there were too many to keep.
    pub(super) unpaired: Option<Unpaired>,
    /// The rules of the filter that have matched, if the process has noted them.
    pub matched_rules: Option<Vec<u32>>,
}

pub(crate) struct Scan {
    pub identity: ProcessIdentity,
    pub contents: Contents,
    /// What is wrong with the journal, if it is not complete.
    pub flaw: Option<String>,
    /// The length of the journal's whole frames.
    pub intact_bytes: u64,
}

impl Scan {
    /// Fails only if not even the process is known.
    pub fn of(path: &Path, pools: &Pools) -> io::Result<Self> {
        let mut reader = JournalReader::open(path)?;
        let identity = match reader.next_item()? {
            Some(FrameContent::Definitions(mut first)) => first.pop(),
            _ => None,
        };
        let Some(Definition::Process(identity)) = identity else {
            return Err(damaged("it names no process"));
        };

        let mut contents = Contents {
            start: identity.start.ticks,
            max_depth: Settings::of(identity.settings.clone()).max_depth,
            ..Contents::default()
        };
        let damage = contents.read(&mut reader, pools).err();
        contents.unpaired = Some(std::mem::take(&mut contents.sightings).unpaired());
        if contents.locations.is_empty() {
            return Err(damage.unwrap_or_else(|| damaged("it is cut off")));
        }
        let failure = contents.remarks().find_map(|remark| match remark {
            CheckpointExtension::Failure(cause) => Some(cause.clone()),
            _ => None,
        });
        let flaw = match (&contents.checkpoint, damage) {
            _ if failure.is_some() => failure,
            (Some(Checkpoint { journal_length, .. }), _) if *journal_length == u64::MAX => {
                Some("its journal could not be written in full".to_owned())
            }
            (_, Some(damage)) => Some(format!("its journal is damaged: {damage}")),
            (Some(last), _) if last.last && last.journal_length > reader.position() => {
                Some("its journal is damaged: it is cut off".to_owned())
            }
            (Some(last), _) if last.last => None,
            _ => Some("it was killed, left without calling exit, or is still running".to_owned()),
        };
        Ok(Self {
            identity,
            contents,
            flaw,
            intact_bytes: reader.position(),
        })
    }

    /// Gives back what memory it can, since the scans of so many `journals` are all kept at once.
    pub fn shrink(&mut self, journals: usize) {
        /// Frames grow with the time of a run, so beyond 64 MiB of them they are searched again.
        const MOST_FRAMES: usize = 8 << 20;
        /// The same goes for the ends of arrows that lack their other end.
        const MOST_UNPAIRED_BYTES: usize = 16 << 20;
        // A process may have 512 graphs that ran only once, which in a large job outweigh all else.
        let keeps_unrepeated_graphs = journals <= 64 || self.annotation(Annotation::JOB).is_none();

        let contents = &mut self.contents;
        let stored = contents.checkpoint.as_mut().map(|last| &mut last.profile);
        for profile in stored.into_iter().chain([&mut contents.profile]) {
            profile.trees.iter_mut().for_each(CallTree::shrink);
            let graphs = &mut profile.graphs;
            graphs.retain(|_, graph| keeps_unrepeated_graphs || graph.runs.visits > 1);
        }
        (contents.unpaired).take_if(|lone| lone.bytes() > MOST_UNPAIRED_BYTES / journals);
        let frames: usize = contents.streams.iter().map(|s| s.frame_count).sum();
        for stream in &mut contents.streams {
            if frames > MOST_FRAMES / journals {
                stream.frames.clear();
            }
            stream.frames.shrink_to_fit();
        }
    }

    pub fn annotation(&self, name: &str) -> Option<&str> {
        let found = self.contents.annotations.iter().find(|a| a.name == name);
        found.map(|annotation| annotation.value.as_str())
    }

    /// The readings of the process's timer between which all its records lie.
    pub fn extent(&self) -> (Timestamp, Timestamp) {
        let ends = self.contents.streams.iter().map(|stream| stream.last);
        let start = self.identity.start.ticks;
        (
            start,
            ends.fold(self.last_anchor().ticks.max(start), Timestamp::max),
        )
    }

    /// The first and the last reading of the wall clock.
    pub fn dates(&self) -> [Alignment; 2] {
        let first = Alignment {
            nanos: self.identity.start.nanos,
            world: self.identity.start_date,
            error: 0,
        };
        let last = self.contents.remarks().find_map(|remark| match remark {
            CheckpointExtension::Date(date) => Some(*date),
            _ => None,
        });
        [first, last.unwrap_or(first)]
    }

    /// The last time at which both of the process's clocks were read.
    pub fn last_anchor(&self) -> Anchor {
        let checkpoint = self.contents.checkpoint.as_ref();
        checkpoint.map_or(self.identity.calibration, |checkpoint| checkpoint.time)
    }
}

impl Contents {
    pub fn remarks(&self) -> impl Iterator<Item = &CheckpointExtension> {
        self.checkpoint.iter().flat_map(|last| &last.extensions)
    }

    fn read(&mut self, reader: &mut JournalReader, pools: &Pools) -> io::Result<()> {
        // A room lies before the definitions that its checkpoint refers to.
        let (mut checkpoints, mut heartbeats) = (Vec::new(), Vec::new());
        let result = (|| {
            while let Some(item) = reader.next_item()? {
                match item {
                    FrameContent::Definitions(all) => {
                        all.into_iter().try_for_each(|d| self.define(d, pools))?
                    }
                    FrameContent::Records(location, frame, payload) => {
                        self.add(location, frame, payload)?
                    }
                    FrameContent::Checkpoint(checkpoint) => checkpoints.extend(checkpoint),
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
        result
    }

    fn define(&mut self, definition: Definition, pools: &Pools) -> io::Result<()> {
        match definition {
            Definition::Process(_) => return Err(damaged("it names a second process")),
            Definition::Region(region) => self.regions.push(pools.regions.share(region)),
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
                self.streams.push(Stream {
                    last: self.start,
                    ..Stream::default()
                });
            }
            Definition::Notice(notice) => self.notices.push(notice),
            Definition::Alignment(alignment) => self.alignments.push(alignment),
            Definition::Text(text) => self.texts.push(pools.texts.share(text)),
            Definition::Metric(metric) => self.metrics.push(pools.metrics.share(metric)),
            Definition::Counter(counter) => self.counters.push(pools.counters.share(counter)),
            Definition::Annotation(Annotation {
                location: None,
                name,
                value,
            }) if name == Annotation::FILTER => {
                self.filter = Some(pools.texts.share(value));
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
    pub fn add_span(
        &mut self,
        location: LocationId,
        span: &Span,
        values: &[CounterValue],
    ) -> io::Result<()> {
        let origin = span.operation.origin;
        require(self.defines_operation(&span.operation))?;
        self.streams[location.index()].count(span.start, span.end)?;
        self.streams[origin.thread.index()].count_submission(origin.serial);
        self.sightings.work(&span.operation);
        self.profile.add_span(location, span, values);
        Ok(())
    }

    fn add_event(&mut self, location: LocationId, event: &Event) -> io::Result<()> {
        let depth = self.profile.tree(location).depth();
        require(match (self.locations[location.index()].kind, event.kind) {
            (LocationKind::Thread, EventKind::Enter(id, _)) => id.index() < self.regions.len(),
            (LocationKind::Thread, EventKind::Leave(_)) => depth > 0,
            (LocationKind::Thread, EventKind::Parameter(parameter)) => self.defines(parameter),
            (LocationKind::Thread, EventKind::Metric(id, _)) => id.index() < self.metrics.len(),
            (LocationKind::Thread, EventKind::Position(_)) => true,
            (LocationKind::Metrics, EventKind::Memory(context, _)) => {
                context.is_none_or(|context| context.index() < self.contexts.len())
            }
            _ => false,
        })?;
        let stream = &mut self.streams[location.index()];
        stream.count(event.time, event.time)?;
        if let EventKind::Enter(_, Note::Submits { serial, .. }) = event.kind {
            stream.count_submission(serial);
            self.sightings.call(location, serial);
        }
        if let EventKind::Memory(scope, _) = event.kind
            && !stream.memory_scopes.contains(&scope)
        {
            stream.memory_scopes.push(scope);
        }
        if let EventKind::Parameter(parameter) = event.kind {
            self.parameters
                .insert((parameter.name, discriminant(&parameter.value)), parameter);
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
                && metric.index() < self.metrics.len()
        })
    }

    fn defines_all_in(&self, profile: &Profile) -> bool {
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
            && self.defines_tallies_of(profile)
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
}

pub(super) fn require(condition: bool) -> io::Result<()> {
    if condition {
        Ok(())
    } else {
        Err(damaged("a record contradicts the ones before it"))
    }
}
