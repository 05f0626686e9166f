//! What processes bring into the archive: location groups, locations, metrics and windows.

use std::ops::Range;

use hashbrown::HashMap;
use otf2_sys::*;
use zescore_adapter::definitions::{Api, ContextId, Location, LocationId, LocationKind};
use zescore_adapter::read::{Process, Recording};

use crate::attributes::Attributes;
use crate::events::Events;
use crate::library::{Archive, DefinitionWriter, Result};
use crate::placement::Placement;
use crate::system::HostNodes;
use crate::user::UserDefinitions;

/// What the archive has ready for a recording.
#[derive(Clone, Copy)]
pub struct Layout<'a> {
    pub regions: &'a [OTF2_RegionRef],
    pub hosts: &'a [HostNodes],
    pub placements: &'a [Placement],
}

/// `write_shared` writes the shared locations of the process with that index.
pub fn write<'a>(
    archive: &'a Archive,
    definitions: &mut DefinitionWriter<'a>,
    recording: &Recording,
    layout: Layout,
    mut write_shared: impl FnMut(usize, &mut Events) -> Result<()>,
) -> Result<()> {
    let attributes = Attributes::define(definitions)?;
    let user = UserDefinitions::define(definitions, recording)?;
    let api = api(recording);
    let mut writer = Writer {
        memory: definitions.byte_gauge(&format!("{} Memory", api.name))?,
        archive,
        definitions,
        recording,
        layout,
        streams: Vec::new(),
        peers: Vec::new(),
        windows: Vec::new(),
    };
    for (rank, process) in recording.processes.iter().enumerate() {
        let groups = writer.groups(rank, process, &layout.hosts[process.host])?;
        let mut events = writer.events(rank, process, &attributes, &user)?;
        let placement = &layout.placements[rank];
        for (place, id) in placement.locations.iter().zip((0..).map(LocationId)) {
            if !place.shared {
                writer.location(placement, id, &groups, &mut events)?;
            }
        }
        write_shared(rank, &mut events)?;
    }
    writer.windows(&api)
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
struct Groups {
    process: OTF2_LocationGroupRef,
    contexts: Vec<OTF2_LocationGroupRef>,
}

impl Groups {
    fn of(&self, context: Option<ContextId>) -> OTF2_LocationGroupRef {
        context.map_or(self.process, |context| self.contexts[context.index()])
    }
}

struct Writer<'w, 'a> {
    archive: &'a Archive,
    definitions: &'w mut DefinitionWriter<'a>,
    recording: &'w Recording,
    layout: Layout<'w>,
    memory: OTF2_MetricRef,
    streams: Vec<OTF2_LocationRef>,
    /// The locations that can be at an end of a copy.
    peers: Vec<OTF2_LocationRef>,
    /// For each process that has a queue, its part of `peers`.
    windows: Vec<Range<u64>>,
}

impl<'w> Writer<'w, '_> {
    fn groups(&mut self, rank: usize, process: &Process, nodes: &HostNodes) -> Result<Groups> {
        let creator = match self.layout.placements[rank].group {
            Some(group) => group,
            None => self.definitions.location_group(
                &self.recording.process_name(rank),
                OTF2_LOCATION_GROUP_TYPE_PROCESS,
                nodes.host,
                OTF2_UNDEFINED_LOCATION_GROUP,
            )?,
        };
        let contexts = process.contexts.iter().map(|context| {
            let (name, kind) = (&context.name, OTF2_LOCATION_GROUP_TYPE_ACCELERATOR);
            let device = nodes.devices[context.device.index()];
            self.definitions.location_group(name, kind, device, creator)
        });
        Ok(Groups {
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
    ) -> Result<Events<'w>> {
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
        Ok(Events {
            recording: self.recording,
            process,
            is_alone: placement.group.is_none(),
            time: &placement.time,
            regions: self.layout.regions,
            attributes,
            user,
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

    /// Writes a location's events and then its definition, which counts them.
    fn location(
        &mut self,
        placement: &Placement,
        id: LocationId,
        groups: &Groups,
        events: &mut Events,
    ) -> Result<()> {
        let process = events.process;
        let location = &process.locations[id.index()];
        let reference = placement.locations[id.index()].id;

        // The memory metric gets an instance for each scope that it has a value for.
        let first_instance = self.definitions.next_metric();
        let mut scopes = Vec::new();
        let instance = |scope| {
            let known = scopes.iter().position(|known| *known == scope);
            let index = known.unwrap_or_else(|| {
                scopes.push(scope);
                scopes.len() - 1
            });
            first_instance + index as u32
        };
        let write = |out: &mut _| events.write(out, id, instance);
        let count = self
            .archive
            .location(reference, &placement.offsets, write)?;

        let definitions = &mut *self.definitions;
        let group = groups.of(process.context_of(location));
        definitions.location(reference, &location.name, kind(location), count, group)?;
        for scope in scopes {
            definitions.metric_instance(self.memory, reference, groups.of(scope))?;
        }
        if let Some(queue) = location.kind.queue() {
            self.streams.push(reference);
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
        let (unknown, none) = (OTF2_PARADIGM_UNKNOWN, OTF2_PARADIGM_NONE);
        definitions.group(&group, OTF2_GROUP_TYPE_LOCATIONS, unknown, &self.streams)?;
        definitions.group(&api.tag, OTF2_GROUP_TYPE_COMM_LOCATIONS, none, &self.peers)?;
        for members in self.windows {
            let members: Vec<_> = members.collect();
            let members = definitions.group(&group, OTF2_GROUP_TYPE_COMM_GROUP, none, &members)?;
            definitions.window(&window, members)?;
        }
        Ok(())
    }
}

fn kind(location: &Location) -> OTF2_LocationType {
    match location.kind {
        LocationKind::Thread => OTF2_LOCATION_TYPE_CPU_THREAD,
        LocationKind::Metrics => OTF2_LOCATION_TYPE_METRIC,
        LocationKind::Lane(_) | LocationKind::Replays(_) => OTF2_LOCATION_TYPE_ACCELERATOR_STREAM,
    }
}
