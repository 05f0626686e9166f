//! Reads profiles with pycubexr.

#![allow(dead_code, reason = "each test program uses a part")]

pub use zescore_sample as sample;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use sample::{Sample, quiet_output, tool};
use serde::Deserialize;
use serde_json::Value;
use zescore_adapter::definitions::LocationId;
use zescore_cube_writer::ScorepIds;

#[derive(Deserialize)]
pub struct Cell {
    pub path: Vec<String>,
    pub parameters: BTreeMap<String, Value>,
    pub group: String,
    pub location: String,
    pub values: BTreeMap<String, f64>,
}

pub struct Profile(pub Vec<Cell>);

impl Profile {
    pub fn of(sample: &Sample) -> Option<Self> {
        let path = sample.directory().join("profile.cubex");
        zescore_cube_writer::write(&sample.read(), &path).unwrap();
        Self::read(&path)
    }

    pub fn read(path: &Path) -> Option<Self> {
        let text = python("read_profile.py", &[path])?;
        Some(Self(serde_json::from_str(&text).unwrap()))
    }

    pub fn at(&self, path: &[&str]) -> Vec<&Cell> {
        self.0.iter().filter(|cell| cell.path == path).collect()
    }

    pub fn sum(&self, metric: &str, path: &[&str]) -> f64 {
        self.at(path).iter().map(|cell| cell.values[metric]).sum()
    }

    /// Gives `group/location: path from below the root, visits` for each cell of a region, sorted.
    pub fn visits_of(&self, region: &str) -> Vec<String> {
        let cells = self.0.iter();
        let cells = cells.filter(|cell| cell.path.last().unwrap() == region);
        let line = |cell: &Cell| {
            let path = cell.path[1..cell.path.len() - 1].join(" > ");
            let visits = cell.values["visits"];
            format!("{}/{}: {path}, {visits}", cell.group, cell.location)
        };
        let mut lines: Vec<_> = cells.map(line).collect();
        lines.sort();
        lines
    }
}

/// Checks that of each pair of profiles the second has all that the first has.
pub fn assert_nothing_lost(pairs: &[[PathBuf; 2]]) {
    let paths: Vec<_> = pairs.iter().flatten().map(PathBuf::as_path).collect();
    if let Some(counts) = python("compare_profiles.py", &paths) {
        let compared = counts.lines().filter(|&count| count != "0");
        assert_eq!(compared.count(), pairs.len());
    }
}

/// Gives the ids of a process with these threads, each under Score-P's number.
pub fn link(rank: u32, known: &[(LocationId, u32)]) -> ScorepIds {
    let mut threads = Vec::new();
    for &(location, number) in known {
        threads.resize(threads.len().max(location.index() + 1), None);
        threads[location.index()] = Some(number);
    }
    let rank = Some(rank);
    ScorepIds { rank, threads }
}

fn python(script: &str, arguments: &[&Path]) -> Option<String> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/support");
    let mut python = tool("python")?;
    python.arg("-Werror").arg(folder.join(script));
    Some(quiet_output(python.args(arguments)))
}
