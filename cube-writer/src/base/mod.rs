//! The profile to which a recording is added: Score-P's, or a blank one.

mod archive;
mod compressed;
mod member;
mod outline;
mod stored;

use std::io::{self, ErrorKind};
use std::path::Path;

pub use member::TarMember;
pub use outline::{MetricDefinition, Outline};
pub use stored::StoredMatrix;

use crate::order;

pub const ANCHOR: &str = "anchor.xml";

pub struct BaseProfile {
    pub outline: Outline,
    /// The matrix of each metric, or `None` if it has no values.
    pub matrices: Vec<Option<StoredMatrix>>,
    /// The files that depend on neither call paths nor locations.
    pub others: Vec<TarMember>,
}

impl BaseProfile {
    pub fn blank(anchor: Vec<u8>) -> io::Result<Self> {
        Self::new(anchor, Vec::new())
    }

    pub fn open(path: &Path) -> io::Result<Self> {
        let mut members = archive::members(path)?;
        let anchor = take(&mut members, ANCHOR);
        let anchor = anchor.ok_or_else(|| damaged(format!("it holds no {ANCHOR}")))?;
        Self::new(anchor.unpacked()?, members)
    }

    fn new(anchor: Vec<u8>, mut members: Vec<TarMember>) -> io::Result<Self> {
        let outline = Outline::of(anchor)?;
        let mut matrices = Vec::new();
        for metric in &outline.metrics {
            let files = metric.files().map(|name| take(&mut members, &name));
            matrices.push(match files {
                [None, None] => None,
                [Some(data), Some(index)] => {
                    let children = |node: usize| &outline.paths[node].children[..];
                    let order = order::rows(metric.is_inclusive, &outline.roots, children);
                    StoredMatrix::open(metric, &index, data, &order, outline.locations.len())?
                }
                _ => return Err(damaged(format!("a file of {:?} is missing", metric.name))),
            });
        }
        match members.iter().find(|file| file.name.ends_with(".index")) {
            Some(file) => Err(damaged(format!("{:?} belongs to no metric", file.name))),
            None => Ok(Self {
                outline,
                matrices,
                others: members,
            }),
        }
    }
}

fn take(members: &mut Vec<TarMember>, name: &str) -> Option<TarMember> {
    let found = members.iter().position(|member| member.name == name);
    found.map(|index| members.remove(index))
}

fn damaged(cause: impl std::fmt::Display) -> io::Error {
    let message = format!("not an intact Cube profile: {cause}");
    io::Error::new(ErrorKind::InvalidData, message)
}
