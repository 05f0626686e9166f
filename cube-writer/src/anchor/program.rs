//! The definitions of our regions and call paths.

use std::io;

use hashbrown::HashMap;
use zescore_analysis::read::Recording;
use zescore_journal::definitions::{Region, Role, UserRole};
use zescore_journal::event::ParameterValue;

use super::xml::Xml;
use super::{Anchor, next_id};
use crate::call_paths::{CallPaths, Label};

pub fn add(anchor: &mut Anchor, recording: &Recording, paths: &CallPaths) -> io::Result<()> {
    let outline = anchor.outline;
    let ours = paths.rows(false).into_iter().map(|node| &paths.nodes[node]);
    let ours = ours.filter_map(|node| Some((node, node.label.as_ref()?)));

    let first_region = next_id(outline.regions.keys().copied());
    let mut regions = HashMap::new();
    // What is below a node of ours is ours too, so each such subtree is one piece of text.
    let mut subtrees: Vec<(usize, Vec<_>)> = Vec::new();
    for (node, label) in ours {
        let id = first_region + regions.len() as u32;
        if *regions.entry(label.region).or_insert(id) == id {
            anchor.insert(outline.regions_end, |xml| {
                region(xml, id, paths.region(label))
            })?;
        }
        match node.parent.map(|parent| outline.paths.get(parent)) {
            None => subtrees.push((outline.paths_end, Vec::new())),
            Some(Some(theirs)) => subtrees.push((theirs.end, Vec::new())),
            Some(None) => {}
        }
        if let Some((_, subtree)) = subtrees.last_mut() {
            subtree.push((label, node.children.len()));
        }
    }

    let mut ids = next_id(outline.paths.iter().map(|path| path.id))..;
    for (offset, subtree) in subtrees {
        // Without recursion, since the depth is the measured program's to choose.
        let mut children_to_come: Vec<usize> = Vec::new();
        anchor.insert(offset, |xml| {
            for ((label, children), id) in subtree.into_iter().zip(&mut ids) {
                let callee = regions[&label.region].to_string();
                xml.open("cnode", &[("id", &id.to_string()), ("calleeId", &callee)])?;
                parameters(xml, recording, label)?;
                if let Some(siblings) = children_to_come.last_mut() {
                    *siblings -= 1;
                }
                children_to_come.push(children);
                while children_to_come.pop_if(|count| *count == 0).is_some() {
                    xml.close()?;
                }
            }
            Ok(())
        })?;
    }
    Ok(())
}

fn region(xml: &mut Xml, id: u32, region: &Region) -> io::Result<()> {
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
    // Cube has paradigms for some APIs.
    let paradigm = match (paradigm, region.api_tag()) {
        ("none", Some("CUDA")) => "cuda",
        _ => paradigm,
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

fn parameters(xml: &mut Xml, recording: &Recording, label: &Label) -> io::Result<()> {
    let mut parameter = |kind, name, value: &str| {
        xml.empty(
            "parameter",
            &[("partype", kind), ("parkey", name), ("parvalue", value)],
        )
    };
    if let Some(callsite) = label.callsite {
        parameter("numeric", "callsite id", &callsite.0.to_string())?;
    }
    if let Some(direction) = label.direction {
        parameter("string", "direction", direction.name())?;
    }
    for given in &label.parameters {
        let name = recording.text(given.name);
        match given.value {
            ParameterValue::Signed(value) => parameter("numeric", name, &value.to_string()),
            ParameterValue::Unsigned(value) => parameter("numeric", name, &value.to_string()),
            ParameterValue::Text(text) => parameter("string", name, recording.text(text)),
        }?;
    }
    Ok(())
}
