//! The definitions of our system tree nodes, location groups and locations.

use std::io;

use zescore_journal::definitions::Properties;

use super::xml::Xml;
use super::{AnchorWriter, next_id};
use crate::base::Outline;
use crate::system::{LocationColumn, SystemTree};

/// What we add to each node and each group.
struct Additions<'a> {
    outline: &'a Outline,
    system: &'a SystemTree<'a>,
    children: Vec<Vec<usize>>,
    groups: Vec<Vec<usize>>,
    locations: Vec<Vec<&'a LocationColumn<'a>>>,
    first_node: usize,
    first_group: usize,
}

pub fn add(anchor: &mut AnchorWriter, system: &SystemTree) -> io::Result<()> {
    let outline = anchor.outline;
    let additions = Additions::of(outline, system);
    let mut sizes = vec![0; outline.groups.len()];
    for location in &outline.locations {
        sizes[location.group] += 1;
    }
    for (index, group) in outline.groups.iter().enumerate() {
        anchor.insert(group.end, |xml| {
            additions.locations(xml, index, sizes[index])
        })?;
    }
    for (index, node) in outline.nodes.iter().enumerate() {
        anchor.insert(node.groups_end, |xml| additions.groups(xml, index))?;
        anchor.insert(node.end, |xml| additions.children(xml, index))?;
    }
    Ok(())
}

impl<'a> Additions<'a> {
    fn of(outline: &'a Outline, system: &'a SystemTree) -> Self {
        let nodes = outline.nodes.len() + system.nodes.len();
        let mut additions = Self {
            outline,
            system,
            children: vec![Vec::new(); nodes],
            groups: vec![Vec::new(); nodes],
            locations: vec![Vec::new(); outline.groups.len() + system.groups.len()],
            first_node: next_id(outline.nodes.iter().map(|node| node.id)) as usize,
            first_group: next_id(outline.groups.iter().map(|group| group.id)) as usize,
        };
        for (index, node) in system.nodes.iter().enumerate() {
            additions.children[node.parent].push(index);
        }
        for (index, group) in system.groups.iter().enumerate() {
            additions.groups[group.node].push(index);
        }
        for ours in &system.locations {
            if let Some(group) = ours.group {
                additions.locations[group].push(ours);
            }
        }
        additions
    }

    /// Writes our children of a node.
    fn children(&self, xml: &mut Xml, parent: usize) -> io::Result<()> {
        for &index in &self.children[parent] {
            let (node, id) = (&self.system.nodes[index], self.first_node + index);
            xml.open("systemtreenode", &[("Id", &id.to_string())])?;
            let name = format!("node {}", node.name);
            xml.fields(&[("name", &name), ("class", "node")])?;
            self.groups(xml, self.outline.nodes.len() + index)?;
            xml.close()?;
        }
        Ok(())
    }

    fn groups(&self, xml: &mut Xml, node: usize) -> io::Result<()> {
        for &index in &self.groups[node] {
            let group = &self.system.groups[index];
            let kind = group
                .properties
                .first()
                .map_or("process", |_| "accelerator");
            let id = (self.first_group + index).to_string();
            xml.open("locationgroup", &[("Id", &id)])?;
            xml.fields(&[("name", &group.name), ("rank", &id), ("type", kind)])?;
            attributes(xml, &group.properties)?;
            self.locations(xml, self.outline.groups.len() + index, 0)?;
            xml.close()?;
        }
        Ok(())
    }

    fn locations(&self, xml: &mut Xml, group: usize, first_rank: usize) -> io::Result<()> {
        for (ours, rank) in self.locations[group].iter().zip(first_rank..) {
            let location = &ours.process.locations[ours.location];
            let queue = location.kind.queue();
            xml.open("location", &[("Id", &ours.column.to_string())])?;
            xml.fields(&[
                ("name", &location.name),
                ("rank", &rank.to_string()),
                ("type", queue.map_or("thread", |_| "accelerator stream")),
            ])?;
            if let Some(queue) = queue {
                attributes(xml, &ours.process.queues[queue.index()].properties)?;
            }
            xml.close()?;
        }
        Ok(())
    }
}

fn attributes(xml: &mut Xml, properties: &Properties) -> io::Result<()> {
    let mut properties = properties.iter();
    properties.try_for_each(|(key, value)| xml.attr(key, value))
}
