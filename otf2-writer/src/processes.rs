//! What processes bring into the archive: location groups, locations, metrics and windows.

use std::ops::Range;

use hashbrown::HashMap;
use otf2_sys::*;
use zescore_analysis::parallel::par_map;
use zescore_analysis::progress::Stage;
use zescore_analysis::read::{Flows, Process, Recording, TraceReader};
use zescore_journal::definitions::{Api, ContextId, Location, LocationId, LocationKind};

use crate::attributes::Attributes;
use crate::counters::CounterDefinitions;
use crate::events::EventConverter;
use crate::library::{Archive, DefinitionWriter, LocationFiles, MetricScope, Result, check_group};
use crate::mpi::MpiDefinitions;
use crate::paradigms;
use crate::placement::{PlacedLocation, Placement};
use crate::system::HostNodes;
use crate::user::UserDefinitions;

/// The definitions and ids that a recording's processes refer to.
#[derive(Clone, Copy)]
pub struct ArchiveLayout<'a> {
    pub regions: &'a [OTF2_RegionRef],
    pub hosts: &'a [HostNodes],
    pub placements: &'a [Placement],
}

/// Writes all processes. `write_shared` writes the locations that the process with that index
/// shares with Score-P.
pub fn write<'a>(
    archive: &'a Archive,
    definitions: &mut DefinitionWriter<'a>,
    recording: &Recording,
    layout: ArchiveLayout,
    mut write_shared: impl FnMut(usize, &mut EventConverter) -> Result<()>,
) -> Result<()> {
    let attributes = Attributes::define(definitions)?;
    let user = UserDefinitions::define(definitions, recording)?;
    let counters = CounterDefinitions::define(definitions, recording)?;
    let mpi = MpiDefinitions::reserve(definitions, recording, layout.placements)?;
    let creators = process_groups(definitions, recording, layout)?;
    let api = api(recording);
    let mut definer = ProcessDefiner {
        memory: definitions.memory_metric(&format!("{} Memory", api.name))?,
        definitions,
        recording,
        layout,
        counters: &counters,
        mpi: &mpi,
        streams: Vec::new(),
        peers: Vec::new(),
        windows: Vec::new(),
        instances: 0,
    };
    let mut all_prepared = Vec::new();
    for (rank, process) in recording.processes.iter().enumerate() {
        all_prepared.push(PreparedProcess {
            placement: &layout.placements[rank],
            groups: definer.groups(creators[rank], process, &layout.hosts[process.host])?,
            events: definer.events(rank, process, &attributes, &user)?,
            locations: definer.reserve(rank, process),
        });
    }
    // The groups are defined last, which is too late to learn that they cannot be.
    check_group(&definer.peers).and(check_group(&definer.streams))?;

    let files = &archive.locations;
    let write_own = |prepared: &mut PreparedProcess| prepared.write_events(files);
    let counts = par_map("writing the trace", all_prepared.iter_mut(), write_own)?;
    let stage = Stage::begin("finishing the trace", all_prepared.len());
    for (rank, (prepared, counts)) in all_prepared.iter_mut().zip(counts).enumerate() {
        for (&(id, _), count) in prepared.locations.iter().zip(counts) {
            definer.location(prepared, id, count)?;
        }
        write_shared(rank, &mut prepared.events)?;
        stage.advance();
    }
    mpi.define(definer.definitions)?;
    definer.windows(&api)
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

/// A process whose definitions and ids are fixed, so that its events can be written on any thread.
struct PreparedProcess<'w> {
    placement: &'w Placement,
    groups: LocationGroups,
    events: EventConverter<'w>,
    /// The locations that are not shared, each with the id of its first metric instance.
    locations: Vec<(LocationId, OTF2_MetricRef)>,
}

impl PreparedProcess<'_> {
    /// Writes the events of each location, and gives their numbers.
    fn write_events(&mut self, files: &LocationFiles) -> Result<Vec<u64>> {
        let mut journal = TraceReader::of(self.events.process);
        let flows = Flows::of(self.events.process)?;
        let write = |&(id, first_metric): &(LocationId, _)| {
            let reference = self.placement.locations[id.index()].id;
            files.write(reference, &self.placement.offsets, |out| {
                self.events
                    .write(out, &mut journal, &flows, id, first_metric)
            })
        };
        self.locations.iter().map(write).collect()
    }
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

struct ProcessDefiner<'w, 'a> {
    definitions: &'w mut DefinitionWriter<'a>,
    recording: &'w Recording,
    layout: ArchiveLayout<'w>,
    counters: &'w CounterDefinitions,
    mpi: &'w MpiDefinitions,
    memory: OTF2_MetricRef,
    streams: Vec<OTF2_LocationRef>,
    /// The locations that can be at an end of a copy.
    peers: Vec<OTF2_LocationRef>,
    /// For each process that has a queue, its part of `peers`.
    windows: Vec<Range<u64>>,
    /// How many metric instances have been given an id.
    instances: u32,
}

