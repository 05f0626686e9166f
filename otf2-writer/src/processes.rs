//! Defines what processes bring into the archive: location groups, locations, metrics and windows.

use otf2_sys::*;
use zescore_analysis::parallel::par_map;
use zescore_analysis::progress::Stage;
use zescore_analysis::read::{Communicators, Process, Recording};
use zescore_journal::definitions::{
    Api, CommunicatorId, ContextId, Location, LocationId, LocationKind,
};
use zescore_journal::event::Direction;

use crate::attributes::Attribute;
use crate::counters::CounterDefinitions;
use crate::event_files::EventFiles;
use crate::library::{DefinitionWriter, LocationFiles, MetricScope, Result, check_group};
use crate::local_ids::GlobalIds;
use crate::placement::Placement;
use crate::system::HostNodes;
use crate::user::UserDefinitions;
use crate::{mpi, paradigms};

/// The definitions and ids that a recording's processes refer to.
#[derive(Clone, Copy)]
pub struct ArchiveLayout<'a> {
    pub regions: &'a [OTF2_RegionRef],
    pub hosts: &'a [HostNodes],
    pub placements: &'a [Placement],
    pub communicators: &'a Communicators,
}

/// Refuses a recording whose groups could not be defined, before any of its events are written.
pub fn check_size(recording: &Recording, placements: &[Placement]) -> Result<()> {
    let processes = recording.processes.iter().zip(placements);
    let members = processes.flat_map(|(process, placement)| {
        let all = process.locations.iter().zip(&placement.locations);
        let is_member =
            |it: &Location| it.kind == LocationKind::Thread || it.kind.queue().is_some();
        let count = if process.queues.is_empty() {
            1
        } else {
            usize::MAX
        };
        all.filter(move |it| is_member(it.0))
            .take(count)
            .map(|it| it.1.id)
    });
    check_group(&members.collect::<Vec<_>>())
}

/// Defines all processes, whose event files are `written`, and gives those their local definitions.
pub fn define(
    definitions: &mut DefinitionWriter,
    files: &LocationFiles,
    recording: &Recording,
    layout: ArchiveLayout,
    written: &[EventFiles],
) -> Result<()> {
    let attributes = Attribute::define_all(definitions)?;
    let callsite = definitions.parameter("callsite id", OTF2_PARAMETER_TYPE_UINT64)?;
    let user = UserDefinitions::define(definitions, recording)?;
    let creators = process_groups(definitions, recording, layout)?;
    let api = api(recording);
    let mut definer = ProcessDefiner {
        counters: CounterDefinitions::define(definitions, recording)?,
        memory: definitions.memory_metric(&format!("{} Memory", api.name))?,
        definitions,
        recording,
        layout,
    };
    let stage = Stage::begin("defining locations", written.len());
    let define = |index| {
        definer
            .process(index, creators[index], &written[index])
            .inspect(|_| stage.advance())
    };
    let defined = (0..written.len()).map(define).collect::<Result<Vec<_>>>()?;
    drop(stage);
    let communicators = mpi::define(
        definitions,
        recording,
        layout.communicators,
        layout.placements,
    )?;
    let windows = windows(definitions, recording, layout.placements, &api)?;

    let write_tables = |(index, own): (usize, OwnDefinitions)| {
        let process = &recording.processes[index];
        let communicator = |own| layout.communicators.index(index, CommunicatorId(own));
        let ids = GlobalIds {
            strings: own
                .strings
                .into_iter()
                .chain(user.texts_of(process))
                .collect(),
            attributes: attributes.clone(),
            regions: process
                .ids
                .regions
                .iter()
                .map(|id| layout.regions[id.index()])
                .collect(),
            parameters: [callsite]
                .into_iter()
                .chain(user.parameters_of(process))
                .collect(),
            metrics: user.metrics_of(process).chain(own.metrics).collect(),
            communicators: (0..)
                .map_while(communicator)
                .map(|it| communicators[it])
                .collect(),
            window: windows[index],
        };
        let tables = ids.tables(layout.placements[index].first_id)?;
        let mut locations = written[index].locations.iter();
        locations.try_for_each(|it| files.write_definitions(it.id, &tables, &it.offsets))
    };
    par_map(
        "writing mapping tables",
        defined.into_iter().enumerate(),
        write_tables,
    )
    .map(drop)
}

