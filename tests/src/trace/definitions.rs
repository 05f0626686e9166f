//! Reads the output of `otf2-print -G`.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::line::Line;
use super::{Clock, Location, Region};

#[derive(Default)]
pub struct Definitions {
    pub clock: Clock,
    pub regions: BTreeMap<u64, Rc<Region>>,
    /// The locations by id, without their process ids, which only the events have.
    pub locations: BTreeMap<u64, Location>,
    pub metric_scopes: HashMap<u64, String>,
}

impl Definitions {
    pub fn parse(text: &str) -> Self {
        let mut all = Self::default();
        let mut uuid_of_node = HashMap::new();
        let mut node_of_group = HashMap::new();
        for line in text.lines().map(Line) {
            match line.record() {
                "CLOCK_PROPERTIES" => all.clock = clock(line),
                "REGION" => {
                    all.regions.insert(line.column(1), Rc::new(region(line)));
                }
                "SYSTEM_TREE_NODE_PROPERTY" if line.after("Name:").name() == "UUID" => {
                    uuid_of_node.insert(line.id(), line.after("Value:").name());
                }
                "LOCATION_GROUP" => {
                    node_of_group.insert(line.column(1), line.after("Parent:").id());
                }
                "LOCATION" => {
                    let node = node_of_group[&line.after("Group:").id()];
                    let location = Location {
                        name: line.name(),
                        kind: line.after("Type:").word().to_owned(),
                        pid: 0,
                        group: line.after("Group:").name(),
                        device: uuid_of_node.get(&node).map(|uuid| (node, uuid.clone())),
                    };
                    all.locations.insert(line.column(1), location);
                }
                "METRIC_INSTANCE" => {
                    let scope = line.after("Scope:").name();
                    all.metric_scopes.insert(line.column(1), scope);
                }
                _ => {}
            }
        }
        all
    }
}

fn clock(line: Line) -> Clock {
    Clock {
        ticks_per_second: line.after("Ticks per Seconds:").number(),
        offset: line.after("Global Offset:").number(),
        length: line.after("Length:").number(),
        date: line.after("Date:").word().to_owned(),
    }
}

fn region(line: Line) -> Region {
    Region {
        name: line.name(),
        canonical_name: line.after("(Aka.").name(),
        role: line.after("Role:").word().to_owned(),
        paradigm: line.after("Paradigm:").word().to_owned(),
        file: Some(line.after("File:"))
            .filter(|file| file.word() != "UNDEFINED")
            .map(Line::name),
        line: line.after("Begin:").number(),
    }
}