impl<'w> ProcessDefiner<'w, '_> {
    fn groups(
        &mut self,
        creator: OTF2_LocationGroupRef,
        process: &Process,
        nodes: &HostNodes,
    ) -> Result<LocationGroups> {
        let contexts = process.contexts.iter().map(|context| {
            let (name, kind) = (&context.name, OTF2_LOCATION_GROUP_TYPE_ACCELERATOR);
            let device = nodes.devices[context.device.index()];
            self.definitions.location_group(name, kind, device, creator)
        });
        Ok(LocationGroups {
            process: creator,
            contexts: contexts.collect::<Result<_>>()?,
        })
    }

    /// Prepares all that the events of a process refer to, and reserves its window.
    fn events(
        &mut self,
        rank: usize,
        process: &'w Process,
        attributes: &'w Attributes,
        user: &'w UserDefinitions,
    ) -> Result<EventConverter<'w>> {
        let placement = &self.layout.placements[rank];
        let window = self.definitions.next_window() + self.windows.len() as OTF2_RmaWinRef;
        let mut ranks = Vec::new();
        if !process.queues.is_empty() {
            let first = self.peers.len();
            // Several threads of ours may share one location.
            let mut known = HashMap::new();
            for (location, place) in process.locations.iter().zip(&placement.locations) {
                ranks.push(*known.entry(place.id).or_insert_with(|| {
                    let rank = (self.peers.len() - first) as u32;
                    if matches!(location.kind, LocationKind::Thread | LocationKind::Lane(_)) {
                        self.peers.push(place.id);
                    }
                    rank
                }));
            }
            self.windows.push(first as u64..self.peers.len() as u64);
        }

        let program = self.recording.region(process.program);
        let program = program.symbol.as_ref().unwrap_or(&program.name);
        let mut string = |text: &String| self.definitions.string(text);
        Ok(EventConverter {
            recording: self.recording,
            process,
            index: rank,
            mpi: self.mpi,
            is_alone: placement.group.is_none(),
            time: &placement.time,
            regions: self.layout.regions,
            attributes,
            user,
            counters: self.counters,
            program: string(program)?,
            arguments: process
                .arguments
                .iter()
                .map(string)
                .collect::<Result<_>>()?,
            window,
            ranks,
            copies: 0,
        })
    }

    /// Finds the locations to write, and sets ids aside for their metric instances.
    fn reserve(&mut self, rank: usize, process: &Process) -> Vec<(LocationId, OTF2_MetricRef)> {
        let places = self.layout.placements[rank].locations.iter();
        let own = places.zip((0..).map(LocationId)).filter(|(p, _)| !p.shared);
        let reserve = |(place, id): (&PlacedLocation, LocationId)| {
            if process.locations[id.index()].kind.queue().is_some() {
                self.streams.push(place.id);
            }
            let first_metric = self.definitions.next_metric() + self.instances;
            self.instances += process.memory_scopes(id).len() as u32;
            self.instances += self.counters.instanced(process, id).len() as u32;
            (id, first_metric)
        };
        own.map(reserve).collect()
    }

    /// Defines a location that has `count` events.
    fn location(&mut self, prepared: &PreparedProcess, id: LocationId, count: u64) -> Result<()> {
        let (process, groups) = (prepared.events.process, &prepared.groups);
        let location = &process.locations[id.index()];
        let reference = prepared.placement.locations[id.index()].id;

        let definitions = &mut *self.definitions;
        let group = groups.of(process.context_of(location));
        definitions.location(reference, &location.name, kind(location), count, group)?;
        for &scope in process.memory_scopes(id) {
            definitions.metric_instance(
                self.memory,
                reference,
                MetricScope::Group(groups.of(scope)),
            )?;
        }
        if let LocationKind::Samples(context) = location.kind {
            let device = process.contexts[context.index()].device;
            let device = self.layout.hosts[process.host].devices[device.index()];
            for class in self.counters.instanced(process, id) {
                definitions.metric_instance(class, reference, MetricScope::Node(device))?;
            }
        }
        if let Some(queue) = location.kind.queue() {
            for (name, value) in &process.queues[queue.index()].properties {
                definitions.location_property(reference, name, value)?;
            }
        }
        Ok(())
    }

    fn windows(self, api: &Api) -> Result<()> {
        if self.windows.is_empty() {
            return Ok(());
        }
        let definitions = self.definitions;
        let (group, window) = (format!("{}_GROUP", api.tag), format!("{}_WINDOW", api.tag));
        let (unknown, own) = (OTF2_PARADIGM_UNKNOWN, paradigms::of_api(&api.tag));
        definitions.group(&group, OTF2_GROUP_TYPE_LOCATIONS, unknown, &self.streams)?;
        definitions.group(&api.tag, OTF2_GROUP_TYPE_COMM_LOCATIONS, own, &self.peers)?;
        for members in self.windows {
            let members: Vec<_> = members.collect();
            let members = definitions.group(&group, OTF2_GROUP_TYPE_COMM_GROUP, own, &members)?;
            definitions.window(&window, members)?;
        }
        Ok(())
    }
}

fn kind(location: &Location) -> OTF2_LocationType {
    match location.kind {
        LocationKind::Thread => OTF2_LOCATION_TYPE_CPU_THREAD,
        LocationKind::Metrics | LocationKind::Samples(_) => OTF2_LOCATION_TYPE_METRIC,
        LocationKind::Lane(_) | LocationKind::Replays(_) => OTF2_LOCATION_TYPE_ACCELERATOR_STREAM,
    }
}
