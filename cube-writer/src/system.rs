//! What a recording adds to the system tree, and the column of each of its locations.
//!
//! Nodes and groups are numbered through: first the base's, then ours.

use std::io::{self, ErrorKind};

use hashbrown::{HashMap, HashSet};
use zescore_analysis::read::{Process, Recording};
use zescore_journal::definitions::{ContextId, LocationKind, Properties};

use crate::ScorepIds;
use crate::base::Outline;

pub struct SystemTree<'a> {
    outline: &'a Outline,
    pub nodes: Vec<AddedNode>,
    pub groups: Vec<AddedGroup>,
    /// Our locations, in the order of their columns.
    pub locations: Vec<LocationColumn<'a>>,
    pub columns: usize,
    /// The node of each host, by its name.
    hosts: HashMap<&'a str, usize>,
    /// The names of the base's groups.
    taken: HashSet<&'a str>,
}

/// A host. Its devices are no nodes, since Cube's tools overlook the groups of a node with children.
pub struct AddedNode {
    pub parent: usize,
    pub name: String,
}

/// A process, or one of its contexts.
pub struct AddedGroup {
    pub node: usize,
    pub name: String,
    /// For a context, its process and its device. A process has none.
    pub properties: Properties,
}

/// Where the values of one of our locations go.
pub struct LocationColumn<'a> {
    pub process: &'a Process,
    pub location: usize,
    pub column: usize,
    /// The location's group, if the base does not have the location.
    pub group: Option<usize>,
    /// In a process with Score-P, the column that shows which of its call paths are meant.
    pub reference_column: Option<usize>,
}

/// A process of Score-P's.
struct ScorepRank {
    group: usize,
    /// The columns of the rank's locations in the order of their numbers, those of its accelerator
    /// contexts included.
    columns: Vec<usize>,
}

impl<'a> SystemTree<'a> {
    pub fn new(outline: &'a Outline) -> Self {
        // Of nodes with the same name, the first counts.
        let nodes = outline.nodes.iter().enumerate().rev();
        let hosts = nodes.filter_map(|(at, node)| Some((node.name.strip_prefix("node ")?, at)));
        Self {
            outline,
            nodes: Vec::new(),
            groups: Vec::new(),
            locations: Vec::new(),
            columns: outline.locations.len(),
            hosts: hosts.collect(),
            taken: outline.groups.iter().map(|group| &*group.name).collect(),
        }
    }

    pub fn add(&mut self, recording: &'a Recording, ids: &[ScorepIds]) -> io::Result<()> {
        if ids.len() != recording.processes.len() {
            let message = "each process needs its ids";
            return Err(io::Error::new(ErrorKind::InvalidInput, message));
        }
        let ranks = ranks(self.outline);
        let mut linked = Vec::new();
        for (process, process_ids) in recording.processes.iter().zip(ids) {
            let find = |rank: u32| {
                let found = ranks.get(rank as usize).filter(|r| !r.columns.is_empty());
                found.ok_or_else(|| unrelated(format!("rank {rank}")))
            };
            let rank = process_ids.rank.map(find).transpose()?;
            if let Some(rank) = rank {
                let host = &recording.hosts[process.host].name;
                self.hosts
                    .insert(host, self.outline.groups[rank.group].node);
            }
            linked.push(rank);
        }
        for (index, (rank, process_ids)) in linked.into_iter().zip(ids).enumerate() {
            self.add_process(recording, index, rank, process_ids)?;
        }
        self.locations.sort_by_key(|ours| ours.column);
        Ok(())
    }

