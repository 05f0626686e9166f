//! The definitions of our regions and call paths.

use std::io;

use hashbrown::HashMap;
use zescore_analysis::read::Recording;
use zescore_journal::definitions::{Pattern, Region, Role, UserRole};
use zescore_journal::event::ParameterValue;

use super::xml::Xml;
use super::{AnchorWriter, next_id};
use crate::call_paths::{CallPaths, NodeKey};
use crate::remapping;

/// Score-P's names for the paradigms that stand for an API.
const API_PARADIGMS: [&str; 10] = [
    "mpi", "shmem", "openmp", "pthread", "cuda", "opencl", "openacc", "hip", "kokkos", "io",
];

pub fn add(anchor: &mut AnchorWriter, recording: &Recording, paths: &CallPaths) -> io::Result<()> {
    let outline = anchor.outline;
    let ours = paths.rows(false).into_iter().map(|node| &paths.nodes[node]);
    let ours = ours.filter_map(|node| Some((node, node.key.as_ref()?)));

    let first_region = next_id(outline.regions.keys().copied());
    let mut regions = HashMap::new();
    // What is below a node of ours is ours too, so each such subtree is one piece of text.
    let mut subtrees: Vec<(usize, Vec<_>)> = Vec::new();
    for (node, key) in ours {
        let id = first_region + regions.len() as u32;
        if *regions.entry(key.region).or_insert(id) == id {
            anchor.insert(outline.regions_end, |xml| {
                region(xml, id, paths.region(key))
            })?;
        }
        match node.parent.map(|parent| outline.paths.get(parent)) {
            None => subtrees.push((outline.paths_end, Vec::new())),
            Some(Some(theirs)) => subtrees.push((theirs.end, Vec::new())),
            Some(None) => {}
        }
        if let Some((_, subtree)) = subtrees.last_mut() {
            subtree.push((key, node.children.len()));
        }
    }

    let mut ids = next_id(outline.paths.iter().map(|path| path.id))..;
    for (offset, subtree) in subtrees {
        // This loop avoids recursion, since the measured program chooses the depth.
        let mut children_to_come: Vec<usize> = Vec::new();
        anchor.insert(offset, |xml| {
            for ((key, children), id) in subtree.into_iter().zip(&mut ids) {
                let callee = regions[&key.region].to_string();
                xml.open("cnode", &[("id", &id.to_string()), ("calleeId", &callee)])?;
                parameters(xml, recording, key)?;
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
        ("paradigm", &paradigm(region)),
        ("role", role(region.role)),
        ("url", ""),
        ("descr", remapping::description(region)),
    ])?;
    xml.close()
}

fn role(role: Role) -> &'static str {
    match role {
        Role::Program | Role::Overhead | Role::Replay | Role::Pause => "artificial",
        Role::Call => "wrapper",
        Role::AllocateCall => "allocate",
        Role::FreeCall => "deallocate",
        Role::CopyCall | Role::Copy | Role::Fill => "data transfer",
        Role::Barrier => "barrier",
        Role::Command | Role::Range => "code",
        Role::Kernel | Role::Function | Role::Caller | Role::Foreign | Role::ForeignCall => {
            "function"
        }
        Role::Communication(pattern) => match pattern {
            Pattern::None => "function",
            Pattern::PointToPoint => "point2point",
            Pattern::Barrier => "barrier",
            Pattern::OneToAll => "one2all",
            Pattern::AllToOne => "all2one",
            Pattern::AllToAll => "all2all",
            Pattern::OtherCollective => "other",
            Pattern::OneSided => "rma",
            Pattern::FileIo => "file_io",
        },
        Role::User(UserRole::Code) => "user",
        Role::User(UserRole::Function) => "function",
        Role::User(UserRole::Loop) => "loop",
        Role::User(UserRole::Phase) => "phase",
        Role::User(UserRole::Dynamic) => "dynamic",
    }
}

/// A source's API gets the paradigm that Score-P names like its tag. Any other is a wrapped library,
/// which `scorep-score` does not propose to filter.
fn paradigm(region: &Region) -> String {
    let of_api = |tag: &str| {
        API_PARADIGMS
            .into_iter()
            .find(|name| name.eq_ignore_ascii_case(tag))
    };
    let known = match region.role {
        Role::Program | Role::Overhead => "measurement",
        Role::Function => "compiler",
        Role::Caller => "sampling",
        Role::User(_) | Role::Pause => "user",
        role => match region.api_tag().map(|tag| of_api(tag).ok_or(tag)) {
            Some(Ok(known)) => known,
            Some(Err(tag)) if role != Role::Range => return format!("libwrap:{tag}"),
            _ => "none",
        },
    };
    known.to_owned()
}

fn parameters(xml: &mut Xml, recording: &Recording, key: &NodeKey) -> io::Result<()> {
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
    for given in &key.parameters {
        let name = recording.text(given.name);
        match given.value {
            ParameterValue::Signed(value) => parameter("numeric", name, &value.to_string()),
            ParameterValue::Unsigned(value) => parameter("numeric", name, &value.to_string()),
            ParameterValue::Text(text) => parameter("string", name, recording.text(text)),
        }?;
    }
    Ok(())
}
