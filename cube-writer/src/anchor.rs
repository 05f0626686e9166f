//! `anchor.xml`: the definitions of metrics, call paths and the system.

use std::io::{self, Write};

use zescore_adapter::call_tree::Key;
use zescore_adapter::definitions::{Properties, Region, Role, UserRole};
use zescore_adapter::read::Recording;

use crate::call_paths::CallPaths;
use crate::metrics::METRICS;
use crate::system::{Group, Node, System};
use crate::xml::Xml;

pub fn write(
    out: &mut dyn Write,
    recording: &Recording,
    paths: &CallPaths,
    system: &System,
) -> io::Result<()> {
    let xml = &mut Xml::new(out)?;
    xml.open("cube", &[("version", "4.7")])?;
    attribute(
        xml,
        "Creator",
        concat!("zescore ", env!("CARGO_PKG_VERSION")),
    )?;
    attribute(xml, "CUBE_CT_AGGR", "SUM")?;
    attribute(
        xml,
        "zescore::complete",
        &recording.is_complete().to_string(),
    )?;
    xml.open("doc", &[])?;
    xml.open("mirrors", &[])?;
    xml.close()?;
    xml.close()?;

    metrics(xml)?;

    xml.open("program", &[])?;
    for (id, definition) in paths.regions.iter().enumerate() {
        region(xml, id, definition)?;
    }
    call_tree(xml, paths)?;
    xml.close()?;

    xml.open("system", &[])?;
    system_node(xml, &system.machine, &mut Ids::default())?;
    xml.open("topologies", &[])?;
    xml.close()?;
    xml.close()?;
    xml.close()
}

fn metrics(xml: &mut Xml) -> io::Result<()> {
    xml.open("metrics", &[])?;
    for (id, metric) in METRICS.iter().enumerate() {
        let (data_type, unit) = metric.quantity.type_and_unit();
        let kind = if metric.quantity.is_inclusive() {
            "INCLUSIVE"
        } else {
            "EXCLUSIVE"
        };
        xml.open("metric", &[("id", &id.to_string()), ("type", kind)])?;
        xml.fields(&[
            ("disp_name", metric.title),
            ("uniq_name", metric.name),
            ("dtype", data_type),
            ("uom", unit),
            ("url", ""),
            ("descr", metric.description),
        ])?;
        xml.close()?;
    }
    xml.close()
}

fn region(xml: &mut Xml, id: usize, region: &Region) -> io::Result<()> {
    let (paradigm, role) = match region.role {
        Role::Program | Role::Overhead => ("measurement", "artificial"),
        Role::Call => ("none", "wrapper"),
        Role::AllocateCall => ("none", "allocate"),
        Role::FreeCall => ("none", "deallocate"),
        Role::CopyCall | Role::Copy | Role::Fill => ("none", "data transfer"),
        Role::Kernel => ("none", "function"),
        Role::Barrier => ("none", "barrier"),
        Role::Command => ("none", "code"),
        Role::Replay => ("none", "artificial"),
        Role::Function => ("compiler", "function"),
        Role::Caller => ("sampling", "function"),
        Role::Foreign => ("none", "function"),
        Role::Pause => ("user", "artificial"),
        Role::User(UserRole::Code) => ("user", "user"),
        Role::User(UserRole::Function) => ("user", "function"),
        Role::User(UserRole::Loop) => ("user", "loop"),
        Role::User(UserRole::Phase) => ("user", "phase"),
        Role::User(UserRole::Dynamic) => ("user", "dynamic"),
    };
    let (id, file) = (&id.to_string(), region.file.as_deref().unwrap_or_default());
    let [begin, end] = region.lines.map(|line| {
        if line == 0 {
            "-1".to_owned()
        } else {
            line.to_string()
        }
    });
    xml.open(
        "region",
        &[("id", id), ("mod", file), ("begin", &begin), ("end", &end)],
    )?;
    xml.fields(&[
        ("name", &region.name),
        (
            "mangled_name",
            region.symbol.as_ref().unwrap_or(&region.name),
        ),
        ("paradigm", paradigm),
        ("role", role),
        ("url", ""),
        ("descr", ""),
    ])?;
    xml.close()
}

/// Without recursion, since the depth is the measured program's to choose.
fn call_tree(xml: &mut Xml, paths: &CallPaths) -> io::Result<()> {
    let mut children_to_come: Vec<usize> = Vec::new();
    for (id, node) in paths.depth_first().into_iter().enumerate() {
        let node = &paths.nodes[node];
        let callee = node.key.region.0.to_string();
        xml.open("cnode", &[("id", &id.to_string()), ("calleeId", &callee)])?;
        parameters(xml, &node.key)?;
        if let Some(siblings) = children_to_come.last_mut() {
            *siblings -= 1;
        }
        children_to_come.push(node.children.len());
        while children_to_come.pop_if(|count| *count == 0).is_some() {
            xml.close()?;
        }
    }
    Ok(())
}

fn parameters(xml: &mut Xml, key: &Key) -> io::Result<()> {
    let mut parameter = |kind, name, value: &str| {
        xml.empty(
            "parameter",
            &[("partype", kind), ("parkey", name), ("parvalue", value)],
        )
    };
    if let Some(callsite) = key.callsite {
        parameter("numeric", "callsite id", &callsite.0.to_string())?;
    }
    if let Some(direction) = key.direction {
        parameter("string", "direction", direction.name())?;
    }
    Ok(())
}

/// The next id of each kind.
#[derive(Default)]
struct Ids {
    node: usize,
    group: usize,
    location: usize,
}

fn take(next: &mut usize) -> String {
    *next += 1;
    (*next - 1).to_string()
}

fn system_node(xml: &mut Xml, node: &Node, ids: &mut Ids) -> io::Result<()> {
    xml.open("systemtreenode", &[("Id", &take(&mut ids.node))])?;
    let name = format!("{} {}", node.class, node.name);
    xml.fields(&[("name", &name), ("class", &node.class)])?;
    attributes(xml, &node.properties)?;
    for group in &node.groups {
        location_group(xml, group, ids)?;
    }
    for child in &node.children {
        system_node(xml, child, ids)?;
    }
    xml.close()
}

fn location_group(xml: &mut Xml, group: &Group, ids: &mut Ids) -> io::Result<()> {
    let (group_kind, location_kind) = match group.creator {
        None => ("process", "thread"),
        Some(_) => ("accelerator", "accelerator stream"),
    };
    let id = take(&mut ids.group);
    xml.open("locationgroup", &[("Id", &id)])?;
    xml.fields(&[("name", &group.name), ("rank", &id), ("type", group_kind)])?;
    if let Some(creator) = &group.creator {
        attribute(xml, "Creating location group", creator)?;
    }
    for (rank, &index) in group.locations.iter().enumerate() {
        let (location, rank) = (&group.process.locations[index], &rank.to_string());
        xml.open("location", &[("Id", &take(&mut ids.location))])?;
        xml.fields(&[
            ("name", &location.name),
            ("rank", rank),
            ("type", location_kind),
        ])?;
        if let Some(queue) = location.kind.queue() {
            attributes(xml, &group.process.queues[queue.index()].properties)?;
        }
        xml.close()?;
    }
    xml.close()
}

fn attributes(xml: &mut Xml, properties: &Properties) -> io::Result<()> {
    let mut properties = properties.iter();
    properties.try_for_each(|(key, value)| attribute(xml, key, value))
}

fn attribute(xml: &mut Xml, key: &str, value: &str) -> io::Result<()> {
    xml.empty("attr", &[("key", key), ("value", value)])
}