/// Gives the location group of each process. As in Score-P, that of a rank has the rank as its id.
fn process_groups(
    definitions: &mut DefinitionWriter,
    recording: &Recording,
    layout: ArchiveLayout,
) -> Result<Vec<OTF2_LocationGroupRef>> {
    let mut groups = vec![0; recording.processes.len()];
    for index in recording.in_rank_order() {
        groups[index] = match layout.placements[index].group {
            Some(group) => group,
            None => definitions.location_group(
                &recording.process_name(index),
                OTF2_LOCATION_GROUP_TYPE_PROCESS,
                layout.hosts[recording.processes[index].host].host,
                OTF2_UNDEFINED_LOCATION_GROUP,
            )?,
        };
    }
    Ok(groups)
}

/// The API after which the archive's groups, windows and memory metric are named.
fn api(recording: &Recording) -> Api {
    let device = recording.hosts.iter().find_map(|host| host.devices.first());
    let unknown = || Api {
        name: "Accelerator".to_owned(),
        tag: "ACCELERATOR".to_owned(),
    };
    device.map_or_else(unknown, |device| device.api.clone())
}

/// The location groups of one process.
struct LocationGroups {
    process: OTF2_LocationGroupRef,
    contexts: Vec<OTF2_LocationGroupRef>,
}

impl LocationGroups {
    fn of(&self, context: Option<ContextId>) -> OTF2_LocationGroupRef {
        context.map_or(self.process, |context| self.contexts[context.index()])
    }
}

/// The strings and the metrics that have been defined for one process, in the order of its
/// [local ids](crate::local_ids).
struct OwnDefinitions {
    strings: Vec<OTF2_StringRef>,
    metrics: Vec<OTF2_MetricRef>,
}

struct ProcessDefiner<'w, 'a> {
    definitions: &'w mut DefinitionWriter<'a>,
    recording: &'w Recording,
    layout: ArchiveLayout<'w>,
    counters: CounterDefinitions,
    memory: OTF2_MetricRef,
}

impl ProcessDefiner<'_, '_> {
    fn process(
        &mut self,
        index: usize,
        creator: OTF2_LocationGroupRef,
        written: &EventFiles,
    ) -> Result<OwnDefinitions> {
        let process = &self.recording.processes[index];
        let groups = self.groups(creator, process)?;
        let places = process
            .location_ids()
            .zip(&self.layout.placements[index].locations);
        let mut metrics = Vec::new();
        for ((own, place), file) in places.filter(|it| !it.1.shared).zip(&written.locations) {
            self.location(process, own, place.id, file.events, &groups)?;
            metrics.extend(self.metrics(process, own, place.id, &groups)?);
        }

        let program = self.recording.region(process.program);
        let program = program.symbol.as_ref().unwrap_or(&program.name);
        let command = [program].into_iter().chain(&process.arguments);
        let texts = Direction::ALL.map(Direction::name).into_iter();
        let texts = texts.chain(command.map(String::as_str));
        let strings = texts.map(|text| self.definitions.string(text));
        Ok(OwnDefinitions {
            strings: strings.collect::<Result<_>>()?,
            metrics,
        })
    }

    fn groups(
        &mut self,
        creator: OTF2_LocationGroupRef,
        process: &Process,
    ) -> Result<LocationGroups> {
        let contexts = process.contexts.iter().map(|context| {
            let (name, kind) = (&context.name, OTF2_LOCATION_GROUP_TYPE_ACCELERATOR);
            let device = self.layout.hosts[process.host].devices[context.device.index()];
            self.definitions.location_group(name, kind, device, creator)
        });
        Ok(LocationGroups {
            process: creator,
            contexts: contexts.collect::<Result<_>>()?,
        })
    }

