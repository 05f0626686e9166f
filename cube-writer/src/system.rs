//! The system tree. Its locations, in the order of the tree, are the columns of every matrix.

use zescore_adapter::definitions::{Location, LocationKind, Properties};
use zescore_adapter::read::{Host, Process, Recording};

pub struct System<'a> {
    pub machine: Node<'a>,
    pub columns: usize,
}

pub struct Node<'a> {
    pub class: String,
    pub name: String,
    pub properties: Properties,
    pub groups: Vec<Group<'a>>,
    pub children: Vec<Node<'a>>,
}

/// A process, or one of its contexts.
pub struct Group<'a> {
    pub name: String,
    pub process: &'a Process,
    /// For a context, the name of the process.
    pub creator: Option<String>,
    /// Indices into the process's locations.
    pub locations: Vec<usize>,
}

impl<'a> System<'a> {
    pub fn of(recording: &'a Recording) -> Self {
        let mut hosts: Vec<_> = recording.hosts.iter().map(Node::of_host).collect();
        for (rank, process) in recording.processes.iter().enumerate() {
            hosts[process.host].add_process(recording.process_name(rank), process);
        }
        let platform = vec![("platform".to_owned(), "Linux".to_owned())];
        let machine = Node {
            children: hosts,
            ..Node::new("machine", &recording.config.machine_name, platform)
        };
        let groups = machine.all_groups();
        let columns = groups.iter().map(|group| group.locations.len()).sum();
        Self { machine, columns }
    }
}

impl<'a> Node<'a> {
    /// This node's groups, and then those of each child.
    pub fn all_groups(&self) -> Vec<&Group<'a>> {
        let below = self.children.iter().flat_map(Self::all_groups);
        self.groups.iter().chain(below).collect()
    }

    fn new(class: &str, name: &str, properties: Properties) -> Self {
        Self {
            class: class.to_owned(),
            name: name.to_owned(),
            properties,
            groups: Vec::new(),
            children: Vec::new(),
        }
    }

    fn of_host(host: &Host) -> Self {
        let devices = host.devices.iter().enumerate().map(|(index, device)| {
            let mut properties = vec![
                ("UUID".to_owned(), device.uuid.clone()),
                ("Device name".to_owned(), device.model.clone()),
            ];
            properties.extend_from_slice(&device.properties);
            let class = format!("{} Device", device.api.name);
            Self::new(&class, &index.to_string(), properties)
        });
        Self {
            children: devices.collect(),
            ..Self::new("node", &host.name, Properties::new())
        }
    }

    fn add_process(&mut self, name: String, process: &'a Process) {
        let mut threads = Vec::new();
        let mut streams = vec![Vec::new(); process.contexts.len()];
        for (index, location @ Location { kind, .. }) in process.locations.iter().enumerate() {
            match process.context_of(location) {
                Some(context) => streams[context.index()].push(index),
                None if *kind == LocationKind::Thread => threads.push(index),
                None => {}
            }
        }
        for (context, locations) in process.contexts.iter().zip(streams) {
            if !locations.is_empty() {
                self.children[context.device.index()].groups.push(Group {
                    name: context.name.clone(),
                    process,
                    creator: Some(name.clone()),
                    locations,
                });
            }
        }
        self.groups.push(Group {
            name,
            process,
            creator: None,
            locations: threads,
        });
    }
}