    fn add_process(
        &mut self,
        recording: &'a Recording,
        index: usize,
        rank: Option<&ScorepRank>,
        process_ids: &ScorepIds,
    ) -> io::Result<()> {
        let process = &recording.processes[index];
        let host = self.host(&recording.hosts[process.host].name);
        let (group, name) = match rank {
            Some(rank) => (rank.group, self.outline.groups[rank.group].name.clone()),
            None => {
                let mut name = recording.process_name(index);
                if self.taken.contains(&*name) {
                    name = format!("{name} (pid {})", process.pid);
                }
                (self.add_group(host, &name, Vec::new()), name)
            }
        };
        let master = rank.map(|rank| rank.columns[0]);

        for (location, definition) in process.locations.iter().enumerate() {
            if definition.kind != LocationKind::Thread {
                continue;
            }
            let theirs = match (rank, process_ids.threads.get(location)) {
                (Some(rank), Some(&Some(number))) => self.column_of(rank, number)?,
                _ => None,
            };
            match theirs {
                Some(column) => self.locations.push(LocationColumn {
                    process,
                    location,
                    column,
                    group: None,
                    reference_column: Some(column),
                }),
                None => self.add_location(process, location, group, master),
            }
        }

        let mut contexts = HashMap::new();
        for (location, definition) in process.locations.iter().enumerate() {
            // Samples belong to no call path.
            if let Some(id) = definition.kind.queue().and(process.context_of(definition)) {
                let group = *contexts.entry(id).or_insert_with(|| {
                    self.add_group(
                        host,
                        &process.contexts[id.index()].name,
                        describe(recording, process, id, &name),
                    )
                });
                self.add_location(process, location, group, master);
            }
        }
        Ok(())
    }

    /// Gives the column of a rank's thread, or `None` if Score-P was told to keep only some
    /// statistics of the threads.
    fn column_of(&self, rank: &ScorepRank, number: u32) -> io::Result<Option<usize>> {
        match self.outline.locations[rank.columns[0]].name.as_str() {
            "aggregated threads" => Ok(Some(rank.columns[0])),
            "master thread" => Ok((number == 0).then_some(rank.columns[0])),
            "cluster 0" => Ok(None),
            _ => match rank.columns.get(number as usize) {
                Some(&column) => Ok(Some(column)),
                None => {
                    let process = &self.outline.groups[rank.group].name;
                    Err(unrelated(format!("location {number} in {process:?}")))
                }
            },
        }
    }

    fn host(&mut self, name: &'a str) -> usize {
        const MACHINE: usize = 0;
        if !self.hosts.contains_key(name) {
            let node = self.add_node(MACHINE, name);
            self.hosts.insert(name, node);
        }
        self.hosts[name]
    }

    fn add_node(&mut self, parent: usize, name: &str) -> usize {
        self.nodes.push(AddedNode {
            parent,
            name: name.to_owned(),
        });
        self.outline.nodes.len() + self.nodes.len() - 1
    }

    fn add_group(&mut self, node: usize, name: &str, properties: Properties) -> usize {
        self.groups.push(AddedGroup {
            node,
            name: name.to_owned(),
            properties,
        });
        self.outline.groups.len() + self.groups.len() - 1
    }

    fn add_location(
        &mut self,
        process: &'a Process,
        location: usize,
        group: usize,
        reference_column: Option<usize>,
    ) {
        self.locations.push(LocationColumn {
            process,
            location,
            column: self.columns,
            group: Some(group),
            reference_column,
        });
        self.columns += 1;
    }
}

fn describe(
    recording: &Recording,
    process: &Process,
    context: ContextId,
    creator: &str,
) -> Properties {
    let device = recording.device(process, process.contexts[context.index()].device);
    let own = [
        ("Creating location group", creator.to_owned()),
        ("Device", recording.device_name(process, context)),
        ("UUID", device.uuid.clone()),
        ("Device name", device.model.clone()),
    ];
    let own = own.into_iter().map(|(key, value)| (key.to_owned(), value));
    own.chain(device.properties.iter().cloned()).collect()
}

/// Finds the base's ranks. Score-P numbers groups and locations rank by rank, each rank's in the
/// order of their creation.
fn ranks(outline: &Outline) -> Vec<ScorepRank> {
    let groups = &outline.groups;
    let mut processes: Vec<_> = (0..groups.len()).collect();
    processes.retain(|&group| groups[group].is_process);
    processes.sort_by_key(|&group| groups[group].rank);
    let named = processes.iter().map(|&group| (&groups[group].name, group));
    let named: HashMap<_, _> = named.collect();

    let mut columns = vec![Vec::new(); groups.len()];
    for (column, location) in outline.locations.iter().enumerate() {
        let creator = groups[location.group].creator.as_ref();
        let creator = creator.and_then(|name| named.get(name));
        columns[*creator.unwrap_or(&location.group)].push(column);
    }
    let rank = |group: usize| ScorepRank {
        group,
        columns: std::mem::take(&mut columns[group]),
    };
    processes.into_iter().map(rank).collect()
}

fn unrelated(missing: String) -> io::Error {
    let message = format!("the profile is of another run: it has no {missing}");
    io::Error::new(ErrorKind::InvalidData, message)
}