    fn location(
        &mut self,
        process: &Process,
        own: LocationId,
        id: OTF2_LocationRef,
        events: u64,
        groups: &LocationGroups,
    ) -> Result<()> {
        let location = &process.locations[own.index()];
        let group = groups.of(process.context_of(location));
        (self.definitions).location(id, &location.name, kind(location), events, group)?;
        if let Some(queue) = location.kind.queue() {
            for (name, value) in &process.queues[queue.index()].properties {
                self.definitions.location_property(id, name, value)?;
            }
        }
        Ok(())
    }

    /// Gives the metrics of a location. One that does not describe the location is an instance.
    fn metrics(
        &mut self,
        process: &Process,
        own: LocationId,
        id: OTF2_LocationRef,
        groups: &LocationGroups,
    ) -> Result<Vec<OTF2_MetricRef>> {
        let device = match process.locations[own.index()].kind {
            LocationKind::Samples(context) => Some(process.contexts[context.index()].device),
            _ => None,
        };
        let device =
            device.map(|it| MetricScope::Node(self.layout.hosts[process.host].devices[it.index()]));
        let scopes = process.memory_scopes(own).iter();
        let memory = scopes.map(|&it| (self.memory, Some(MetricScope::Group(groups.of(it)))));
        let counters = self
            .counters
            .classes_of(process, own)
            .map(|class| (class, device));
        let metric = |(class, scope): (_, Option<_>)| {
            scope.map_or(Ok(class), |it| {
                self.definitions.metric_instance(class, id, it)
            })
        };
        memory.chain(counters).map(metric).collect()
    }
}

/// Defines a window for each process that has a queue, and gives that of each process.
fn windows(
    definitions: &mut DefinitionWriter,
    recording: &Recording,
    placements: &[Placement],
    api: &Api,
) -> Result<Vec<Option<OTF2_RmaWinRef>>> {
    let (mut streams, mut peers, mut parts) = (Vec::new(), Vec::new(), Vec::new());
    for (process, placement) in recording.processes.iter().zip(placements) {
        let all = process.locations.iter().zip(&placement.locations);
        streams.extend(
            all.filter(|it| it.0.kind.queue().is_some())
                .map(|it| it.1.id),
        );
        parts.push((!process.queues.is_empty()).then(|| {
            let first = peers.len() as u64;
            peers.extend(placement.window(process).0);
            first..peers.len() as u64
        }));
    }
    let (group, window) = (format!("{}_GROUP", api.tag), format!("{}_WINDOW", api.tag));
    let (unknown, own) = (OTF2_PARADIGM_UNKNOWN, paradigms::of_api(&api.tag));
    if !peers.is_empty() {
        definitions.group(&group, OTF2_GROUP_TYPE_LOCATIONS, unknown, &streams)?;
        definitions.group(&api.tag, OTF2_GROUP_TYPE_COMM_LOCATIONS, own, &peers)?;
    }
    let mut define = |members: Vec<_>| {
        let members = definitions.group(&group, OTF2_GROUP_TYPE_COMM_GROUP, own, &members)?;
        definitions.window(&window, members)
    };
    let windows = parts
        .into_iter()
        .map(|part| part.map(|it| define(it.collect())));
    windows.map(Option::transpose).collect()
}

fn kind(location: &Location) -> OTF2_LocationType {
    match location.kind {
        LocationKind::Thread => OTF2_LOCATION_TYPE_CPU_THREAD,
        LocationKind::Metrics | LocationKind::Samples(_) => OTF2_LOCATION_TYPE_METRIC,
        LocationKind::Lane(_) | LocationKind::Replays(_) => OTF2_LOCATION_TYPE_ACCELERATOR_STREAM,
    }
}
